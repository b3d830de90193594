//! Reading a table of names and their display labels.

use std::borrow::Cow;
use std::path::Path;

use super::fields::strip_iri_brackets;
use super::header::Header;
use super::header_search::iter_candidates;
use super::reader::Reader;
use super::source::{Sample, SampleRow, Source, is_separator_hint};
use crate::detection::detect_format;
use crate::error::{ReadError, ReadErrorKind};
use crate::input::parse_file;
use crate::table::{Line, is_comment};

/// The headers of the column of names and of the column of labels, by priority.
const NAME_HEADERS: [&str; 13] = [
    "id", ":id", "~id", "entity", "node", "iri", "uri", "qid", "item", "subject", "key", "code",
    "name",
];
const LABEL_HEADERS: [&str; 7] =
    ["label", "rdfs:label", "itemlabel", "displayname", "name", "title", "text"];

/// Returns the header with its columns of names and of labels.
fn find_header(sample: &Sample) -> Option<(Header<'_>, [usize; 2])> {
    iter_candidates(sample).find_map(|(_, header)| {
        let name = NAME_HEADERS.iter().find_map(|it| header.find_name(it))?;
        let label =
            LABEL_HEADERS.iter().filter_map(|it| header.find_name(it)).find(|&it| it != name)?;
        Some((header, [name, label]))
    })
}

/// Returns the columns of a table without a recognised header, and its maximum width.
fn find_default_columns(sample: &Sample) -> Result<([usize; 2], usize), ReadErrorKind> {
    let rows =
        || sample.schema.iter().chain(&sample.rows).filter(|row| row.count_filled_fields() >= 2);
    let Some(first) = rows().next() else {
        let error = ReadErrorKind::InvalidCount {
            unit: "columns, a name and a label",
            expected: 2,
            found: 1,
        };
        return if sample.rows.is_empty() { Ok(([0, 1], 2)) } else { Err(error) };
    };
    let width = rows().map(|row| row.fields.len()).min().unwrap_or(2);
    let is_counter = |(row, number): (&SampleRow, usize)| row.get_field(0) == number.to_string();
    let has_index = width > 2 && (first.get_field(0).is_empty() || rows().zip(0..).all(is_counter));
    match (width, first.get_field(0)) {
        (3, "") => Ok(([1, 2], width)),
        _ if sample.separator == Some(b' ') => Ok(([0, 1], usize::MAX)),
        _ if has_index || (width > 2 && sample.schema.is_some()) => {
            Err(ReadErrorKind::AmbiguousPairs { row: first.format_fields() })
        }
        _ => Ok(([0, 1], if sample.separator == Some(b'\t') { usize::MAX } else { width })),
    }
}

impl Reader {
    /// Reads a table of names and their labels: the columns that a header such as `id,label`
    /// names, or else the first two. An IRI in angle brackets gives a pair for both spellings.
    pub fn read_pairs(&self, path: &Path) -> Result<Vec<[String; 2]>, ReadError> {
        parse_file(path, |mut text| {
            let format = detect_format(path, &mut text, None)?;
            if format.is_rdf() {
                return Err(ReadErrorKind::UnsupportedFormat {
                    format: "RDF instead of a table of labels",
                }
                .into());
            }
            let (source, sample) = Source::open_table(text, format, 2)?;
            let (header_line, (columns, max_width)) = match find_header(&sample) {
                Some((header, columns)) => {
                    (header.row.line_number, (columns, header.row.fields.len()))
                }
                None => (0, find_default_columns(&sample)?),
            };
            let separator = char::from(sample.separator.unwrap_or(b'\t'));
            let visit = |part: &mut Vec<_>, line: Line, fields: &[Cow<str>]| {
                let found = fields.len();
                if line.number <= header_line || is_comment(line.text) || is_separator_hint(line) {
                    return Ok(());
                }
                let label = match fields.get(columns[1]..).unwrap_or_default() {
                    words if separator == ' ' && columns == [0, 1] => words.join(" "),
                    _ if found > max_width => {
                        return Err(ReadErrorKind::TooManyColumns {
                            expected: max_width,
                            separator,
                            found,
                        });
                    }
                    rest => rest.first().map(ToString::to_string).unwrap_or_default(),
                };
                if label.starts_with('"') && !label[1..].contains('"') && line.text.contains('\t') {
                    return Err(ReadErrorKind::UnclosedQuote { column: columns[1] + 1 });
                }
                if let Some(name) = fields.get(columns[0]).filter(|_| !label.is_empty()) {
                    let iri = Some(strip_iri_brackets(name)).filter(|iri| iri != name);
                    part.extend(iri.map(|iri| [iri.into(), label.clone()]));
                    part.push([name.to_string(), label]);
                }
                Ok(())
            };
            let mut pairs = Vec::new();
            source.fold_rows(&columns, visit, |parts| pairs.extend(parts.into_iter().flatten()))?;
            Ok(pairs)
        })
    }
}
