//! The exact counts on K of the rules of reasons and conflicts.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use rayon::prelude::*;
use rgr_gnn::{Atom, ConstantRule, Denial, EntityFeature};
use rgr_graph::{DirectedRelation, EntityId, Index, Predicate};
use rgr_rules::mining::{RuleCounts, RuleShape, count_path_rules};
use roaring::RoaringBitmap;

use crate::denial::{create_head, is_cardinality};
use crate::patterns::ModelRule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CountedRule {
    Positive(ModelRule),
    /// Its body size is the number of facts of the predicate, and its support the number of those
    /// that do not violate it.
    Denial(Predicate, Denial),
}

/// The entities for which `atom` holds.
fn collect_holders(index: &Index, atom: Atom) -> RoaringBitmap {
    match atom {
        Atom::Neighbour(relation, constant) => {
            index.get_neighbours(constant, relation.to_inverse()).iter().map(|it| it.0).collect()
        }
        Atom::Feature(feature) => index
            .get_entities()
            .filter(|&it| feature.count_facts(index, it) > 0)
            .map(|it| it.0)
            .collect(),
    }
}

fn count_intersection(bodies: &RoaringBitmap, heads: &RoaringBitmap) -> RuleCounts {
    RuleCounts { support: bodies.intersection_len(heads), body_size: bodies.len() }
}

/// Counts the edges of `relation`, and those for which `is_violated` does not hold.
fn count_edges(
    index: &Index,
    relation: DirectedRelation,
    is_violated: impl Fn([EntityId; 2]) -> bool,
) -> RuleCounts {
    let edges = index.get_entities().flat_map(|source| {
        index.get_neighbours(source, relation).iter().map(move |&it| [source, it])
    });
    edges
        .map(|pair| RuleCounts { support: (!is_violated(pair)).into(), body_size: 1 })
        .fold(RuleCounts::default(), |a, b| a + b)
}

fn count_denial(index: &Index, predicate: Predicate, denial: Denial) -> RuleCounts {
    let allowed_count = usize::from(is_cardinality(predicate, denial));
    let is_violated = |pair: [EntityId; 2]| match denial {
        Denial::Irreflexive => pair[0] == pair[1],
        Denial::Disjoint(other) => {
            index.get_neighbours(pair[0], other).binary_search(&pair[1]).is_ok()
        }
        Denial::Feature { argument, feature } => {
            feature.count_facts(index, pair[argument]) > allowed_count
        }
    };
    match EntityFeature::from_fact(create_head(predicate), 0) {
        EntityFeature::Relation(relation) => count_edges(index, relation, is_violated),
        class => {
            let members = collect_holders(index, Atom::Feature(class));
            count_intersection(
                &members,
                &members.iter().filter(|&id| !is_violated([EntityId(id); 2])).collect(),
            )
        }
    }
}

pub(crate) fn count_rule(index: &Index, rule: CountedRule) -> RuleCounts {
    match rule {
        CountedRule::Positive(ModelRule::Shape(RuleShape::Path(head, path))) => {
            let part_count = rayon::current_num_threads() as u32;
            let count_part = |part| {
                count_path_rules(index, |source| source.0 % part_count == part, &[(head, path)])[0]
            };
            (0..part_count)
                .into_par_iter()
                .map(count_part)
                .reduce(RuleCounts::default, |a, b| a + b)
        }
        CountedRule::Positive(ModelRule::Shape(RuleShape::Type(class, body))) => {
            let bodies =
                index.get_entities().filter(|&entity| index.find_witness(entity, body).is_some());
            let heads = collect_holders(index, Atom::Feature(EntityFeature::Class(class)));
            count_intersection(&bodies.map(|entity| entity.0).collect(), &heads)
        }
        CountedRule::Positive(ModelRule::Shape(RuleShape::RelationPair(..))) => {
            RuleCounts::default()
        }
        CountedRule::Positive(ModelRule::Constant(ConstantRule { head, body })) => {
            count_intersection(&collect_holders(index, body), &collect_holders(index, head))
        }
        CountedRule::Denial(predicate, denial) => count_denial(index, predicate, denial),
    }
}

/// The counts that have been computed on the current K. Many explanations share their rules.
#[derive(Default)]
pub(crate) struct CountCache(Mutex<HashMap<CountedRule, RuleCounts>>);

impl CountCache {
    pub fn get_or_count(&self, index: &Index, rule: CountedRule) -> RuleCounts {
        let lock_cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = lock_cache().get(&rule).copied();
        cached.unwrap_or_else(|| {
            let counts = count_rule(index, rule);
            lock_cache().insert(rule, counts);
            counts
        })
    }
}
