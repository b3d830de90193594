//! The names of nodes.

use std::borrow::Cow;

use crate::interner::Names;

/// The names of a graph's nodes.
#[derive(Clone, Debug)]
pub enum NodeNames {
    /// Each node has an explicit name.
    Listed(Names),
    /// Consecutive ranges of nodes with generated names.
    Numbered(Vec<NodeRange>),
}

/// Consecutive nodes, each named by `prefix` and its offset in the range.
#[derive(Clone, Debug)]
pub struct NodeRange {
    /// The text before the offset.
    pub prefix: String,
    /// The number of nodes.
    pub count: u32,
}

impl Default for NodeNames {
    fn default() -> Self {
        Self::Numbered(Vec::new())
    }
}

impl NodeNames {
    /// The number of nodes.
    pub fn len(&self) -> usize {
        match self {
            Self::Listed(names) => names.len(),
            Self::Numbered(ranges) => ranges.iter().map(|range| range.count as usize).sum(),
        }
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the name of `node`, which must be below [`len`](Self::len).
    pub fn get_name(&self, node: u32) -> Cow<'_, str> {
        match self {
            Self::Listed(names) => names.get_name(node).into(),
            Self::Numbered(ranges) => {
                let last = with_starts(ranges).take_while(|&(start, _)| start <= node).last();
                let (start, prefix) = last.map_or((0, ""), |(start, range)| (start, &range.prefix));
                format!("{prefix}{}", node - start).into()
            }
        }
    }

    /// Returns the id of the node called `name`.
    pub fn find_id(&self, name: &str) -> Option<u32> {
        match self {
            Self::Listed(names) => names.find_id(name),
            Self::Numbered(ranges) => with_starts(ranges).find_map(|(start, range)| {
                let offset: u32 = name.strip_prefix(&range.prefix)?.parse().ok()?;
                (offset < range.count).then(|| start + offset)
            }),
        }
    }
}

/// Pairs each range with the id of its first node.
fn with_starts(ranges: &[NodeRange]) -> impl Iterator<Item = (u32, &NodeRange)> {
    ranges.iter().scan(0, |next, range| Some((std::mem::replace(next, *next + range.count), range)))
}
