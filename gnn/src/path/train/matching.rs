//! Matching the rules for one example, on the graph without its hidden answers.

use rgr_graph::{DirectedRelation, EdgeMask, EntityId, Index, Path, Rows, Walker};

use super::context::TrainingContext;
use super::task::CandidateRule;
use crate::atom::Atom;
use crate::path::accumulator::SparseValues;
use crate::path::constant_rules::{ConstantRules, PooledConfidences, RowEntry, take_entries};
use crate::path::trie::Trie;

/// The rules that match one query, and the targets of each.
#[derive(Default)]
pub(super) struct RuleMatches {
    pub rules: Vec<u16>,
    pub targets: Rows<EntityId>,
    /// The rules with constants, by the argument that is their variable.
    pub constants: SparseValues<[PooledConfidences; 2]>,
}

impl RuleMatches {
    pub fn iter(&self) -> impl Iterator<Item = (u16, &[EntityId])> {
        self.rules.iter().copied().zip(self.targets.iter())
    }

    fn add_constant_rule(
        &mut self,
        targets: &[EntityId],
        argument: usize,
        confidence: Option<f32>,
    ) {
        if let Some(pooled) = confidence.map(PooledConfidences::from_confidence) {
            targets.iter().for_each(|&target| {
                self.constants.get_or_insert(target)[argument].add_rules(pooled)
            });
        }
    }

    /// Adds the rules with constants of a class. A member is left out of their supports.
    pub fn add_member_rules(&mut self, rules: &ConstantRules, head: u32) {
        for &RowEntry { atom, support } in rules.get_bodies(head) {
            for holder in &rules.table.holders[atom as usize] {
                let is_member =
                    rules.table.entity_atoms[holder.as_index()].binary_search(&head).is_ok();
                self.add_constant_rule(
                    &[*holder],
                    0,
                    rules.reduce_confidence(atom, support, is_member.into()),
                );
            }
        }
    }

    /// Adds the rules with constants of the edges of `mask.relation` from `source`, with the
    /// supports that they have without the edges to `hidden`.
    pub fn add_edge_rules(
        &mut self,
        context: &TrainingContext,
        rules: &ConstantRules,
        source: EntityId,
        mask: EdgeMask,
        hidden: &[EntityId],
    ) {
        let (table, relation) = (&rules.table, mask.relation);
        let (source_argument, heads) =
            (usize::from(!relation.is_forward()), table.get_relation_range(relation));
        let is_hidden = |atom: u32| {
            heads.contains(&atom)
                && table
                    .get_atom(atom)
                    .get_constant()
                    .is_some_and(|it| hidden.binary_search(&it).is_ok())
        };
        let is_counted = !table.entity_atoms[source.as_index()].is_empty();
        let uncounted = context.task.index.iter_links(source).take_while(|_| !is_counted);
        let uncounted =
            uncounted.filter_map(|(other, target)| table.find_id(Atom::Neighbour(other, target)));
        for body in table.entity_atoms[source.as_index()]
            .iter()
            .copied()
            .chain(uncounted)
            .filter(|&body| !is_hidden(body))
        {
            for &RowEntry { atom, support } in take_entries(&mut rules.get_heads(body), &heads) {
                let confidence =
                    rules.reduce_confidence(body, support, (is_counted && is_hidden(atom)).into());
                self.add_constant_rule(
                    table.get_atom(atom).get_constant().as_slice(),
                    source_argument,
                    confidence,
                );
            }
        }
        let head = table
            .find_id(Atom::Neighbour(relation.to_inverse(), source))
            .filter(|_| mask.visible.len() > 1);
        let mut removed = Vec::from_iter(
            hidden.iter().flat_map(|it| &table.entity_atoms[it.as_index()]).copied(),
        );
        removed.sort_unstable();
        let mut removed = removed.into_iter().peekable();
        for &RowEntry { atom, support } in head.map_or(&[][..], |head| rules.get_bodies(head)) {
            let passed = std::iter::from_fn(|| removed.next_if(|&other| other <= atom));
            let confidence = rules.reduce_confidence(
                atom,
                support,
                passed.filter(|&other| other == atom).count() as f32,
            );
            self.add_constant_rule(&table.holders[atom as usize], 1 - source_argument, confidence);
        }
    }
}

/// Some of the path rules of a directed relation.
struct RuleSubset {
    trie: Trie,
    /// The index among all rules of each rule of `trie`.
    indices: Vec<u16>,
}

/// Matches the path rules of a directed relation. Hidden edges matter only to the rules that start
/// with that relation, so consecutive examples of one source share the matches of all others.
pub(super) struct PathMatcher {
    shared: RuleSubset,
    masked: RuleSubset,
    walker: Walker,
    /// The source of the last query, and the number of its shared matches.
    previous: Option<(EntityId, usize)>,
}

impl PathMatcher {
    pub fn new(rules: &[CandidateRule<Path>], relation: DirectedRelation) -> Self {
        let [shared, masked] = [false, true].map(|is_masked| {
            let selected = rules.iter().enumerate().filter(|(_, rule)| {
                let path = if relation.is_forward() { rule.body } else { rule.body.to_inverse() };
                // The inverse of a hidden loop is hidden too.
                let steps = path.get_relations();
                is_masked == (steps.starts_with(&[relation]) || steps == [relation.to_inverse()])
            });
            let (indices, bodies): (_, Vec<_>) =
                selected.map(|(index, rule)| (index as u16, rule.body)).unzip();
            RuleSubset { trie: Trie::new(bodies.into_iter(), relation.is_forward()), indices }
        });
        Self { shared, masked, walker: Walker::default(), previous: None }
    }

    pub fn match_paths(
        &mut self,
        index: &Index,
        source: EntityId,
        mask: EdgeMask,
        matches: &mut RuleMatches,
    ) {
        let kept_count =
            self.previous.filter(|&(previous, _)| previous == source).map(|(_, count)| count);
        matches.rules.truncate(kept_count.unwrap_or(0));
        matches.targets.truncate(kept_count.unwrap_or(0));
        let mut match_subset = |subset: &RuleSubset, mask| {
            subset.trie.match_rules(&mut self.walker, index, source, mask, |rule, targets| {
                matches.rules.push(subset.indices[rule as usize]);
                matches.targets.push(targets.iter().copied());
            });
            matches.rules.len()
        };
        self.previous =
            Some((source, kept_count.unwrap_or_else(|| match_subset(&self.shared, None))));
        match_subset(&self.masked, Some(mask));
    }
}
