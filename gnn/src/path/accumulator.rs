//! The terms of one query for each target entity, and the buffers that hold them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rgr_graph::{EntityId, Rows, Walker};

use super::head::{RuleSums, SparseTerms};

/// A value for each entity, of which few differ from the default.
#[derive(Default)]
pub(super) struct SparseValues<T> {
    /// Maps an entity id to its index in `entries` + 1; 0 means absent.
    positions: Vec<u32>,
    entries: Vec<(EntityId, T)>,
}

impl<T: Default> SparseValues<T> {
    /// Removes all values, and makes room for ids below `entity_count`.
    pub fn reset_values(&mut self, entity_count: usize) {
        self.entries.drain(..).for_each(|(entity, _)| self.positions[entity.as_index()] = 0);
        if self.positions.len() < entity_count {
            self.positions = vec![0; entity_count.max(2 * self.positions.len())];
        }
    }

    #[inline]
    pub fn get(&self, entity: EntityId) -> Option<&T> {
        let position = self.positions[entity.as_index()].checked_sub(1)?;
        Some(&self.entries[position as usize].1)
    }

    #[inline]
    pub fn get_or_insert(&mut self, entity: EntityId) -> &mut T {
        let position = &mut self.positions[entity.as_index()];
        if *position == 0 {
            self.entries.push((entity, T::default()));
            *position = self.entries.len() as u32;
        }
        &mut self.entries[*position as usize - 1].1
    }

    /// The entities that have a value, in order of insertion.
    pub fn get_entries(&self) -> &[(EntityId, T)] {
        &self.entries
    }
}

/// The terms of the rules that match each target.
#[derive(Default)]
pub(super) struct Accumulator {
    sums: Vec<RuleSums>,
    /// The targets with a non-zero sum. One extra element allows a branch-free append.
    path_targets: Vec<EntityId>,
    path_target_count: usize,
    pub sparse: SparseValues<SparseTerms>,
}

impl Accumulator {
    pub fn reset_terms(&mut self, entity_count: usize) {
        for target in &self.path_targets[..std::mem::take(&mut self.path_target_count)] {
            self.sums[target.as_index()] = RuleSums::default();
        }
        self.sums.resize(entity_count, RuleSums::default());
        self.path_targets.resize(entity_count + 1, EntityId::default());
        self.sparse.reset_values(entity_count);
    }

    #[inline]
    pub fn add_path_rule(
        &mut self,
        matched: &[EntityId],
        get_weights: impl Fn(EntityId) -> RuleSums,
    ) {
        let (sums, targets, mut count) =
            (&mut self.sums[..], &mut self.path_targets[..], self.path_target_count);
        for &target in matched {
            targets[count] = target;
            count += usize::from(sums[target.as_index()].weight == 0);
            sums[target.as_index()] += get_weights(target);
        }
        self.path_target_count = count;
    }

    pub fn raise_floor(&mut self, target: EntityId, floor: f32) {
        let terms = self.sparse.get_or_insert(target);
        terms.floor = terms.floor.max(floor);
    }

    /// The distinct entities that have any term.
    pub fn iter_targets(&self) -> impl Iterator<Item = EntityId> + Clone {
        let sparse = self.sparse.get_entries().iter().map(|&(target, _)| target);
        let sparse = sparse.filter(|target| self.sums[target.as_index()].weight == 0);
        self.path_targets[..self.path_target_count].iter().copied().chain(sparse)
    }

    #[inline]
    pub fn get_terms(&self, target: EntityId) -> (RuleSums, SparseTerms) {
        (self.sums[target.as_index()], self.sparse.get(target).copied().unwrap_or_default())
    }
}

/// The buffers of one thread's queries.
#[derive(Default)]
pub(super) struct Scratch {
    pub walker: Walker,
    pub accumulator: Accumulator,
    /// A row of targets for each matching body.
    pub targets: Rows<EntityId>,
    /// For each relation, the index of each matching rule among the shared bodies' rules, and its
    /// row in `targets`.
    pub matches: Vec<Vec<(u32, u32)>>,
}

/// A free list of [`Scratch`] values. Each is proportional to the graph, so queries reuse them.
#[derive(Default)]
pub(super) struct ScratchPool(Mutex<Vec<Scratch>>);

/// Returns its [`Scratch`] to the pool when dropped.
pub(super) struct PoolGuard<'a> {
    pub scratch: Scratch,
    pool: &'a ScratchPool,
}

impl ScratchPool {
    fn lock_free_list(&self) -> MutexGuard<'_, Vec<Scratch>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn acquire_scratch(&self) -> PoolGuard<'_> {
        PoolGuard { scratch: self.lock_free_list().pop().unwrap_or_default(), pool: self }
    }
}

impl Drop for PoolGuard<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.pool.lock_free_list().push(std::mem::take(&mut self.scratch));
        }
    }
}
