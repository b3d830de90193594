//! The index of immutable facts.

use std::ops::Range;

use super::search::find_equal_range;
use crate::row::{ColumnSet, Row};
use crate::value::{Value, get_predicate_index};

pub struct SlotStart {
    pub slot: u32,
    pub offset: usize,
}

/// The given facts of a batch evaluation. All threads share one copy.
pub struct GivenIndex<R> {
    /// Sorted. Those whose key is a name come first.
    entries: Vec<R>,
    /// For each name, its slots with the offsets of their entries; then a sentinel with the end
    /// offset. It lets a lookup skip a hub's other entries.
    slots: Vec<SlotStart>,
    /// The offset of each name in `slots`, followed by the end offset.
    names: Vec<usize>,
}

impl<R: Row> GivenIndex<R> {
    /// Indexes distinct facts by the `columns` of their predicates.
    pub fn new(facts: &[R], columns: &[ColumnSet], name_count: usize) -> Self {
        let get_entries = |fact: &R| fact.iter_entries(columns[get_predicate_index(fact.get(0))]);
        // A counting sort by name id, in which all other keys share the last bucket.
        let get_bucket = |entry: &R| entry.get(0).min(name_count as Value) as usize;
        let mut next = vec![0; name_count + 1];
        facts.iter().flat_map(get_entries).for_each(|entry| next[get_bucket(&entry)] += 1);
        let total = next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut entries = vec![R::default(); total];
        facts.iter().flat_map(get_entries).for_each(|entry| {
            let next = &mut next[get_bucket(&entry)];
            entries[*next] = entry;
            *next += 1;
        });
        // Capacity that is never written uses no physical memory, and reallocation would copy.
        let (mut slots, mut names, mut start) = (Vec::with_capacity(total + 1), next, 0);
        for offset in &mut names[..name_count] {
            let name_entries = &mut entries[start..std::mem::replace(offset, slots.len())];
            name_entries.sort_unstable();
            for same in name_entries.chunk_by(|a, b| a.get(1) == b.get(1)) {
                slots.push(SlotStart { slot: same[0].get(1) as u32, offset: start });
                start += same.len();
            }
        }
        entries[start..].sort_unstable();
        names[name_count] = slots.len();
        slots.push(SlotStart { slot: 0, offset: start });
        Self { entries, slots, names }
    }

    pub fn get_entries(&self) -> &[R] {
        &self.entries
    }

    /// The slots of the name `key`, followed by one element that holds their end offset.
    #[inline]
    pub(super) fn get_slots(&self, key: Value) -> Option<&[SlotStart]> {
        let &[start, end] = self.names.get(usize::try_from(key).ok()?..)?.first_chunk()?;
        Some(&self.slots[start..=end])
    }

    /// The range of the entries whose key is not a name.
    fn get_unnamed_range(&self) -> Range<usize> {
        self.slots[self.slots.len() - 1].offset..self.entries.len()
    }

    /// The range of the entries of `key`, which is not a name.
    pub(super) fn find_unnamed(&self, key: Value) -> Range<usize> {
        find_equal_range(&self.entries, self.get_unnamed_range(), 0, key)
    }

    /// The keys in order. Only keys that are not names may repeat.
    pub(super) fn iter_keys(&self) -> impl Iterator<Item = Value> {
        let names = (0..).zip(self.names.windows(2)).filter(|(_, offsets)| offsets[0] < offsets[1]);
        let unnamed = self.entries[self.get_unnamed_range()].iter().map(|entry| entry.get(0));
        names.map(|(name, _)| name).chain(unnamed)
    }

    /// The entries with `key` and `slot`.
    pub fn find_entries(&self, key: Value, slot: u32) -> &[R] {
        &self.entries[match self.get_slots(key) {
            Some(slots) => {
                match slots[..slots.len() - 1].binary_search_by_key(&slot, |item| item.slot) {
                    Ok(index) => slots[index].offset..slots[index + 1].offset,
                    Err(_) => 0..0,
                }
            }
            None => find_equal_range(&self.entries, self.find_unnamed(key), 1, slot.into()),
        }]
    }
}
