//! A prefix tree of rule bodies.

use std::ops::Range;

use rand::Rng;
use rgr_graph::{
    DirectedRelation, EdgeMask, EntityId, Index, Path, PathVisitor, RelationFilter, Walker,
};

#[derive(Clone, Debug, Default)]
struct TrieNode {
    children: Range<u32>,
    rule: Option<u32>,
    height: u8,
}

/// Siblings are contiguous and sorted by directed relation.
#[derive(Clone, Debug)]
pub(super) struct Trie {
    nodes: Vec<TrieNode>,
    /// The label of the edge into each node.
    steps: Vec<DirectedRelation>,
}

impl Trie {
    /// The trie of these distinct `bodies` if `is_forward`, and of their inverses otherwise.
    pub fn new(bodies: impl Iterator<Item = Path>, is_forward: bool) -> Self {
        let directed = bodies.map(|path| if is_forward { path } else { path.to_inverse() });
        let mut sorted: Vec<(Path, u32)> = directed.zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.get_relations().cmp(b.0.get_relations()));
        let mut trie =
            Self { nodes: vec![TrieNode::default()], steps: vec![DirectedRelation::default()] };
        trie.build_subtree(0, 0, &sorted);
        trie
    }

    fn build_subtree(&mut self, node: usize, depth: usize, paths: &[(Path, u32)]) {
        let count_remaining = |(path, _): &(Path, u32)| (path.get_relations().len() - depth) as u8;
        let (complete, longer) =
            paths.split_at(paths.partition_point(|path| count_remaining(path) == 0));
        let branches =
            longer.chunk_by(|a, b| a.0.get_relations()[depth] == b.0.get_relations()[depth]);
        let first_child = self.nodes.len();
        self.steps.extend(branches.clone().map(|branch| branch[0].0.get_relations()[depth]));
        self.nodes.resize(self.steps.len(), TrieNode::default());
        self.nodes[node] = TrieNode {
            children: first_child as u32..self.nodes.len() as u32,
            rule: complete.first().map(|&(_, rule)| rule),
            height: longer.iter().map(count_remaining).max().unwrap_or(0),
        };
        for (branch, child) in branches.zip(first_child..) {
            self.build_subtree(child, depth + 1, branch);
        }
    }

    /// Calls `on_match` with each rule whose body holds from `source`, and its targets. The calls
    /// that follow immediately repeat the rule with the targets where it counts twice, and so on.
    pub fn match_rules(
        &self,
        walker: &mut Walker,
        index: &Index,
        source: EntityId,
        mask: Option<EdgeMask>,
        on_match: impl FnMut(u32, &[EntityId]),
    ) {
        walker.walk_masked_paths(index, source, mask, 0, &mut TrieVisitor { trie: self, on_match });
    }

    /// The length of the longest body.
    pub fn get_height(&self) -> usize {
        self.nodes[0].height.into()
    }

    /// An estimate of the number of neighbours that a walk from `source` visits, by Knuth's method:
    /// it follows one random path, and multiplies the numbers of choices.
    pub fn estimate_step_count(&self, index: &Index, source: EntityId, rng: &mut impl Rng) -> f64 {
        let (mut node, mut entity, mut path_count, mut step_count) = (0, source, 1.0, 0.0);
        loop {
            let children =
                self.get_child_steps(node).iter().zip(self.nodes[node as usize].children.clone());
            let groups: Vec<_> = children
                .map(|(&step, child)| (child, index.get_neighbours(entity, step)))
                .collect();
            let choice_count: usize = groups.iter().map(|(_, targets)| targets.len()).sum();
            // The last step starts once from each entity, however many paths lead there.
            let max_count = (self.nodes.len() * index.get_entity_count()) as f64;
            let is_last = self.nodes[node as usize].height == 1;
            path_count =
                if is_last { max_count.min(path_count) } else { path_count } * choice_count as f64;
            step_count += path_count;
            let mut choices = groups
                .iter()
                .flat_map(|&(child, targets)| targets.iter().map(move |&it| (child, it)));
            let Some(next) = choices.nth(rng.random_range(0..choice_count.max(1))) else {
                return step_count;
            };
            (node, entity) = next;
        }
    }

    /// Whether some body starts with `prefix`.
    pub fn has_prefix(&self, prefix: &[DirectedRelation]) -> bool {
        let find_child = |node: u32, step| {
            let offset = self.get_child_steps(node).binary_search(step).ok()?;
            Some(self.nodes[node as usize].children.start + offset as u32)
        };
        prefix.iter().try_fold(0, find_child).is_some()
    }

    fn get_child_steps(&self, node: u32) -> &[DirectedRelation] {
        let Range { start, end } = self.nodes[node as usize].children;
        &self.steps[start as usize..end as usize]
    }
}

struct TrieVisitor<'a, F> {
    trie: &'a Trie,
    on_match: F,
}

impl<F: FnMut(u32, &[EntityId])> PathVisitor for TrieVisitor<'_, F> {
    type Node = u32;

    const COUNTS_PATHS: bool = true;

    fn get_relations(&self, node: u32) -> RelationFilter<'_> {
        RelationFilter::Only(self.trie.get_child_steps(node))
    }

    fn extend_path(&mut self, node: u32, step: DirectedRelation) -> u32 {
        let offset = self.trie.get_child_steps(node).partition_point(|&other| other < step);
        self.trie.nodes[node as usize].children.start + offset as u32
    }

    fn get_remaining_steps(&self, node: u32) -> usize {
        self.trie.nodes[node as usize].height.into()
    }

    fn visit_targets(&mut self, node: u32, targets: &[EntityId]) {
        if let Some(rule) = self.trie.nodes[node as usize].rule {
            (self.on_match)(rule, targets);
        }
    }
}
