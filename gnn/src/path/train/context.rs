//! The statistics of the training graph that all predicates share.

use foldhash::HashMap;
use rayon::prelude::*;
use rgr_graph::{ClassId, DirectedRelation, EntityId, Fact, Feature, Index, Rows, TypeFact};

use super::task::PathTask;
use crate::atom::{EntityFeature, iter_entity_features};
use crate::path::argument::encode_count;
use crate::path::constant_rules::ConstantRules;

/// The maximum number of examples over all relations.
pub(super) const MAX_EXAMPLES: usize = 100_000;
/// Without validation facts, this share of the graph's facts validates, within these counts.
const HELD_OUT_SHARE: f64 = 0.05;
const HELD_OUT_COUNTS: std::ops::RangeInclusive<f64> = 100.0..=5000.0;
/// At most this share is held out, and nothing if it is fewer facts than this.
const MAX_HELD_OUT_SHARE: f64 = 0.15;
const MIN_HELD_OUT_COUNT: f64 = 30.0;

/// The source of the single query of a class. Its value is not used.
pub(super) const PLACEHOLDER_ENTITY: EntityId = EntityId(0);

/// A query asks for the targets of a directed relation, or for the members of a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum QueryKind {
    Targets(DirectedRelation),
    Members(ClassId),
}

impl QueryKind {
    pub fn to_fact(self, source: EntityId, answer: EntityId) -> Fact {
        match self {
            Self::Targets(relation) => Fact::Edge(relation.to_edge(source, answer)),
            Self::Members(class) => Fact::Type(TypeFact { entity: answer, class }),
        }
    }

    /// The feature that an entity has by being an answer.
    pub fn get_answer_feature(self) -> EntityFeature {
        match self {
            Self::Targets(relation) => EntityFeature::Relation(relation.to_inverse()),
            Self::Members(class) => EntityFeature::Class(class),
        }
    }
}

pub(super) struct TrainingContext<'a> {
    pub task: PathTask<'a>,
    pub constant_rules: Option<&'a ConstantRules>,
    /// For each entity, the index and `ln(1 + count)` of each feature. A class has 0 instead.
    pub entity_features: Rows<(u32, f32)>,
    /// For each feature, the entities that have it.
    pub feature_entities: Rows<EntityId>,
    /// The feature indices by descending number of entities.
    pub frequent_features: Vec<u32>,
    /// For each body of a class rule, the entities that it matches.
    pub body_matches: HashMap<Feature, Vec<EntityId>>,
    /// The sorted validation answers, by query kind and source. They are facts of the graph if the
    /// task has no validation facts.
    validation: HashMap<QueryKind, HashMap<EntityId, Vec<EntityId>>>,
    /// The example weight of an edge that has a parallel edge.
    parallel_edge_weight: f32,
}

/// Whether `fact` is an edge whose two entities are also joined by another edge.
fn has_parallel_edge(index: &Index, fact: Fact) -> bool {
    let Fact::Edge(edge) = fact else { return false };
    index.get_relations(edge.subject).any(|(relation, targets)| {
        relation != edge.relation.to_forward() && targets.binary_search(&edge.object).is_ok()
    })
}

/// In some graphs, parallel edges are common among the training facts and rare among the missing
/// ones. Where the validation facts show this, such training facts get a weight below 1.
fn estimate_parallel_edge_weight(PathTask { index, validation, .. }: PathTask) -> f32 {
    let count_edges = |facts: &[Fact]| {
        let edges = facts.par_iter().filter(|fact| matches!(fact, Fact::Edge(_)));
        let parallel_count = edges.clone().filter(|&&fact| has_parallel_edge(index, fact)).count();
        ((edges.count() - parallel_count) as f32, parallel_count as f32)
    };
    let sources =
        index.get_entities().step_by(index.get_entity_count().div_ceil(MAX_EXAMPLES).max(1));
    let edges = sources.flat_map(|source| {
        index
            .iter_links(source)
            .map(move |(relation, target)| Fact::Edge(relation.to_edge(source, target)))
    });
    let (training_single, training_parallel) = count_edges(&edges.collect::<Vec<_>>());
    let (validation_single, validation_parallel) = count_edges(validation);
    let expected_parallel = validation_single * training_parallel / (training_single + 1.0);
    // Additive smoothing by 10 keeps sampling noise from changing the weight.
    ((validation_parallel + 10.0) / (expected_parallel + 10.0)).min(1.0)
}

fn match_class_bodies(task: PathTask) -> HashMap<Feature, Vec<EntityId>> {
    let mut bodies: Vec<_> = task.class_rules.iter().flatten().map(|rule| rule.body).collect();
    bodies.sort_unstable();
    bodies.dedup();
    let body_indices: HashMap<_, u32> = bodies.iter().copied().zip(0..).collect();
    let entity_count = if bodies.is_empty() { 0 } else { task.index.get_entity_count() };
    let by_entity = Rows::from_fn(entity_count, |entity, row| {
        let matching = task.index.collect_features(EntityId(entity as u32));
        row.extend(matching.iter().filter_map(|body| body_indices.get(body).copied()));
    });
    let entries = by_entity.iter_entries().map(|(id, &body)| (body as usize, EntityId(id as u32)));
    let by_body = Rows::from_entries(bodies.len(), entries);
    bodies.into_iter().zip(by_body.iter().map(<[_]>::to_vec)).collect()
}

