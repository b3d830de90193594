//! Writing facts as Parquet.

use std::io::{self, Write};

use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::row::Record;

const ROWS_PER_GROUP: usize = 1 << 18;

/// Writes the string columns `subject`, `relation` and `object`, and the float column `score` if
/// the first record has a score.
pub(crate) fn write_records<'a>(
    output: &mut dyn Write,
    records: impl Iterator<Item = Record<'a>>,
) -> io::Result<()> {
    let mut records = records.peekable();
    let has_scores = records.peek().is_some_and(|first| first.score.is_some());
    let schema = parse_message_type(&format!(
        "message facts {{ required binary subject (STRING); required binary relation (STRING); \
         required binary object (STRING); {} }}",
        if has_scores { "required float score;" } else { "" }
    ))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    // The Parquet writer needs a sink that is `Send`, so each row group passes through a buffer.
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into())?;
    while records.peek().is_some() {
        let rows: Vec<_> = records.by_ref().take(ROWS_PER_GROUP).collect();
        let (mut group, mut index) = (writer.next_row_group()?, 0);
        while let Some(mut column) = group.next_column()? {
            let get_name = |row: &Record| {
                ByteArray::from(&**[&row.subject, &row.relation, &row.object][index])
            };
            let get_score = |row: &Record| row.score.unwrap_or(f32::NAN);
            match column.untyped() {
                ColumnWriter::ByteArrayColumnWriter(names) => {
                    names.write_batch(&Vec::from_iter(rows.iter().map(get_name)), None, None)?
                }
                ColumnWriter::FloatColumnWriter(scores) => {
                    scores.write_batch(&Vec::from_iter(rows.iter().map(get_score)), None, None)?
                }
                _ => unreachable!("the schema has only string and float columns"),
            };
            column.close()?;
            index += 1;
        }
        group.close()?;
        output.write_all(&std::mem::take(writer.inner_mut()))?;
    }
    output.write_all(&writer.into_inner()?)
}
