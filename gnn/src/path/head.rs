//! The parameters of one predicate of the path model, and its logit.

use rgr_graph::{DirectedRelation, Feature, Path, Predicate};
use serde::{Deserialize, Serialize};

use super::argument::{ArgumentWeights, EntityTerm, FeatureWeight};
use super::constant_rules::PooledConfidences;
use crate::decomposition::Denial;
use crate::error::{Error, check_keys, check_shape, check_weights};
use crate::fixed_point::FIXED_POINT_STEP;
use crate::predicate_counts::PredicateCounts;
use crate::scorer::Scores;

/// The maximum number of rules with the same head predicate.
pub const MAX_RULES_PER_HEAD: usize = 1 << 15;

/// The maximum weight or boost of a rule. Sums fit 64 bits even if every rule counts four times.
pub const MAX_RULE_WEIGHT: f32 = (1 << 22) as f32;

/// A rule without constants.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeadRule<B> {
    /// The rule's body.
    pub body: B,
    /// The evidence score that a match guarantees, or 0.
    pub floor: f32,
}

/// The weights of a rule without constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleWeight {
    /// w: its contribution inside the logarithm, where redundant rules have diminishing returns.
    pub weight: f32,
    /// β: its contribution outside the logarithm, which is independent of the other rules.
    pub boost: f32,
}

/// The summed weights and boosts of a set of rules, in fixed point so that order does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct RuleSums {
    pub weight: u64,
    pub boost: u64,
}

impl std::ops::AddAssign for RuleSums {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self { weight: self.weight + other.weight, boost: self.boost + other.boost };
    }
}

impl From<RuleWeight> for RuleSums {
    /// The weight is at least one step, so that every matching rule creates a pair node.
    fn from(RuleWeight { weight, boost }: RuleWeight) -> Self {
        let count_steps = |value: f32| (f64::from(value) / FIXED_POINT_STEP) as u64;
        Self { weight: count_steps(weight) + 1, boost: count_steps(boost) }
    }
}

/// The terms of a fact that most candidates lack.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct SparseTerms {
    /// The rules with constants, by the argument that is their variable.
    pub constants: [PooledConfidences; 2],
    /// The highest floor of a matching rule.
    pub floor: f32,
    /// The summed weights of the violated irreflexive and disjoint-relation rules.
    pub conflict: f64,
}

/// The logits of the two [`Scores`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Logits {
    pub evidence: f64,
    pub net: f64,
}

/// The logistic function in single precision, capped below 1, which is the score of a fact of K.
pub(super) fn logit_to_score(logit: f64) -> f64 {
    ((1.0 / (1.0 + (-logit).exp())) as f32).min(1.0_f32.next_down()).into()
}

impl From<Logits> for Scores {
    fn from(Logits { evidence, net }: Logits) -> Self {
        let evidence_score = logit_to_score(evidence);
        Self {
            score: if net < evidence { logit_to_score(net) } else { evidence_score },
            evidence_score,
        }
    }
}

/// Adds the odds of `floor` to those of `logit`. Unlike a maximum, that keeps the order of logits.
pub(super) fn apply_floor(logit: f64, floor: f32) -> f64 {
    let floor = f64::from(floor);
    (logit.min(700.0).exp() + floor / (1.0 - floor)).ln().max(logit)
}

/// One set of weights of a predicate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeadWeights {
    /// The logit when no rule matches and all features are 0.
    pub bias: f32,
    /// α: the coefficient of the logarithm of the summed rule weights.
    pub scale: f32,
    /// In the order of [`Head::rules`].
    pub rules: Vec<RuleWeight>,
    /// For the subject, and in a relation for the object.
    pub arguments: Vec<ArgumentWeights>,
    /// The weight of [`Denial::Irreflexive`].
    pub irreflexive: f32,
    /// The weights of [`Denial::Disjoint`], sorted by relation.
    pub disjoint: Vec<(DirectedRelation, f32)>,
    /// The weight of that denial for all other relations.
    pub disjoint_default: f32,
}

impl HeadWeights {
    /// What the rules with constants add, with `ln_1p` as the logarithm.
    #[inline]
    fn sum_constants(&self, sparse: &SparseTerms, ln_1p: impl Fn(f64) -> f64) -> f64 {
        let mut sum = 0.0;
        for (argument, pooled) in self.arguments.iter().zip(&sparse.constants) {
            if pooled.max > 0.0 {
                let values = pooled.to_values(&ln_1p);
                sum += f64::from(argument.constants[0]) * values[0]
                    + f64::from(argument.constants[1]) * values[1];
            }
        }
        sum
    }

