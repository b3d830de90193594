//! The stubs for a build without the feature `parquet`.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::error::{ParseError, ReadErrorKind, WriteError};
use crate::input::Text;
use crate::row::Record;

pub(crate) enum ParquetTable {}

impl ParquetTable {
    pub fn new(_: Text) -> Result<Self, ParseError> {
        Err(ReadErrorKind::FeatureDisabled { feature: "parquet" }.into())
    }

    pub fn get_column_names(&self) -> Vec<String> {
        match *self {}
    }

    pub fn visit_rows(
        &self,
        _: Option<&[usize]>,
        _: usize,
        _: impl FnMut(usize, &[Cow<str>]) -> Result<(), ReadErrorKind>,
    ) -> Result<(), ParseError> {
        match *self {}
    }
}

pub(crate) fn write_records<'a>(
    _: &mut dyn Write,
    _: impl Iterator<Item = Record<'a>>,
) -> io::Result<()> {
    Err(io::Error::other(WriteError::FeatureDisabled { feature: "parquet" }))
}
