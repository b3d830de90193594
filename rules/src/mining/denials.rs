//! Mining of denial rules: cardinality, irreflexivity and disjointness of relations.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rayon::prelude::*;
use rgr_graph::{DirectedRelation, EntityId, Index, Predicate, RelationId, Vocabulary};

use super::counts::{MiningLimits, RuleCounts};
use crate::syntax::{Atom, Literal, Rule, Term};

/// What a denial rule forbids for a fact `p(X, Y)`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Violation {
    /// `p(X, Z)` with `Y != Z`.
    OtherObject,
    /// `p(Z, Y)` with `X != Z`.
    OtherSubject,
    /// `X = Y`.
    SelfLoop,
    /// An edge of this relation from `X` to `Y`.
    ParallelEdge(DirectedRelation),
}

/// A result of [`mine_denial_rules`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MinedDenialRule {
    relation: RelationId,
    violation: Violation,
    /// The body size is the number of facts of the first atom's relation, and the support is the
    /// number of those that do not violate the rule.
    pub counts: RuleCounts,
}

impl MinedDenialRule {
    /// Converts ids to names. The result is a constraint.
    pub fn to_rule(&self, vocabulary: &Vocabulary) -> Rule {
        let create_atom = |relation, variables: [&str; 2]| -> Literal {
            Atom::from_variables(vocabulary.get_name(Predicate::Relation(relation)), variables)
                .into()
        };
        let create_inequality =
            |name: &str| Literal::new_inequality(Term::new_variable(name), Term::new_variable("Z"));
        let (relation, first) = (self.relation, create_atom(self.relation, ["X", "Y"]));
        Rule::new_constraint(match self.violation {
            Violation::OtherObject => {
                vec![first, create_atom(relation, ["X", "Z"]), create_inequality("Y")]
            }
            Violation::OtherSubject => {
                vec![first, create_atom(relation, ["Z", "Y"]), create_inequality("X")]
            }
            Violation::SelfLoop => vec![create_atom(relation, ["X", "X"])],
            Violation::ParallelEdge(other) => {
                let variables = if other.is_forward() { ["X", "Y"] } else { ["Y", "X"] };
                vec![first, create_atom(other.get_relation(), variables)]
            }
        })
    }
}

/// The facts of one relation.
#[derive(Default)]
struct RelationFacts {
    subjects: Vec<EntityId>,
    objects: Vec<EntityId>,
    fact_count: usize,
}

/// The size of the intersection of two sorted slices.
fn count_common(a: &[EntityId], b: &[EntityId]) -> usize {
    let (shorter, longer) = if a.len() < b.len() { (a, b) } else { (b, a) };
    shorter.iter().filter(|entity| longer.binary_search(entity).is_ok()).count()
}

/// The candidate denial rules of `relation`, each with its number of violating facts.
fn count_violations(
    index: &Index,
    relation: RelationId,
    RelationFacts { subjects, objects, .. }: &RelationFacts,
) -> Vec<(Violation, usize)> {
    let count_repeated = |sources: &[EntityId], step| {
        let degrees = sources.iter().map(|&source| index.get_neighbours(source, step).len());
        degrees.filter(|&degree| degree > 1).sum()
    };
    let object_relations = objects.iter().flat_map(|&object| index.get_relations(object));
    let incoming: HashSet<_> = object_relations.map(|(step, _)| step.to_inverse()).collect();
    let (mut self_loop_count, mut overlaps) = (0, BTreeMap::<_, usize>::new());
    for &subject in subjects {
        let targets = index.get_neighbours(subject, relation.to_forward());
        self_loop_count += count_common(targets, &[subject]);
        for (step, others) in index.get_relations(subject) {
            if step != relation.to_forward() && incoming.contains(&step) {
                *overlaps.entry(step).or_default() += count_common(targets, others);
            }
        }
    }
    let mut violations = vec![
        (Violation::OtherObject, count_repeated(subjects, relation.to_forward())),
        (Violation::OtherSubject, count_repeated(objects, relation.to_backward())),
        (Violation::SelfLoop, self_loop_count),
    ];
    violations.extend(overlaps.into_iter().map(|(step, it)| (Violation::ParallelEdge(step), it)));
    violations
}

/// Mines the denial rules within the support and confidence of `limits`, sorted by relation.
///
/// Two relations are reported as disjoint only if they share a source and share a target; any
/// other two are so trivially. Each pair is reported once, with the smaller relation first.
pub fn mine_denial_rules(index: &Index, limits: MiningLimits) -> Vec<MinedDenialRule> {
    let mut relations = BTreeMap::<RelationId, RelationFacts>::new();
    for entity in index.get_entities() {
        for (step, targets) in index.get_relations(entity) {
            let facts = relations.entry(step.get_relation()).or_default();
            if step.is_forward() {
                facts.subjects.push(entity);
                facts.fact_count += targets.len();
            } else {
                facts.objects.push(entity);
            }
        }
    }
    let get_order = |relation| (relations[&relation].fact_count, relation);
    let rules = relations.par_iter().flat_map_iter(|(&relation, facts)| {
        count_violations(index, relation, facts).into_iter().filter_map(move |(violation, count)| {
            let is_repeated = matches!(violation, Violation::ParallelEdge(other) if get_order(other.get_relation()) < get_order(relation));
            let body_size = facts.fact_count as u64;
            let counts = RuleCounts { support: body_size - count as u64, body_size };
            (!is_repeated && counts.support > 0 && limits.accepts_counts(counts))
                .then_some(MinedDenialRule { relation, violation, counts })
        })
    });
    rules.collect()
}
