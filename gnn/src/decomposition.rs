//! The terms of a fact's logit, and its comparison with alternatives. Ids are those of the graph.

use rgr_graph::{DirectedRelation, Fact, Feature, Path};

use crate::atom::{Atom, EntityFeature};

/// The body of a rule that concludes the explained fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ReasonBody {
    /// A path from the subject to the object.
    Path(Path),
    /// A condition on the entity of a type fact.
    Type(Feature),
    /// A rule with constants.
    Constant {
        /// The argument of the fact that is the variable `X`. The other is a constant.
        argument: usize,
        /// The condition on `X`.
        body: Atom,
    },
}

/// A rule that matches, with its share of the logit.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason {
    /// The rule's body.
    pub body: ReasonBody,
    /// The facts of each match that counts, one match after another.
    pub facts: Vec<Fact>,
    /// The share, which is not negative.
    pub contribution: f64,
    /// The evidence score that the rule guarantees by itself, or 0.
    pub floor: f32,
}

/// What may not hold together with a fact of some predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Denial {
    /// The subject is the object.
    Irreflexive,
    /// Another directed relation leads from the subject to the object.
    Disjoint(DirectedRelation),
    /// An argument has a feature. If the fact itself would give it that feature, this is a
    /// cardinality constraint.
    Feature {
        /// 0 for the subject, 1 for the object.
        argument: usize,
        /// The feature.
        feature: EntityFeature,
    },
}

/// A denial rule that the fact violates.
#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    /// The rule.
    pub denial: Denial,
    /// The facts that it is violated with.
    pub facts: Vec<Fact>,
    /// The share of the logit, which is negative.
    pub contribution: f64,
}

/// The logit of a score is the sum of the priors and of all contributions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decomposition {
    /// By descending contribution.
    pub reasons: Vec<Reason>,
    /// By ascending contribution.
    pub conflicts: Vec<Conflict>,
    /// The bias of the predicate.
    pub predicate_prior: f64,
    /// The bias and the feature term of the subject, and of the object.
    pub entity_priors: [f64; 2],
    /// The logit of the score after conflicts.
    pub logit: f64,
}

/// A fact of K, scored as if it were absent, beside the facts outside K that differ from it in one
/// argument. Index 0 replaces the subject, and index 1 the object or the class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// The fact.
    pub fact: Fact,
    /// Its logit after conflicts.
    pub logit: f64,
    /// The logarithm of the summed odds of the alternatives. It is −∞ if there is none.
    pub alternative_log_odds: [f64; 2],
    /// The best alternative, with its logit.
    pub best_alternatives: [Option<(Fact, f64)>; 2],
}
