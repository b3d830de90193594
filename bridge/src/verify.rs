//! Checks Proposition 1 on a graph: R_M(K) ⊆ M(K).
//!
//! The Datalog engine computes the left side and the model the right. They share no code.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use rgr_engine::{Derived, DerivedFact, derive, witness};
use rgr_graph::{Fact, Graph, TYPE, as_triple};
use rgr_rules::{Comparison, Literal, Rule, Term};
use serde::Serialize;

use crate::infer::{MAX_DERIVED_FACTS, Selection};
use crate::soundness::convert_to_pattern;
use crate::{Error, Explanation, Model, Predictor, RuleRejection};

/// The maximum length of [`Verification::examples`].
const MAX_EXAMPLE_COUNT: usize = 20;

/// What to verify beyond one application of the rules.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VerificationOptions {
    /// Compare the rules' closure with the model's fixpoint instead.
    pub fixpoint: bool,
    /// Also explain each new fact of M(K) that the rules miss, and check the explanation's rule.
    pub explanations: bool,
}

/// A fact that a rule derives and the model does not, or whose explanation is invalid.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Violation {
    /// The fact.
    pub fact: [String; 3],
    /// The rule.
    pub rule: String,
    /// The facts that match the rule's body.
    pub facts: Vec<[String; 3]>,
    /// The model's evidence score for the fact on K; `None` if a name is unknown.
    pub score: Option<f64>,
}

/// The result of a verification.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Verification {
    /// Whether there is no violation. This is vacuous if `derived_count` is 0.
    #[serde(rename = "sound")]
    pub is_sound: bool,
    /// The number of rules that were applied.
    #[serde(rename = "rules")]
    pub rule_count: usize,
    /// The size of R(K), facts of K included.
    #[serde(rename = "derived")]
    pub derived_count: usize,
    /// The number of facts of R(K) outside K.
    #[serde(rename = "derived_new")]
    pub new_derived_count: usize,
    /// The number of facts of M(K) outside K.
    #[serde(rename = "predicted")]
    pub predicted_count: usize,
    /// The number of those that [`Predictor::infer`] gives, since no conflict takes them below δ.
    #[serde(rename = "inferred")]
    pub inferred_count: usize,
    /// The fraction of the inferred facts that the rules derive; 1 if there is none.
    pub coverage: f64,
    /// The number of explanations that were checked.
    #[serde(rename = "explained")]
    pub explained_count: usize,
    /// The number of violations.
    #[serde(rename = "violations")]
    pub violation_count: usize,
    /// The first 20 violations, in the order of their names.
    pub examples: Vec<Violation>,
}

impl Verification {
    /// Combines the reports of several graphs that the same rules were checked on.
    pub fn sum_reports(reports: &[Self]) -> Self {
        let sum = |count: fn(&Self) -> usize| reports.iter().map(count).sum();
        let inferred_count: usize = sum(|report| report.inferred_count);
        let uncovered = reports.iter().map(|it| (1.0 - it.coverage) * it.inferred_count as f64);
        let examples = reports.iter().flat_map(|report| report.examples.clone());
        Self {
            is_sound: reports.iter().all(|report| report.is_sound),
            rule_count: reports.first().map_or(0, |report| report.rule_count),
            derived_count: sum(|report| report.derived_count),
            new_derived_count: sum(|report| report.new_derived_count),
            predicted_count: sum(|report| report.predicted_count),
            inferred_count,
            coverage: 1.0 - uncovered.sum::<f64>() / inferred_count.max(1) as f64,
            explained_count: sum(|report| report.explained_count),
            violation_count: sum(|report| report.violation_count),
            examples: examples.take(MAX_EXAMPLE_COUNT).collect(),
        }
    }
}

fn convert_to_names(fact: DerivedFact) -> [String; 3] {
    fact.to_tuple().to_triple().unwrap_or_default().map(String::from)
}

