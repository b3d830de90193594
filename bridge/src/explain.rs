//! Explanations: the strongest reasons for a fact, its conflicts, and a sound rule.

use rgr_gnn::Decomposition;
use rgr_graph::{Fact, Triple};
use rgr_rules::Rule;
use rgr_rules::mining::RuleCounts;

use crate::counting::CountedRule;
use crate::denial::convert_to_constraint;
use crate::patterns::ModelRule;
use crate::{Error, Predictor};

/// The number of reasons that [`Predictor::explain`] gives.
pub const DEFAULT_REASON_COUNT: usize = 3;
/// A denial rule with this weight is nearly certain.
const CERTAIN_WEIGHT: f64 = 0.99;

/// Whether a fact is in M(K), and why.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PredictionStatus {
    /// It is in K.
    Given,
    /// It is a new fact of M(K).
    Derived,
    /// It is on an entity or a pair node, and its evidence score is below δ.
    BelowThreshold,
    /// It is outside M(K) regardless of its score: its pair is read-only, or it is a type of a
    /// constant that K lacks.
    ReadOnly,
}

/// A rule of the model that speaks for a fact, or a denial rule that speaks against it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason<'a> {
    /// The rule. The first atom of a denial rule is the explained fact.
    pub rule: Rule,
    /// The facts of one match of a rule, in the order of its atoms. For a denial rule, up to 16
    /// facts that the explained one violates it with.
    pub facts: Vec<Triple<'a>>,
    /// The counts on K. For a denial rule, the body size is the number of facts of the explained
    /// predicate, and the support is the number of those that do not violate it.
    pub counts: RuleCounts,
    /// The share of the logit. It is negative for a denial rule.
    pub contribution: f64,
}

/// The shares of a logit that belong to no rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Priors {
    /// The bias of the predicate.
    pub predicate: f64,
    /// The bias of the subject, and the evidence of its relations and types.
    pub subject: f64,
    /// The same for the object. It is 0 for a type fact.
    pub object: f64,
}

/// Why a fact has its score.
///
/// `logit` is the sum of `priors`, `other_contribution` and the contributions of `reasons` and
/// `conflicts`. For a fact of K, these describe the score that it would have if it were absent.
/// The paper's model is not additive, and has only `rule` and `facts`.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation<'a> {
    /// The explained fact.
    pub triple: Triple<'a>,
    /// Its score, after conflicts.
    pub score: f64,
    /// Its score before conflicts.
    pub evidence_score: f64,
    /// Whether it is in M(K).
    pub status: PredictionStatus,
    /// The strongest reasons, by descending contribution.
    pub reasons: Vec<Reason<'a>>,
    /// All conflicts, the strongest first.
    pub conflicts: Vec<Reason<'a>>,
    /// The number of the weaker reasons.
    pub other_reason_count: usize,
    /// Their summed contribution.
    pub other_contribution: f64,
    /// The shares that belong to no rule.
    pub priors: Priors,
    /// The logit of the score, if the model is additive.
    pub logit: Option<f64>,
    /// A rule whose head always has an evidence score of at least the rule's weight. That is at
    /// least δ for a fact of M(K), and the rule is then sound. Below δ it is the fact's own.
    pub rule: Rule,
    /// The facts of K that match the rule's atoms, in their order. None is redundant.
    pub facts: Vec<Triple<'a>>,
}

impl<'a> Explanation<'a> {
    /// The `count` strongest conflicts that are worth reading, and all others. A denial rule that
    /// most facts of K violate only corrects for an entity's degree, unless it is nearly certain.
    pub fn split_conflicts(&self, mut count: usize) -> (Vec<&Reason<'a>>, Vec<&Reason<'a>>) {
        self.conflicts.iter().partition(|Reason { rule, counts, .. }| {
            let is_selected = count > 0
                && (2 * counts.support >= counts.body_size || rule.weight >= Some(CERTAIN_WEIGHT));
            count -= usize::from(is_selected);
            is_selected
        })
    }
}

