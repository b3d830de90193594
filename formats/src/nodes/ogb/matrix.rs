//! Matrices of numbers, and their CSV files.

use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;

use crate::error::{ReadError, ReadErrorKind};
use crate::input::parse_file;
use crate::table::{Dialect, Line, Table};

pub(super) const CSV: Dialect = Dialect { separator: b',', has_quotes: true };

/// The maximum length of a line, which contains a whole feature vector.
pub(super) const MAX_CSV_LINE_BYTES: usize = 1 << 28;

/// The element type of a matrix.
pub(super) trait Number: Copy + Default + Send {
    const DESCRIPTION: &str;
    fn from_text(text: &str) -> Option<Self>;
    fn from_f64(value: f64) -> Option<Self>;

    fn reject_value(found: impl ToString) -> ReadErrorKind {
        ReadErrorKind::InvalidValue { expected: Self::DESCRIPTION, found: found.to_string() }
    }
}

impl Number for u32 {
    const DESCRIPTION: &str = "an integer from 0 to 4294967295";

    fn from_text(text: &str) -> Option<Self> {
        fast_float2::parse(text).ok().and_then(Self::from_f64)
    }

    fn from_f64(value: f64) -> Option<Self> {
        Some(value as u32).filter(|&integer| f64::from(integer) == value)
    }
}

impl Number for f32 {
    const DESCRIPTION: &str = "a number";

    fn from_text(text: &str) -> Option<Self> {
        fast_float2::parse(text).ok()
    }

    fn from_f64(value: f64) -> Option<Self> {
        Some(value as f32)
    }
}

pub(super) fn check_count(
    unit: &'static str,
    expected: usize,
    found: usize,
) -> Result<(), ReadErrorKind> {
    if found == expected {
        Ok(())
    } else {
        Err(ReadErrorKind::InvalidCount { unit, expected, found })
    }
}

/// A matrix in row-major order.
#[derive(Default)]
pub(super) struct Matrix<T> {
    pub values: Vec<T>,
    pub column_count: usize,
}

impl<T: Number> Matrix<T> {
    /// Creates an empty matrix with capacity for `row_count` rows, which avoids reallocation.
    pub fn with_capacity(row_count: usize, column_count: usize) -> Result<Self, ReadErrorKind> {
        let mut values = Vec::new();
        let result = values.try_reserve_exact(row_count.saturating_mul(column_count));
        result.map_err(|_| ReadErrorKind::OutOfMemory { row_count, column_count })?;
        Ok(Self { values, column_count })
    }

    /// Reads comma-separated numbers. `row_capacity` is the expected number of rows.
    pub fn read_csv(path: &Path, row_capacity: usize) -> Result<Self, ReadError> {
        let width = OnceLock::new();
        let visit = |values: &mut Vec<T>, _: Line, fields: &[Cow<str>]| {
            check_count("columns", *width.get_or_init(|| fields.len()), fields.len())?;
            for field in fields {
                values.push(T::from_text(field).ok_or_else(|| T::reject_value(field))?);
            }
            Ok(())
        };
        let mut matrix = Ok(Self::default());
        let consume = |parts: Vec<Vec<T>>| {
            if let (Ok(Self { column_count: 0, .. }), Some(&width)) = (&matrix, width.get()) {
                matrix = Self::with_capacity(row_capacity, width);
            }
            if let Ok(matrix) = &mut matrix {
                parts.into_iter().for_each(|part| matrix.values.extend(part));
            }
        };
        parse_file(path, |text| {
            Table::new(text, MAX_CSV_LINE_BYTES)?.fold_rows(CSV, visit, consume)
        })?;
        matrix.map_err(|kind| kind.with_path(path))
    }

    pub fn iter_rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.column_count.max(1))
    }
}
