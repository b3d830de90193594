//! Reading the triples of one file in order: queries and labelled facts.

use std::borrow::Cow;
use std::collections::HashMap;
use std::error::Error;
use std::path::Path;

use rgr_graph::{Triple, as_triple};

use super::fields::{LabelSummary, parse_label};
use super::layout::Layout;
use super::reader::Reader;
use crate::detection::detect_format;
use crate::error::{ParseError, ReadError, ReadErrorKind};
use crate::format::Format;
use crate::input::{Text, parse_file};
use crate::rdf::{self, Document};
use crate::table::Line;

/// Triples that are each true or false.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelledTriples(pub Vec<([String; 3], bool)>);

impl LabelledTriples {
    /// Borrows the triples with their labels.
    pub fn get_facts(&self) -> Vec<(Triple<'_>, bool)> {
        self.0.iter().map(|(names, label)| (as_triple(names), *label)).collect()
    }
}

struct OwnedRow {
    /// RDF has no line numbers.
    line_number: Option<usize>,
    triple: [String; 3],
    label: Option<String>,
}

impl OwnedRow {
    fn locate_error(&self, kind: ReadErrorKind) -> ParseError {
        ParseError { line: self.line_number, kind }
    }
}

impl Reader {
    /// Reads triples with a label column of 1 for true and 0 for false. A row without a label gets
    /// the label `default`, or is an error if that is `None`.
    pub fn read_labelled(
        &self,
        path: &Path,
        default: Option<bool>,
    ) -> Result<LabelledTriples, ReadError> {
        parse_file(path, |text| {
            let (rows, layout) = self.read_rows(path, text, true)?;
            let mut summary = LabelSummary::default();
            for row in &rows {
                row.label.as_ref().map(|it| summary.add_field(row.line_number.unwrap_or(0), it));
            }
            let has_labels = match layout.columns.label.filter(|_| default.is_some()) {
                Some(column) => summary.has_labels(column, layout.is_label_named)?,
                None => true,
            };
            let add_label = |row: OwnedRow| {
                let label = match row.label.as_ref().filter(|_| has_labels) {
                    Some(found) => parse_label(found)
                        .ok_or_else(|| ReadErrorKind::InvalidLabel { found: found.clone() }),
                    None => default.ok_or(ReadErrorKind::MissingLabel),
                };
                let label = label.map_err(|kind| row.locate_error(kind))?;
                Ok((row.triple, label))
            };
            rows.into_iter().map(add_label).collect::<Result<_, _>>().map(LabelledTriples)
        })
    }

    /// Passes each triple of a file to `visit`, whose error is reported with the file and line.
    pub fn visit_triples(
        &self,
        path: &Path,
        mut visit: impl FnMut(Triple) -> Result<(), Box<dyn Error + Send + Sync>>,
    ) -> Result<(), ReadError> {
        parse_file(path, |text| {
            self.read_rows(path, text, false)?.0.iter().try_for_each(|row| {
                visit(as_triple(&row.triple))
                    .map_err(|cause| row.locate_error(ReadErrorKind::Rejected(cause)))
            })
        })
    }

    /// Maps the names of the blank nodes and relative IRIs in the RDF files among `paths` to those
    /// that they have in a store of format version 1 that was opened with `paths`.
    pub fn read_version1_names(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<HashMap<String, String>, ReadError> {
        let mut names = HashMap::new();
        for (path, position) in paths.into_iter().zip(1..) {
            let path = path.as_ref();
            let format = self.format.or(Format::from_path(path));
            let Some(format) = format.filter(|it| it.is_rdf() && path.is_file()) else { continue };
            let current = parse_file(path, |text| self.read_rows(path, text, false))?.0;
            let document = Document::new_version1(path, position);
            let old = parse_file(path, |text| self.read_rdf_rows(text, format, &document))?;
            let pairs = current
                .into_iter()
                .zip(old)
                .flat_map(|(new, old)| new.triple.into_iter().zip(old.triple));
            names.extend(pairs.filter(|(new, old)| new != old));
        }
        Ok(names)
    }

    fn read_rdf_rows(
        &self,
        mut text: Text,
        format: Format,
        document: &Document,
    ) -> Result<Vec<OwnedRow>, ParseError> {
        let mut rows = Vec::new();
        rdf::visit_rows(&mut text, format, document, |row| {
            let triple = self.normalize_triple(row.triple, false).map(String::from);
            rows.push(OwnedRow { line_number: None, triple, label: None });
            Ok(())
        })?;
        Ok(rows)
    }

    fn read_rows(
        &self,
        path: &Path,
        mut text: Text,
        expects_labels: bool,
    ) -> Result<(Vec<OwnedRow>, Layout), ParseError> {
        let format = detect_format(path, &mut text, self.format)?;
        if format.is_rdf() {
            let document = Document::new(path, &mut text, self.input_base.as_deref())?;
            return Ok((self.read_rdf_rows(text, format, &document)?, Layout::default()));
        }
        let mut context = self.build_context(path, 1);
        context.expects_labels = expects_labels;
        let (source, inference) = self.open_table((path, text, format), &context)?;
        let (layout, strips_brackets, mut rows) =
            (inference.layout, self.refers_to_rdf(), Vec::new());
        let visit = |part: &mut Vec<OwnedRow>, line: Line, fields: &[Cow<str>]| {
            part.extend(layout.parse_row(line, fields)?.map(|row| OwnedRow {
                line_number: Some(line.number),
                triple: self.normalize_triple(row.triple, strips_brackets).map(String::from),
                label: row.label.map(String::from),
            }));
            Ok(())
        };
        source.fold_rows(&layout.columns.collect_indices(), visit, |parts| {
            rows.extend(parts.into_iter().flatten())
        })?;
        Ok((rows, layout))
    }
}
