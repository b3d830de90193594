//! The path model bound to a graph: which entities it knows, and the term of each entity.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use rayon::prelude::*;
use rgr_graph::{DirectedRelation, EntityId, Fact, Index};
use roaring::RoaringBitmap;

use super::accumulator::ScratchPool;
use super::argument::{ArgumentWeights, EntityTerm, EntityView};
use super::head::HeadWeights;
use super::known_graph::{KnownGraph, initialise_once};
use super::model::PathModel;
use crate::atom::{EntityFeature, iter_entity_features};

/// Entity terms are cached only if entities × directed relations is at most this.
const MAX_CACHED_TERMS: usize = 1 << 26;

/// For each directed relation, the term of each entity as its source.
type TermCache = OnceLock<Vec<OnceLock<Vec<EntityTerm>>>>;

pub(super) struct PathScorer {
    pub model: Arc<PathModel>,
    pub index: Index,
    /// The model's id of each entity that it knows.
    model_ids: Vec<Option<EntityId>>,
    /// The inverse of `model_ids`.
    graph_ids: HashMap<EntityId, EntityId>,
    /// For facts whose other entity is unknown, and known. Built on first use.
    term_caches: [TermCache; 2],
    /// The entities with each feature. Built on first use.
    feature_holders: OnceLock<HashMap<EntityFeature, RoaringBitmap>>,
    pub pool: ScratchPool,
}

impl PathScorer {
    pub fn new(model: Arc<PathModel>, index: Index) -> Self {
        let model_ids = vec![None; index.get_entity_count()];
        let (graph_ids, term_caches, feature_holders, pool) = Default::default();
        Self { model, index, model_ids, graph_ids, term_caches, feature_holders, pool }
    }

    pub fn get_known_graph(&self) -> Option<&KnownGraph> {
        self.model.parts.known_graph.as_deref()
    }

    #[inline]
    pub fn to_model_id(&self, entity: EntityId) -> Option<EntityId> {
        self.model_ids[entity.as_index()]
    }

    #[inline]
    pub fn to_graph_id(&self, model_id: EntityId) -> Option<EntityId> {
        self.graph_ids.get(&model_id).copied()
    }

    #[inline]
    pub fn is_known(&self, entity: EntityId) -> bool {
        self.to_model_id(entity).is_some()
    }

    pub fn are_all_known(&self) -> bool {
        self.graph_ids.len() == self.model_ids.len()
    }

    /// Whether the known weights apply to `fact`.
    pub fn is_fact_known(&self, fact: Fact) -> bool {
        fact.get_entities().into_iter().all(|entity| self.is_known(entity))
    }

    /// Whether the known weights apply to `fact`, and it is a training fact.
    pub fn is_training_fact(&self, fact: Fact) -> bool {
        let to_model_fact =
            || fact.map_entities(|entity| self.to_model_id(entity).unwrap_or_default());
        self.is_fact_known(fact)
            && self
                .get_known_graph()
                .is_some_and(|graph| graph.get_index().contains(to_model_fact()))
    }

    pub fn get_weights(&self, fact: Fact) -> &HeadWeights {
        match fact {
            Fact::Edge(edge) => self
                .model
                .get_head(edge.relation.to_forward())
                .get_weights(self.is_fact_known(fact)),
            Fact::Type(it) => {
                self.model.parts.classes[it.class.as_index()].get_weights(self.is_fact_known(fact))
            }
        }
    }

    pub fn iter_feature_holders(&self, feature: EntityFeature) -> impl Iterator<Item = EntityId> {
        let all = self.feature_holders.get_or_init(|| {
            let mut all = HashMap::<_, RoaringBitmap>::default();
            for entity in self.index.get_entities() {
                for (feature, _) in iter_entity_features(&self.index, entity) {
                    all.entry(feature).or_default().insert(entity.0);
                }
            }
            all
        });
        all.get(&feature).into_iter().flatten().map(EntityId)
    }

    /// `entity` in K, and in the training graph if `is_known`.
    fn view_entity(
        &self,
        entity: EntityId,
        own_feature: EntityFeature,
        is_known: bool,
    ) -> (EntityView<'_>, Option<EntityView<'_>>) {
        let current = EntityView {
            index: &self.index,
            entity,
            own_feature,
            is_left_out: false,
            is_loop: false,
        };
        let trained = self.to_model_id(entity).filter(|_| is_known).zip(self.get_known_graph());
        (
            current,
            trained.map(|(entity, graph)| EntityView {
                index: graph.get_index(),
                entity,
                ..current
            }),
        )
    }

