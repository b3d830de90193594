//! The adjacency index: facts by entity.

use std::hint::black_box;
use std::ops::Range;

use rayon::prelude::*;

use crate::fact::{ClassId, DirectedRelation, Edge, EntityId, Fact, TypeFact};
use crate::facts::{Facts, set_membership};
use crate::rows::{ROWS_PER_CHUNK, Rows};
use crate::sort::map_and_sort;

/// An index with more links than this is assumed not to fit in the cache.
const PREFETCH_THRESHOLD: usize = 1 << 20;

/// The neighbours and types of each entity. A *group* is the neighbours of one entity through one
/// directed relation.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// For each entity, the directed relations through which it has a neighbour.
    relations: Rows<DirectedRelation>,
    /// For each item of `relations`, its group.
    neighbours: Rows<EntityId>,
    classes: Rows<ClassId>,
}

/// Builds the `relations` and `neighbours` of `entities` from the sorted forward and backward edges.
fn build_rows(
    entities: Range<usize>,
    edges: [&[Edge]; 2],
) -> (Rows<DirectedRelation>, Rows<EntityId>) {
    let mut groups = edges.map(|all| {
        let rest = &all[all.partition_point(|edge| edge.subject.as_index() < entities.start)..];
        rest.chunk_by(|a, b| (a.subject, a.relation) == (b.subject, b.relation)).peekable()
    });
    let (mut relations, mut neighbours) = (Rows::default(), Rows::default());
    for entity in entities {
        relations.push(std::iter::from_fn(|| {
            let next = groups.each_mut().map(|groups| groups.peek().map(|group| group[0]));
            let candidates = next.into_iter().zip(0..).filter_map(|(edge, direction)| {
                edge.filter(|edge| edge.subject.as_index() == entity)
                    .map(|edge| 2 * edge.relation.0 + direction)
            });
            let relation = DirectedRelation(candidates.min()?);
            neighbours.push(groups[relation.as_index() % 2].next()?.iter().map(|edge| edge.object));
            Some(relation)
        }));
    }
    (relations, neighbours)
}

impl Index {
    /// Indexes `facts`.
    pub fn new(facts: &Facts) -> Self {
        let (count, edges) = (facts.get_entity_count(), facts.get_edges());
        let reverse_edge =
            |edge: &Edge| Edge { subject: edge.object, object: edge.subject, ..*edge };
        let reversed = map_and_sort(edges, count, reverse_edge);
        let build_chunk =
            |start: usize| build_rows(start..count.min(start + ROWS_PER_CHUNK), [edges, &reversed]);
        let (relations, neighbours) = if count <= ROWS_PER_CHUNK {
            build_chunk(0)
        } else {
            let starts = (0..count).into_par_iter().step_by(ROWS_PER_CHUNK);
            let (relations, neighbours) = starts.map(build_chunk).unzip();
            drop(reversed);
            (Rows::concat(relations), Rows::concat(neighbours))
        };
        let types = facts.get_type_facts().iter().map(|fact| (fact.entity.as_index(), fact.class));
        Self { relations, neighbours, classes: Rows::from_entries(count, types) }
    }

    /// Adds entities without facts until there are at least `entity_count`.
    pub fn grow_to(&mut self, entity_count: usize) {
        self.relations.grow_to(entity_count);
        self.classes.grow_to(entity_count);
    }

    /// Inserts or removes `fact`, whose entities must be in the index. This shifts all later rows.
    pub fn set_fact(&mut self, fact: Fact, is_present: bool) {
        match fact {
            Fact::Edge(Edge { subject, relation, object }) => {
                self.set_link(subject, relation.to_forward(), object, is_present);
                self.set_link(object, relation.to_backward(), subject, is_present);
            }
            Fact::Type(TypeFact { entity, class }) => {
                let mut classes = self.get_classes(entity).to_vec();
                set_membership(&mut classes, class, is_present);
                self.classes.replace_row(entity.as_index(), classes);
            }
        }
    }

    fn set_link(&mut self, from: EntityId, step: DirectedRelation, to: EntityId, is_present: bool) {
        let (relations, first_group) = self.get_groups(from);
        let group = first_group + relations.partition_point(|&other| other < step);
        let mut relations = relations.to_vec();
        let mut targets = self.get_neighbours(from, step).to_vec();
        if targets.is_empty() {
            self.neighbours.insert_empty_row(group);
        }
        set_membership(&mut targets, to, is_present);
        let has_targets = !targets.is_empty();
        self.neighbours.replace_row(group, targets);
        if !has_targets {
            self.neighbours.remove_empty_row(group);
        }
        if set_membership(&mut relations, step, has_targets) {
            self.relations.replace_row(from.as_index(), relations);
        }
    }

    /// Returns the exclusive upper bound of the entity ids.
    pub fn get_entity_count(&self) -> usize {
        self.relations.len()
    }

