//! The string interner.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::{HashTable, hash_table::Entry};
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Maps distinct pairs of a tag and a name to dense ids, in insertion order from 0.
#[derive(Clone, Debug, Default)]
pub struct Interner<Tag> {
    text: String,
    /// Maps an id to the range of its name in `text`.
    spans: Vec<Range<usize>>,
    tags: Vec<Tag>,
    ids: HashTable<u32>,
    hasher: RandomState,
    vacant_ids: Vec<u32>,
    /// The bytes of `text` that belong to removed names.
    garbage_bytes: usize,
}

/// An interner of names without tags.
pub type Names = Interner<()>;

/// The span of a removed name.
const VACANT: Range<usize> = usize::MAX..usize::MAX;

fn slice_name<'a>(text: &'a str, spans: &[Range<usize>], id: u32) -> &'a str {
    text.get(spans[id as usize].clone()).unwrap_or_default()
}

impl<Tag: Copy + Default + Eq + Hash> Interner<Tag> {
    /// Returns the id of `(tag, name)`, inserting the pair if it is new.
    pub fn intern_tagged(&mut self, tag: Tag, name: &str) -> u32 {
        let Self { text, spans, tags, ids, hasher, vacant_ids, .. } = self;
        let get_key = |id: u32| (tags[id as usize], slice_name(text, spans, id));
        let (hash, rehash) = (hasher.hash_one((tag, name)), |&id: &_| hasher.hash_one(get_key(id)));
        match ids.entry(hash, |&id| get_key(id) == (tag, name), rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let index = vacant_ids.pop().map_or(spans.len(), |id| id as usize);
                spans.resize(spans.len().max(index + 1), VACANT);
                tags.resize(spans.len(), tag);
                (tags[index], spans[index]) = (tag, text.len()..text.len() + name.len());
                text.push_str(name);
                *entry.insert(index as u32).get()
            }
        }
    }

    /// Returns the id of `(tag, name)`, if the pair is interned.
    pub fn find_tagged(&self, tag: Tag, name: &str) -> Option<u32> {
        let is_match = |&id: &u32| self.get_tag(id) == tag && self.get_name(id) == name;
        self.ids.find(self.hasher.hash_one((tag, name)), is_match).copied()
    }

    /// Makes `id` vacant, unless it already is. New names reuse the most recently vacated id.
    /// Until then, its name is empty and its tag is the default.
    pub fn remove(&mut self, id: u32) {
        let hash = self.hasher.hash_one((self.get_tag(id), self.get_name(id)));
        let Ok(entry) = self.ids.find_entry(hash, |&other| other == id) else { return };
        entry.remove();
        self.tags[id as usize] = Tag::default();
        self.garbage_bytes += std::mem::replace(&mut self.spans[id as usize], VACANT).len();
        self.vacant_ids.push(id);
        if 2 * self.garbage_bytes > self.text.len() + self.spans.len() {
            let old_text = std::mem::take(&mut self.text);
            for span in self.spans.iter_mut().filter(|span| **span != VACANT) {
                let start = self.text.len();
                self.text.push_str(&old_text[span.clone()]);
                *span = start..self.text.len();
            }
            self.garbage_bytes = 0;
        }
    }

    /// Whether the name of `id` was removed and the id has not been reused.
    pub fn is_vacant(&self, id: u32) -> bool {
        self.spans[id as usize] == VACANT
    }

    /// Returns the name of `id`, which must be below [`len`](Self::len).
    pub fn get_name(&self, id: u32) -> &str {
        slice_name(&self.text, &self.spans, id)
    }

    /// Returns the tag of `id`, which must be below [`len`](Self::len).
    pub fn get_tag(&self, id: u32) -> Tag {
        self.tags[id as usize]
    }

    /// The number of ids, vacant ones included.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether no id has been assigned.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Iterates over the names in id order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|id| self.get_name(id))
    }
}

impl Names {
    /// Returns the id of `name`, inserting the name if it is new.
    pub fn intern(&mut self, name: &str) -> u32 {
        self.intern_tagged((), name)
    }

