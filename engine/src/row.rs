//! Facts and index entries as fixed arrays of words.
//!
//! A fact is `[predicate, arguments..]`, padded with zeros. Its entry in the index by one column is
//! `[that argument, slot, other arguments..]`, where the slot encodes the predicate and the column.
//! All entries of an entity are therefore contiguous, and one lookup serves any number of rules.
//! The fact itself is the entry that a scan of its predicate reads.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use differential_dataflow::ExchangeData;
use serde::{Deserialize, Serialize};

use crate::program::{Head, StorageRequirements};
use crate::value::{MAX_ARITY, Value, get_predicate_index};

/// A bit set of a predicate's columns.
pub type ColumnSet = u32;

/// The bit of a [`ColumnSet`] that selects the scan entry, whose key is the predicate.
pub const SCAN: ColumnSet = 1 << MAX_ARITY;

pub fn encode_slot(predicate: Value, column: usize) -> u32 {
    (get_predicate_index(predicate) * MAX_ARITY + column) as u32
}

/// Returns the predicate index and the column.
pub fn decode_slot(slot: u32) -> (usize, usize) {
    (slot as usize / MAX_ARITY, slot as usize % MAX_ARITY)
}

/// The index of the worker that stores the entries with `key`. It is the same in every process.
#[inline]
pub fn get_owner(key: Value, worker_count: usize) -> usize {
    (((key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * worker_count as u64) >> 32) as usize
}

/// A fact or an index entry of `WIDTH` cells.
pub trait Row: ExchangeData + Copy + Default + Hash + Sync {
    const WIDTH: usize;

    fn get(&self, cell: usize) -> Value;

    fn set(&mut self, cell: usize, value: Value);

    #[inline]
    fn new(first: Value, rest: impl IntoIterator<Item = Value>) -> Self {
        let mut row = Self::default();
        row.set(0, first);
        (1..Self::WIDTH).zip(rest).for_each(|(cell, value)| row.set(cell, value));
        row
    }

    /// The fact that `head` derives from a match with these `columns`.
    #[inline]
    fn from_head(head: &Head, columns: &[Value]) -> Self {
        Self::new(head.predicate, head.terms.iter().map(|term| term.get_value(columns)))
    }

    fn iter_values(&self) -> impl Iterator<Item = Value> {
        (0..Self::WIDTH).map(|cell| self.get(cell))
    }

    /// This fact's entry in the index by `column`.
    #[inline]
    fn to_entry(&self, column: usize) -> Self {
        let mut entry = *self;
        entry.set(0, self.get(column + 1));
        (0..column).for_each(|earlier| entry.set(earlier + 2, self.get(earlier + 1)));
        entry.set(1, encode_slot(self.get(0), column).into());
        entry
    }

    /// This fact's entries in the indexes by `columns`.
    #[inline]
    fn iter_entries(self, mut columns: ColumnSet) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let column = (columns != 0).then(|| columns.trailing_zeros() as usize)?;
            columns &= columns - 1;
            Some(if column == MAX_ARITY { self } else { self.to_entry(column) })
        })
    }
}

/// Up to three 32-bit arguments, which is sufficient for a knowledge graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Narrow([u32; 4]);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Medium([Value; 5]);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Wide([Value; MAX_ARITY + 1]);

macro_rules! impl_row {
    ($($name:ident),*) => {$(
        impl Row for $name {
            const WIDTH: usize = $name([0; _]).0.len();

            #[inline]
            fn get(&self, cell: usize) -> Value {
                self.0[cell] as _
            }

            #[inline]
            fn set(&mut self, cell: usize, value: Value) {
                self.0[cell] = value as _;
            }
        }
    )*};
}

impl_row!(Narrow, Medium, Wide);

impl Narrow {
    /// An integer that has the row's order, and compares without branches.
    #[inline]
    fn to_u128(self) -> u128 {
        self.0.iter().fold(0, |packed, &cell| packed << 32 | u128::from(cell))
    }
}

impl Ord for Narrow {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_u128().cmp(&other.to_u128())
    }
}

impl PartialOrd for Narrow {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Narrow {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u128(self.to_u128());
    }
}

/// Selects one of the row types at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowWidth {
    Narrow,
    Medium,
    Wide,
}

impl StorageRequirements {
    /// The narrowest row type that satisfies the requirements.
    pub fn get_row_width(self) -> RowWidth {
        match self.arity {
            arity if arity < Narrow::WIDTH && !self.large_values => RowWidth::Narrow,
            arity if arity < Medium::WIDTH => RowWidth::Medium,
            _ => RowWidth::Wide,
        }
    }
}

/// Evaluates `$body` with `$row` as the row type of a [`RowWidth`].
macro_rules! with_row_type {
    ($width:expr, $row:ident => $body:expr) => {
        $crate::row::with_row_type!($width, $row => $body; Narrow, Medium, Wide)
    };
    ($width:expr, $row:ident => $body:expr; $($name:ident),*) => {
        match $width {
            $($crate::row::RowWidth::$name => {
                type $row = $crate::row::$name;
                $body
            })*
        }
    };
}
pub(crate) use with_row_type;