    /// The bias plus the terms of all matching rules, with `ln_1p` as the logarithm.
    #[inline]
    pub(super) fn sum_rules(
        &self,
        sums: RuleSums,
        sparse: &SparseTerms,
        ln_1p: impl Fn(f64) -> f64,
    ) -> f64 {
        let [weight, boost] = [sums.weight, sums.boost].map(|sum| sum as f64 * FIXED_POINT_STEP);
        let logarithm = if sums.weight == 0 { 0.0 } else { ln_1p(weight) };
        f64::from(self.bias)
            + f64::from(self.scale) * logarithm
            + boost
            + self.sum_constants(sparse, &ln_1p)
    }

    /// The logits of a fact whose subject and object have these `terms`.
    #[inline]
    pub(super) fn compute_logits(
        &self,
        sums: RuleSums,
        sparse: &SparseTerms,
        terms: [EntityTerm; 2],
    ) -> Logits {
        let (rules, [subject, object]) = (self.sum_rules(sums, sparse, f64::ln_1p), terms);
        let evidence = rules + subject.evidence + object.evidence;
        let net = rules + subject.net + object.net - sparse.conflict;
        if sparse.floor == 0.0 {
            return Logits { evidence, net };
        }
        let raised = apply_floor(evidence, sparse.floor);
        Logits { evidence: raised, net: raised - (evidence - net) }
    }

    /// The weight of the rule that this relation is disjoint from `other`.
    pub fn get_disjoint_weight(&self, other: DirectedRelation) -> f32 {
        let index = self.disjoint.binary_search_by_key(&other, |&(relation, _)| relation);
        index.map_or(self.disjoint_default, |index| self.disjoint[index].1)
    }

    /// Raises the weight of `denial` to at least `weight`. Evidence from the same feature is dropped.
    pub fn add_denial(&mut self, denial: Denial, weight: f32) {
        match denial {
            Denial::Irreflexive => self.irreflexive = self.irreflexive.max(weight),
            Denial::Disjoint(other) => {
                let weight = self.get_disjoint_weight(other).max(weight);
                self.disjoint.retain(|&(relation, _)| relation != other);
                self.disjoint.insert(
                    self.disjoint.partition_point(|&(relation, _)| relation < other),
                    (other, weight),
                );
            }
            Denial::Feature { argument, feature } => {
                let Some(argument) = self.arguments.get_mut(argument) else { return };
                let [presence, log_count] = argument.find_weights(feature);
                argument.features.retain(|it| it.feature != feature);
                let weights = [presence.min(-weight), log_count.min(0.0)];
                let index = argument.features.partition_point(|it| it.feature < feature);
                argument.features.insert(index, FeatureWeight { feature, weights });
            }
        }
    }

    /// Sets the weight of every denial rule to 0.
    pub fn remove_denials(&mut self) {
        (self.irreflexive, self.disjoint, self.disjoint_default) = Default::default();
        for feature in self.arguments.iter_mut().flat_map(|argument| &mut argument.features) {
            feature.weights = feature.weights.map(|weight| weight.max(0.0));
        }
    }

    fn check_parameters(
        &self,
        predicate: Predicate,
        rule_count: usize,
        counts: PredicateCounts,
    ) -> Result<(), Error> {
        let (non_negative, signed) = (0.0..=MAX_RULE_WEIGHT, -MAX_RULE_WEIGHT..=MAX_RULE_WEIGHT);
        check_weights(
            format_args!("the bias of {predicate:?}"),
            [&self.bias],
            f32::MIN..=f32::MAX,
        )?;
        check_weights(format_args!("α of {predicate:?}"), [&self.scale], non_negative.clone())?;
        let name = format_args!("w or β of {predicate:?}");
        check_shape(name, &[self.rules.len()], &[rule_count])?;
        check_weights(
            name,
            self.rules.iter().flat_map(|rule| [&rule.weight, &rule.boost]),
            non_negative.clone(),
        )?;
        let name = format_args!("the denial weights of {predicate:?}");
        check_keys(name, self.disjoint.iter().map(|&(other, _)| other), |other| {
            counts.has_relation(other)
        })?;
        let weights = self.disjoint.iter().map(|(_, weight)| weight);
        check_weights(
            name,
            weights.chain([&self.irreflexive, &self.disjoint_default]),
            non_negative.clone(),
        )?;
        let name = format_args!("the argument weights of {predicate:?}");
        let arity = if let Predicate::Relation(_) = predicate { 2 } else { 1 };
        check_shape(name, &[self.arguments.len()], &[arity])?;
        self.arguments.iter().try_for_each(|ArgumentWeights { features, degrees, constants }| {
            check_keys(name, features.iter().map(|it| it.feature), |feature| {
                feature.is_valid(counts)
            })?;
            check_weights(
                name,
                features.iter().flat_map(|it| &it.weights).chain(degrees),
                signed.clone(),
            )?;
            check_weights(name, constants, non_negative.clone())
        })
    }
}

