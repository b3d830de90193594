//! One fact of a file, as it is read and as it is written.

use std::borrow::Cow;

use rgr_graph::Triple;
use serde::Serialize;

/// A fact that was read.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub triple: Triple<'a>,
    /// The field in a table's label column.
    pub label: Option<&'a str>,
    /// Whether the object is an RDF literal.
    pub is_literal: bool,
    /// Whether the fact also holds with its subject and object exchanged.
    pub is_undirected: bool,
}

impl<'a> Row<'a> {
    /// Creates a directed fact without a label.
    #[cfg(feature = "rdf")]
    pub fn new(triple: Triple<'a>, is_literal: bool) -> Self {
        Self { triple, label: None, is_literal, is_undirected: false }
    }
}

/// A fact to write, with an optional score.
#[derive(Clone, Debug, Serialize)]
pub struct Record<'a> {
    pub(crate) subject: Cow<'a, str>,
    pub(crate) relation: Cow<'a, str>,
    pub(crate) object: Cow<'a, str>,
    /// Scores are exact in single precision, which has a shorter decimal form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) score: Option<f32>,
    #[serde(skip)]
    #[cfg_attr(not(feature = "rdf"), expect(dead_code, reason = "only RDF output reads it"))]
    pub(crate) has_literal_object: bool,
}

impl<'a> Record<'a> {
    /// Creates the record of `triple`.
    pub fn new(triple: [impl Into<Cow<'a, str>>; 3], score: Option<f64>) -> Self {
        let [subject, relation, object] = triple.map(Into::into);
        Self {
            subject,
            relation,
            object,
            score: score.map(|score| score as f32),
            has_literal_object: false,
        }
    }

    /// If `has_literal_object`, RDF output writes the object as a literal, whatever the graph says.
    pub fn with_literal_object(self, has_literal_object: bool) -> Self {
        Self { has_literal_object, ..self }
    }
}
