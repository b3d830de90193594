//! The standard confidence of an explanation's rule.
//!
//! Such a rule has many variables that must all differ, so a join would enumerate every permutation
//! of a hub's neighbours. This backtracking search stops at the first match of each head binding.

use std::collections::VecDeque;

use foldhash::HashSet;
use rayon::prelude::*;
use rgr_graph::{ClassId, DirectedRelation, EntityId, Fact, Index};
use rgr_rules::Rule;
use rgr_rules::mining::{Pattern, RuleCounts};

use crate::soundness::convert_to_pattern;
use crate::{Error, Explanation, Predictor};

/// The values of the head's first variable are partitioned among this many parallel searches.
const SEARCH_COUNT: usize = 16;
/// Counting is abandoned when one search has tried this many values.
const MAX_STEPS_PER_SEARCH: usize = 2_000_000;

/// The relation atoms of one variable, each as its directed relation and other variable, sorted.
type Adjacency = Vec<(DirectedRelation, usize)>;

/// The constraints on a variable's value, given the values of the variables before it.
struct Variable {
    id: usize,
    /// Its only value, if it is a constant.
    constant: Option<EntityId>,
    classes: Vec<ClassId>,
    /// The minimum neighbour count under each relation, which avoids most backtracking.
    min_degrees: Vec<(DirectedRelation, usize)>,
    /// The atoms that lead to this variable from an earlier one or from itself.
    incoming: Adjacency,
    differs_from: Vec<usize>,
}

fn build_adjacency(pattern: &Pattern) -> Vec<Adjacency> {
    let mut adjacency = vec![Adjacency::new(); pattern.count_entities()];
    for atom in &pattern.body {
        let Fact::Edge(edge) = atom else { continue };
        let (subject, object) = (edge.subject.as_index(), edge.object.as_index());
        adjacency[subject].push((edge.relation.to_forward(), object));
        adjacency[object].push((edge.relation.to_backward(), subject));
    }
    adjacency.iter_mut().for_each(|atoms| atoms.sort_unstable());
    adjacency
}

/// The search order: the constants, which `order` starts with, a shortest path between the head's
/// variables, then the most constrained first.
fn order_variables(head: Fact, adjacency: &[Adjacency], mut order: Vec<usize>) -> Vec<usize> {
    let [first, last] = head.get_entities().map(EntityId::as_index);
    let (mut parents, mut queue) = (vec![None; adjacency.len()], VecDeque::from([last]));
    while let Some(id) = queue.pop_front() {
        for &(_, other) in &adjacency[id] {
            if other != last && parents[other].is_none() {
                parents[other] = Some(id);
                queue.push_back(other);
            }
        }
    }
    let has_constant_argument = order.contains(&first) || order.contains(&last);
    let path =
        std::iter::successors(Some(first), |&id| parents[id].filter(|_| !has_constant_argument));
    for id in path.chain([last]) {
        order.extend((!order.contains(&id)).then_some(id));
    }
    loop {
        let next = (0..adjacency.len()).filter(|id| !order.contains(id)).max_by_key(|&id| {
            let bound_atoms = adjacency[id].iter().filter(|(_, other)| order.contains(other));
            (bound_atoms.count(), adjacency[id].len())
        });
        let Some(next) = next else { return order };
        order.push(next);
    }
}

/// The constraints of each variable, in search order.
fn plan_search(pattern: &Pattern, constants: &[(usize, EntityId)]) -> Vec<Variable> {
    let adjacency = build_adjacency(pattern);
    let order =
        order_variables(pattern.head, &adjacency, constants.iter().map(|&(id, _)| id).collect());
    let pairs = pattern.inequalities.iter().map(|pair| pair.map(EntityId::as_index));
    let inequalities: HashSet<_> = pairs.flat_map(|[a, b]| [[a, b], [b, a]]).collect();
    let variables = order.iter().enumerate().map(|(depth, &id)| {
        let min_degrees = adjacency[id].chunk_by(|(a, _), (b, _)| a == b).map(|atoms| {
            let differs = |a| atoms.iter().all(|&(_, b)| a == b || inequalities.contains(&[a, b]));
            (atoms[0].0, if atoms.iter().all(|&(_, a)| differs(a)) { atoms.len() } else { 1 })
        });
        let classes = pattern.body.iter().filter_map(|atom| match atom {
            Fact::Type(type_fact) if type_fact.entity.as_index() == id => Some(type_fact.class),
            _ => None,
        });
        let bound_atoms = adjacency[id].iter().filter(|(_, other)| order[..=depth].contains(other));
        let earlier = order[..depth].iter().copied();
        Variable {
            id,
            constant: constants.iter().find(|&&(other, _)| other == id).map(|&(_, value)| value),
            classes: classes.collect(),
            min_degrees: min_degrees.collect(),
            incoming: bound_atoms
                .map(|&(relation, other)| (relation.to_inverse(), other))
                .collect(),
            differs_from: earlier.filter(|&other| inequalities.contains(&[id, other])).collect(),
        }
    });
    variables.collect()
}

