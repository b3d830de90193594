//! Seeded splits of a graph.

use rgr_graph::{Graph, split_inductive, split_transductive};

#[test]
fn splits_are_seeded_disjoint_and_scorable() {
    let whole: Graph = (0..2000)
        .map(|index| {
            [
                format!("e{}", index % 301),
                format!("p{}", index % 7),
                format!("e{}", index * index % 293),
            ]
        })
        .collect();
    let collect_entities = |graph: &Graph| {
        graph
            .get_facts()
            .iter()
            .flat_map(|fact| fact.get_entities())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(whole.get_facts().len(), 1985);
    let split = split_transductive(&whole, [0.1, 0.2], 1);
    assert_eq!(
        [&split.train, &split.valid, &split.test].map(|part| part.get_facts().len()),
        [1389, 199, 397]
    );
    assert_eq!(
        whole,
        [&split.train, &split.valid, &split.test]
            .into_iter()
            .flat_map(Graph::iter_triples)
            .collect()
    );
    assert_eq!(split.test, split_transductive(&whole, [0.1, 0.2], 1).test);
    assert_ne!(split.test, split_transductive(&whole, [0.1, 0.2], 2).test);
    let [seen, unseen] = split_inductive(&whole, 0.3, [0.1, 0.1], 1);
    assert!(collect_entities(&seen.train).is_disjoint(&collect_entities(&unseen.train)));
    for split in [split, seen, unseen] {
        assert!(
            !split.test.get_facts().is_empty()
                && collect_entities(&split.test).is_subset(&collect_entities(&split.train))
        );
    }
}
