//! Sets of facts.

use std::sync::Arc;

use rayon::prelude::*;

use crate::fact::{ClassId, Edge, EntityId, Fact, RelationId, TypeFact};
use crate::rows::Rows;
use crate::slices::MIN_PARALLEL_LENGTH;
use crate::sort::{SortKey, map_and_sort};
use crate::vocabulary::PredicateMap;

/// A set of facts over the entities `0..entity_count`. Clones are copy-on-write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    entity_count: usize,
    edges: Arc<Vec<Edge>>,
    types: Arc<Vec<TypeFact>>,
}

impl Facts {
    /// Collects `facts`, whose entity ids must be below `entity_count`.
    pub fn new(entity_count: usize, facts: impl IntoIterator<Item = Fact>) -> Self {
        fn sort_items<T: SortKey + Ord>(items: Vec<T>, entity_count: usize) -> Vec<T> {
            if items.is_sorted() { items } else { map_and_sort(&items, entity_count, |item| *item) }
        }
        let (mut edges, mut types) = (Vec::new(), Vec::new());
        for fact in facts {
            match fact {
                Fact::Edge(edge) => edges.push(edge),
                Fact::Type(type_fact) => types.push(type_fact),
            }
        }
        let (edges, types) = (sort_items(edges, entity_count), sort_items(types, entity_count));
        Self::from_sorted(entity_count, edges, types)
    }

    pub(crate) fn from_sorted(
        count: usize,
        mut edges: Vec<Edge>,
        mut types: Vec<TypeFact>,
    ) -> Self {
        edges.dedup();
        types.dedup();
        Self { entity_count: count, edges: edges.into(), types: types.into() }
    }

    /// Returns the facts that `keep` accepts, over the same entities.
    pub fn filter_facts(&self, keep: impl Fn(Fact) -> bool + Sync) -> Self {
        let edges = filter_items(&self.edges, |&edge| keep(Fact::Edge(edge)));
        let types = filter_items(&self.types, |&type_fact| keep(Fact::Type(type_fact)));
        Self { entity_count: self.entity_count, edges, types }
    }

    /// Translates all ids. `map_entity` must return ids below `entity_count`.
    pub(crate) fn map_ids(
        &self,
        PredicateMap { relations, classes }: &PredicateMap,
        entity_count: usize,
        map_entity: impl Fn(EntityId) -> EntityId + Sync,
    ) -> Self {
        let edges = map_and_sort(&self.edges, entity_count, |edge| Edge {
            subject: map_entity(edge.subject),
            relation: RelationId(relations[edge.relation.as_index()]),
            object: map_entity(edge.object),
        });
        let types = map_and_sort(&self.types, entity_count, |fact| TypeFact {
            entity: map_entity(fact.entity),
            class: ClassId(classes[fact.class.as_index()]),
        });
        Self::from_sorted(entity_count, edges, types)
    }

    /// Returns the exclusive upper bound of the entity ids.
    pub fn get_entity_count(&self) -> usize {
        self.entity_count
    }

    /// Returns the relation facts, sorted and distinct.
    pub fn get_edges(&self) -> &[Edge] {
        &self.edges
    }

    /// Returns the type facts, sorted and distinct.
    pub fn get_type_facts(&self) -> &[TypeFact] {
        &self.types
    }

    /// Iterates over the relation facts, then the type facts.
    pub fn iter(&self) -> impl Iterator<Item = Fact> + Clone {
        let edges = self.edges.iter().copied().map(Fact::Edge);
        edges.chain(self.types.iter().copied().map(Fact::Type))
    }

    /// Returns the fact at `index` in the order of [`iter`](Self::iter).
    pub fn get(&self, index: usize) -> Option<Fact> {
        match index.checked_sub(self.edges.len()) {
            None => Some(Fact::Edge(self.edges[index])),
            Some(index) => self.types.get(index).copied().map(Fact::Type),
        }
    }

    /// The number of facts.
    pub fn len(&self) -> usize {
        self.edges.len() + self.types.len()
    }

    /// Whether there is no fact.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn grow_to(&mut self, entity_count: usize) {
        self.entity_count = self.entity_count.max(entity_count);
    }

    /// Inserts or removes `fact`, and returns whether the set changed.
    pub(crate) fn set_fact(&mut self, fact: Fact, is_present: bool) -> bool {
        let [first, last] = fact.get_entities();
        self.entity_count = self.entity_count.max(first.max(last).as_index() + 1);
        match fact {
            Fact::Edge(edge) => set_membership(Arc::make_mut(&mut self.edges), edge, is_present),
            Fact::Type(fact) => set_membership(Arc::make_mut(&mut self.types), fact, is_present),
        }
    }

    /// Whether `fact` is in the set.
    pub fn contains(&self, fact: Fact) -> bool {
        match fact {
            Fact::Edge(edge) => self.edges.binary_search(&edge).is_ok(),
            Fact::Type(type_fact) => self.types.binary_search(&type_fact).is_ok(),
        }
    }
}

/// Returns the items that `keep` accepts. A long list is shared if all of it is accepted.
fn filter_items<T: SortKey>(items: &Arc<Vec<T>>, keep: impl Fn(&T) -> bool + Sync) -> Arc<Vec<T>> {
    if items.len() < MIN_PARALLEL_LENGTH {
        return Vec::from_iter(items.iter().copied().filter(keep)).into();
    } else if items.par_iter().with_min_len(MIN_PARALLEL_LENGTH).all(&keep) {
        return Arc::clone(items);
    }
    let chunks = items.par_chunks(MIN_PARALLEL_LENGTH);
    let parts = chunks.map(|chunk| Rows::from_iter([chunk.iter().copied().filter(&keep)]));
    Rows::concat(parts.collect()).into_items().into()
}

/// Inserts `item` into the sorted `items` or removes it, and returns whether they changed.
pub(crate) fn set_membership<T: Ord>(items: &mut Vec<T>, item: T, is_present: bool) -> bool {
    match (items.binary_search(&item), is_present) {
        (Err(index), true) => items.insert(index, item),
        (Ok(index), false) => drop(items.remove(index)),
        _ => return false,
    }
    true
}