    /// The view of one `argument` of `fact` in K, without `fact`.
    pub fn view_argument(&self, fact: Fact, argument: usize) -> EntityView<'_> {
        let (entity, own_feature) =
            (fact.get_entities()[argument], EntityFeature::from_fact(fact, argument));
        EntityView {
            index: &self.index,
            entity,
            own_feature,
            is_left_out: self.index.contains(fact),
            is_loop: matches!(fact, Fact::Edge(edge) if edge.subject == edge.object),
        }
    }

    /// The terms of the subject and of the object of `fact`. A fact of K is left out of both graphs.
    pub fn compute_fact_terms(&self, fact: Fact) -> [EntityTerm; 2] {
        let mut terms = [EntityTerm::default(); 2];
        for (argument, weights) in self.get_weights(fact).arguments.iter().enumerate() {
            let current = self.view_argument(fact, argument);
            let (_, trained) =
                self.view_entity(current.entity, current.own_feature, self.is_fact_known(fact));
            let is_left_out = current.is_left_out && self.is_training_fact(fact);
            let trained =
                trained.map(|view| EntityView { is_left_out, is_loop: current.is_loop, ..view });
            terms[argument] =
                weights.compute_term(|feature| weights.find_weights(feature), current, trained);
        }
        terms
    }

    fn get_source_weights(&self, relation: DirectedRelation, is_known: bool) -> &ArgumentWeights {
        &self.model.get_head(relation).get_weights(is_known).arguments
            [usize::from(!relation.is_forward())]
    }

    /// The term of `entity` as the source of `relation`, in a fact whose target `is_other_known`.
    pub fn compute_source_term(
        &self,
        relation: DirectedRelation,
        entity: EntityId,
        is_other_known: bool,
    ) -> EntityTerm {
        let is_known = is_other_known && self.is_known(entity);
        let weights = self.get_source_weights(relation, is_known);
        let (current, trained) =
            self.view_entity(entity, EntityFeature::Relation(relation), is_known);
        weights.compute_term(|feature| weights.find_weights(feature), current, trained)
    }

    /// The terms of [`Self::get_source_terms`], if they are cached.
    pub fn find_source_terms(
        &self,
        relation: DirectedRelation,
        is_other_known: bool,
    ) -> Option<&[EntityTerm]> {
        self.term_caches[usize::from(is_other_known)].get()?[relation.as_index()]
            .get()
            .map(Vec::as_slice)
    }

    pub fn is_cache_enabled(&self) -> bool {
        2 * self.model.parts.relations.len() * self.index.get_entity_count() <= MAX_CACHED_TERMS
    }

    /// [`Self::compute_source_term`] for every entity.
    pub fn get_source_terms(
        &self,
        relation: DirectedRelation,
        is_other_known: bool,
    ) -> Cow<'_, [EntityTerm]> {
        let counts = self.model.get_predicate_counts();
        let compute_all = || {
            let tables = [false, is_other_known].map(|is_known| {
                let mut table = vec![[0.0; 2]; 2 * counts.relations + counts.classes];
                let features = &self.get_source_weights(relation, is_known).features;
                features.iter().for_each(|it| table[it.feature.to_index(counts)] = it.weights);
                table
            });
            let ids =
                (0..self.index.get_entity_count() as u32).into_par_iter().with_min_len(1 << 12);
            Vec::from_par_iter(ids.map(EntityId).map(|entity| {
                let is_known = is_other_known && self.is_known(entity);
                let (current, trained) =
                    self.view_entity(entity, EntityFeature::Relation(relation), is_known);
                let get_weights = |feature: EntityFeature| {
                    tables[usize::from(is_known)][feature.to_index(counts)]
                };
                self.get_source_weights(relation, is_known).compute_term(
                    get_weights,
                    current,
                    trained,
                )
            }))
        };
        if !self.is_cache_enabled() {
            return compute_all().into();
        }
        let cache = self.term_caches[usize::from(is_other_known)]
            .get_or_init(|| vec![OnceLock::new(); 2 * counts.relations]);
        initialise_once(&cache[relation.as_index()], compute_all).into()
    }

    /// Recomputes the cached terms of `entity`.
    fn refresh_terms(&mut self, entity: EntityId) {
        for is_other_known in [false, true] {
            let Some(mut cache) = self.term_caches[usize::from(is_other_known)].take() else {
                continue;
            };
            for (terms, relation) in cache.iter_mut().zip(self.model.iter_directed_relations()) {
                if let Some(terms) = terms.get_mut() {
                    terms.resize(self.index.get_entity_count(), EntityTerm::default());
                    terms[entity.as_index()] =
                        self.compute_source_term(relation, entity, is_other_known);
                }
            }
            self.term_caches[usize::from(is_other_known)] = cache.into();
        }
    }

    pub fn add_entities(&mut self, entity_count: usize) {
        let first = self.index.get_entity_count();
        self.index.grow_to(entity_count);
        self.model_ids.resize(self.index.get_entity_count(), None);
        (first..entity_count).for_each(|id| self.refresh_terms(EntityId(id as u32)));
    }

    pub fn set_entity_name(&mut self, entity: EntityId, name: Option<&str>) {
        let model_id =
            name.zip(self.get_known_graph()).and_then(|(name, graph)| graph.find_entity(name));
        let previous = std::mem::replace(&mut self.model_ids[entity.as_index()], model_id);
        if previous != model_id {
            previous.map(|id| self.graph_ids.remove(&id));
            self.graph_ids.extend(model_id.map(|id| (id, entity)));
            self.refresh_terms(entity);
        }
    }

    pub fn set_fact(&mut self, fact: Fact, is_present: bool) {
        self.index.set_fact(fact, is_present);
        for (argument, entity) in fact.get_entities().into_iter().enumerate() {
            self.refresh_terms(entity);
            let feature = EntityFeature::from_fact(fact, argument);
            if let Some(holders) =
                self.feature_holders.get_mut().map(|all| all.entry(feature).or_default())
            {
                match feature.count_facts(&self.index, entity) {
                    0 => holders.remove(entity.0),
                    _ => holders.insert(entity.0),
                };
            }
        }
    }
}
