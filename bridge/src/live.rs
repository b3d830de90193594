//! Incremental maintenance of M(K), and of the check of Proposition 1.

use foldhash::{HashMap, HashSet};
use rgr_engine::{Session, Status, Transaction};
use rgr_gnn::{Region, ScoredFact};
use rgr_graph::{EntityId, Fact, Graph, TYPE, Triple, as_triple, is_type};
use rgr_rules::{Literal, Rule};

use crate::derived::DerivedFacts;
use crate::infer::Selection;
use crate::{Error, Model, Predictor};

/// With more edits than this in one call, all predictions are recomputed.
const MAX_INCREMENTAL_EDITS: usize = 256;

type OwnedTriple = [String; 3];

/// A change in the facts that [`Predictor::infer`] gives at δ.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PredictionChanges {
    /// The added facts, by descending score.
    pub predicted: Vec<(OwnedTriple, f64)>,
    /// The removed facts, sorted: they no longer reach δ, or are now in K.
    pub retracted: Vec<OwnedTriple>,
}

/// A model on a changing graph. An edit recomputes only the scores that it can affect.
pub struct LiveModel {
    predictor: Predictor,
    /// The new facts of M(K).
    derived: DerivedFacts,
    /// Those of them whose score after conflicts reaches δ.
    predicted: HashSet<Fact>,
    rules: Vec<Rule>,
    threads: usize,
    /// Applies the rules to K.
    rule_session: Session,
    /// The facts that the rules derive and the model does not.
    violations: HashSet<OwnedTriple>,
}

impl LiveModel {
    /// Binds `model` to `graph`, and monitors that it derives every fact that `rules` do. Their
    /// classes must be constants, as in extracted rules.
    pub fn new(
        model: &Model,
        rules: Vec<Rule>,
        graph: &Graph,
        threads: usize,
    ) -> Result<Self, Error> {
        let options = rgr_engine::Options { once: true, threads, ..Default::default() };
        let (rule_session, predictor) = (Session::new(&options)?, model.on(graph)?);
        let applicable = predictor.select_applicable_rules(&rules)?.into_owned();
        let (derived, predicted, violations) = Default::default();
        let mut live =
            Self { predictor, derived, predicted, rules, threads, rule_session, violations };
        let rules = applicable;
        live.derive_from_scratch()?;
        // The session needs only the facts whose predicate occurs in a rule.
        let bodies = rules.iter().flat_map(|rule| rule.body.iter().filter_map(Literal::as_atom));
        let atoms = bodies.chain(rules.iter().map(|rule| &rule.head));
        let predicates: HashSet<_> = atoms.map(|atom| atom.predicate.as_str()).collect();
        let graph = &live.predictor.graph;
        let relevant = graph.filter_facts(|fact| {
            predicates.contains(graph.get_vocabulary().get_name(fact.get_predicate()))
        });
        let mut transaction = Transaction::new();
        transaction.insert_rules(rules).insert_graph(&relevant);
        live.update_violations(&transaction, Vec::new())?;
        Ok(live)
    }

    fn derive_from_scratch(&mut self) -> Result<(), Error> {
        // The first call scans the graph, which would otherwise delay the first edit.
        self.predictor.graph.count_references(EntityId(0));
        (self.derived, self.predicted) = Default::default();
        let delta = self.predictor.model.options.delta;
        for (fact, scores) in self.predictor.derive_facts(Selection::from_evidence(delta))? {
            self.derived.set_fact(fact, true);
            self.predicted.extend((scores.score >= delta).then_some(fact));
        }
        Ok(())
    }

    /// The model, bound to the current graph.
    pub fn get_predictor(&self) -> &Predictor {
        &self.predictor
    }

