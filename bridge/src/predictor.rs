//! A model bound to a graph.

use std::sync::OnceLock;

use rayon::slice::ParallelSliceMut;
use rgr_gnn::{PredicateCounts, ScoredFact, Scorer, Scores};
use rgr_graph::{ClassId, EntityId, Fact, Graph, Names, RelationId, Triple, TypeFact, is_type};
use roaring::RoaringBitmap;

use crate::counting::CountCache;
use crate::overlap::Overlap;
use crate::{Error, Model, NameKind};

/// The maximum number of similar names in an error.
const MAX_SUGGESTIONS: usize = 3;

/// A fact with its score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction<'a> {
    /// The fact.
    pub triple: Triple<'a>,
    /// Its score after conflicts, from 0 to 1.
    pub score: f64,
    /// Its score before conflicts. This never falls as K grows, and it defines M(K).
    pub evidence_score: f64,
}

/// A model bound to a graph K. A score depends only on K and the fact.
pub struct Predictor {
    pub(crate) model: Model,
    /// The model that was bound, if K is unrelated to its training graph. `model` lacks its constants.
    pub(crate) unrelated_model: Option<Model>,
    pub(crate) overlap: Overlap,
    /// K, in which the model's predicates have the model's ids.
    pub(crate) graph: Graph,
    /// The ids of the entities that the heads of sound rules name. They exist even without a fact.
    pub(crate) head_constants: RoaringBitmap,
    pub(crate) scorer: Box<dyn Scorer>,
    /// Caches the new facts of M(K).
    pub(crate) derived: OnceLock<Vec<ScoredFact>>,
    pub(crate) counts: CountCache,
}

impl Model {
    /// Binds the model to a graph, whose entities may all be new. RDF literals are ignored.
    ///
    /// An entity with a name from the training graph is that entity, unless the two graphs share
    /// hardly any facts. The model then runs [without constants](Self::without_constants).
    pub fn on(&self, graph: &Graph) -> Result<Predictor, Error> {
        let graph = self.mapping.map_graph(graph);
        let mut graph = graph.without_literals().align_vocabulary(&self.vocabulary);
        let known = self.network.as_model().get_known_graph().filter(|_| !self.trusts_names);
        let overlap =
            known.map(|known| Overlap::new(known, &self.vocabulary, &graph)).unwrap_or_default();
        let (model, unrelated_model) = match overlap.is_unrelated() {
            true => (self.without_constants()?, Some(self.clone())),
            false => (self.clone(), None),
        };
        let names = model.network.as_model().list_head_constants();
        let head_constants = names.into_iter().map(|name| graph.add_entity(name).0).collect();
        let scorer = model.bind_facts(graph.get_facts(), graph.get_entities())?;
        let (derived, counts) = Default::default();
        Ok(Predictor {
            model,
            unrelated_model,
            overlap,
            graph,
            head_constants,
            scorer,
            derived,
            counts,
        })
    }
}

fn resolve_name(names: &Names, name: &str, kind: NameKind) -> Result<u32, Error> {
    names.find_id(name).ok_or_else(|| {
        let similar = names.find_similar(name, MAX_SUGGESTIONS).into_iter().map(String::from);
        Error::UnknownName { kind, name: name.into(), suggestions: similar.collect() }
    })
}

impl Predictor {
    /// The model.
    pub fn get_model(&self) -> &Model {
        &self.model
    }

    /// Whether the model runs without its constants, because K has the names of its training graph
    /// but hardly any of its facts. [`Model::with_trusted_names`] prevents that.
    pub fn is_graph_unrelated(&self) -> bool {
        self.unrelated_model.is_some()
    }

    /// The graph K.
    pub fn get_graph(&self) -> &Graph {
        &self.graph
    }