    /// Iterates over all entities, in order.
    pub fn get_entities(&self) -> impl ExactSizeIterator<Item = EntityId> + Clone + use<> {
        (0..self.get_entity_count() as u32).map(EntityId)
    }

    /// Iterates over the directed relations of `entity`, in order, each with its sorted neighbours.
    #[inline]
    pub fn get_relations(
        &self,
        entity: EntityId,
    ) -> impl ExactSizeIterator<Item = (DirectedRelation, &[EntityId])> + Clone {
        let groups = self.relations.get_span(entity.as_index());
        groups.map(|group| (self.get_group_relation(group), self.get_group(group)))
    }

    /// Returns the directed relations of `entity`, and the group index of the first.
    #[inline]
    pub(crate) fn get_groups(&self, entity: EntityId) -> (&[DirectedRelation], usize) {
        (&self.relations[entity.as_index()], self.relations.get_span(entity.as_index()).start)
    }

    #[inline]
    pub(crate) fn get_group_relation(&self, group: usize) -> DirectedRelation {
        self.relations.get_items()[group]
    }

    #[inline]
    pub(crate) fn get_group(&self, group: usize) -> &[EntityId] {
        &self.neighbours[group]
    }

    /// Loads the first item of the rows at `indices`, if the index is too large for the cache.
    /// The loads are independent, so their cache misses overlap, unlike those of a traversal.
    #[inline]
    fn prefetch_rows<T>(
        &self,
        rows: &Rows<T>,
        indices: impl Iterator<Item = usize> + Clone,
        get_id: impl Fn(&T) -> u32,
    ) {
        if self.neighbours.get_items().len() > PREFETCH_THRESHOLD {
            let (starts, items) = (indices.map(|row| rows.get_span(row).start), rows.get_items());
            black_box(starts.clone().fold(0, |bits, start| bits ^ start));
            black_box(starts.fold(0, |bits, start| bits ^ items.get(start).map_or(0, &get_id)));
        }
    }

    #[inline]
    pub(crate) fn prefetch_relations(&self, entities: impl Iterator<Item = EntityId> + Clone) {
        self.prefetch_rows(&self.relations, entities.map(EntityId::as_index), |id| id.0);
    }

    #[inline]
    pub(crate) fn prefetch_groups(&self, groups: impl Iterator<Item = usize> + Clone) {
        self.prefetch_rows(&self.neighbours, groups, |id| id.0);
    }

    #[inline]
    pub(crate) fn prefetch_classes(&self, entities: &[EntityId]) {
        self.prefetch_rows(&self.classes, entities.iter().map(|id| id.as_index()), |id| id.0);
    }

    /// Returns the number of links from `entity`, in both directions.
    pub fn get_degree(&self, entity: EntityId) -> usize {
        self.get_targets(entity).len()
    }

    /// Returns the targets of all links from `entity`, grouped by directed relation.
    pub fn get_targets(&self, entity: EntityId) -> &[EntityId] {
        self.neighbours.get_items_in(self.relations.get_span(entity.as_index()))
    }

    /// Iterates over the directed relation and target of each link from `entity`.
    pub fn iter_links(
        &self,
        entity: EntityId,
    ) -> impl Iterator<Item = (DirectedRelation, EntityId)> {
        let groups = self.get_relations(entity);
        groups.flat_map(|(relation, targets)| targets.iter().map(move |&target| (relation, target)))
    }

    /// Returns the sorted entities that `relation` leads to from `entity`.
    #[inline]
    pub fn get_neighbours(&self, entity: EntityId, relation: DirectedRelation) -> &[EntityId] {
        let (relations, first_group) = self.get_groups(entity);
        relations.binary_search(&relation).map_or(&[], |index| self.get_group(first_group + index))
    }

    /// Returns the sorted classes of `entity`.
    pub fn get_classes(&self, entity: EntityId) -> &[ClassId] {
        &self.classes[entity.as_index()]
    }

    /// Iterates over the facts that have `entity` as an argument. A fact `p(a, a)` occurs twice.
    pub fn iter_incident_facts(&self, entity: EntityId) -> impl Iterator<Item = Fact> {
        let edges = self.iter_links(entity).map(move |(step, target)| step.to_edge(entity, target));
        let types = self.get_classes(entity).iter().map(move |&class| TypeFact { entity, class });
        edges.map(Fact::Edge).chain(types.map(Fact::Type))
    }

    /// Whether `fact` is in the index.
    pub fn contains(&self, fact: Fact) -> bool {
        match fact {
            Fact::Edge(Edge { subject, relation, object }) => {
                self.get_neighbours(subject, relation.to_forward()).binary_search(&object).is_ok()
            }
            Fact::Type(TypeFact { entity, class }) => self.get_classes(entity).contains(&class),
        }
    }
}
