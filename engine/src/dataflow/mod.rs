//! The one dataflow that evaluates every program.
//!
//! ```text
//! given ─► distinct ─► arrange by entity ─► rules ─┬─► conclusions ─► distinct …
//!             └──────────── changes ─────────► ▲   ├─► groups ─► reduce ─► distinct …
//!                                              └───┴─◄ partial matches for other workers
//! ```
//!
//! The rules are data of the `rules` operator, so inserting or removing one rebuilds no operator.

mod cancellation;
mod cluster;
mod connection;
mod construction;
mod context;
mod operator;
mod output;
mod tasks;
mod workers;

pub use cancellation::CancellationToken;
pub use construction::Dataflow;
pub use context::{CompiledProgram, Context, SharedProgram};
pub use operator::Updates;
pub use workers::Workers;
