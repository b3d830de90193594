//! The errors of readers and writers.

use std::io;
use std::path::Path;

use rgr_graph::nodes::{MAX_CLASSES, MAX_NODES, SplitError};

/// A file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {kind}", line.map_or(String::new(), |line| format!(":{line}")))]
pub struct ReadError {
    /// The path of the file.
    pub file: String,
    /// The line number, or Parquet's row number, from 1, unless the error concerns the whole file.
    pub line: Option<usize>,
    /// The cause.
    pub kind: ReadErrorKind,
}

/// The cause of a [`ReadError`]. Column and row numbers start at 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message describes it and names its fields")]
pub enum ReadErrorKind {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("reading this format requires the Cargo feature `{feature}`")]
    FeatureDisabled { feature: &'static str },
    /// The error of a caller's visitor.
    #[error(transparent)]
    Rejected(Box<dyn std::error::Error + Send + Sync>),
    #[error("the line is longer than {max_bytes} bytes")]
    LineTooLong { max_bytes: usize },
    #[error("the text is not UTF-8")]
    InvalidUtf8,
    #[error("both commas and semicolons split the rows into columns; save the file with tabs")]
    AmbiguousSeparator,
    #[error("a quote is not closed in column {column}")]
    UnclosedQuote { column: usize },
    #[error("column {column} contains a tab: {field:?}")]
    TabInField { column: usize, field: String },
    #[error(
        "expected {} columns separated by {separator:?} ({}), found {found}",
        names.len(), names.join(", ")
    )]
    InvalidColumns { names: &'static [&'static str], separator: char, found: usize },
    #[error(
        "expected at most {expected} columns, found {found}; quote names that contain {separator:?}"
    )]
    TooManyColumns { expected: usize, separator: char, found: usize },
    #[error("the {name} is empty")]
    EmptyField { name: &'static str },
    #[error("expected {expected}, found `{found}`")]
    InvalidValue { expected: &'static str, found: String },
    #[error("expected {expected} {unit}, found {found}")]
    InvalidCount { unit: &'static str, expected: usize, found: usize },
    #[error("the label column must hold 0 or 1, but holds `{found}`")]
    InvalidLabel { found: String },
    #[error(
        "the row has no label, 0 or 1; add a fourth column, name a column `label`, or select one \
         with --columns S,P,O,LABEL"
    )]
    MissingLabel,
    #[error(
        "column {column} may be a truth label, but `{found}` is not 0 or 1; correct it, or give \
         --columns S,P,O for a table without a header to ignore the column"
    )]
    AmbiguousLabel { column: usize, found: String },
    #[error(
        "column {column} holds `{found}`, which is no label, number or date; quote names that \
         contain {separator:?}, or select the columns with --columns S,P,O"
    )]
    UnexpectedColumn { column: usize, separator: char, found: String },
    #[error(
        "the row `{row}` may be a header; give --header to skip it, --columns S,P,O to select \
         columns by name, or --no-header to read it as a fact"
    )]
    AmbiguousHeader { row: String },
    #[error(
        "--header would skip `{row}` here, but `{other_row}` in {other_file}; give --header=FILE \
         for each file that has a header"
    )]
    ConflictingHeaders { row: String, other_row: String, other_file: String },
    #[error("{cause} select the subject, relation and object with --columns S,P,O")]
    AmbiguousColumns { cause: String },
    #[error(
        "the columns seem to be {}; if so give --columns {}, and otherwise --columns 1,2,3",
        .order.0, .order.1
    )]
    AmbiguousOrder { order: (&'static str, &'static str) },
    #[error(
        "the table has no relation column; name the relation of its edges with --relation NAME, or \
         select the columns with --columns S,P,O"
    )]
    MissingRelation,
    #[error("the columns `{row}` are ambiguous; call the two to read `id` and `label` in a header")]
    AmbiguousPairs { row: String },
    #[error("--columns: there is no column `{name}`; the columns are `{row}`")]
    UnknownColumn { name: String, row: String },
    #[error("--columns {columns}: {cause}")]
    InvalidColumnSelection { columns: String, cause: &'static str },
    #[error(
        "--relation {relation} applies to no table, because each has a third column; select the \
         subject and object with --columns S,O"
    )]
    UnusedRelation { relation: String },
    #[error("the line may be a comment or a fact; put a space after `#`, or quote the name")]
    AmbiguousComment,
    #[error(
        "this is {format}, which is not supported; convert it to TSV, CSV, JSON Lines, Parquet, \
         N-Triples or Turtle"
    )]
    UnsupportedFormat { format: &'static str },
    #[error("this is a fact in rule syntax, not a triple; put it in a rule file")]
    RuleInTable,
    #[error("JSON Lines needs one object per line: {message}")]
    JsonSyntax { message: String },
    #[error("cannot decode the Parquet file: {message}")]
    InvalidParquet { message: String },
    #[error("this looks like RDF; name the file .nt, .nq or .ttl, or give --input-format")]
    RdfInTable,
    #[error("column {column}: {message}")]
    RdfSyntax { column: u64, message: String },
    #[error("the XML entity `{name}` expands to more than {max_bytes} bytes")]
    XmlEntityTooLarge { name: String, max_bytes: usize },
    #[error("expected a directory with edges.tsv, or with OGB's raw/")]
    UnknownLayout,
    #[error("{count} nodes are more than the limit, {MAX_NODES}")]
    TooManyNodes { count: usize },
    #[error("there are more than {MAX_CLASSES} classes: found {count}")]
    TooManyClasses { count: usize },
    #[error("some rows have a value and others none; give it in all or in none")]
    MixedFeatureValues,
    #[error("`{node}` has two values of `{feature}`: {} and {}", values[0], values[1])]
    ConflictingFeatureValues { node: String, feature: String, values: [f32; 2] },
    #[error("none of its nodes, such as `{example}`, occurs in edges.tsv")]
    DisjointNodes { example: String },
    #[error("`{node}` has no label in labels.tsv")]
    UnlabelledNode { node: String },
    #[error("`{node}` is in two parts of the split")]
    DuplicateSplitNode { node: String },
    #[error(transparent)]
    InvalidSplit(SplitError),
    #[error("the split scheme `{scheme}` was given, but only OGB's layout has split schemes")]
    UnsupportedSplitScheme { scheme: String },
    #[error("choose one of the split schemes {available:?}")]
    UnknownSplitScheme { available: Vec<String> },
    #[error("found no training nodes in a train.csv.gz; a split_dict.pt is not read")]
    NoTrainingNodes,
    #[error("there is no node {index}: the count is {count}")]
    NodeOutOfRange { index: u32, count: usize },
    #[error("row {row} is not finite")]
    NonFiniteRow { row: usize },
    #[error("row {row}: expected a label from 0 to {max}, found {found}")]
    LabelOutOfRange { row: u32, max: u32, found: f32 },
    #[error("{row_count} rows of {column_count} columns do not fit in memory")]
    OutOfMemory { row_count: usize, column_count: usize },
    #[error("array `{array}`: {kind}")]
    InArray { array: String, kind: Box<ReadErrorKind> },
}