/// The parameters of one predicate, whose rules have bodies of type `B`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head<B> {
    /// The rules, sorted by body, without duplicates.
    pub rules: Vec<HeadRule<B>>,
    /// The weights for a fact with an entity that the model does not know.
    pub general: HeadWeights,
    /// The weights for the other facts, if the model knows entities.
    pub known: Option<HeadWeights>,
}

impl<B> Head<B> {
    /// The weights for a fact whose entities are all known, or else the general ones.
    #[inline]
    pub fn get_weights(&self, is_known: bool) -> &HeadWeights {
        self.known.as_ref().filter(|_| is_known).unwrap_or(&self.general)
    }

    /// The general weights, then the known ones.
    pub fn iter_weights_mut(&mut self) -> impl Iterator<Item = &mut HeadWeights> {
        std::iter::once(&mut self.general).chain(&mut self.known)
    }
}

/// Checks all of `head`. It must have known weights exactly if the model `has_constants`.
pub(super) fn check_head<B: RuleBody>(
    head: &Head<B>,
    predicate: Predicate,
    counts: PredicateCounts,
    has_constants: bool,
) -> Result<(), Error> {
    check_bodies(predicate, head.rules.iter().map(|rule| rule.body), counts)?;
    let floors = head.rules.iter().map(|rule| &rule.floor);
    check_weights(format_args!("a floor of {predicate:?}"), floors, 0.0..=1.0)?;
    let name = format_args!("the known weights of {predicate:?}");
    check_shape(name, &[head.known.iter().len()], &[has_constants.into()])?;
    let mut all = std::iter::once(&head.general).chain(&head.known);
    all.try_for_each(|weights| weights.check_parameters(predicate, head.rules.len(), counts))
}

/// A [`Path`] for a relation, or a [`Feature`] for a class.
pub(super) trait RuleBody: Copy + Ord {
    fn is_valid(self, counts: PredicateCounts) -> bool;
}

impl RuleBody for Path {
    fn is_valid(self, counts: PredicateCounts) -> bool {
        let last = self.get_relations().iter().map(|step| step.get_relation().as_index()).max();
        last.is_some_and(|relation| relation < counts.relations)
    }
}

impl RuleBody for Feature {
    fn is_valid(self, counts: PredicateCounts) -> bool {
        let is_known = |step| counts.has_relation(step);
        match self {
            Self::Class(class) => class.as_index() < counts.classes,
            Self::Relation(step) => is_known(step),
            Self::Classes(first, second) => first < second && second.as_index() < counts.classes,
            Self::Neighbour(step, class) => is_known(step) && class.as_index() < counts.classes,
        }
    }
}

/// Checks the number of bodies, their ids, and that they are sorted and distinct.
pub(super) fn check_bodies<B: RuleBody>(
    predicate: Predicate,
    mut bodies: impl ExactSizeIterator<Item = B>,
    counts: PredicateCounts,
) -> Result<(), Error> {
    let (rule_count, mut previous) = (bodies.len(), None);
    if rule_count > MAX_RULES_PER_HEAD {
        return Err(Error::TooManyRules { predicate, rule_count, limit: MAX_RULES_PER_HEAD });
    }
    let invalid =
        bodies.position(|body| !body.is_valid(counts) || previous.replace(body) >= Some(body));
    invalid.map_or(Ok(()), |rule_index| Err(Error::InvalidRuleBody { predicate, rule_index }))
}