impl Predictor {
    /// Checks that the model derives every fact that `rules` do, usually [`crate::Model::rules`].
    pub fn verify(
        &self,
        rules: &[Rule],
        options: VerificationOptions,
    ) -> Result<Verification, Error> {
        self.check_inference_cost()?;
        let rules = &*self.select_applicable_rules(rules)?;
        let derived = self.apply_rules(rules, options.fixpoint)?;
        let delta = self.model.options.delta;
        let fixpoint = options
            .fixpoint
            .then(|| self.compute_fixpoint(Selection::from_evidence(delta)))
            .transpose()?;
        let predicted = fixpoint.as_deref().map_or_else(|| self.get_or_derive_facts(), Ok)?;
        let mut uncovered: HashSet<Fact> = predicted.iter().map(|&(fact, _)| fact).collect();
        let mut missing: Vec<_> = derived
            .iter_new_facts()
            .filter(|fact| !fact.to_fact().is_some_and(|fact| uncovered.remove(&fact)))
            .map(|fact| (convert_to_names(fact), fact.get_rule_index()))
            .collect();
        missing.par_sort_unstable();

        let inferred = predicted.iter().filter(|(_, scores)| scores.score >= delta);
        let inferred_count = inferred.clone().count();
        let uncovered_count = inferred.filter(|(fact, _)| uncovered.contains(fact)).count();
        let mut report = Verification {
            rule_count: rules.len(),
            derived_count: derived.len(),
            new_derived_count: derived.iter_new_facts().count(),
            predicted_count: predicted.len(),
            inferred_count,
            coverage: 1.0 - uncovered_count as f64 / inferred_count.max(1) as f64,
            violation_count: missing.len(),
            ..Verification::default()
        };
        let given = self.graph.iter_triples().map(|triple| triple.map(String::from));
        let closure: Option<Graph> = (options.fixpoint && !missing.is_empty())
            .then(|| given.chain(derived.iter_new_facts().map(convert_to_names)).collect());
        for (fact, rule_index) in missing.into_iter().take(MAX_EXAMPLE_COUNT) {
            let (rule, graph) = (&rules[rule_index], closure.as_ref().unwrap_or(&self.graph));
            let facts = witness(rule, graph, as_triple(&fact))?.unwrap_or_default();
            let score = self.predict_triples(&[as_triple(&fact)])[0].map(|it| it.evidence_score);
            report.examples.push(Violation { fact, rule: rule.to_string(), facts, score });
        }
        if options.explanations {
            // Later fixpoint iterations depend on facts outside K, which no explanation may use.
            let first_iteration = self.get_or_derive_facts()?.iter().map(|&(fact, _)| fact);
            let mut facts: Vec<_> = first_iteration.filter(|it| uncovered.contains(it)).collect();
            facts.par_sort_unstable();
            let results = facts.par_iter().filter_map(|&it| self.check_explanation(it).transpose());
            let failures = results.collect::<Result<Vec<_>, _>>()?;
            report.explained_count = facts.len();
            report.violation_count += failures.len();
            report.examples.extend(failures);
            report.examples.truncate(MAX_EXAMPLE_COUNT);
        }
        Ok(Verification { is_sound: report.violation_count == 0, ..report })
    }

    /// In an unrelated graph, the constants of the model's own rules do not denote its entities.
    pub(crate) fn select_applicable_rules<'r>(
        &self,
        rules: &'r [Rule],
    ) -> Result<Cow<'r, [Rule]>, Error> {
        let Some(model) = &self.unrelated_model else { return Ok(rules.into()) };
        let is_applicable = |rule: &Rule| -> Result<bool, Error> {
            let has_constants =
                !convert_to_pattern(rule, &mut model.vocabulary.clone())?.constants.is_empty();
            let is_sound =
                |model: &Model| model.guaranteed_score(rule).map(|it| it >= model.options.delta);
            Ok(!has_constants || !is_sound(model)? || is_sound(&self.model)?)
        };
        let selected = rules
            .par_iter()
            .filter_map(|rule| is_applicable(rule).map(|it| it.then(|| rule.clone())).transpose());
        Ok(selected.collect::<Result<Vec<_>, _>>()?.into())
    }

    /// Evaluates `rules` on K with the Datalog engine. Rejects those that cannot be checked.
    fn apply_rules(&self, rules: &[Rule], to_fixpoint: bool) -> Result<Derived<'_>, Error> {
        let mut vocabulary = self.graph.get_vocabulary().clone();
        for rule in rules {
            if convert_to_pattern(rule, &mut vocabulary)?.body.is_empty() {
                let cause = RuleRejection::EmptyBody;
                return Err(Error::UncheckableRule { rule: rule.to_string(), cause });
            }
        }
        let (once, max_facts) = (!to_fixpoint, MAX_DERIVED_FACTS as u64);
        let options = rgr_engine::Options { once, max_facts, ..Default::default() };
        Ok(derive(rules, &self.graph, &options)?)
    }

    fn check_explanation(&self, fact: Fact) -> Result<Option<Violation>, Error> {
        let explanation = self.explain_evidence(fact)?;
        let is_valid = explanation.facts.iter().all(|&triple| self.graph.contains(triple))
            && is_rule_instance(&explanation)
            && self.model.guaranteed_score(&explanation.rule)? >= self.model.options.delta;
        Ok((!is_valid).then(|| Violation {
            fact: explanation.triple.map(String::from),
            rule: explanation.rule.to_string(),
            facts: explanation.facts.iter().map(|triple| triple.map(String::from)).collect(),
            score: Some(explanation.evidence_score),
        }))
    }
}

/// Whether one substitution maps the rule's head to `triple` and its body to `facts`.
fn is_rule_instance(Explanation { triple, rule, facts, .. }: &Explanation) -> bool {
    let mut substitution = HashMap::<&Term, &str>::default();
    let atoms = std::iter::once(&rule.head).chain(rule.iter_positive_atoms());
    for (atom, &[subject, relation, object]) in atoms.zip(std::iter::once(triple).chain(facts)) {
        let (predicate, arguments) = if relation == TYPE {
            (object, vec![subject])
        } else {
            (relation, vec![subject, object])
        };
        let mut bindings = atom.terms.iter().zip(&arguments);
        if atom.predicate != predicate
            || atom.terms.len() != arguments.len()
            || bindings.any(|(term, name)| {
                substitution.entry(term).or_insert(term.as_constant().unwrap_or(name)) != name
            })
        {
            return false;
        }
    }
    let satisfies_inequalities = rule.body.iter().all(|literal| match literal {
        Literal::Compare(a, Comparison::NotEqual, b) => substitution.get(a) != substitution.get(b),
        _ => true,
    });
    satisfies_inequalities && rule.iter_positive_atoms().count() == facts.len()
}
