//! Reference counts for the entries of an interner.

use rgr_graph::Interner;

#[derive(Clone, Debug, Default)]
pub struct CountedInterner {
    pub entries: Interner<u8>,
    reference_counts: Vec<usize>,
    /// The ids whose reference count was 0 at some point since the last sweep.
    sweep_candidates: Vec<u32>,
}

impl CountedInterner {
    /// The id of `tag` and `name`. It is valid until the next sweep, unless it is referenced.
    pub fn intern(&mut self, tag: u8, name: &str) -> u32 {
        self.entries.find_tagged(tag, name).unwrap_or_else(|| {
            let id = self.entries.intern_tagged(tag, name);
            self.reference_counts.resize(self.entries.len(), 0);
            self.sweep_candidates.push(id);
            id
        })
    }

    pub fn add_references(&mut self, id: u32, change: isize) {
        let count = &mut self.reference_counts[id as usize];
        *count = count.wrapping_add_signed(change);
        self.sweep_candidates.extend((*count == 0).then_some(id));
    }

    /// Removes the entries whose reference count is 0, except those that satisfy `is_pinned`.
    pub fn sweep_unreferenced(&mut self, mut is_pinned: impl FnMut(u32) -> bool) {
        for id in std::mem::take(&mut self.sweep_candidates) {
            if self.reference_counts[id as usize] == 0 && !is_pinned(id) {
                self.entries.remove(id);
            }
        }
    }
}
