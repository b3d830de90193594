//! Reading a Parquet file as rows of text fields.

use std::borrow::Cow;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use crate::error::{ParseError, ReadErrorKind};
use crate::input::Text;

/// The number of rows that are decoded at once.
const ROWS_PER_BATCH: usize = 1 << 14;

/// Runs `decode`, and converts its error. The decoder panics on some corrupted files.
fn catch_error<T>(decode: impl FnOnce() -> Result<T>) -> Result<T, ParseError> {
    let message = match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) if error.to_string().contains("Disabled feature") => {
            "its codec is not supported; write it with Snappy, Zstandard or no compression".into()
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is corrupted".into(),
    };
    Err(ReadErrorKind::InvalidParquet { message }.into())
}

/// An open Parquet file.
pub(crate) struct ParquetTable(SerializedFileReader<Bytes>);

impl ParquetTable {
    pub fn new(mut input: Text) -> Result<Self, ParseError> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        catch_error(|| SerializedFileReader::new(Bytes::from(bytes))).map(Self)
    }

    /// Returns the names of the top-level columns.
    pub fn get_column_names(&self) -> Vec<String> {
        let columns = self.0.metadata().file_metadata().schema().get_fields();
        columns.iter().map(|column| column.name().into()).collect()
    }

    /// Visits up to `max_rows` rows, with their numbers from 1. A field is empty if it is null or
    /// nested, or if `selection` is given and lacks its index.
    pub fn visit_rows(
        &self,
        selection: Option<&[usize]>,
        max_rows: usize,
        mut visit: impl FnMut(usize, &[Cow<str>]) -> Result<(), ReadErrorKind>,
    ) -> Result<(), ParseError> {
        let (width, mut row_number) = (self.get_column_names().len(), 0);
        for (group_index, group) in self.0.metadata().row_groups().iter().enumerate() {
            let mut columns = catch_error(|| self.open_columns(group_index, selection))?;
            let mut remaining = usize::try_from(group.num_rows()).unwrap_or(0);
            while remaining > 0 && row_number < max_rows {
                let row_count = remaining.min(ROWS_PER_BATCH).min(max_rows - row_number);
                let batch: Vec<_> = catch_error(|| {
                    columns.par_iter_mut().map(|column| column.read_batch(row_count)).collect()
                })?;
                let mut fields = vec![Cow::from(""); width];
                for row in 0..row_count {
                    row_number += 1;
                    for (column, values) in columns.iter().zip(&batch) {
                        let text = str::from_utf8(&values[row]);
                        let text =
                            text.map_err(|_| ReadErrorKind::InvalidUtf8.with_line(row_number));
                        // Binary data is no error in a column that may be ignored.
                        fields[column.index] =
                            if selection.is_some() { text? } else { text.unwrap_or("") }.into();
                    }
                    visit(row_number, &fields).map_err(|kind| kind.with_line(row_number))?;
                }
                remaining -= row_count;
            }
        }
        Ok(())
    }

    fn open_columns(&self, group_index: usize, selection: Option<&[usize]>) -> Result<Vec<Column>> {
        let schema = self.0.metadata().file_metadata().schema_descr();
        let (group, mut columns) = (self.0.get_row_group(group_index)?, Vec::new());
        for (leaf, descriptor) in schema.columns().iter().cloned().enumerate() {
            let index = schema.get_column_root_idx(leaf);
            let is_flat = descriptor.path().parts().len() == 1 && descriptor.max_rep_level() == 0;
            if is_flat && selection.is_none_or(|selection| selection.contains(&index)) {
                columns.push(Column { index, descriptor, reader: group.get_column_reader(leaf)? });
            }
        }
        Ok(columns)
    }
}

/// A column of one row group.
struct Column {
    /// The index among the top-level columns.
    index: usize,
    descriptor: ColumnDescPtr,
    reader: ColumnReader,
}

