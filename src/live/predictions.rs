//! The model of a reasoner.

use rgr_bridge::{LiveModel, Model, PredictionChanges, Predictor};
use rgr_engine::{Changes, Status};
use rgr_graph::{TYPE, Triple, as_triple, is_type};

use super::error::ReasonerError;
use super::reasoner::Reasoner;

impl Reasoner {
    /// Sets or replaces the model, in the store too. Later transactions obey its type predicates
    /// and exclusions. On an error, the previous model stays.
    ///
    /// To train further, pass [`Training::resume`](crate::Training::resume) the current model and
    /// [`graph`](Self::graph), and set the result.
    pub fn set_model(&mut self, model: &Model) -> Result<PredictionChanges, ReasonerError> {
        self.check_not_poisoned()?;
        self.check_type_predicates(&model.get_predicate_mapping().type_predicates)?;
        let live = LiveModel::new(model, model.rules()?, &self.graph(), self.threads)?;
        #[cfg(feature = "store")]
        if let Some(store) = &mut self.store {
            store.replace_model(model).inspect_err(|_| self.is_poisoned = true)?;
        }
        let predictions = live.diff_predictions(self.model.as_ref());
        self.mapping = self.mapping.merge(model.get_predicate_mapping());
        self.model = Some(live);
        Ok(predictions)
    }

    /// Fails if a given fact has one of `type_predicates` as its relation.
    fn check_type_predicates(&self, type_predicates: &[String]) -> Result<(), ReasonerError> {
        let is_new = |name: &&String| self.mapping.normalize_relation(name) != TYPE;
        for predicate in type_predicates.iter().filter(is_new) {
            let mut is_given = false;
            self.session.for_each_fact(|fact, status| {
                is_given |= status == Status::Given
                    && fact.iter_arguments().len() == 2
                    && fact.get_predicate() == predicate.as_str();
            });
            if is_given {
                return Err(ReasonerError::TypePredicateMismatch { predicate: predicate.clone() });
            }
        }
        Ok(())
    }

    /// The model on the current facts, to score, complete and explain with.
    pub fn predictor(&self) -> Option<&Predictor> {
        self.model.as_ref().map(LiveModel::get_predictor)
    }

    /// The facts that [`Predictor::infer`] gives at the model's δ, in no particular order.
    pub fn iter_predicted_facts(&self) -> impl Iterator<Item = Triple<'_>> {
        self.model.iter().flat_map(LiveModel::iter_predicted)
    }

    /// Whether Proposition 1 holds on the current facts, if there is a model.
    pub fn is_sound(&self) -> Option<bool> {
        self.model.as_ref().map(|model| model.iter_violations().len() == 0)
    }

    pub(super) fn update_predictions(
        &mut self,
        changes: &Changes,
    ) -> Result<PredictionChanges, ReasonerError> {
        let Some(model) = &mut self.model else { return Ok(PredictionChanges::default()) };
        let changed_triples: Vec<_> = changes
            .iter()
            .filter(|change| change.before == Status::Absent || change.after == Status::Absent)
            .filter_map(|change| Some((change.fact.to_triple()?, change)))
            .collect();
        let mapping = model.get_predictor().get_model().get_predicate_mapping();
        let mut edits = Vec::new();
        for (names, change) in &changed_triples {
            let Some(triple @ [subject, relation, object]) = mapping.map_triple(as_triple(names))
            else {
                continue;
            };
            let is_insert = change.before == Status::Absent;
            if is_type(relation) && !is_insert {
                // Rules can derive the same type under a type predicate.
                let mut spellings =
                    mapping.type_predicates.iter().map(String::as_str).chain([TYPE]);
                let holds = |name| self.session.status(name, &[subject, object]) != Status::Absent;
                edits.push((triple, spellings.any(holds)));
            } else if is_type(relation) || !is_insert || !change.fact.has_literal_object() {
                edits.push((triple, is_insert));
            }
        }
        Ok(model.apply_edits(&edits)?)
    }
}
