//! Counting of body sizes and supports over a trie of paths, with pruning.

use foldhash::HashMap;
use rgr_graph::DirectedRelation as Step;
use rgr_graph::{EntityId, Index, Path, PathVisitor, RelationFilter, RelationId, Walker};

use self::PathSelection::{Single, Subtree};
use super::counts::{MinedRule, MiningLimits, RuleCounts};
use super::shape::RuleShape;

/// The number of sources that a path is traversed from before its cost can prune it.
const MIN_SOURCE_COUNT: u32 = 16;
/// The support that is added to a path's own when its step budget is computed.
const SUPPORT_OFFSET: u64 = 4;

/// The paths to count.
pub(super) enum PathSelection {
    Subtree { first_step: Step, limits: MiningLimits, max_steps_per_support: Option<u64> },
    Single(Path),
}

/// Buffers of the size of the graph, which consecutive jobs reuse.
#[derive(Default)]
pub(super) struct ScratchBuffers {
    walker: Walker,
    fact_offsets: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct TrieNode {
    path: Path,
    parent: u32,
    source_count: u32,
    /// The cost of the path's last step, summed over the sources.
    step_count: u64,
    body_size: u64,
    /// The maximum over all heads.
    max_support: u64,
    is_pruned: bool,
}

pub(super) struct PathCounter<'a> {
    selection: PathSelection,
    /// Parents precede their children. Node 0 is the empty path.
    nodes: Vec<TrieNode>,
    children: HashMap<(u32, Step), u32>,
    /// Maps a parent to the sorted last steps of its pruned children.
    pruned_steps: HashMap<u32, Vec<Step>>,
    supports: HashMap<(u32, RelationId), u64>,
    /// The object and relation of each fact of the current source, sorted.
    facts: Vec<(EntityId, RelationId)>,
    /// Maps an object to the index of its first entry in `facts` + 1; 0 means no entry.
    fact_offsets: &'a mut [u32],
    pub step_count: u64,
}

impl<'a> PathCounter<'a> {
    pub fn count_paths(
        index: &Index,
        sources: &[EntityId],
        selection: PathSelection,
        scratch: &'a mut ScratchBuffers,
    ) -> Self {
        scratch.fact_offsets.resize(index.get_entity_count(), 0);
        let mut counter = Self {
            selection,
            nodes: vec![TrieNode::default()],
            children: HashMap::default(),
            pruned_steps: HashMap::default(),
            supports: HashMap::default(),
            facts: Vec::new(),
            fact_offsets: &mut scratch.fact_offsets,
            step_count: 0,
        };
        let iter_outgoing = |id| index.get_relations(id).filter(|(step, _)| step.is_forward());
        let get_max_support =
            |id| iter_outgoing(id).map(|row| row.1.len() as u64).max().unwrap_or(0);
        let mut remaining_support = sources.iter().copied().map(get_max_support).sum();
        let mut next_pruning_step = 0;
        for &source in sources {
            for (step, objects) in iter_outgoing(source) {
                counter.facts.extend(objects.iter().map(|&object| (object, step.get_relation())));
            }
            counter.facts.sort_unstable();
            for (offset, (object, _)) in counter.facts.iter().enumerate().rev() {
                counter.fact_offsets[object.as_index()] = offset as u32 + 1;
            }
            scratch.walker.walk_paths(index, source, 0, &mut counter);
            counter.facts.drain(..).for_each(|(id, _)| counter.fact_offsets[id.as_index()] = 0);
            remaining_support -= get_max_support(source);
            if counter.step_count >= next_pruning_step {
                counter.prune_paths(remaining_support);
                if counter.pruned_steps.contains_key(&0) {
                    break;
                }
                // The interval amortises the cost of pruning, which is linear in the node count.
                next_pruning_step = counter.step_count + 32 * counter.nodes.len() as u64;
            }
        }
        // A path over budget after the last source is pruned too: inference would traverse it.
        counter.prune_paths(0);
        counter
    }

