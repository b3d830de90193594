//! Mining of the rules with constants, such as `p(X, c) :- q(X, d)`.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use rgr_graph::{ClassId, DirectedRelation, EntityId, Graph, Index, Predicate, Rows};

use super::conjunctions::count_heads;
use super::counts::{MiningLimits, RuleCounts};
use crate::syntax::{Atom, Rule, Term};

/// The maximum number of co-occurrences to count, which takes a few minutes on two cores.
const MAX_STEP_COUNT: u64 = 50_000_000_000;
/// The maximum number of rules, which take 40 bytes each.
const MAX_RULE_COUNT: usize = 20_000_000;

/// An atom whose only variable is `X`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum UnaryAtom {
    /// `q(X, d)` or `q(d, X)`, for a constant `d`.
    Neighbour(DirectedRelation, EntityId),
    Class(ClassId),
}

impl UnaryAtom {
    fn to_atom(self, graph: &Graph) -> Atom {
        let (variable, vocabulary) = (Term::new_variable("X"), graph.get_vocabulary());
        match self {
            Self::Class(class) => {
                Atom::new(vocabulary.get_name(Predicate::Class(class)), [variable])
            }
            Self::Neighbour(relation, constant) => {
                let constant = Term::new_constant(graph.get_entities().get_name(constant.0));
                let terms =
                    if relation.is_forward() { [variable, constant] } else { [constant, variable] };
                Atom::new(vocabulary.get_name(Predicate::Relation(relation.get_relation())), terms)
            }
        }
    }
}

/// A result of [`mine_constant_rules`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MinedConstantRule {
    head: UnaryAtom,
    body: UnaryAtom,
    /// Its counts in the mined graph.
    pub counts: RuleCounts,
}

impl MinedConstantRule {
    /// Converts ids to the names of `graph`, which must be the mined graph.
    pub fn to_rule(&self, graph: &Graph) -> Rule {
        Rule::new(self.head.to_atom(graph), [self.body.to_atom(graph)])
    }
}

/// The graph has too many rules with constants for the given limits.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ConstantMiningError {
    /// Counting would take too long. The field is the number of co-occurrences.
    #[error(
        "the graph has {0:.1e} co-occurrences of atoms with constants; the limit is {MAX_STEP_COUNT:.0e}, so raise min_support (--min-support)"
    )]
    TooManySteps(u64),
    /// The result would be too large.
    #[error(
        "more than {MAX_RULE_COUNT} rules with constants meet the limits; raise min_support (--min-support) or min_confidence (--min-confidence)"
    )]
    TooManyRules,
}

/// The sorted atoms that hold for at least `min_support` entities, and the entities of each.
fn list_frequent_atoms(index: &Index, min_support: u64) -> (Vec<UnaryAtom>, Rows<EntityId>) {
    let mut bindings = Vec::new();
    for entity in index.get_entities() {
        let neighbours = index.iter_links(entity).map(|(step, it)| UnaryAtom::Neighbour(step, it));
        let classes = index.get_classes(entity).iter().copied().map(UnaryAtom::Class);
        bindings.extend(neighbours.chain(classes).map(|atom| (atom, entity)));
    }
    bindings.par_sort_unstable();
    let groups = bindings.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() as u64 >= min_support);
    let holders = groups.clone().map(|group| group.iter().map(|&(_, entity)| entity));
    (groups.map(|group| group[0].0).collect(), holders.collect())
}

/// Mines the rules `p(X, c) :- q(X, d)` within the support and confidence of `limits`, sorted by
/// body and head. Either relation may have `X` as its object, and one atom may be a class.
pub fn mine_constant_rules(
    index: &Index,
    limits: MiningLimits,
) -> Result<Vec<MinedConstantRule>, ConstantMiningError> {
    let (atoms, holders) = list_frequent_atoms(index, limits.min_support);
    let entries = holders.iter_entries().map(|(atom, entity)| (entity.as_index(), atom as u32));
    let entity_atoms = Rows::from_entries(index.get_entity_count(), entries);
    let step_count = entity_atoms.iter().map(|row| (row.len() as u64).pow(2)).sum();
    if step_count > MAX_STEP_COUNT {
        return Err(ConstantMiningError::TooManySteps(step_count));
    }
    let rule_count = AtomicUsize::new(0);
    let rules = atoms.par_iter().enumerate().map(|(body_id, &body)| {
        let heads = count_heads(holders[body_id].iter().map(|it| &entity_atoms[it.as_index()]));
        let mut rules = Vec::from_iter(heads.filter_map(|(head_id, counts)| {
            let head = atoms[head_id as usize];
            let has_constant = !matches!((head, body), (UnaryAtom::Class(_), UnaryAtom::Class(_)));
            (head != body && has_constant && limits.accepts_counts(counts))
                .then_some(MinedConstantRule { head, body, counts })
        }));
        rules.sort_unstable_by_key(|rule| rule.head);
        rules.shrink_to_fit();
        let total = rule_count.fetch_add(rules.len(), Ordering::Relaxed) + rules.len();
        if total > MAX_RULE_COUNT { Err(ConstantMiningError::TooManyRules) } else { Ok(rules) }
    });
    Ok(rules.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}
