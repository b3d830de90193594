//! Detecting the format of a file of facts, and recognising the formats that are not read.

use std::path::Path;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::error::{ParseError, ReadErrorKind};
use crate::format::{Format, find_unsupported_format};
use crate::input::{Text, peek_bytes};

/// The number of bytes from which the format is detected.
const SAMPLE_BYTES: u64 = 1 << 16;

/// The first bytes of unsupported formats, and the names of those formats.
const SIGNATURES: [(&[u8], &str); 14] = [
    (b"PK\x03\x04", "a ZIP archive or a workbook"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"\x1f\x8b", "gzip data without the extension .gz"),
    (b"\x28\xb5\x2f\xfd", "Zstandard data without the extension .zst"),
    (b"BZh91AY", "bzip2 data without the extension .bz2"),
    (b"\xfd7zXZ", "xz data"),
    (b"SQLite format 3", "an SQLite database"),
    (b"ARROW1", "an Arrow or Feather file"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"\x89HDF", "an HDF5 file"),
    (b"%PDF-", "a PDF document"),
    (b"<!DOCTYPE html", "HTML"),
    (b"<!doctype html", "HTML"),
    (b"<html>", "HTML"),
];

/// Returns the format of the file at `path`, whose content is `text`. `given` overrides the
/// extension. [`Format::Tsv`] stands for any delimited text.
pub(crate) fn detect_format(
    path: &Path,
    text: &mut Text,
    given: Option<Format>,
) -> Result<Format, ParseError> {
    let reject = |format| Err(ReadErrorKind::UnsupportedFormat { format }.into());
    if let Some(format) = find_unsupported_format(path).filter(|_| given.is_none()) {
        return reject(format);
    }
    let (format, head) = (given.or(Format::from_path(path)), peek_bytes(text, SAMPLE_BYTES)?);
    if format == Some(Format::Parquet) || head.starts_with(b"PAR1\x15") {
        return Ok(Format::Parquet);
    } else if let Some((_, format)) = SIGNATURES.iter().find(|(it, _)| head.starts_with(it)) {
        return reject(format);
    }
    let head = String::from_utf8_lossy(head.trim_ascii_start());
    let is_xml = head.starts_with("<?xml") || head.starts_with("<rdf:RDF");
    let has_element = |name| (is_xml && head.contains(name)) || head.starts_with(name);
    match format {
        _ if has_element("<graphml") => reject("GraphML"),
        _ if has_element("<gexf") => reject("GEXF"),
        _ if is_xml && head.contains("<Ontology ") && !head.contains("RDF ") => reject("OWL/XML"),
        Some(format) if format.is_rdf() => Ok(format),
        _ if is_xml => reject("XML without the extension .rdf"),
        _ if head.contains('\0') => reject("binary data, or UTF-16 without a byte-order mark"),
        _ => match detect_json(&head) {
            Some(JsonKind::Document) if format != Some(Format::JsonLines) => reject("JSON"),
            Some(JsonKind::LinkedData) => reject("JSON-LD"),
            Some(_) => Ok(Format::JsonLines),
            None if is_rdf_text(&head) => Err(ReadErrorKind::RdfInTable.into()),
            None => Ok(format.filter(|&it| it == Format::JsonLines).unwrap_or_default()),
        },
    }
}

enum JsonKind {
    Lines,
    LinkedData,
    Document,
}

/// Returns `None` unless `head` starts with a JSON object or array, which may be cut off.
fn detect_json(head: &str) -> Option<JsonKind> {
    let first_line = head.lines().next().filter(|line| line.starts_with(['{', '[']))?;
    if let Ok(Value::Object(object)) = serde_json::from_str(first_line) {
        let scalar_count = object.values().filter(|it| !it.is_array() && !it.is_object()).count();
        return Some(
            match object.keys().any(|key| matches!(&**key, "@id" | "@context" | "@graph")) {
                true => JsonKind::LinkedData,
                false if scalar_count >= 2 => JsonKind::Lines,
                false => JsonKind::Document,
            },
        );
    }
    let mut values = Deserializer::from_str(head).into_iter::<IgnoredAny>();
    let is_json = match values.next()? {
        Ok(_) => head[values.byte_offset()..].lines().next().is_none_or(|it| it.trim().is_empty()),
        Err(error) => error.is_eof(),
    };
    let kind =
        if head.contains("\"@context\"") { JsonKind::LinkedData } else { JsonKind::Document };
    is_json.then_some(kind)
}

/// Whether the first statement of `head` is a directive of Turtle or a line of N-Triples.
fn is_rdf_text(head: &str) -> bool {
    let mut lines = head.lines().map(str::trim);
    let line = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let words: Vec<_> = line.split_ascii_whitespace().collect();
    let is_node = |word: &str| word.starts_with('<') || word.starts_with("_:");
    match words[..] {
        [keyword, ..] if ["@prefix", "@base", "PREFIX", "BASE", "prefix"].contains(&keyword) => {
            line.contains('<') && line.contains('>')
        }
        [subject, relation, object, ..] if is_node(subject) && relation.starts_with('<') => {
            (is_node(object) || object.starts_with('"')) && line.ends_with(['.', ';'])
        }
        _ => false,
    }
}
