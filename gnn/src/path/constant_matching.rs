//! Matching the rules with constants against K: for one fact, and for all targets of a query.

use rgr_graph::{DirectedRelation, EntityId, Fact};

use super::accumulator::Accumulator;
use super::binding::PathScorer;
use super::constant_rules::{ConstantRules, PooledConfidences, RowEntry, take_entries};
use super::head::SparseTerms;
use crate::atom::{Atom, iter_entity_atoms};

/// A rule with constants that concludes a given fact. `body` has the model's ids.
#[derive(Clone, Copy)]
pub(super) struct ConstantMatch {
    /// The argument of the fact that is the rule's variable.
    pub argument: usize,
    pub body: Atom,
    /// The confidence that is pooled, or 0.
    pub confidence: f32,
    pub floor: f32,
}

impl ConstantMatch {
    pub fn add_to(&self, terms: &mut SparseTerms) {
        terms.constants[self.argument]
            .add_rules(PooledConfidences::from_confidence(self.confidence));
        terms.floor = terms.floor.max(self.floor);
    }
}

/// The rules whose body holds for one entity. Its queries must come in ascending order of relation.
#[derive(Default)]
pub(super) struct SourceRules<'a> {
    /// For each body, the rules whose head is in a relation that has not been queried yet.
    pub rows: Vec<(u32, &'a [RowEntry])>,
    /// The heads of the rules with a floor, sorted.
    pub floors: Vec<(Atom, f32)>,
}

impl PathScorer {
    pub fn get_constant_rules(&self) -> Option<&ConstantRules> {
        self.get_known_graph().map(|graph| graph.get_rules())
    }

    /// The atoms that hold for `entity` in K and whose constant the model knows, with its ids.
    fn iter_model_atoms(&self, entity: EntityId) -> impl Iterator<Item = Atom> {
        iter_entity_atoms(&self.index, entity)
            .filter_map(|atom| atom.map_constant(|id| self.to_model_id(id)))
    }

    /// Another fact of K by which `atom`, which has the model's ids, holds for an `argument` of `fact`.
    pub fn find_atom_witness(&self, atom: Atom, fact: Fact, argument: usize) -> Option<Fact> {
        let atom = atom.map_constant(|id| self.to_graph_id(id))?;
        atom.find_witness(&self.index, fact.get_entities()[argument], fact)
    }

    /// Calls `visit` with each entity of K for which `atom`, which has the model's ids, holds.
    #[inline]
    fn visit_holders(&self, atom: Atom, visit: impl FnMut(EntityId)) {
        match atom.map_constant(|id| self.to_graph_id(id)) {
            Some(Atom::Neighbour(relation, constant)) => self
                .index
                .get_neighbours(constant, relation.to_inverse())
                .iter()
                .copied()
                .for_each(visit),
            Some(Atom::Feature(feature)) => self.iter_feature_holders(feature).for_each(visit),
            None => {}
        }
    }

