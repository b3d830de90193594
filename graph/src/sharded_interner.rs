//! Interning millions of names in parallel.
//!
//! A single hash table would miss the cache on every name and admit only one thread. Names are
//! therefore partitioned by hash, and each shard is interned into its own [`Names`].

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use rayon::prelude::*;

use crate::interner::Names;

const SHARD_COUNT: usize = 64;

static SHARD_HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Concatenated names.
#[derive(Debug, Default)]
struct StringBuffer {
    text: String,
    /// For each name, twice its length, plus 1 if it is a literal.
    lengths: Vec<usize>,
}

/// A sequence of names that have no ids yet. Each thread fills its own.
#[derive(Debug, Default)]
pub struct PendingNames {
    shard_indices: Vec<u8>,
    buffers: Vec<StringBuffer>,
}

impl PendingNames {
    /// Appends an occurrence of `name`.
    #[inline]
    pub fn push(&mut self, name: &str, is_literal: bool) {
        self.buffers.resize_with(SHARD_COUNT, StringBuffer::default);
        let shard = SHARD_HASHER.hash_one(name) as usize % SHARD_COUNT;
        self.buffers[shard].text.push_str(name);
        self.buffers[shard].lengths.push(2 * name.len() + usize::from(is_literal));
        self.shard_indices.push(shard as u8);
    }
}

#[derive(Debug, Default)]
struct Shard {
    names: Names,
    /// For each name, whether every occurrence was a literal.
    is_literal: Vec<bool>,
}

impl Shard {
    fn intern_buffer(&mut self, buffer: &StringBuffer) -> Vec<u32> {
        let mut rest = buffer.text.as_str();
        let ids = buffer.lengths.iter().map(|length| {
            let name;
            (name, rest) = rest.split_at(length / 2);
            let id = self.names.intern(name);
            self.is_literal.resize(self.names.len(), true);
            self.is_literal[id as usize] &= length % 2 == 1;
            id
        });
        ids.collect()
    }
}

/// Assigns provisional ids, which encode a shard and the id within it.
#[derive(Debug, Default)]
pub struct ShardedInterner(Vec<Shard>);

/// The result of a [`ShardedInterner`].
pub struct SortedNames {
    /// The names, in byte order.
    pub names: Names,
    /// Maps a provisional id to the id in `names`.
    pub final_ids: Vec<u32>,
    /// The sorted ids of the names that occurred only as literals.
    pub(crate) literal_ids: Vec<u32>,
}

fn encode_id(shard_index: usize, id: u32) -> u32 {
    id * SHARD_COUNT as u32 + shard_index as u32
}

impl ShardedInterner {
    /// Returns, for each of `lists`, the provisional id of each occurrence.
    pub fn intern_pending(&mut self, lists: Vec<PendingNames>) -> Vec<Vec<u32>> {
        self.0.resize_with(SHARD_COUNT, Shard::default);
        let by_shard = self.0.par_iter_mut().enumerate().map(|(index, shard)| {
            let buffers = lists.iter().map(|list| list.buffers.get(index));
            buffers.map(|buffer| buffer.map_or(Vec::new(), |it| shard.intern_buffer(it))).collect()
        });
        let by_shard: Vec<Vec<_>> = by_shard.collect();
        let by_list = lists.into_par_iter().enumerate().map(|(index, list)| {
            let mut ids: Vec<_> = by_shard.iter().map(|by_list| by_list[index].iter()).collect();
            let shards = list.shard_indices.into_iter().map(usize::from);
            shards.map(|shard| encode_id(shard, *ids[shard].next().unwrap_or(&0))).collect()
        });
        by_list.collect()
    }

    /// Merges the shards and assigns the final ids.
    pub fn into_sorted(self) -> SortedNames {
        let entries = self.0.iter().enumerate().flat_map(|(index, shard)| {
            (0..).map(move |id| encode_id(index, id)).zip(&shard.is_literal)
        });
        let get_name =
            |id: u32| self.0[id as usize % SHARD_COUNT].names.get_name(id / SHARD_COUNT as u32);
        let (names, final_ids) =
            Names::build_sorted(entries.clone().map(|(id, _)| id).collect(), get_name);
        let literals = entries.filter(|&(_, &is_literal)| is_literal);
        let mut literal_ids: Vec<_> = literals.map(|(id, _)| final_ids[id as usize]).collect();
        literal_ids.par_sort_unstable();
        SortedNames { names, final_ids, literal_ids }
    }
}
