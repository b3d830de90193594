//! Freeing and reusing ids.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rgr_graph::{EntityId, Graph, GraphBuilder, Interner, TYPE, as_triple};

#[test]
fn an_entity_is_released_only_after_its_last_fact() {
    let mut graph = Graph::from_iter([["a", "p", "b"], ["a", TYPE, "C"]]);
    let entity = EntityId(0);
    assert!(!graph.release_unused_entity(entity));
    assert!(graph.with_facts([]).release_unused_entity(entity));
    graph.remove(["a", "p", "b"]);
    assert!(!graph.release_unused_entity(entity) && graph.contains(["a", TYPE, "C"]));
    graph.remove(["a", TYPE, "C"]);
    assert!(graph.release_unused_entity(entity) && graph.get_entities().is_vacant(entity.0));
    assert!(!graph.release_unused_entity(entity) && !graph.release_unused_entity(EntityId(99)));
}

#[test]
fn a_reused_id_is_not_a_literal() {
    let mut builder = GraphBuilder::default();
    builder.add_literal(["a", "age", "3"]);
    let mut graph = builder.build();
    let [_, literal] = graph.remove(["a", "age", "3"]).unwrap().get_entities();
    assert!(graph.release_unused_entity(literal));
    assert_eq!(graph.insert(["a", "p", "b"]).unwrap().get_entities()[1], literal);
    assert!(!graph.is_literal("b"));
}

#[test]
fn tags_distinguish_equal_names_across_removals() {
    let mut interner = Interner::<u8>::default();
    assert_eq!([1, 2, 1].map(|tag| interner.intern_tagged(tag, "p")), [0, 1, 0]);
    interner.remove(0);
    interner.remove(0);
    assert_eq!([1, 2].map(|tag| interner.find_tagged(tag, "p")), [None, Some(1)]);
    assert_eq!(["q", "r"].map(|name| interner.intern_tagged(3, name)), [0, 2]);
    assert_eq!((interner.get_tag(0), interner.get_name(0)), (3, "q"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn releasing_any_id_preserves_all_facts(edits in prop::collection::vec((0..4u8, 0..4u8, any::<[bool; 2]>()), 0..60)) {
        let (mut graph, mut expected) = (Graph::default(), std::collections::BTreeSet::new());
        for (subject, object, [is_type, is_present]) in edits {
            let names = [subject.to_string(), if is_type { TYPE } else { "p" }.into(), object.to_string()];
            if is_present {
                graph.insert(as_triple(&names));
                expected.insert(names);
            } else {
                graph.remove(as_triple(&names));
                expected.remove(&names);
            }
            for id in 0..graph.get_entities().len() as u32 {
                graph.release_unused_entity(EntityId(id));
                let is_used = graph.get_facts().iter().any(|fact| fact.get_entities().contains(&EntityId(id)));
                assert_eq!(graph.get_entities().is_vacant(id), !is_used);
            }
            assert_eq!(expected, graph.iter_triples().map(|triple| triple.map(String::from)).collect());
        }
    }
}