    /// The facts of K whose predicate the model does not know. They are in M(K), and affect no
    /// other score.
    pub fn iter_unknown_facts(&self) -> impl Iterator<Item = Triple<'_>> {
        let facts = self.graph.get_facts().iter().take_while(|_| self.has_unknown_predicates());
        let unknown =
            facts.filter(|fact| !self.model.vocabulary.contains_predicate(fact.get_predicate()));
        unknown.map(|fact| self.graph.get_triple(fact))
    }

    pub(crate) fn has_unknown_predicates(&self) -> bool {
        PredicateCounts::from_vocabulary(self.graph.get_vocabulary())
            != PredicateCounts::from_vocabulary(&self.model.vocabulary)
    }

    pub(crate) fn resolve_entity(&self, name: &str) -> Result<EntityId, Error> {
        resolve_name(self.graph.get_entities(), name, NameKind::Entity).map(EntityId)
    }

    pub(crate) fn resolve_relation(&self, name: &str) -> Result<RelationId, Error> {
        resolve_name(&self.model.vocabulary.relations, name, NameKind::Relation).map(RelationId)
    }

    pub(crate) fn resolve_class(&self, name: &str) -> Result<ClassId, Error> {
        resolve_name(&self.model.vocabulary.classes, name, NameKind::Class).map(ClassId)
    }

    /// Whether an id is unused, because an update removed the last fact of its entity.
    pub(crate) fn is_vacant(&self, entity: EntityId) -> bool {
        self.graph.get_entities().is_vacant(entity.0)
    }

    /// Whether no fact of K has this entity: its id is vacant, or it is only a constant of a rule.
    pub(crate) fn is_absent(&self, entity: EntityId) -> bool {
        let has_no_facts = || self.scorer.get_index().iter_incident_facts(entity).next().is_none();
        self.is_vacant(entity) || (self.head_constants.contains(entity.0) && has_no_facts())
    }

    /// Whether `fact` can be in M(K). An absent constant has edges, but no types.
    pub(crate) fn is_derivable(&self, fact: Fact) -> bool {
        match fact {
            Fact::Edge(edge) => !self.is_vacant(edge.subject) && !self.is_vacant(edge.object),
            Fact::Type(fact) => !self.is_absent(fact.entity),
        }
    }

    pub(crate) fn list_entities(&self) -> Vec<EntityId> {
        self.scorer.get_index().get_entities().filter(|&entity| !self.is_vacant(entity)).collect()
    }

    /// The type facts of `entity` for all classes of the model, true or not.
    pub(crate) fn list_type_candidates(&self, entity: EntityId) -> Vec<Fact> {
        let classes = (0..self.model.vocabulary.classes.len() as u32).map(ClassId);
        classes.map(|class| Fact::Type(TypeFact { entity, class })).collect()
    }

    /// Converts `triple` to ids, if the model can score it.
    pub(crate) fn find_scorable_fact(&self, triple: Triple) -> Option<Fact> {
        self.graph
            .find_fact(triple)
            .filter(|fact| self.model.vocabulary.contains_predicate(fact.get_predicate()))
    }

    /// Converts a given or scorable `triple` to ids. The error has the unknown name.
    pub(crate) fn resolve_triple(&self, triple: Triple) -> Result<Fact, Error> {
        let fact = self.graph.find_fact(triple);
        if let Some(given) = fact.filter(|&fact| self.graph.get_facts().contains(fact)) {
            return Ok(given);
        }
        let [subject, relation, object] = triple;
        let entity = self.resolve_entity(subject)?;
        if is_type(relation) {
            return Ok(Fact::Type(TypeFact { entity, class: self.resolve_class(object)? }));
        }
        let relation = self.resolve_relation(relation)?.to_forward();
        Ok(Fact::Edge(relation.to_edge(entity, self.resolve_entity(object)?)))
    }

    /// The score of one fact. An unknown name is an error that suggests similar ones.
    pub fn score(&self, triple: Triple) -> Result<f64, Error> {
        self.resolve_triple(triple)?;
        Ok(self.score_triples(&[triple])[0].unwrap_or_default())
    }

    /// The score of each fact, or `None` where a name is unknown.
    pub fn score_triples(&self, triples: &[Triple]) -> Vec<Option<f64>> {
        self.predict_triples(triples)
            .into_iter()
            .map(|prediction| Some(prediction?.score))
            .collect()
    }

    /// Both scores of each fact, or `None` where a name is unknown.
    pub fn predict_triples<'t>(&self, triples: &[Triple<'t>]) -> Vec<Option<Prediction<'t>>> {
        let facts: Vec<_> = triples.iter().map(|&triple| self.find_scorable_fact(triple)).collect();
        let scorable: Vec<_> = facts.iter().flatten().copied().collect();
        let mut scores = self.scorer.score_facts(&scorable).into_iter();
        Vec::from_iter(facts.iter().zip(triples).map(|(fact, &triple)| {
            let Scores { score, evidence_score } = match fact {
                Some(_) => scores.next()?,
                None => self.graph.contains(triple).then_some(1.0)?.into(),
            };
            Some(Prediction { triple, score, evidence_score })
        }))
    }

    pub(crate) fn convert_to_prediction(
        &self,
        (fact, Scores { score, evidence_score }): ScoredFact,
    ) -> Prediction<'_> {
        Prediction { triple: self.graph.get_triple(fact), score, evidence_score }
    }

    /// Sorts by descending score and then by name, and truncates to `top` facts.
    pub(crate) fn keep_top_facts(&self, scored: &mut Vec<ScoredFact>, top: usize) {
        let compare = |&(a, a_score): &ScoredFact, &(b, b_score): &ScoredFact| {
            let compare_names = || self.graph.get_triple(a).cmp(&self.graph.get_triple(b));
            b_score.score.total_cmp(&a_score.score).then_with(compare_names)
        };
        if top < scored.len() {
            scored.select_nth_unstable_by(top, compare);
            scored.truncate(top);
        }
        scored.par_sort_unstable_by(compare);
    }

    /// Converts the `top` best facts to names, in order.
    pub(crate) fn select_predictions(
        &self,
        mut scored: Vec<ScoredFact>,
        top: usize,
    ) -> Vec<Prediction<'_>> {
        self.keep_top_facts(&mut scored, top);
        scored.into_iter().map(|scored| self.convert_to_prediction(scored)).collect()
    }
}