    /// Returns the id of `name`, if it is interned.
    pub fn find_id(&self, name: &str) -> Option<u32> {
        self.find_tagged((), name)
    }

    /// Interns all names of `other`, and returns the map from their ids there to their ids here.
    pub fn merge_names(&mut self, other: &Self) -> Vec<u32> {
        other.iter().map(|name| self.intern(name)).collect()
    }

    /// Returns up to `limit` names that resemble `name`, by descending similarity.
    pub fn find_similar(&self, name: &str, limit: usize) -> Vec<&str> {
        // Edit distance takes quadratic time, and the suffix of a long name is the most specific.
        let get_suffix = |text: &str| -> String {
            text.chars().rev().take(128).flat_map(char::to_lowercase).collect()
        };
        let query = get_suffix(name);
        let scored = (0..self.len() as u32).into_par_iter().map(|id| {
            let candidate = get_suffix(self.get_name(id));
            let minimum = if candidate.contains(&query) { 0.6 } else { 0.0 };
            (strsim::normalized_levenshtein(&query, &candidate).max(minimum), self.get_name(id))
        });
        let mut similar: Vec<_> = scored.filter(|&(similarity, _)| similarity >= 0.4).collect();
        similar.sort_by(|(left, _), (right, _)| right.total_cmp(left));
        similar.into_iter().take(limit).map(|(_, name)| name).collect()
    }

    /// Reassigns the ids in byte order of the names, and returns the map from old to new ids.
    pub fn sort_names(&mut self) -> Vec<u32> {
        let old_ids = (0..self.len() as u32).collect();
        let (sorted, new_ids) = Self::build_sorted(old_ids, |id| self.get_name(id));
        *self = sorted;
        new_ids
    }

    /// Interns the distinct names of `old_ids` in byte order. Also returns the map to the new ids.
    pub(crate) fn build_sorted<'a>(
        old_ids: Vec<u32>,
        get_name: impl Fn(u32) -> &'a str + Sync,
    ) -> (Self, Vec<u32>) {
        // The 16 bytes after the common prefix are stored inline, and decide most comparisons.
        let first = old_ids.first().map_or("", |&id| get_name(id));
        let count_common =
            |&id: &u32| first.bytes().zip(get_name(id).bytes()).take_while(|(a, b)| a == b).count();
        let prefix_length = old_ids.par_iter().map(count_common).min().unwrap_or(0);
        let keyed = old_ids.into_par_iter().map(|id| {
            let (mut key, name) = ([0; 16], get_name(id));
            key.iter_mut().zip(name.bytes().skip(prefix_length)).for_each(|(to, byte)| *to = byte);
            (u128::from_be_bytes(key), name, id)
        });
        let mut sorted: Vec<_> = keyed.collect();
        sorted.par_sort_unstable();

        let (ids, tags) = (HashTable::with_capacity(sorted.len()), vec![(); sorted.len()]);
        let mut names = Self { ids, tags, ..Self::default() };
        let hashes: Vec<_> =
            sorted.par_iter().map(|&(_, name, _)| names.hasher.hash_one(((), name))).collect();
        let mut new_ids = vec![0; sorted.iter().fold(0, |end, &(.., id)| end.max(id as usize + 1))];
        let fill_table = || {
            for ((&(.., old_id), &hash), id) in sorted.iter().zip(&hashes).zip(0..) {
                names.ids.insert_unique(hash, id, |&id| hashes[id as usize]);
                new_ids[old_id as usize] = id;
            }
        };
        rayon::join(fill_table, || {
            for (_, name, _) in &sorted {
                names.spans.push(names.text.len()..names.text.len() + name.len());
                names.text.push_str(name);
            }
        });
        (names, new_ids)
    }
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut names = Self::default();
        items.into_iter().for_each(|name| _ = names.intern(name.as_ref()));
        names
    }
}

impl Serialize for Names {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::from_iter)
    }
}
