//! The knowledge of a model: clauses that are read from files or mined from labels.

pub(crate) mod clause;
mod kenn_file;
mod mining;
mod reader;
mod rule_file;

pub use clause::{Arguments, Clause, ClauseError, ClauseLiteral, ClauseWeight, Knowledge};
pub(crate) use clause::{MAX_CLAUSE_WEIGHT, MAX_CLAUSES};
pub use kenn_file::KnowledgeSyntaxError;
pub use mining::build_default_knowledge;
pub(crate) use mining::build_same_class_knowledge;
pub use reader::{KnowledgeError, parse_knowledge, read_knowledge};
