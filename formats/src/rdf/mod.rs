//! The RDF syntaxes, or stubs that report the missing feature.

#[cfg(not(feature = "rdf"))]
mod disabled;
#[cfg(feature = "rdf")]
mod document;
#[cfg(feature = "rdf")]
mod syntax;
#[cfg(feature = "rdf")]
mod term;

#[cfg(not(feature = "rdf"))]
pub(crate) use disabled::{Document, parse_literal, visit_rows, write_records};
#[cfg(feature = "rdf")]
pub(crate) use {
    document::Document, syntax::visit_rows, syntax::write_records, term::parse_literal,
};
