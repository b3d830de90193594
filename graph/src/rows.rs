//! Many short lists in one allocation.

use std::ops::Range;

use rayon::prelude::*;

use crate::slices::{allocate_defaults, split_by_sizes};

/// The number of rows in one parallel task.
pub(crate) const ROWS_PER_CHUNK: usize = 1 << 12;

/// A list of lists in compressed sparse row layout.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T> Rows<T> {
    /// Sorts `(row, item)` entries into `len` rows, keeping their order within a row.
    pub fn from_entries(len: usize, entries: impl Iterator<Item = (usize, T)> + Clone) -> Self
    where
        T: Clone + Default,
    {
        // The counts are offset by 2, so that the fill pass leaves the correct row starts.
        let mut starts = vec![0; len + 2];
        entries.clone().for_each(|(row, _)| starts[row + 2] += 1);
        (2..len + 2).for_each(|row| starts[row] += starts[row - 1]);
        let mut items = vec![T::default(); starts[len + 1]];
        entries.for_each(|(row, item)| {
            items[starts[row + 1]] = item;
            starts[row + 1] += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    /// Concatenates the rows of `parts`.
    pub fn concat(mut parts: Vec<Self>) -> Self
    where
        T: Copy + Default + Send + Sync,
    {
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        let sizes: Vec<_> = parts.iter().map(|part| part.items.len()).collect();
        let offsets =
            sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)));
        let mut starts = allocate_defaults(1 + parts.iter().map(Self::len).sum::<usize>());
        let mut items = allocate_defaults(sizes.iter().sum());
        let ends = split_by_sizes(&mut starts[1..], parts.iter().map(Self::len).collect());
        let tasks =
            (parts, offsets.collect::<Vec<_>>(), ends, split_by_sizes(&mut items, sizes.clone()));
        tasks.into_par_iter().for_each(|(part, offset, ends, items)| {
            ends.iter_mut().zip(&part.starts[1..]).for_each(|(end, local)| *end = offset + local);
            items.copy_from_slice(&part.items);
        });
        Self { starts, items }
    }

    /// Builds `len` rows in parallel. `fill` gets a row index and an empty list to fill.
    pub fn from_fn(len: usize, fill: impl Fn(usize, &mut Vec<T>) + Sync) -> Self
    where
        T: Copy + Default + Send + Sync,
    {
        let build_chunk = |offset: usize| {
            let (mut part, mut items) = (Self::default(), Vec::new());
            for row in offset..len.min(offset + ROWS_PER_CHUNK) {
                fill(row, &mut items);
                part.push(items.drain(..));
            }
            part
        };
        if len <= ROWS_PER_CHUNK {
            build_chunk(0)
        } else {
            Self::concat(
                (0..len).into_par_iter().step_by(ROWS_PER_CHUNK).map(build_chunk).collect(),
            )
        }
    }

    /// Appends a row.
    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.items.extend(row);
        self.starts.push(self.items.len());
    }

    /// Replaces the items of `row`. This shifts all later items.
    pub fn replace_row(&mut self, row: usize, items: Vec<T>) {
        let (span, added) = (self.get_span(row), items.len());
        self.items.splice(span.clone(), items);
        self.starts[row + 1..].iter_mut().for_each(|start| *start = *start + added - span.len());
    }

    pub(crate) fn insert_empty_row(&mut self, row: usize) {
        self.starts.insert(row, self.starts[row]);
    }

    pub(crate) fn remove_empty_row(&mut self, row: usize) {
        self.starts.remove(row);
    }

    /// Appends empty rows until there are at least `len`.
    pub fn grow_to(&mut self, len: usize) {
        self.starts.resize(self.starts.len().max(len + 1), self.items.len());
    }

    /// Keeps only the first `len` rows.
    pub fn truncate(&mut self, len: usize) {
        self.starts.truncate(len + 1);
        self.items.truncate(self.starts[self.len()]);
    }

    /// Frees unused capacity.
    pub fn shrink_to_fit(&mut self) {
        self.starts.shrink_to_fit();
        self.items.shrink_to_fit();
    }

    /// Removes all rows, and keeps the capacity.
    pub fn clear(&mut self) {
        self.starts.truncate(1);
        self.items.clear();
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the range of `row` in [`get_items`](Self::get_items).
    #[inline]
    pub fn get_span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// Returns the concatenated items of `rows`.
    #[inline]
    pub(crate) fn get_items_in(&self, rows: Range<usize>) -> &[T] {
        &self.items[self.starts[rows.start]..self.starts[rows.end]]
    }

    /// Returns the concatenated items of all rows.
    #[inline]
    pub fn get_items(&self) -> &[T] {
        &self.items
    }

    pub(crate) fn into_items(self) -> Vec<T> {
        self.items
    }

    /// Iterates over the rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        (0..self.len()).map(|row| &self[row])
    }

    /// Iterates over all items, each with its row index.
    pub fn iter_entries(&self) -> impl Iterator<Item = (usize, &T)> + Clone {
        self.iter().enumerate().flat_map(|(row, items)| items.iter().map(move |item| (row, item)))
    }
}

impl<T> std::ops::Index<usize> for Rows<T> {
    type Output = [T];

    #[inline]
    fn index(&self, row: usize) -> &[T] {
        &self.items[self.get_span(row)]
    }
}

impl<T, R: IntoIterator<Item = T>> FromIterator<R> for Rows<T> {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut result = Self::default();
        rows.into_iter().for_each(|row| result.push(row));
        result
    }
}
