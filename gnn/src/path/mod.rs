//! The path model: a log-linear model over rules and entity features.
//!
//! ```text
//! evidence p(a, b) = bias_p + α · ln(1 + Σ w_r) + Σ β_r      the path rules that match
//!                  + pool(a) + pool(b)                       the rules with constants that match
//!                  + term(a) + term(b)                       entity features and entity biases
//! conflict p(a, b) = the summed weights of the denial rules that the fact violates
//! ```
//!
//! `evidence_score` is σ(evidence), and `score` is σ(evidence − conflict). Both sums are monotone
//! in the graph. A rule with a *floor* also adds the odds of that floor to the odds of the
//! evidence, so that it is sound by itself. A type fact is scored in the same way, with unary bodies.
//!
//! Each predicate has *general* weights, which name no entity. A model with constants has *known*
//! weights too, which apply where it knows every entity of the fact.

mod accumulator;
mod affected_regions;
mod argument;
mod atom_table;
mod audit;
mod binding;
mod constant_matching;
mod constant_rules;
mod derivation;
mod head;
mod known_graph;
mod model;
mod query;
mod ranks;
mod reasons;
mod scorer;
mod train;
mod trie;
mod version1;

pub use argument::{ArgumentWeights, FeatureWeight};
pub use constant_rules::{CONFIDENCE_SMOOTHING, ConstantRules};
pub use head::{Head, HeadRule, HeadWeights, MAX_RULE_WEIGHT, MAX_RULES_PER_HEAD, RuleWeight};
pub use known_graph::KnownGraph;
pub use model::{ModelParts, PathModel};
pub use train::{CandidateRule, PathOptions, PathTask, train_model};
pub use version1::PathModelV1;