/// The facts of the graph that validate. They stay in the graph, but in no training example.
fn select_held_out_facts(PathTask { index, seed, .. }: PathTask) -> Vec<Fact> {
    let entities = || (0..index.get_entity_count() as u32).into_par_iter().map(EntityId);
    let facts = || {
        entities().flat_map_iter(|entity| {
            index.iter_incident_facts(entity).filter(move |fact| fact.get_entities()[0] == entity)
        })
    };
    let fact_count = facts().count() as f64;
    let count =
        (HELD_OUT_SHARE * fact_count).clamp(*HELD_OUT_COUNTS.start(), *HELD_OUT_COUNTS.end());
    let share = (count / fact_count).min(MAX_HELD_OUT_SHARE);
    let share = if share * fact_count < MIN_HELD_OUT_COUNT { 0.0 } else { share };
    facts().filter(|fact| fact.hash_to_unit_interval(seed) < share).collect()
}

fn group_answers(facts: &[Fact]) -> HashMap<QueryKind, HashMap<EntityId, Vec<EntityId>>> {
    let mut groups = HashMap::<_, HashMap<_, Vec<_>>>::default();
    let mut add_answer = |kind, source, answer| {
        groups.entry(kind).or_default().entry(source).or_default().push(answer)
    };
    for &fact in facts {
        match fact {
            Fact::Edge(edge) => {
                add_answer(
                    QueryKind::Targets(edge.relation.to_forward()),
                    edge.subject,
                    edge.object,
                );
                add_answer(
                    QueryKind::Targets(edge.relation.to_backward()),
                    edge.object,
                    edge.subject,
                );
            }
            Fact::Type(fact) => {
                add_answer(QueryKind::Members(fact.class), PLACEHOLDER_ENTITY, fact.entity)
            }
        }
    }
    for answers in groups.values_mut().flat_map(HashMap::values_mut) {
        answers.sort_unstable();
        answers.dedup();
    }
    groups
}

impl<'a> TrainingContext<'a> {
    pub fn new(task: PathTask<'a>) -> Self {
        let (index, counts) = (task.index, task.get_predicate_counts());
        let entity_features = Rows::from_fn(index.get_entity_count(), |entity, row| {
            row.extend(iter_entity_features(index, EntityId(entity as u32)).map(
                |(feature, count)| {
                    let is_relation = matches!(feature, EntityFeature::Relation(_));
                    (
                        feature.to_index(counts) as u32,
                        if is_relation { encode_count(count)[1] } else { 0.0 },
                    )
                },
            ));
        });
        let entries = entity_features
            .iter_entries()
            .map(|(entity, &(feature, _))| (feature as usize, EntityId(entity as u32)));
        let (feature_entities, body_matches) = rayon::join(
            || Rows::from_entries(2 * counts.relations + counts.classes, entries),
            || match_class_bodies(task),
        );
        let mut frequent_features = Vec::from_iter(0..feature_entities.len() as u32);
        frequent_features
            .sort_by_key(|&feature| std::cmp::Reverse(feature_entities[feature as usize].len()));
        let (validation, parallel_edge_weight) = match task.validation {
            [] => (group_answers(&select_held_out_facts(task)), 1.0),
            facts => (group_answers(facts), estimate_parallel_edge_weight(task)),
        };
        let constant_rules = task.known_graph.map(|graph| graph.get_rules());
        Self {
            task,
            constant_rules,
            entity_features,
            feature_entities,
            frequent_features,
            body_matches,
            validation,
            parallel_edge_weight,
        }
    }

    /// How much a fact of the graph counts as an example of a missing one.
    pub fn get_example_weight(&self, fact: Fact) -> f32 {
        let is_reduced =
            self.parallel_edge_weight < 1.0 && has_parallel_edge(self.task.index, fact);
        if is_reduced { self.parallel_edge_weight } else { 1.0 }
    }

    pub fn get_holders(&self, feature: EntityFeature) -> &[EntityId] {
        &self.feature_entities[feature.to_index(self.task.get_predicate_counts())]
    }

    /// The sorted answers in the graph.
    pub fn get_given_answers(&self, kind: QueryKind, source: EntityId) -> &[EntityId] {
        match kind {
            QueryKind::Targets(relation) => self.task.index.get_neighbours(source, relation),
            QueryKind::Members(_) => self.get_holders(kind.get_answer_feature()),
        }
    }

    pub fn get_validation_answers(&self, kind: QueryKind, source: EntityId) -> &[EntityId] {
        self.validation
            .get(&kind)
            .and_then(|answers| answers.get(&source))
            .map_or(&[], Vec::as_slice)
    }

    /// The sorted sources that have a validation answer.
    pub fn list_validation_sources(&self, kind: QueryKind) -> Vec<EntityId> {
        let mut sources =
            Vec::from_iter(self.validation.get(&kind).into_iter().flat_map(HashMap::keys).copied());
        sources.sort_unstable();
        sources
    }

    /// A first estimate of how likely each entity is an answer.
    pub fn estimate_popularity(&self, kind: QueryKind) -> Vec<f32> {
        let mut estimates: Vec<_> = self
            .entity_features
            .iter()
            .map(|features| (2.0 * features.len() as f32 + 1.0).sqrt())
            .collect();
        if let feature @ EntityFeature::Relation(_) = kind.get_answer_feature() {
            for &holder in self.get_holders(feature) {
                estimates[holder.as_index()] *=
                    3.0 + feature.count_facts(self.task.index, holder).min(16) as f32;
            }
        }
        estimates
    }
}