impl ReadErrorKind {
    pub(crate) fn with_path(self, path: &Path) -> ReadError {
        ReadError { file: path.display().to_string(), line: None, kind: self }
    }

    pub(crate) fn with_line(self, line: usize) -> ParseError {
        ParseError { line: Some(line), kind: self }
    }
}

/// A [`ReadError`] before its file is known.
pub(crate) struct ParseError {
    pub line: Option<usize>,
    pub kind: ReadErrorKind,
}

impl ParseError {
    pub fn with_path(self, path: &Path) -> ReadError {
        ReadError { line: self.line, ..self.kind.with_path(path) }
    }
}

impl<E: Into<ReadErrorKind>> From<E> for ParseError {
    fn from(cause: E) -> Self {
        Self { line: None, kind: cause.into() }
    }
}

/// A fact could not be written. A [`Writer`](crate::Writer) wraps it in an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it and names its fields")]
pub enum WriteError {
    #[error("writing this format requires the Cargo feature `{feature}`")]
    FeatureDisabled { feature: &'static str },
    #[error("`{name}` is not an IRI; give a base IRI to make it one")]
    MissingBaseIri { name: String },
    #[error("`{iri}` is not a valid IRI: {cause}")]
    InvalidIri { iri: String, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("TSV cannot hold the name {name:?}; write JSON Lines or CSV instead")]
    InvalidTsvName { name: String },
    #[error("RDF does not allow `{name}` as a {position}")]
    InvalidTerm { name: String, position: &'static str },
}