    /// Prunes each path of the maximum length that cannot reach `min_confidence` even with all of
    /// `remaining_support`, and each path that exceeds its step budget.
    fn prune_paths(&mut self, remaining_support: u64) {
        let Subtree { limits, max_steps_per_support, .. } = self.selection else {
            return;
        };
        let mut subtree_support = vec![0; self.nodes.len()];
        for (id, node) in self.nodes.iter_mut().enumerate().rev().filter(|(_, n)| !n.is_pruned) {
            subtree_support[id] += node.max_support;
            let upper_bound = RuleCounts {
                support: node.max_support + remaining_support,
                body_size: node.body_size + remaining_support,
            };
            let is_infeasible = node.path.get_relations().len() == limits.max_path_length
                && upper_bound.get_confidence() < limits.min_confidence;
            let exceeds_budget = |max_steps| {
                node.source_count >= MIN_SOURCE_COUNT
                    && node.step_count > max_steps * (SUPPORT_OFFSET + subtree_support[id])
            };
            node.is_pruned = is_infeasible || max_steps_per_support.is_some_and(exceeds_budget);
            match node.path.get_relations().last().filter(|_| node.is_pruned) {
                Some(step) => {
                    let steps = self.pruned_steps.entry(node.parent).or_default();
                    steps.insert(steps.partition_point(|other| other < step), *step);
                }
                None => subtree_support[node.parent as usize] += subtree_support[id],
            }
        }
        for id in 1..self.nodes.len() {
            self.nodes[id].is_pruned |= self.nodes[self.nodes[id].parent as usize].is_pruned;
        }
    }

    pub fn get_counts(&self, node: u32, head: RelationId) -> RuleCounts {
        RuleCounts {
            support: self.supports.get(&(node, head)).copied().unwrap_or(0),
            body_size: self.nodes.get(node as usize).map_or(0, |node| node.body_size),
        }
    }

    /// Collects the rules within `limits`, except tautologies and those with a pruned path.
    pub fn collect_rules(&self, limits: MiningLimits) -> Vec<MinedRule> {
        let rules = self.supports.iter().filter_map(|(&(node, head), &support)| {
            let TrieNode { path, body_size, is_pruned, .. } = self.nodes[node as usize];
            let counts = RuleCounts { support, body_size };
            let is_tautology = path.get_relations() == [head.to_forward()];
            let is_accepted = !is_pruned && !is_tautology && limits.accepts_counts(counts);
            is_accepted.then_some(MinedRule { shape: RuleShape::Path(head, path), counts })
        });
        rules.collect()
    }

    fn get_depth(&self, node: u32) -> usize {
        self.nodes[node as usize].path.get_relations().len()
    }
}

impl PathVisitor for PathCounter<'_> {
    type Node = u32;

    fn get_relations(&self, node: u32) -> RelationFilter<'_> {
        use RelationFilter::{Except, Only};
        match &self.selection {
            Single(path) => Only(&path.get_relations()[self.get_depth(node)..][..1]),
            Subtree { first_step, .. } if node == 0 => Only(std::slice::from_ref(first_step)),
            Subtree { .. } => Except(self.pruned_steps.get(&node).map_or(&[], Vec::as_slice)),
        }
    }

    fn extend_path(&mut self, parent: u32, step: Step) -> u32 {
        *self.children.entry((parent, step)).or_insert_with(|| {
            let prefix = self.nodes[parent as usize].path;
            let path = prefix.with_step(step).unwrap_or(prefix);
            self.nodes.push(TrieNode { path, parent, ..TrieNode::default() });
            self.nodes.len() as u32 - 1
        })
    }

    fn get_remaining_steps(&self, node: u32) -> usize {
        match self.selection {
            Subtree { limits, .. } => limits.max_path_length - self.get_depth(node),
            Single(path) => path.get_relations().len() - self.get_depth(node),
        }
    }

    fn visit_targets(&mut self, node: u32, targets: &[EntityId]) {
        let counts = &mut self.nodes[node as usize];
        counts.body_size += targets.len() as u64;
        for &target in targets {
            if let Some(offset) = self.fact_offsets[target.as_index()].checked_sub(1) {
                let facts = self.facts[offset as usize..].iter();
                for &(_, head) in facts.take_while(|&&(object, _)| object == target) {
                    let support = self.supports.entry((node, head)).or_default();
                    *support += 1;
                    counts.max_support = counts.max_support.max(*support);
                }
            }
        }
    }

    fn record_cost(&mut self, node: u32, step_count: usize) {
        let node = &mut self.nodes[node as usize];
        node.source_count += 1;
        node.step_count += step_count as u64;
        self.step_count += step_count as u64;
    }
}
