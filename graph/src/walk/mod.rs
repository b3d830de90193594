//! Following all paths from an entity, one frontier at a time.

mod counting;
mod traversal;
mod visitor;
mod walker;

pub use traversal::EdgeMask;
pub use visitor::{MAX_PATH_COUNT, PathVisitor, RelationFilter};
pub use walker::Walker;