impl Column {
    /// Returns the text of the next `row_count` values.
    fn read_batch(&mut self, row_count: usize) -> Result<Vec<Vec<u8>>> {
        let descriptor = &self.descriptor;
        let is_decimal = descriptor.converted_type() == ConvertedType::DECIMAL;
        let format_bytes = |value: ByteArray| match descriptor.logical_type_ref() {
            Some(LogicalType::Uuid) => Ok(format_uuid(value.data()).into_bytes()),
            Some(logical_type) if is_decimal || *logical_type == LogicalType::Float16 => {
                Field::convert_byte_array(descriptor, value).and_then(to_bytes)
            }
            _ => Ok(value.data().to_vec()),
        };
        // pandas writes a missing number as NaN.
        let format_float = |text: String| to_bytes(if text == "NaN" { "" } else { &text });
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => read_values(reader, row_count, to_bytes),
            ColumnReader::Int32ColumnReader(reader) => read_values(reader, row_count, |value| {
                to_bytes(Field::convert_int32(descriptor, value))
            }),
            ColumnReader::Int64ColumnReader(reader) => {
                read_values(reader, row_count, |value| match descriptor.logical_type_ref() {
                    Some(LogicalType::Timestamp(timestamp)) => {
                        let zone = if timestamp.is_adjusted_to_u_t_c { "Z" } else { "" };
                        to_bytes(format_timestamp(value, &timestamp.unit) + zone)
                    }
                    Some(LogicalType::Time(time)) => to_bytes(format_time(value, &time.unit)),
                    _ => to_bytes(Field::convert_int64(descriptor, value)),
                })
            }
            ColumnReader::Int96ColumnReader(reader) => read_values(reader, row_count, |value| {
                to_bytes(format_timestamp(value.to_micros(), &TimeUnit::MICROS))
            }),
            ColumnReader::FloatColumnReader(reader) => {
                read_values(reader, row_count, |value| format_float(value.to_string()))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                read_values(reader, row_count, |value| format_float(value.to_string()))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                read_values(reader, row_count, format_bytes)
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                read_values(reader, row_count, |value| format_bytes(value.into()))
            }
        }
    }
}

fn to_bytes(value: impl ToString) -> Result<Vec<u8>> {
    Ok(value.to_string().into_bytes())
}

/// Reads `row_count` rows of a flat column. A null is empty.
fn read_values<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    row_count: usize,
    format_value: impl Fn(T::T) -> Result<Vec<u8>>,
) -> Result<Vec<Vec<u8>>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (read_count, ..) = reader.read_records(row_count, Some(&mut levels), None, &mut values)?;
    if read_count != row_count {
        return Err(ParquetError::EOF(format!("expected {row_count} rows, found {read_count}")));
    }
    let mut values = values.into_iter();
    let get_row = |row| if levels.get(row) == Some(&0) { None } else { values.next() };
    (0..row_count).map(get_row).map(|value| value.map_or(Ok(Vec::new()), &format_value)).collect()
}

fn format_uuid(bytes: &[u8]) -> String {
    let format_byte = |(index, byte)| {
        format!("{}{byte:02x}", if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" })
    };
    bytes.iter().enumerate().map(format_byte).collect()
}

fn get_ticks_per_second(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::MILLIS => 1_000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => 1_000_000_000,
    }
}

/// Formats `ticks` since midnight as `xsd:time` does.
fn format_time(ticks: i64, unit: &TimeUnit) -> String {
    let rate = get_ticks_per_second(unit);
    let (seconds, nanoseconds) = (ticks / rate, ticks % rate * (1_000_000_000 / rate));
    let fraction = format!(".{nanoseconds:09}");
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Formats `ticks` since 1970 as `xsd:dateTime` does.
fn format_timestamp(ticks: i64, unit: &TimeUnit) -> String {
    let ticks_per_day = 86_400 * get_ticks_per_second(unit);
    let date = Field::Date(ticks.div_euclid(ticks_per_day) as i32);
    format!("{date}T{}", format_time(ticks.rem_euclid(ticks_per_day), unit))
}
