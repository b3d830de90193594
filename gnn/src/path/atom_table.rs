//! The incidence matrix of a graph's entities and the atoms that hold for them.

use std::ops::Range;

use rgr_graph::{DirectedRelation, EntityId, Index, Rows};

use crate::atom::{Atom, EntityFeature, iter_entity_atoms};

/// Counting all co-occurrences takes the sum of the squared atom counts of the entities. Hubs are
/// left out of the counts until that sum is at most this many steps for each entry of the matrix.
const STEPS_PER_ENTRY: f64 = 2000.0;

/// The atoms that can occur in a rule with constants. An atom's id is its index in sorted order.
#[derive(Debug)]
pub(super) struct AtomTable {
    atoms: Vec<Atom>,
    /// The id of the first atom of each directed relation, then that of the first feature.
    relation_starts: Vec<u32>,
    /// For each entity, its sorted atoms. A hub that is left out has none.
    pub entity_atoms: Rows<u32>,
    /// The transpose of `entity_atoms`.
    pub holders: Rows<EntityId>,
}

impl AtomTable {
    /// The table of the atoms with a constant or a class that hold twice, and of `required`.
    pub fn new(index: &Index, required: impl Iterator<Item = Atom>) -> Self {
        let mut atoms: Vec<_> = required.collect();
        let mut class_counts = foldhash::HashMap::<_, u32>::default();
        for entity in index.get_entities() {
            let groups = index.get_relations(entity).filter(|(_, holders)| holders.len() > 1);
            atoms
                .extend(groups.map(|(relation, _)| Atom::Neighbour(relation.to_inverse(), entity)));
            index
                .get_classes(entity)
                .iter()
                .for_each(|&class| *class_counts.entry(class).or_default() += 1);
        }
        let classes = class_counts.into_iter().filter(|&(_, count)| count > 1);
        atoms.extend(classes.map(|(class, _)| Atom::Feature(EntityFeature::Class(class))));
        rayon::slice::ParallelSliceMut::par_sort_unstable(&mut atoms[..]);
        atoms.dedup();

        let neighbour_count = atoms.partition_point(|atom| atom.get_constant().is_some());
        let relation_count = match atoms[..neighbour_count].last() {
            Some(Atom::Neighbour(last, _)) => last.0 + 1,
            _ => 0,
        };
        let find_start = |id| {
            atoms.partition_point(|&atom| atom < Atom::Neighbour(DirectedRelation(id), EntityId(0)))
        };
        let relation_starts = (0..=relation_count).map(|id| find_start(id) as u32).collect();
        let mut table = Self {
            atoms,
            relation_starts,
            entity_atoms: Rows::default(),
            holders: Rows::default(),
        };
        let all = Rows::from_fn(index.get_entity_count(), |entity, row| {
            row.extend(
                iter_entity_atoms(index, EntityId(entity as u32))
                    .filter_map(|atom| table.find_id(atom)),
            );
        });
        let max_length = find_max_row_length(&all);
        table.entity_atoms =
            all.iter().map(|row| row.iter().copied().filter(|_| row.len() <= max_length)).collect();
        let entries = table
            .entity_atoms
            .iter_entries()
            .map(|(entity, &atom)| (atom as usize, EntityId(entity as u32)));
        table.holders = Rows::from_entries(table.atoms.len(), entries);
        table
    }

    pub fn len(&self) -> usize {
        self.atoms.len()
    }

    #[inline]
    pub fn get_atom(&self, id: u32) -> Atom {
        self.atoms[id as usize]
    }

    pub fn find_id(&self, atom: Atom) -> Option<u32> {
        let Range { start, end } = match atom {
            Atom::Neighbour(relation, _) => self.get_relation_range(relation),
            Atom::Feature(_) => self.get_feature_range(),
        };
        Some(start + self.atoms[start as usize..end as usize].binary_search(&atom).ok()? as u32)
    }

    /// The ids of the atoms with a constant in `relation`.
    pub fn get_relation_range(&self, relation: DirectedRelation) -> Range<u32> {
        match self.relation_starts.get(relation.as_index()..relation.as_index() + 2) {
            Some(&[start, end]) => start..end,
            _ => 0..0,
        }
    }

    /// The ids of the atoms without a constant.
    pub fn get_feature_range(&self) -> Range<u32> {
        self.relation_starts[self.relation_starts.len() - 1]..self.atoms.len() as u32
    }
}

/// The greatest length up to which all rows fit the budget of [`STEPS_PER_ENTRY`].
fn find_max_row_length(rows: &Rows<u32>) -> usize {
    let mut lengths: Vec<_> = rows.iter().map(<[_]>::len).collect();
    lengths.sort_unstable();
    let mut budget = STEPS_PER_ENTRY * rows.get_items().len() as f64;
    let first_excess = lengths.into_iter().find(|&length| {
        budget -= (length as f64).powi(2);
        budget < 0.0
    });
    first_excess.map_or(usize::MAX, |length| length - 1)
}
