//! Converting the rows of a node table from names to ids.

use rayon::prelude::*;
use rgr_graph::{Names, PendingNames, ShardedInterner};

/// A row: a node, a name (a relation, type, feature or class) and a payload.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entry<T> {
    pub node: u32,
    pub name: u32,
    pub payload: T,
}

/// The rows of a table, or of a part of it.
#[derive(Default)]
pub(super) struct Entries<T> {
    pub names: Names,
    pub rows: Vec<Entry<T>>,
    /// For each non-empty part, the nodes of its rows, until they are interned.
    pending_nodes: Vec<PendingNames>,
    part_sizes: Vec<usize>,
    /// For each non-empty part, the provisional ids of those nodes.
    pub provisional_ids: Vec<Vec<u32>>,
}

impl<T: Copy + Send> Entries<T> {
    /// Adds a row with one or two `nodes` to a part.
    pub fn push(&mut self, nodes: &[&str], name: &str, payload: T) {
        self.pending_nodes.resize_with(1, PendingNames::default);
        nodes.iter().for_each(|node| self.pending_nodes[0].push(node, false));
        self.rows.push(Entry { node: 0, name: self.names.intern(name), payload });
    }

    /// Appends `part` to the whole table.
    pub fn append(&mut self, part: Self) {
        let ids = self.names.merge_names(&part.names);
        self.rows
            .extend(part.rows.iter().map(|&row| Entry { name: ids[row.name as usize], ..row }));
        self.part_sizes.extend(part.pending_nodes.iter().map(|_| part.rows.len()));
        self.pending_nodes.extend(part.pending_nodes);
    }

    pub fn intern_nodes(&mut self, interner: &mut ShardedInterner) {
        self.provisional_ids = interner.intern_pending(std::mem::take(&mut self.pending_nodes));
    }

    /// Assigns the final ids and sorts the rows. `set_second` stores a row's second node. Ids
    /// follow the byte order of the names, so they do not depend on the order of the lines.
    pub fn assign_ids(&mut self, final_ids: &[u32], set_second: fn(&mut T, u32)) {
        let (name_ids, mut rest) = (self.names.sort_names(), &mut self.rows[..]);
        let parts =
            Vec::from_iter(self.part_sizes.iter().filter_map(|&it| rest.split_off_mut(..it)));
        parts.into_par_iter().zip(std::mem::take(&mut self.provisional_ids)).for_each(
            |(rows, ids)| {
                for (nodes, row) in ids.chunks(ids.len() / rows.len()).zip(rows) {
                    (row.node, row.name) =
                        (final_ids[nodes[0] as usize], name_ids[row.name as usize]);
                    nodes
                        .get(1)
                        .inspect(|&&id| set_second(&mut row.payload, final_ids[id as usize]));
                }
            },
        );
        self.rows.par_sort_unstable_by_key(|row| u64::from(row.node) << 32 | u64::from(row.name));
    }

    /// Iterates over the names, each with the nodes and payloads of its rows.
    pub fn group_by_name(&self) -> impl Iterator<Item = (String, Vec<(u32, T)>)> {
        let mut groups = vec![Vec::new(); self.names.len()];
        self.rows.iter().for_each(|row| groups[row.name as usize].push((row.node, row.payload)));
        self.names.iter().map(String::from).zip(groups)
    }
}
