//! Delimited text, JSON Lines and Parquet as one kind of table.

use std::borrow::Cow;

use crate::error::{ParseError, ReadErrorKind};
use crate::format::Format;
use crate::input::Text;
use crate::parquet::ParquetTable;
use crate::table::{
    Block, Dialect, Line, MAX_LINE_BYTES, Splitter, Table, collect_json_keys, is_comment,
    split_json_line,
};

/// The number of rows from which a header and the columns are detected.
const SAMPLE_ROWS: usize = 1000;

/// The number of Parquet rows in one part.
const ROWS_PER_PART: usize = 1 << 18;

/// One of the first rows of a table.
pub(super) struct SampleRow {
    pub line_number: usize,
    /// The text of the line. It is empty unless the table is delimited text.
    pub text: String,
    pub fields: Vec<String>,
}

impl SampleRow {
    fn new(line: Line, fields: &[Cow<str>]) -> Self {
        let fields = fields.iter().map(ToString::to_string).collect();
        Self { line_number: line.number, text: line.text.into(), fields }
    }

    /// Returns the field at `index`, which is empty if the row is shorter.
    pub fn get_field(&self, index: usize) -> &str {
        self.fields.get(index).map_or("", String::as_str)
    }

    pub fn count_filled_fields(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }

    pub fn format_fields(&self) -> String {
        self.fields.join(", ")
    }
}

/// The start of a table.
#[derive(Default)]
pub(super) struct Sample {
    /// The separator of delimited text.
    pub separator: Option<u8>,
    /// The column names of JSON Lines or Parquet, as a row at line 0.
    pub schema: Option<SampleRow>,
    /// The last comment before the first row, without its `#`. It may be a header.
    pub comment: Option<SampleRow>,
    /// The rows that are neither empty nor comments.
    pub rows: Vec<SampleRow>,
}

impl Sample {
    fn from_schema(fields: Vec<String>, rows: Vec<SampleRow>) -> Self {
        let schema = Some(SampleRow { line_number: 0, text: String::new(), fields });
        Self { schema, rows, ..Self::default() }
    }

    fn from_text(block: &Block, lines: Vec<Line>, dialect: Dialect) -> Self {
        let mut sample = Self { separator: Some(dialect.separator), ..Self::default() };
        let (mut splitter, mut fields, mut lines) =
            (Splitter::new(dialect), Vec::new(), lines.into_iter());
        while let Some(mut line) = lines.next().filter(|_| sample.rows.len() < SAMPLE_ROWS) {
            if is_comment(line.text) {
                line.text = line.text.trim_start_matches(['#', ' ']);
                if sample.rows.is_empty() && splitter.split_line(line.text, &mut fields).is_ok() {
                    sample.comment = Some(SampleRow::new(line, &fields));
                }
            } else if splitter.split_row(block, line, &mut lines, &mut fields).is_ok()
                && !fields.is_empty()
                && !is_separator_hint(line)
            {
                sample.rows.push(SampleRow::new(line, &fields));
            }
        }
        sample
    }
}

/// Whether `line` is Excel's declaration of the separator.
#[inline]
pub(super) fn is_separator_hint(line: Line) -> bool {
    line.number == 1 && line.text.starts_with("sep=")
}

/// An open table.
pub(super) enum Source {
    Delimited(Table, Dialect),
    Json(Table, Vec<String>),
    Parquet(ParquetTable),
}

impl Source {
    /// Opens `text`, which is no RDF. `width` is the usual number of columns.
    pub fn open_table(
        text: Text,
        format: Format,
        width: usize,
    ) -> Result<(Self, Sample), ParseError> {
        let mut rows = Vec::new();
        if format == Format::Parquet {
            let table = ParquetTable::new(text)?;
            table.visit_rows(None, SAMPLE_ROWS, |number, fields| {
                rows.push(SampleRow::new(Line { number, text: "" }, fields));
                Ok(())
            })?;
            let sample = Sample::from_schema(table.get_column_names(), rows);
            return Ok((Self::Parquet(table), sample));
        }
        let table = Table::new(text, MAX_LINE_BYTES)?;
        let lines = table.first_block.split_lines()?;
        if format != Format::JsonLines || lines.is_empty() {
            let dialect = Dialect::from_sample(&lines, width)?;
            let sample = Sample::from_text(&table.first_block, lines, dialect);
            return Ok((Self::Delimited(table, dialect), sample));
        }
        let keys = collect_json_keys(&lines)?;
        for &Line { number, text } in lines.iter().take(SAMPLE_ROWS) {
            let fields = split_json_line(text, &keys).map_err(|kind| kind.with_line(number))?;
            rows.push(SampleRow::new(Line { number, text: "" }, &fields));
        }
        Ok((Self::Json(table, keys.clone()), Sample::from_schema(keys, rows)))
    }

    /// Folds the rows into parts, and passes batches of parts to `consume` in order. Fields whose
    /// index is not in `selection` may be empty. Only delimited text has a line's text.
    pub fn fold_rows<P: Default + Send>(
        self,
        selection: &[usize],
        visit: impl Fn(&mut P, Line, &[Cow<str>]) -> Result<(), ReadErrorKind> + Sync,
        mut consume: impl FnMut(Vec<P>),
    ) -> Result<(), ParseError> {
        match self {
            Self::Delimited(table, dialect) => table.fold_rows(dialect, visit, consume),
            Self::Json(table, keys) => {
                let parse = |part: &mut P, block: &Block| {
                    block.split_lines()?.into_iter().try_for_each(|Line { number, text }| {
                        split_json_line(text, &keys)
                            .and_then(|fields| visit(part, Line { number, text: "" }, &fields))
                            .map_err(|kind| kind.with_line(number))
                    })
                };
                table.fold_blocks(parse, consume)
            }
            Self::Parquet(table) => {
                let mut part = P::default();
                table.visit_rows(Some(selection), usize::MAX, |number, fields| {
                    if number % ROWS_PER_PART == 0 {
                        consume(vec![std::mem::take(&mut part)]);
                    }
                    visit(&mut part, Line { number, text: "" }, fields)
                })?;
                consume(vec![part]);
                Ok(())
            }
        }
    }
}