struct Search<'a> {
    index: &'a Index,
    entities: &'a [EntityId],
    /// The values to try for the first variable.
    first_values: &'a [EntityId],
    variables: &'a [Variable],
    head: Fact,
    /// The number of variables that are bound once those of the head are.
    head_depth: usize,
    values: Vec<EntityId>,
    matched_heads: HashSet<Fact>,
    remaining_steps: usize,
}

impl Search<'_> {
    fn is_consistent(&self, variable: &Variable, value: EntityId) -> bool {
        let neighbours = |entity, relation| self.index.get_neighbours(entity, relation);
        variable.differs_from.iter().all(|&other| self.values[other] != value)
            && variable.classes.iter().all(|class| self.index.get_classes(value).contains(class))
            && variable.min_degrees.iter().all(|&(it, min)| neighbours(value, it).len() >= min)
            && variable.incoming.iter().all(|&(relation, other)| {
                neighbours(self.values[other], relation).binary_search(&value).is_ok()
            })
    }

    /// Whether the variables from `depth` on can be bound; `None` at the step limit.
    fn bind_variables(&mut self, depth: usize) -> Option<bool> {
        let Some(variable) = self.variables.get(depth) else { return Some(true) };
        let incoming = variable.incoming.iter().filter(|&&(_, other)| other != variable.id);
        let domain = incoming
            .map(|&(relation, other)| self.index.get_neighbours(self.values[other], relation))
            .min_by_key(|neighbours| neighbours.len());
        let domain = domain.unwrap_or(if depth == 0 { self.first_values } else { self.entities });
        for &value in variable.constant.as_ref().map_or(domain, std::slice::from_ref) {
            self.remaining_steps = self.remaining_steps.checked_sub(1)?;
            self.values[variable.id] = value;
            if !self.is_consistent(variable, value) {
                continue;
            }
            if depth + 1 == self.head_depth {
                let head = self.head.map_entities(|id| self.values[id.as_index()]);
                if !self.matched_heads.contains(&head) && self.bind_variables(depth + 1)? {
                    self.matched_heads.insert(head);
                }
            } else if self.bind_variables(depth + 1)? {
                return Some(true);
            }
        }
        Some(false)
    }
}

impl Predictor {
    /// The support and body size of an explanation's rule on K; `None` at the step limit.
    pub fn count_rule_matches(
        &self,
        explanation: &Explanation,
    ) -> Result<Option<RuleCounts>, Error> {
        self.count_rule_matches_within(explanation, usize::MAX)
    }

    /// As [`count_rule_matches`](Self::count_rule_matches), in at most `max_step_count` steps.
    pub fn count_rule_matches_within(
        &self,
        explanation: &Explanation,
        max_step_count: usize,
    ) -> Result<Option<RuleCounts>, Error> {
        let rule = &explanation.rule;
        let is_same_rule = |other: &Rule| other.head == rule.head && other.body == rule.body;
        if let Some(reason) = explanation.reasons.iter().find(|it| is_same_rule(&it.rule)) {
            return Ok(Some(reason.counts));
        }
        let pattern =
            convert_to_pattern(&explanation.rule, &mut self.graph.get_vocabulary().clone())?;
        let full_index = self.has_unknown_predicates().then(|| Index::new(self.graph.get_facts()));
        let index = full_index.as_ref().unwrap_or(self.scorer.get_index());
        let constants = pattern
            .constants
            .iter()
            .map(|(id, name)| Ok((id.as_index(), self.resolve_entity(name)?)));
        let constants = constants.collect::<Result<Vec<_>, Error>>()?;
        let (variables, entities) = (&plan_search(&pattern, &constants), &self.list_entities());
        let arguments = pattern.head.get_entities().map(EntityId::as_index);
        let head_depth = variables
            .iter()
            .rposition(|it| arguments.contains(&it.id))
            .map_or(0, |depth| depth + 1);
        // A constant comes first, and has only one value to partition.
        let search_count = if constants.is_empty() { SEARCH_COUNT } else { 1 };
        let counts = (0..search_count).into_par_iter().map(|offset| {
            let first_values = entities.iter().copied().skip(offset).step_by(SEARCH_COUNT);
            let mut search = Search {
                index,
                entities,
                first_values: &Vec::from_iter(first_values),
                variables,
                head: pattern.head,
                head_depth,
                values: vec![EntityId::default(); variables.len()],
                matched_heads: HashSet::default(),
                remaining_steps: MAX_STEPS_PER_SEARCH.min(max_step_count / search_count),
            };
            search.bind_variables(0)?;
            let support = search.matched_heads.iter().filter(|&&fact| index.contains(fact)).count();
            Some(RuleCounts {
                support: support as u64,
                body_size: search.matched_heads.len() as u64,
            })
        });
        Ok(counts.try_reduce(RuleCounts::default, |a, b| Some(a + b)))
    }
}
