//! Connects Datalog rules and monotone models: rule injection and extraction, verification,
//! explanation and evaluation.
//!
//! [`Training`] turns a graph into a [`Model`]. [`Model::on`] binds it to any graph, and the
//! resulting [`Predictor`] scores, infers, explains, verifies and evaluates.
//!
//! To add a model, implement `MonotoneModel` in a module beside `path` and `paper`, append a
//! variant to [`Preset`] and to [`Network`], and complete the matches in `registry`.

mod audit;
mod certificate;
mod classify;
mod counting;
mod denial;
mod derived;
mod error;
mod explain;
mod extract;
mod infer;
mod job;
mod live;
mod matching;
mod metrics;
mod model;
mod monotone;
mod options;
mod overlap;
mod paper;
mod path;
mod patterns;
mod predictor;
mod quality;
mod query;
mod rank;
mod registry;
mod soundness;
mod thresholds;
mod training;
mod user_rules;
mod verify;
mod version1;

pub use audit::SuspectFact;
pub use classify::{ClassificationReport, RelationThresholds};
pub use error::{Error, NameKind, RuleRejection};
pub use explain::{DEFAULT_REASON_COUNT, Explanation, PredictionStatus, Priors, Reason};
pub use live::{LiveModel, PredictionChanges};
pub use metrics::HIGH_QUALITY_CONFIDENCE;
pub use model::Model;
pub use options::{Guidance, Options, Preset};
pub use predictor::{Prediction, Predictor};
pub use quality::{RuleQuality, TOP_RULE_COUNT};
pub use query::Query;
pub use rank::{RankMetrics, RankingBreakdown, RankingComparison, RankingReport};
pub use registry::Network;
pub use thresholds::Thresholds;
pub use training::{Training, TrainingResult, UnsupportedRule};
pub use verify::{Verification, VerificationOptions, Violation};
