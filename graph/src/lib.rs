//! Names, facts and indexes of knowledge graphs.
//!
//! A [`Graph`] is names plus [`Facts`] over ids. An [`Index`] finds an entity's neighbours, and a
//! [`Walker`] follows paths over it. `rgr-formats` reads and writes files.

mod builder;
mod fact;
mod facts;
mod feature;
mod graph;
mod index;
mod interner;
mod literal;
pub mod nodes;
mod path;
mod predicate_mapping;
mod rows;
mod sharded_interner;
mod slices;
mod sort;
mod split;
mod value;
mod vocabulary;
mod walk;

pub use builder::{GraphBuilder, TripleBatch};
pub use fact::{ClassId, DirectedRelation, Edge, EntityId, Fact, Predicate, RelationId, TypeFact};
pub use facts::Facts;
pub use feature::Feature;
pub use graph::Graph;
pub use index::Index;
pub use interner::{Interner, Names};
pub use literal::{
    Annotation, XSD, format_literal, format_tagged_literal, infer_datatype, is_resource,
    split_literal,
};
pub use path::{MAX_PATH_LENGTH, Path, PathTooLong};
pub use predicate_mapping::PredicateMapping;
pub use rows::Rows;
pub use sharded_interner::{PendingNames, ShardedInterner, SortedNames};
pub use split::{Split, split_inductive, split_transductive};
pub use value::{
    ArithmeticError, MAX_DIGITS, MAX_INTEGER, Number, Operation, Sum, Temporal, TermValue,
};
pub use vocabulary::{TYPE, Triple, Vocabulary, as_triple, is_type};
pub use walk::{EdgeMask, MAX_PATH_COUNT, PathVisitor, RelationFilter, Walker};