    /// Calls `visit` with each rule with constants that concludes `fact`, once for its confidence
    /// and once for its floor. A training fact in K is left out of the supports.
    pub fn match_constant_rules(&self, fact: Fact, mut visit: impl FnMut(ConstantMatch)) {
        let Some(rules) = self.get_constant_rules() else { return };
        let is_left_out = self.index.contains(fact) && self.is_training_fact(fact);
        for argument in 0..self.get_weights(fact).arguments.len() {
            let holder = fact.get_entities()[argument];
            let Some(head) =
                Atom::from_fact(fact, argument).map_constant(|id| self.to_model_id(id))
            else {
                continue;
            };
            let holds = |body| self.find_atom_witness(body, fact, argument).is_some();
            let floors = self.model.get_floor_index().by_head.get(&head).into_iter().flatten();
            for &(body, floor) in floors.filter(|&&(body, _)| holds(body)) {
                visit(ConstantMatch { argument, body, confidence: 0.0, floor });
            }
            let Some(head) = rules.table.find_id(head).filter(|_| self.is_fact_known(fact)) else {
                continue;
            };
            let row = rules.get_bodies(head);
            let mut visit_entry = |&RowEntry { atom, support }: &RowEntry| {
                let (body, confidence) = (
                    rules.table.get_atom(atom),
                    rules.reduce_confidence(atom, support, is_left_out.into()),
                );
                if let Some(confidence) = confidence.filter(|_| holds(body)) {
                    visit(ConstantMatch { argument, body, confidence, floor: 0.0 });
                }
            };
            if self.index.get_degree(holder) < row.len() {
                let ids =
                    self.iter_model_atoms(holder).filter_map(|atom| rules.table.find_id(atom));
                ids.filter_map(|id| row.binary_search_by_key(&id, |it| it.atom).ok())
                    .for_each(|index| visit_entry(&row[index]));
            } else {
                row.iter().for_each(visit_entry);
            }
        }
    }

    pub fn collect_source_rules(&self, source: EntityId) -> SourceRules<'_> {
        let (mut collected, Some(rules)) = (SourceRules::default(), self.get_constant_rules())
        else {
            return SourceRules::default();
        };
        let floors = &self.model.get_floor_index().by_body;
        for atom in self.iter_model_atoms(source) {
            collected.floors.extend(floors.get(&atom).into_iter().flatten());
            let id = rules.table.find_id(atom).filter(|_| self.is_known(source));
            collected.rows.extend(id.map(|id| (id, rules.get_heads(id))));
        }
        collected.floors.sort_unstable_by_key(|&(head, _)| head);
        collected
    }

    /// Adds the rules with constants that conclude an edge of `relation` from `source`.
    pub fn add_constant_rules(
        &self,
        source: EntityId,
        relation: DirectedRelation,
        source_rules: &mut SourceRules,
        accumulator: &mut Accumulator,
    ) {
        let Some(rules) = self.get_constant_rules() else { return };
        let source_argument = usize::from(!relation.is_forward());
        // The rules whose variable is the source.
        let (heads, floors) = (rules.table.get_relation_range(relation), &source_rules.floors);
        for (body, row) in &mut source_rules.rows {
            for &RowEntry { atom, support } in take_entries(row, &heads) {
                if let Some(target) =
                    rules.table.get_atom(atom).get_constant().and_then(|id| self.to_graph_id(id))
                {
                    let pooled =
                        PooledConfidences::from_confidence(rules.get_confidence(*body, support));
                    accumulator.sparse.get_or_insert(target).constants[source_argument]
                        .add_rules(pooled);
                }
            }
        }
        for &(head, floor) in
            &floors[floors.partition_point(|it| it.0 < Atom::Neighbour(relation, EntityId(0)))..]
        {
            match head.map_constant(|id| self.to_graph_id(id)) {
                Some(Atom::Neighbour(other, target)) if other == relation => {
                    accumulator.raise_floor(target, floor)
                }
                Some(_) => break,
                None => {}
            }
        }
        // The rules whose variable is the target.
        let Some(head) =
            self.to_model_id(source).map(|id| Atom::Neighbour(relation.to_inverse(), id))
        else {
            return;
        };
        for &(body, floor) in self.model.get_floor_index().by_head.get(&head).into_iter().flatten()
        {
            self.visit_holders(body, |target| accumulator.raise_floor(target, floor));
        }
        for &RowEntry { atom, support } in
            rules.table.find_id(head).map_or(&[][..], |id| rules.get_bodies(id))
        {
            let pooled = PooledConfidences::from_confidence(rules.get_confidence(atom, support));
            self.visit_holders(rules.table.get_atom(atom), |target| {
                if self.is_known(target) {
                    accumulator.sparse.get_or_insert(target).constants[1 - source_argument]
                        .add_rules(pooled);
                }
            });
        }
    }
}
