//! Mining of the rules that are not path rules: R3 to R9.

use foldhash::HashMap;
use rayon::prelude::*;
use rgr_graph::{ClassId, EntityId, Feature, Index, RelationId};

use super::counts::{MinedRule, MiningLimits, RuleCounts};
use super::shape::RuleShape;

/// Counts the heads of one body. `bindings` yields the true heads of each binding of the body.
pub(super) fn count_heads<'a, H: Copy + Eq + std::hash::Hash + 'a>(
    bindings: impl Iterator<Item = &'a [H]>,
) -> impl Iterator<Item = (H, RuleCounts)> {
    let (mut supports, mut body_size) = (HashMap::<H, u64>::default(), 0);
    for heads in bindings {
        body_size += 1;
        heads.iter().for_each(|&head| *supports.entry(head).or_default() += 1);
    }
    supports.into_iter().map(move |(head, support)| (head, RuleCounts { support, body_size }))
}

/// Collects the rules within `limits`, sorted by shape.
fn select_rules(
    rules: impl ParallelIterator<Item = MinedRule>,
    limits: MiningLimits,
) -> Vec<MinedRule> {
    let rules = rules.filter(|rule| rule.shape.get_body_length() <= limits.max_length);
    let mut rules: Vec<_> = rules.filter(|rule| limits.accepts_counts(rule.counts)).collect();
    rules.par_sort_unstable_by_key(|rule| rule.shape);
    rules
}

fn is_head_in_body(feature: Feature, head: ClassId) -> bool {
    match feature {
        Feature::Class(class) => class == head,
        Feature::Classes(first, second) => first == head || second == head,
        Feature::Relation(_) | Feature::Neighbour(..) => false,
    }
}

/// Mines the rules whose head is a type (R3 to R5 and R7 to R9), sorted by shape.
pub fn mine_type_rules(index: &Index, limits: MiningLimits) -> Vec<MinedRule> {
    if index.get_entities().all(|entity| index.get_classes(entity).is_empty()) {
        return Vec::new();
    }
    let entities = (0..index.get_entity_count() as u32).into_par_iter().map(EntityId);
    let bind_features =
        |id| index.collect_features(id).into_iter().map(move |feature| (feature, id));
    let mut bindings: Vec<_> = entities.flat_map_iter(bind_features).collect();
    bindings.par_sort_unstable();
    let rules = bindings.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(|group| {
        let (feature, _) = group[0];
        count_heads(group.iter().map(|&(_, entity)| index.get_classes(entity)))
            .filter(move |&(head, _)| !is_head_in_body(feature, head))
            .map(move |(head, counts)| MinedRule { shape: RuleShape::Type(head, feature), counts })
    });
    select_rules(rules, limits)
}

/// Mines the rules of the form R6, sorted by shape.
pub(super) fn mine_relation_pair_rules(index: &Index, limits: MiningLimits) -> Vec<MinedRule> {
    // The relations of each subject-object pair that has more than one edge.
    let mut parallel_edges: Vec<Vec<RelationId>> = Vec::new();
    for subject in index.get_entities() {
        let outgoing = index.iter_links(subject).filter(|(relation, _)| relation.is_forward());
        let mut edges: Vec<_> =
            outgoing.map(|(step, object)| (object, step.get_relation())).collect();
        edges.sort_unstable();
        let groups = edges.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
        parallel_edges.extend(groups.map(|group| group.iter().map(|edge| edge.1).collect()));
    }
    let mut bindings = Vec::new();
    for relations in &parallel_edges {
        for (first_index, &first) in relations.iter().enumerate() {
            let bodies = relations[first_index + 1..].iter().map(|&second| [first, second]);
            bindings.extend(bodies.map(|body| (body, &relations[..])));
        }
    }
    bindings.par_sort_unstable_by_key(|&(body, _)| body);
    let rules = bindings.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(|group| {
        let (body, _) = group[0];
        let to_shape = move |head| RuleShape::RelationPair(head, body);
        count_heads(group.iter().map(|&(_, heads)| heads))
            .filter(move |(head, _)| !body.contains(head))
            .map(move |(head, counts)| MinedRule { shape: to_shape(head), counts })
    });
    select_rules(rules, limits)
}
