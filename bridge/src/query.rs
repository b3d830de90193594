//! Link prediction: the best completions of a triple with one missing name.

use rgr_gnn::ScoredFact;
use rgr_graph::{DirectedRelation, EntityId, Fact, RelationId, Triple, TypeFact, is_type};

use crate::{Error, Prediction, Predictor};

/// A triple with one missing name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query<'a> {
    /// `S P ?`: objects, or with `rdf:type` classes.
    Object(&'a str, &'a str),
    /// `? P O`: subjects, or with `rdf:type` members.
    Subject(&'a str, &'a str),
    /// `S ? O`: relations.
    Relation(&'a str, &'a str),
}

impl<'a> TryFrom<Triple<'a>> for Query<'a> {
    type Error = Error;

    /// Converts a triple in which exactly one name is `?`.
    fn try_from(triple @ [subject, relation, object]: Triple<'a>) -> Result<Self, Error> {
        match triple.map(|name| name == "?") {
            [false, false, true] => Ok(Self::Object(subject, relation)),
            [true, false, false] => Ok(Self::Subject(relation, object)),
            [false, true, false] => Ok(Self::Relation(subject, object)),
            _ => Err(Error::InvalidQuery { query: triple.map(String::from) }),
        }
    }
}

/// The facts that answer a query.
enum Answers {
    /// The edges from an entity to every entity, which a scorer computes in one pass.
    AllTargets(EntityId, DirectedRelation),
    Listed(Vec<Fact>),
}

impl Predictor {
    /// The `top` best answers that are not in the graph. Equal scores are ordered by name.
    /// With `top` = 0, only the names are validated.
    pub fn predict(&self, query: Query, top: usize) -> Result<Vec<Prediction<'_>>, Error> {
        let index = self.scorer.get_index();
        let (scores, facts) = match self.resolve_query(query)? {
            _ if top == 0 => return Ok(Vec::new()),
            Answers::Listed(facts) => (self.scorer.score_facts(&facts), facts),
            Answers::AllTargets(source, relation) => (
                self.scorer.score_all_targets(source, relation),
                index.get_entities().map(|it| Fact::Edge(relation.to_edge(source, it))).collect(),
            ),
        };
        // A constant that K lacks is an answer only where the model derives the fact.
        let is_answer = |&(fact, scores): &ScoredFact| {
            let is_present = !fact.get_entities().into_iter().any(|entity| self.is_absent(entity));
            (scores.score < 1.0 || !index.contains(fact))
                && (is_present
                    || (self.is_derivable(fact)
                        && scores.evidence_score >= self.model.options.delta
                        && matches!(fact, Fact::Edge(edge) if self.scorer.is_on_pair_node(edge))))
        };
        Ok(self.select_predictions(facts.into_iter().zip(scores).filter(is_answer).collect(), top))
    }

    fn resolve_query(&self, query: Query) -> Result<Answers, Error> {
        Ok(match query {
            Query::Object(subject, relation) if is_type(relation) => {
                Answers::Listed(self.list_type_candidates(self.resolve_entity(subject)?))
            }
            Query::Subject(relation, object) if is_type(relation) => {
                let (class, ids) =
                    (self.resolve_class(object)?, self.scorer.get_index().get_entities());
                Answers::Listed(ids.map(|entity| Fact::Type(TypeFact { entity, class })).collect())
            }
            Query::Object(subject, relation) => {
                let source = self.resolve_entity(subject)?;
                Answers::AllTargets(source, self.resolve_relation(relation)?.to_forward())
            }
            Query::Subject(relation, object) => {
                let source = self.resolve_entity(object)?;
                Answers::AllTargets(source, self.resolve_relation(relation)?.to_backward())
            }
            Query::Relation(subject, object) => {
                let (subject, object) =
                    (self.resolve_entity(subject)?, self.resolve_entity(object)?);
                let edge = |id| Fact::Edge(RelationId(id).to_forward().to_edge(subject, object));
                Answers::Listed(
                    (0..self.model.vocabulary.relations.len() as u32).map(edge).collect(),
                )
            }
        })
    }
}
