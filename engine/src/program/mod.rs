//! Rules compiled to clauses over values: checked, numbered and stratified.

mod aggregate;
mod clause;
mod lower;
mod origins;
mod storage;
mod strata;

pub use aggregate::Folds;
pub use clause::{
    BodyAtom, Clause, Condition, Expression, Head, HeadKind, Operand, Purpose, VariableSet, to_mask,
};
pub use lower::{get_ground_arguments, lower_rule};
pub use origins::{ColumnOrigins, GivenNames, has_rdf_constant};
pub use storage::{StorageRequirements, StoredAtom};
pub use strata::assign_levels;