    /// The facts that [`Predictor::infer`] gives at δ, in no particular order.
    pub fn iter_predicted(&self) -> impl Iterator<Item = Triple<'_>> {
        self.predicted.iter().map(|&fact| self.predictor.graph.get_triple(fact))
    }

    /// The facts that the rules derive and the model does not, in no particular order.
    pub fn iter_violations(&self) -> impl ExactSizeIterator<Item = Triple<'_>> {
        self.violations.iter().map(as_triple)
    }

    fn is_predicted(&self, triple: Triple) -> bool {
        self.predictor.graph.find_fact(triple).is_some_and(|fact| self.predicted.contains(&fact))
    }

    fn snapshot_predictions(&self) -> HashSet<OwnedTriple> {
        self.iter_predicted().map(|triple| triple.map(String::from)).collect()
    }

    /// The changes from the predictions of `previous` to those of this model.
    pub fn diff_predictions(&self, previous: Option<&Self>) -> PredictionChanges {
        self.diff_snapshot(previous.map(Self::snapshot_predictions).unwrap_or_default())
    }

    fn diff_snapshot(&self, snapshot: HashSet<OwnedTriple>) -> PredictionChanges {
        let Predictor { graph, scorer, .. } = &self.predictor;
        let is_new = |&fact: &Fact| !snapshot.contains(&graph.get_triple(fact).map(String::from));
        let added: Vec<_> = self.predicted.iter().copied().filter(is_new).collect();
        let scored = added.iter().copied().zip(scorer.score_facts(&added)).collect();
        let retracted = snapshot.into_iter().filter(|names| !self.is_predicted(as_triple(names)));
        self.sort_changes(scored, retracted.collect())
    }

    fn sort_changes(
        &self,
        added: Vec<ScoredFact>,
        mut retracted: Vec<OwnedTriple>,
    ) -> PredictionChanges {
        retracted.sort_unstable();
        let added = self.predictor.select_predictions(added, usize::MAX).into_iter();
        let predicted = added.map(|it| (it.triple.map(String::from), it.score)).collect();
        PredictionChanges { predicted, retracted }
    }

    /// Inserts the facts marked `true` and removes the others, in order.
    ///
    /// Only a size limit causes an error. The model must not be used after one.
    pub fn apply_edits(&mut self, edits: &[(Triple, bool)]) -> Result<PredictionChanges, Error> {
        if edits.len() > MAX_INCREMENTAL_EDITS {
            return self.recompute_all(edits, self.snapshot_predictions());
        }
        let edited = self.edit_graph(edits);
        if self.predictor.overlap.is_unrelated() != self.predictor.is_graph_unrelated() {
            return self.recompute_all(&[], self.snapshot_predictions());
        }
        let (changes, changed_facts) = self.update_derived(edited.regions);
        for entity in
            edited.entities.into_iter().filter(|it| !self.predictor.head_constants.contains(it.0))
        {
            if self.predictor.graph.release_unused_entity(entity) {
                self.predictor.scorer.name_entity(entity, None);
            }
        }
        self.update_violations(&convert_to_transaction(edits), changed_facts)?;
        Ok(changes)
    }

    /// Binds the model afresh to the graph after `edits`. `snapshot` has the earlier predictions.
    fn recompute_all(
        &mut self,
        edits: &[(Triple, bool)],
        snapshot: HashSet<OwnedTriple>,
    ) -> Result<PredictionChanges, Error> {
        let normalized = edits.iter().map(|&([subject, relation, object], is_insert)| {
            ([subject, if is_type(relation) { TYPE } else { relation }, object], is_insert)
        });
        let last_edits: HashMap<_, _> = normalized.collect();
        let Predictor { model, unrelated_model, graph, .. } = &self.predictor;
        let unchanged = graph.iter_triples().filter(|triple| !last_edits.contains_key(triple));
        let inserted = last_edits.iter().filter_map(|(&it, is_insert)| is_insert.then_some(it));
        let (model, rules) =
            (unrelated_model.as_ref().unwrap_or(model), std::mem::take(&mut self.rules));
        *self = Self::new(model, rules, &unchanged.chain(inserted).collect(), self.threads)?;
        Ok(self.diff_snapshot(snapshot))
    }

    /// Applies `edits` to the graph and to the scorer.
    fn edit_graph(&mut self, edits: &[(Triple, bool)]) -> EditedParts {
        let Predictor { model, unrelated_model, overlap, graph, scorer, derived, counts, .. } =
            &mut self.predictor;
        (*derived, *counts) = Default::default();
        let known = unrelated_model.as_ref().unwrap_or(model).network.as_model().get_known_graph();
        let mut edited = EditedParts::default();
        for &(triple, is_insert) in edits {
            let changed = if is_insert { graph.insert(triple) } else { graph.remove(triple) };
            let Some(fact) = changed else { continue };
            scorer.grow_entities(graph.get_entities().len());
            for entity in fact.get_entities() {
                scorer.name_entity(entity, Some(graph.get_entities().get_name(entity.0)));
                // A bias can derive types even for an entity whose predicates are all unknown, and
                // a rule with a constant can derive its edges.
                edited.regions.extend(
                    [Region::Types(entity)].into_iter().chain(known.map(|_| Region::Edges(entity))),
                );
                edited.entities.push(entity);
            }
            if model.vocabulary.contains_predicate(fact.get_predicate()) {
                edited.regions.extend(scorer.update_fact(fact, is_insert));
                known.inspect(|known| overlap.update_fact(known, graph, fact, is_insert));
            }
        }
        edited
    }

    /// Derives the facts in `regions` again. Returns the changes of the predictions, and the facts
    /// that have entered or left M(K).
    fn update_derived(
        &mut self,
        mut regions: Vec<Region>,
    ) -> (PredictionChanges, Vec<OwnedTriple>) {
        let predictor @ Predictor { model, graph, scorer, head_constants, .. } = &self.predictor;
        regions.sort_unstable();
        regions.dedup();
        let exists = |entity: EntityId| {
            graph.count_references(entity) > 0 || head_constants.contains(entity.0)
        };
        let scored = scorer.derive_in_regions(&regions, model.options.delta).into_iter();
        let current: HashMap<_, _> = scored
            .filter(|&(fact, _)| {
                fact.get_entities().into_iter().all(exists) && predictor.is_derivable(fact)
            })
            .collect();
        let previous = regions.iter().flat_map(|&region| self.derived.collect_region(region));
        let removed: HashSet<_> = previous.filter(|fact| !current.contains_key(fact)).collect();

        let to_names = |fact| graph.get_triple(fact).map(String::from);
        let (mut predicted, mut retracted, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        let removed = removed.into_iter().map(|fact| (fact, None));
        for (fact, scores) in
            removed.chain(current.into_iter().map(|(fact, scores)| (fact, Some(scores))))
        {
            if self.derived.contains(fact) != scores.is_some() {
                self.derived.set_fact(fact, scores.is_some());
                changed.push(to_names(fact));
            }
            match scores.filter(|scores| scores.score >= model.options.delta) {
                Some(scores) => {
                    predicted.extend(self.predicted.insert(fact).then_some((fact, scores)))
                }
                None => retracted.extend(self.predicted.remove(&fact).then(|| to_names(fact))),
            }
        }
        (self.sort_changes(predicted, retracted), changed)
    }

    /// Commits `transaction` to the rule session, and rechecks `changed_facts` and each fact that
    /// the rules changed.
    fn update_violations(
        &mut self,
        transaction: &Transaction,
        changed_facts: Vec<OwnedTriple>,
    ) -> Result<(), Error> {
        let rule_changes = self.rule_session.commit(transaction)?;
        let by_rules = rule_changes
            .iter()
            .filter(|change| [change.before, change.after].contains(&Status::Derived))
            .filter_map(|change| Some(change.fact.to_triple()?.map(String::from)));
        for names in by_rules.chain(changed_facts) {
            let triple @ [subject, relation, object] = as_triple(&names);
            let is_derived =
                self.predictor.graph.find_fact(triple).is_some_and(|it| self.derived.contains(it));
            if !is_derived
                && self.rule_session.status(relation, &[subject, object]) == Status::Derived
            {
                self.violations.insert(names);
            } else {
                self.violations.remove(&names);
            }
        }
        Ok(())
    }
}

/// What a list of edits has touched.
#[derive(Default)]
struct EditedParts {
    regions: Vec<Region>,
    entities: Vec<EntityId>,
}

fn convert_to_transaction(edits: &[(Triple, bool)]) -> Transaction {
    let mut transaction = Transaction::new();
    for &(triple, is_insert) in edits {
        match is_insert {
            true => transaction.insert(triple),
            false => transaction.remove(triple),
        };
    }
    transaction
}
