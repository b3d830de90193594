//! The walker against plain enumeration of simple paths.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rgr_graph::{
    DirectedRelation, EntityId, Fact, Facts, Index, Path, PathVisitor, RelationFilter, RelationId,
    Walker,
};

/// For each path and target: the number of instances, or of calls to `visit_targets`.
type PathCounts = BTreeMap<Path, BTreeMap<EntityId, usize>>;

struct Collector<const COUNTS: bool> {
    length: usize,
    counts: PathCounts,
}

impl<const COUNTS: bool> PathVisitor for Collector<COUNTS> {
    type Node = Path;

    const COUNTS_PATHS: bool = COUNTS;

    fn get_relations(&self, _: Path) -> RelationFilter<'_> {
        RelationFilter::Except(&[])
    }

    fn extend_path(&mut self, path: Path, relation: DirectedRelation) -> Path {
        path.with_step(relation).unwrap()
    }

    fn get_remaining_steps(&self, path: Path) -> usize {
        self.length - path.get_relations().len()
    }

    fn visit_targets(&mut self, path: Path, targets: &[EntityId]) {
        let distinct: BTreeSet<_> = targets.iter().copied().collect();
        assert_eq!(distinct.len(), targets.len());
        targets.iter().for_each(|&target| {
            *self.counts.entry(path).or_default().entry(target).or_default() += 1
        });
    }
}

fn enumerate_paths(
    facts: &Facts,
    visited: &[EntityId],
    path: Path,
    length: usize,
    found: &mut PathCounts,
) {
    for edge in facts.get_edges() {
        let steps = [
            (edge.subject, edge.relation.to_forward(), edge.object),
            (edge.object, edge.relation.to_backward(), edge.subject),
        ];
        for (_, relation, to) in steps.into_iter().filter(|step| Some(&step.0) == visited.last()) {
            let extended = path.with_step(relation).unwrap();
            if visited.len() == 1 || !visited.contains(&to) {
                *found.entry(extended).or_default().entry(to).or_default() += 1;
            }
            if visited.len() < length && !visited.contains(&to) {
                enumerate_paths(facts, &[visited, &[to]].concat(), extended, length, found);
            }
        }
    }
}

fn check_walker(entities: u32, edges: Vec<(u32, u32, u32)>, length: usize) {
    let to_fact =
        |(s, p, o)| Fact::Edge(RelationId(p).to_forward().to_edge(EntityId(s), EntityId(o)));
    let facts = Facts::new(entities as usize, edges.into_iter().map(to_fact));
    let (index, mut walker) = (Index::new(&facts), Walker::default());
    for source in [EntityId(0), EntityId(1)] {
        let mut path_counts = PathCounts::new();
        enumerate_paths(&facts, &[source], Path::default(), length, &mut path_counts);
        let mut plain = Collector::<false> { length, counts: PathCounts::new() };
        let mut counted = Collector::<true> { length, counts: PathCounts::new() };
        walker.walk_paths(&index, source, Path::default(), &mut plain);
        walker.walk_paths(&index, source, Path::default(), &mut counted);
        for (walked, counts) in [(plain.counts, false), (counted.counts, true)] {
            let mut expected = path_counts.clone();
            for (path, targets) in &mut expected {
                let max_count =
                    if counts && matches!(path.get_relations().len(), 2 | 3) { 8 } else { 1 };
                targets
                    .values_mut()
                    .for_each(|count| *count = 1 + (*count).min(max_count).ilog2() as usize);
            }
            assert_eq!(walked, expected);
        }
        for (&path, targets) in path_counts.iter().step_by(7) {
            for target in index.get_entities() {
                let found =
                    BTreeSet::from_iter(index.find_path_instances([source, target], path, 5));
                assert_eq!(found.len(), targets.get(&target).map_or(0, |&count| count.min(5)));
                assert!(found.into_iter().flatten().all(|fact| facts.contains(fact)));
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn walks_exactly_the_simple_paths(edges in prop::collection::vec((0..9u32, 0..2u32, 0..9u32), 0..30), length in 1..=6usize) {
        check_walker(9, edges, length);
    }

    #[test]
    fn counts_many_paths_through_one_entity(hubs in prop::collection::vec((0..4u32, 4..16u32), 20..90), length in 2..=3usize) {
        check_walker(16, hubs.into_iter().map(|(hub, other)| (hub, 0, other)).collect(), length);
    }
}
