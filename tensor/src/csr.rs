//! The structure of a sparse matrix, in host memory.

use std::ops::{Index, Range};

use crate::error::{DeviceError, Result};

/// One non-zero of a sparse matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry {
    /// The column index.
    pub column: u32,
    /// An index into a second operand, usually the matrix's values.
    pub slot: u32,
}

/// The non-zeros of a sparse matrix in compressed sparse row form, without their values.
#[derive(Clone, Debug, PartialEq)]
pub struct CsrStructure {
    row_starts: Vec<usize>,
    entries: Vec<Entry>,
}

impl Default for CsrStructure {
    fn default() -> Self {
        Self { row_starts: vec![0], entries: Vec::new() }
    }
}

impl CsrStructure {
    /// Groups `(row, entry)` pairs into `row_count` rows, and keeps their order within a row.
    pub fn from_coordinates(
        row_count: usize,
        coordinates: impl Iterator<Item = (usize, Entry)> + Clone,
    ) -> Result<Self> {
        // Counts are offset by 2, so that the second pass leaves each row's start at its index.
        let mut row_starts = vec![0; row_count + 2];
        let counts = &mut row_starts[2..];
        let (operation, operand, length) = ("CSR construction", "the rows", row_count);
        let create_error =
            |index| DeviceError::IndexOutOfRange { operation, operand, index, length };
        let count_entry = |(row, _)| counts.get_mut(row).map(|count| *count += 1).ok_or(row);
        coordinates.clone().try_for_each(count_entry).map_err(create_error)?;
        (2..row_count + 2).for_each(|row| row_starts[row] += row_starts[row - 1]);
        let mut entries = vec![Entry::default(); row_starts[row_count + 1]];
        coordinates.for_each(|(row, entry)| {
            entries[row_starts[row + 1]] = entry;
            row_starts[row + 1] += 1;
        });
        row_starts.pop();
        Ok(Self { row_starts, entries })
    }

    /// The transpose, with the same slots. Fails if a column is not below `column_count`.
    pub fn to_transposed(&self, column_count: usize) -> Result<Self> {
        let coordinates = self.iter().zip(0..).flat_map(|(entries, column)| {
            entries.iter().map(move |entry| (entry.column as usize, Entry { column, ..*entry }))
        });
        Self::from_coordinates(column_count, coordinates)
    }

    /// Appends a row.
    pub fn push_row(&mut self, row: impl IntoIterator<Item = Entry>) {
        self.entries.extend(row);
        self.row_starts.push(self.entries.len());
    }

    /// The number of rows.
    #[inline]
    pub fn row_count(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// The range of a row in [`as_entries`](Self::as_entries).
    #[inline]
    pub fn get_row_range(&self, row: usize) -> Range<usize> {
        self.row_starts[row]..self.row_starts[row + 1]
    }

    /// The entries of all rows, concatenated.
    #[inline]
    pub fn as_entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Iterates over the rows.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Entry]> + Clone {
        (0..self.row_count()).map(|row| &self[row])
    }
}

impl Index<usize> for CsrStructure {
    type Output = [Entry];

    #[inline]
    fn index(&self, row: usize) -> &[Entry] {
        &self.entries[self.get_row_range(row)]
    }
}

impl<R: IntoIterator<Item = Entry>> FromIterator<R> for CsrStructure {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut structure = Self::default();
        rows.into_iter().for_each(|row| structure.push_row(row));
        structure
    }
}
