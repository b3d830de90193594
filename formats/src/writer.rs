//! Writing facts in any format.

use std::io::{self, Write};

use rayon::prelude::*;
use rgr_graph::Graph;

use crate::error::WriteError;
use crate::format::Format;
use crate::row::Record;
use crate::table::escape_formula;
use crate::{parquet, rdf};

/// The number of records in one parallel task.
const RECORDS_PER_CHUNK: usize = 1 << 12;

/// Options for writing facts.
#[derive(Clone, Debug, Default)]
pub struct Writer {
    /// The format. RDF omits scores.
    pub format: Format,
    /// For RDF, the prefix of each name that is not an IRI.
    pub base_iri: Option<String>,
}

impl Writer {
    /// Writes `records`. `graph` determines which names are literals.
    pub fn write_records<'a>(
        &self,
        output: &mut dyn Write,
        graph: &Graph,
        mut records: impl Iterator<Item = Record<'a>>,
    ) -> io::Result<()> {
        match self.format {
            Format::Tsv => records.try_for_each(|record| write_tsv_line(output, record)),
            // Unwraps an I/O error, so that callers can still detect a broken pipe.
            Format::Csv => write_csv(output, records).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(cause) => cause,
                other => io::Error::other(format!("{other:?}")),
            }),
            Format::JsonLines => records.try_for_each(|record| {
                serde_json::to_writer(&mut *output, &record)?;
                writeln!(output)
            }),
            Format::Parquet => parquet::write_records(output, records),
            format => rdf::write_records(output, format, self.base_iri.as_deref(), graph, records),
        }
    }

    /// Writes the records that `get_record` returns for the indices `0..count`. If the format has
    /// one line per record and no header, all threads format them.
    pub fn write_indexed_records<'a>(
        &self,
        output: &mut dyn Write,
        graph: &Graph,
        count: usize,
        get_record: impl Fn(usize) -> Option<Record<'a>> + Sync,
    ) -> io::Result<()> {
        if count == 0 || !matches!(self.format, Format::Tsv | Format::JsonLines | Format::NTriples)
        {
            return self.write_records(output, graph, (0..count).filter_map(get_record));
        }
        let format_chunk = |start: usize| {
            // Looking up all names before copying any lets their cache misses overlap.
            let indices = start..count.min(start + RECORDS_PER_CHUNK);
            let (records, mut text) = (Vec::from_iter(indices.filter_map(&get_record)), Vec::new());
            self.write_records(&mut text, graph, records.into_iter()).map(|()| text)
        };
        let batch_size = 16 * RECORDS_PER_CHUNK * rayon::current_num_threads();
        (0..count).step_by(batch_size).try_for_each(|start| {
            let batch = (start..count.min(start + batch_size)).into_par_iter();
            let texts: Vec<_> = batch.step_by(RECORDS_PER_CHUNK).map(format_chunk).collect();
            texts.into_iter().try_for_each(|text| output.write_all(&text?))
        })
    }
}

#[inline]
fn write_tsv_line(output: &mut dyn Write, record: Record) -> io::Result<()> {
    for name in [&record.subject, &record.relation, &record.object] {
        // Without an early exit, the loop is vectorised.
        if name.bytes().fold(false, |found, byte| found | matches!(byte, b'\t' | b'\n' | b'\r')) {
            return Err(io::Error::other(WriteError::InvalidTsvName { name: name.to_string() }));
        }
    }
    for text in [&*record.subject, "\t", &record.relation, "\t", &record.object] {
        output.write_all(text.as_bytes())?;
    }
    match record.score {
        Some(score) => writeln!(output, "\t{score}"),
        None => output.write_all(b"\n"),
    }
}

fn write_csv<'a>(
    output: &mut dyn Write,
    records: impl Iterator<Item = Record<'a>>,
) -> csv::Result<()> {
    // Names with `#` are quoted, so that no row reads back as a comment.
    let mut table = csv::WriterBuilder::new().comment(Some(b'#')).from_writer(output);
    let mut records = records.peekable();
    let score_header = records.peek().and_then(|first| first.score).map(|_| "score");
    table.write_record(["subject", "relation", "object"].into_iter().chain(score_header))?;
    for Record { subject, relation, object, score, .. } in records {
        let names = [subject, relation, object].map(escape_formula);
        table.write_record(names.into_iter().chain(score.map(|score| score.to_string())))?;
    }
    Ok(table.flush()?)
}
