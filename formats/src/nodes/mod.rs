//! Reading node classification datasets.

mod directory;
#[cfg(feature = "ogb")]
mod ogb;
mod tsv;

pub use directory::read_node_graph;
