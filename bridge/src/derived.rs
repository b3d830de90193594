//! A mutable set of facts that can be searched by region.

use std::collections::BTreeSet;

use rgr_gnn::Region;
use rgr_graph::{ClassId, DirectedRelation, EntityId, Fact, TypeFact};

/// A source, a directed relation and a target.
type DirectedEdge = (EntityId, DirectedRelation, EntityId);

/// The new facts of M(K). Each edge is stored in both directions.
#[derive(Default)]
pub(crate) struct DerivedFacts {
    edges: BTreeSet<DirectedEdge>,
    type_facts: BTreeSet<TypeFact>,
}

fn set_membership<T: Ord>(set: &mut BTreeSet<T>, item: T, is_present: bool) -> bool {
    if is_present { set.insert(item) } else { set.remove(&item) }
}

fn convert_to_fact(&(source, relation, target): &DirectedEdge) -> Fact {
    Fact::Edge(relation.to_edge(source, target))
}

impl DerivedFacts {
    pub fn set_fact(&mut self, fact: Fact, is_present: bool) {
        match fact {
            Fact::Edge(edge) => {
                let forward = (edge.subject, edge.relation.to_forward(), edge.object);
                let backward = (edge.object, edge.relation.to_backward(), edge.subject);
                set_membership(&mut self.edges, forward, is_present);
                set_membership(&mut self.edges, backward, is_present)
            }
            Fact::Type(type_fact) => set_membership(&mut self.type_facts, type_fact, is_present),
        };
    }

    pub fn contains(&self, fact: Fact) -> bool {
        match fact {
            Fact::Edge(edge) => {
                self.edges.contains(&(edge.subject, edge.relation.to_forward(), edge.object))
            }
            Fact::Type(type_fact) => self.type_facts.contains(&type_fact),
        }
    }

    pub fn collect_region(&self, region: Region) -> Vec<Fact> {
        let edges_from = |source, [first, last]: [DirectedRelation; 2]| {
            self.edges.range((source, first, EntityId(0))..=(source, last, EntityId(u32::MAX)))
        };
        let full_range = [0, u32::MAX].map(DirectedRelation);
        match region {
            Region::Edges(entity) => edges_from(entity, full_range).map(convert_to_fact).collect(),
            Region::Relation(entity, relation) => {
                edges_from(entity, [relation; 2]).map(convert_to_fact).collect()
            }
            Region::Pair(entity, other) => {
                let edges = edges_from(entity, full_range);
                edges.filter(|&&(_, _, target)| target == other).map(convert_to_fact).collect()
            }
            Region::Types(entity) => {
                let [first, last] = [0, u32::MAX].map(|id| TypeFact { entity, class: ClassId(id) });
                self.type_facts.range(first..=last).copied().map(Fact::Type).collect()
            }
        }
    }
}
