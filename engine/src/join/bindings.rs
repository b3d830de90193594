//! Tables of partial matches.

use serde::{Deserialize, Serialize};

use crate::plan::{Merge, Step};
use crate::row::Row;
use crate::time::Round;
use crate::value::{FIRST_PREDICATE, Value};

/// The maximum magnitude of a binding's weight. The remaining bits absorb the dataflow's own sums.
pub const MAX_WEIGHT: u64 = 1 << 48;

/// A weight above [`MAX_WEIGHT`] saturates, so that the overflow is detected at the route's end.
#[inline]
fn add_weights(left: i64, right: i64) -> i64 {
    let too_large = left.unsigned_abs().max(right.unsigned_abs()) > MAX_WEIGHT;
    if too_large { MAX_WEIGHT as i64 + 1 } else { left + right }
}

/// One partial match.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub values: &'a [Value],
    /// The latest round among the joined updates.
    pub round: Round,
    /// The number of matches that it represents; negative for a retraction.
    pub weight: i64,
}

/// Partial matches of one width in row-major order, each followed by its round and weight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bindings {
    width: usize,
    cells: Vec<Value>,
    /// Whether other tables from the same initial matches may contain duplicates of these.
    pub partial: bool,
}

impl Bindings {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// A table of one match.
    pub fn from_values(values: &[Value]) -> Self {
        let mut table = Self::new(values.len());
        table.push(values.iter().copied(), 0, 1);
        table
    }

    /// A one-column table with a match for each of `values`.
    pub fn from_column(values: &[Value]) -> Self {
        Self { cells: values.iter().flat_map(|&value| [value, 0, 1]).collect(), ..Self::new(1) }
    }

    pub fn get_width(&self) -> usize {
        self.width
    }

    fn get_stride(&self) -> usize {
        self.width + 2
    }

    pub fn len(&self) -> usize {
        self.cells.len() / self.get_stride()
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    #[inline]
    pub fn push(&mut self, values: impl IntoIterator<Item = Value>, round: Round, weight: i64) {
        self.cells.extend(values);
        self.cells.extend([round, weight as Value]);
    }

    #[inline]
    fn decode_row<'a>(&self, cells: &'a [Value]) -> Binding<'a> {
        let (values, rest) = cells.split_at(self.width);
        Binding { values, round: rest[0], weight: rest[1] as i64 }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Binding<'_> {
        self.decode_row(&self.cells[row * self.get_stride()..])
    }

    /// The matches of non-zero weight, with their row indices.
    #[inline]
    pub fn iter_indexed(&self) -> impl Iterator<Item = (u32, Binding<'_>)> {
        let rows = self.cells.chunks_exact(self.get_stride()).map(|cells| self.decode_row(cells));
        (0..).zip(rows).filter(|(_, binding)| binding.weight != 0)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Binding<'_>> {
        self.iter_indexed().map(|(_, binding)| binding)
    }

    /// Adds the matches of a table of the same width.
    pub fn append(&mut self, mut other: Self) {
        self.width = other.width;
        self.cells.append(&mut other.cells);
    }

    /// Removes and returns the last `count` matches, or all if there are fewer.
    pub fn split_off(&mut self, count: usize) -> Self {
        let start = self.cells.len().saturating_sub(count * self.get_stride());
        Self { cells: self.cells.split_off(start), ..*self }
    }
}

/// Collects a step's results, and merges them on insertion.
#[derive(Default)]
pub struct Collector {
    pub table: Bindings,
    merge: Merge,
    /// The number of further matches that `table` accepts.
    remaining_capacity: usize,
    /// An open-addressing table of offsets into `table` + 1; 0 is empty. It is at most half full.
    slots: Vec<u32>,
}

impl Collector {
    /// Clears the table, and prepares it for `capacity` matches of `width` columns.
    pub fn reset_table(&mut self, width: usize, merge: Merge, capacity: usize) {
        (self.table.width, self.merge, self.remaining_capacity) = (width, merge, capacity);
        self.table.cells.clear();
        self.slots.clear();
        if merge != Merge::Disabled {
            self.slots.resize((2 * capacity).next_power_of_two(), 0);
        }
    }

    pub fn is_full(&self) -> bool {
        self.remaining_capacity == 0
    }

    /// Always inlined, so that its loops unroll where the caller's width is a constant.
    #[inline(always)]
    pub fn add_match(&mut self, values: &[Value], round: Round, weight: i64) {
        if self.merge != Merge::Disabled {
            let (&last, others) = values.split_last().unwrap_or((&0, &[]));
            let (key_of_last, mut remaining_count) = match self.merge {
                Merge::Limit(limit) => (0, limit),
                _ => (last, 0),
            };
            let mix = |hash: u64, &cell: &u64| {
                (hash.rotate_left(26) ^ cell).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            };
            let mask = self.slots.len() - 1;
            let mut slot = (mix(others.iter().fold(round, mix), &key_of_last)
                >> (mask as u64).leading_zeros()) as usize;
            while let Some(start) = self.slots[slot].checked_sub(1) {
                let (stored, rest) = self.table.cells[start as usize..][..values.len() + 2]
                    .split_at_mut(values.len());
                if rest[0] == round && others.iter().zip(&*stored).all(|(a, b)| a == b) {
                    if stored.last().is_none_or(|&stored| stored == last) || remaining_count == 1 {
                        if self.merge == Merge::Sum {
                            rest[1] = add_weights(rest[1] as i64, weight) as Value;
                        }
                        return;
                    }
                    remaining_count = remaining_count.saturating_sub(1);
                }
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = self.table.cells.len() as u32 + 1;
        }
        self.table.push(values.iter().copied(), round, weight);
        self.remaining_capacity -= 1;
    }

    /// Runs a [simple](Step::is_simple) step that keeps `N` columns on `binding` and `entries`,
    /// until the table is full. This loop dominates the run time on a graph.
    pub fn add_entries<const N: usize, R: Row>(
        &mut self,
        step: &Step,
        binding: Binding,
        entries: &mut std::slice::Iter<R>,
    ) {
        let (new, cell) = (binding.values.len() as u8, step.get_offset() + step.bound_count);
        let target = step.keep.iter().position(|&register| register == new).unwrap_or(0);
        let mut values: [Value; N] = std::array::from_fn(|column| {
            binding.values.get(usize::from(step.keep[column])).copied().unwrap_or(0)
        });
        // No argument is a predicate id, so the padding excludes no value.
        let mut forbidden = [FIRST_PREDICATE; Step::SIMPLE_INEQUALITIES];
        for (forbidden, &[other, _]) in forbidden.iter_mut().zip(&step.inequalities) {
            *forbidden = binding.values[usize::from(other)];
        }
        while !self.is_full()
            && let Some(value) = entries.next().map(|entry| entry.get(cell))
        {
            if !forbidden.iter().fold(false, |any, &other| any | (other == value)) {
                values = std::array::from_fn(
                    |column| if column == target { value } else { values[column] },
                );
                self.add_match(&values, binding.round, binding.weight);
            }
        }
    }
}
