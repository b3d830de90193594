//! The set of facts that a batch evaluation has seen.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::row::Row;
use crate::symbols::Symbols;
use crate::value::{FIRST_PREDICATE, Value, get_predicate_index};

/// The index of the first rule that derives a fact, and a bit for whether the fact is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(u32);

impl Origin {
    const GIVEN: u32 = 1 << 31;

    /// Given, and derived by no rule.
    pub const UNDERIVED: Self = Self(u32::MAX);

    pub fn from_rule(rule: usize) -> Self {
        Self(rule as u32)
    }

    pub fn get_rule_index(self) -> usize {
        (self.0 & !Self::GIVEN) as usize
    }

    pub fn is_given(self) -> bool {
        self.0 & Self::GIVEN != 0
    }

    /// Keeps the given bit of `self` and the lower rule index.
    fn merge_origin(self, later: Self) -> Self {
        Self(self.0.min(self.0 & Self::GIVEN | later.0))
    }
}

/// A set of facts in many small hash tables. Conclusions arrive grouped by entity, so the current
/// table stays in the cache, whereas one large table would cause a cache miss for each fact.
#[derive(Default)]
pub struct FactSet<R> {
    /// The index in `blocks` of each predicate and block number.
    block_indices: HashMap<(Value, Value), usize>,
    /// Within a block, cell 0 of a fact holds its origin instead of its predicate.
    blocks: Vec<((Value, Value), HashTable<R>)>,
    /// For each predicate, the number of low bits of the first argument that vary within a block.
    block_bits: Vec<u8>,
    last: usize,
    hasher: RandomState,
}

#[inline]
fn replace_first<R: Row>(mut row: R, value: Value) -> R {
    row.set(0, value);
    row
}

impl<R: Row> FactSet<R> {
    pub fn new(symbols: &Symbols) -> Self {
        let predicates = (FIRST_PREDICATE..).take(symbols.get_predicate_count());
        let block_bits =
            predicates.map(|predicate| if symbols.get_arity(predicate) < 2 { 8 } else { 5 });
        Self { block_bits: block_bits.collect(), ..Self::default() }
    }

    /// Returns whether the fact is new.
    #[inline]
    pub fn insert(&mut self, fact: R, origin: Origin) -> bool {
        let block = (fact.get(0), fact.get(1) >> self.block_bits[get_predicate_index(fact.get(0))]);
        if self.blocks.get(self.last).is_none_or(|(last, _)| *last != block) {
            self.last = *self.block_indices.entry(block).or_insert_with(|| {
                self.blocks.push((block, HashTable::with_capacity(7)));
                self.blocks.len() - 1
            });
        }
        let table = &mut self.blocks[self.last].1;
        let hash = |row: &R| self.hasher.hash_one(replace_first(*row, 0));
        let is_same = |row: &R| (1..R::WIDTH).all(|cell| row.get(cell) == fact.get(cell));
        if let Some(stored) = table.find_mut(hash(&fact), is_same) {
            stored.set(0, Origin(stored.get(0) as u32).merge_origin(origin).0.into());
            return false;
        }
        table.insert_unique(hash(&fact), replace_first(fact, origin.0.into()), hash);
        true
    }

    /// The facts by block, in block order. Each block is freed once it is consumed.
    pub fn into_blocks(mut self) -> impl Iterator<Item = impl Iterator<Item = (R, Origin)>> {
        self.blocks.sort_unstable_by_key(|&(block, _)| block);
        self.blocks.into_iter().map(|((predicate, _), rows)| {
            rows.into_iter()
                .map(move |row| (replace_first(row, predicate), Origin(row.get(0) as u32)))
        })
    }
}
