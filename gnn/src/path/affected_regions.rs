//! The scores of the path model that depend on one fact.

use rgr_graph::{
    DirectedRelation, Edge, EntityId, Fact, Index, Path, PathVisitor, RelationFilter, Walker,
};

use super::model::PathModel;
use crate::scorer::Region;

/// The regions that inserting or removing `fact` can change.
pub(super) fn find_affected_regions(model: &PathModel, index: &Index, fact: Fact) -> Vec<Region> {
    let mut regions = fact.get_entities().map(|id| [Region::Types(id), Region::Edges(id)]).concat();
    let Fact::Edge(Edge { subject, relation, object }) = fact else {
        let edges = index.iter_links(fact.get_entities()[0]);
        regions.extend(edges.map(|(_, neighbour)| Region::Types(neighbour)));
        return regions;
    };
    let heights = model.iter_directed_relations().map(|head| model.get_trie(head).get_height());
    let inner_length = heights.max().unwrap_or(0).saturating_sub(2);
    // A path with this edge in its interior has an endpoint near the subject or near the object.
    // The entity of lower degree gets the larger radius.
    let mut directions = [(subject, relation.to_forward()), (object, relation.to_backward())];
    directions.sort_by_key(|&(start, _)| index.get_degree(start));
    let (radii, mut walker) = ([inner_length.div_ceil(2), inner_length / 2], Walker::default());
    for ((start, next_step), radius) in directions.into_iter().zip(radii) {
        if radius > 0 {
            let mut finder = SourceFinder { model, next_step, radius, regions: &mut regions };
            walker.walk_paths(index, start, Path::default(), &mut finder);
        }
    }
    regions
}

/// Finds the sources from which a body leads to the start of the walk and then takes `next_step`.
struct SourceFinder<'a> {
    model: &'a PathModel,
    next_step: DirectedRelation,
    radius: usize,
    regions: &'a mut Vec<Region>,
}

impl PathVisitor for SourceFinder<'_> {
    type Node = Path;

    fn get_relations(&self, _: Path) -> RelationFilter<'_> {
        RelationFilter::Except(&[])
    }

    fn extend_path(&mut self, path: Path, step: DirectedRelation) -> Path {
        path.with_step(step).unwrap_or(path)
    }

    fn get_remaining_steps(&self, path: Path) -> usize {
        self.radius - path.get_relations().len()
    }

    fn visit_targets(&mut self, path: Path, sources: &[EntityId]) {
        let Some(prefix) = path.to_inverse().with_step(self.next_step) else { return };
        let heads = self.model.iter_directed_relations();
        for head in
            heads.filter(|&head| self.model.get_trie(head).has_prefix(prefix.get_relations()))
        {
            self.regions.extend(sources.iter().map(|&source| Region::Relation(source, head)));
        }
    }
}
