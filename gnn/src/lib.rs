//! The two monotone models: the log-linear [`path`] model and the graph network of the [`paper`].
//!
//! Both train on a device of `rgr-tensor` and implement [`Scorer`] on the CPU. Inference is exact:
//! no score depends on the order of a sum.

mod atom;
mod decomposition;
mod error;
mod fixed_point;
mod negative_sampler;
pub mod paper;
pub mod path;
mod predicate_counts;
mod scorer;

pub use atom::{Atom, ConstantRule, EntityFeature};
pub use decomposition::{Comparison, Conflict, Decomposition, Denial, Reason, ReasonBody};
pub use error::Error;
pub use negative_sampler::{LabelledFact, NegativeSampler};
pub use predicate_counts::PredicateCounts;
pub use scorer::{RankCounts, RankingQuery, Region, ScoredFact, Scorer, Scores};
