//! Readers and writers of knowledge graphs and node datasets.
//!
//! The feature `rdf` adds the RDF syntaxes, `parquet` Apache Parquet, `compression` Zstandard and
//! bzip2, and `ogb` the Open Graph Benchmark's layout.
//! Without them, such files give [`ReadErrorKind::FeatureDisabled`].

mod atomic_write;
mod detection;
mod error;
mod format;
mod input;
mod labels;
mod nodes;
mod parquet;
mod rdf;
mod row;
mod table;
mod triples;
mod writer;

pub use atomic_write::write_atomically;
pub use error::{ReadError, ReadErrorKind, WriteError};
pub use format::{Format, UnknownFormat, find_unsupported_format};
pub use input::open_input;
pub use labels::Labels;
pub use nodes::read_node_graph;
pub use row::Record;
pub use table::MAX_LINE_BYTES;
pub use triples::{LabelledTriples, Reader, TableOptions, read_graph, strip_iri_brackets};
pub use writer::Writer;