impl Predictor {
    /// Explains the score of any fact over the graph's entities, with its three strongest reasons.
    pub fn explain(&self, triple: Triple) -> Result<Explanation<'_>, Error> {
        self.explain_top(triple, DEFAULT_REASON_COUNT)
    }

    /// As [`explain`](Self::explain), with the `top` strongest reasons.
    pub fn explain_top(&self, triple: Triple, top: usize) -> Result<Explanation<'_>, Error> {
        let fact = self.resolve_triple(triple)?;
        let mut explanation = self.explain_evidence(fact)?;
        let is_scorable = self.model.vocabulary.contains_predicate(fact.get_predicate());
        if let Some(decomposition) =
            is_scorable.then(|| self.scorer.decompose_logit(fact)).flatten()
        {
            self.add_reasons(&mut explanation, fact, decomposition, top);
        }
        Ok(explanation)
    }

    /// An explanation without reasons and conflicts.
    pub(crate) fn explain_evidence(&self, fact: Fact) -> Result<Explanation<'_>, Error> {
        let (triple, delta) = (self.graph.get_triple(fact), self.model.options.delta);
        let (score, evidence_score) = self.predict_triples(&[triple])[0]
            .map_or((0.0, 0.0), |it| (it.score, it.evidence_score));
        let status = match fact {
            _ if self.graph.get_facts().contains(fact) => PredictionStatus::Given,
            Fact::Edge(edge) if !self.scorer.is_on_pair_node(edge) => PredictionStatus::ReadOnly,
            _ if !self.is_derivable(fact) => PredictionStatus::ReadOnly,
            _ if evidence_score < delta => PredictionStatus::BelowThreshold,
            _ => PredictionStatus::Derived,
        };
        let (rule, facts) = self.certify_fact(
            fact,
            evidence_score.min(delta),
            status != PredictionStatus::ReadOnly,
        )?;
        let (reasons, conflicts, other_reason_count, other_contribution, priors, logit) =
            Default::default();
        let facts = self.convert_to_triples(&facts);
        Ok(Explanation {
            triple,
            score,
            evidence_score,
            status,
            reasons,
            conflicts,
            other_reason_count,
            other_contribution,
            priors,
            logit,
            rule,
            facts,
        })
    }

    fn convert_to_triples(&self, facts: &[Fact]) -> Vec<Triple<'_>> {
        facts.iter().map(|&fact| self.graph.get_triple(fact)).collect()
    }

    fn add_reasons<'a>(
        &'a self,
        explanation: &mut Explanation<'a>,
        fact: Fact,
        decomposition: Decomposition,
        top: usize,
    ) {
        let Decomposition {
            reasons,
            conflicts,
            predicate_prior,
            entity_priors: [subject, object],
            logit,
        } = decomposition;
        let (vocabulary, predicate) = (self.graph.get_vocabulary(), fact.get_predicate());
        let count_rule = |rule| self.counts.get_or_count(self.scorer.get_index(), rule);
        let (strongest, others) = reasons.split_at(top.min(reasons.len()));
        explanation.reasons = Vec::from_iter(strongest.iter().filter_map(|reason| {
            let rule = ModelRule::from_reason(fact, reason.body)?;
            let pattern = rule.to_pattern(self.graph.get_entities());
            Some(Reason {
                rule: pattern.to_rule(vocabulary),
                facts: self.convert_to_triples(reason.facts.get(..pattern.body.len())?),
                counts: count_rule(CountedRule::Positive(rule)),
                contribution: reason.contribution,
            })
        }));
        explanation.conflicts = Vec::from_iter(conflicts.iter().map(|conflict| Reason {
            rule: convert_to_constraint(predicate, conflict.denial, vocabulary),
            facts: self.convert_to_triples(&conflict.facts),
            counts: count_rule(CountedRule::Denial(predicate, conflict.denial)),
            contribution: conflict.contribution,
        }));
        explanation.other_reason_count = others.len();
        explanation.other_contribution =
            others.iter().fold(0.0, |sum, reason| sum + reason.contribution);
        explanation.priors = Priors { predicate: predicate_prior, subject, object };
        explanation.logit = Some(logit);
    }
}
