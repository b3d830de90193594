//! Reading files of triples.

mod fields;
mod graph;
mod header;
mod header_search;
mod inference;
mod layout;
mod options;
mod pairs;
mod plausibility;
mod reader;
mod rows;
mod source;

pub use fields::strip_iri_brackets;
pub use graph::read_graph;
pub use options::TableOptions;
pub use reader::Reader;
pub use rows::LabelledTriples;
