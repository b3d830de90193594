//! The options that replace the detection of a table's header and columns.

use rgr_graph::Names;

/// How to read a table of triples. The default detects its header and columns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableOptions {
    /// Whether the first row is a header.
    pub header: Option<bool>,
    /// The columns of the subject, relation, object and optionally the truth label, or of the
    /// subject and object alone. Each is a header name, or a position from 1.
    pub columns: Vec<String>,
    /// The relation of the rows that have none, as in an edge list of two columns.
    pub relation: Option<String>,
}

/// The options of one table, and what is known about it besides its content.
#[derive(Clone)]
pub(super) struct TableContext<'a> {
    pub options: TableOptions,
    /// Whether `options.header` is also given for other tables, and so may not describe this one.
    pub is_header_shared: bool,
    /// Whether `options.columns` is also given for other tables.
    pub are_columns_shared: bool,
    /// The relations of the graph that the table refers to.
    pub known_relations: Option<&'a Names>,
    /// Whether the caller reads labelled facts, as opposed to a graph or queries.
    pub expects_labels: bool,
}
