//! The stubs for a build without the feature `rdf`.

use std::io::{self, BufRead, Write};
use std::path::Path;

use rgr_graph::Graph;

use crate::error::{ParseError, ReadErrorKind, WriteError};
use crate::format::Format;
use crate::input::Text;
use crate::row::{Record, Row};

pub(crate) struct Document;

impl Document {
    pub fn new(_: &Path, _: &mut Text, _: Option<&str>) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn new_version1(_: &Path, _: usize) -> Self {
        Self
    }
}

pub(crate) fn visit_rows(
    _: &mut dyn BufRead,
    _: Format,
    _: &Document,
    _: impl FnMut(Row) -> Result<(), ReadErrorKind>,
) -> Result<Vec<(String, String)>, ParseError> {
    Err(ReadErrorKind::FeatureDisabled { feature: "rdf" }.into())
}

pub(crate) fn write_records<'a>(
    _: &mut dyn Write,
    _: Format,
    _: Option<&str>,
    _: &Graph,
    _: impl Iterator<Item = Record<'a>>,
) -> io::Result<()> {
    Err(io::Error::other(WriteError::FeatureDisabled { feature: "rdf" }))
}

pub(crate) fn parse_literal(_: &str) -> Option<(String, Option<String>)> {
    None
}
