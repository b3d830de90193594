//! A training example that hides its answers, against the graph without those answers.

use std::collections::BTreeMap;

use rand::seq::IteratorRandom;
use rgr_graph::{DirectedRelation, EdgeMask, EntityId, Fact, Facts, Index, Walker};
use rgr_tensor::create_rng;

use super::{create_candidates, create_known_graph, generate_facts, list_paths};
use crate::path::train::context::{QueryKind, TrainingContext};
use crate::path::train::examples::Example;
use crate::path::train::query_sampler::QuerySampler;
use crate::path::train::task::PathTask;
use crate::path::trie::Trie;

const ENTITY_COUNT: u32 = 12;

/// Some of the answers of one query.
struct HiddenAnswers {
    source: EntityId,
    relation: DirectedRelation,
    answers: Vec<EntityId>,
}

/// Calls `visit` with random graphs, some answers of each of their queries, and the rest of the graph.
fn visit_queries(mut visit: impl FnMut(&Facts, &HiddenAnswers, &Facts)) {
    for seed in 0..6 {
        let facts = [generate_facts(ENTITY_COUNT, seed), generate_facts(ENTITY_COUNT, seed + 100)];
        let facts = Facts::new(ENTITY_COUNT as usize, facts.concat());
        let (index, mut rng) = (Index::new(&facts), create_rng(seed, 1));
        for source in index.get_entities() {
            for (relation, targets) in index.get_relations(source) {
                let count = 1 + source.as_index() % 2;
                let mut answers = targets.iter().copied().choose_multiple(&mut rng, count);
                answers.sort_unstable();
                let is_hidden = |fact| {
                    answers.iter().any(|&it| fact == Fact::Edge(relation.to_edge(source, it)))
                };
                let remaining = facts.filter_facts(|fact| !is_hidden(fact));
                visit(&facts, &HiddenAnswers { source, relation, answers }, &remaining);
            }
        }
    }
}

#[test]
fn a_masked_walk_equals_a_walk_without_the_hidden_edges() {
    let (trie, mut walker) = (Trie::new(list_paths(4).into_iter(), true), Walker::default());
    let mut changed_count = 0;
    visit_queries(|facts, &HiddenAnswers { source, relation, .. }, remaining| {
        let [index, remaining] = [facts, remaining].map(Index::new);
        let mask = EdgeMask { relation, visible: remaining.get_neighbours(source, relation) };
        let [actual, expected, unmasked] =
            [(&index, Some(mask)), (&remaining, None), (&index, None)].map(|(index, mask)| {
                let mut matches = Vec::new();
                trie.match_rules(&mut walker, index, source, mask, |rule, targets| {
                    matches.extend(targets.iter().map(|&target| (rule, target)));
                });
                matches.sort_unstable();
                matches
            });
        assert_eq!(actual, expected, "{source:?}, {mask:?}");
        changed_count += usize::from(actual != unmasked);
    });
    assert!(changed_count > 100);
}

/// The terms of one answer or negative.
#[derive(Debug)]
struct CellTerms {
    rules: Vec<u16>,
    denials: Vec<u16>,
    constants: [f32; 4],
    values: Vec<f32>,
}

/// The terms of the answers and of all negatives that a rule matches.
fn collect_cells(facts: &Facts, hidden: &HiddenAnswers) -> BTreeMap<EntityId, CellTerms> {
    let paths = list_paths(3);
    let task = PathTask {
        index: &Index::new(facts),
        known_graph: Some(&create_known_graph(facts)),
        relation_rules: &create_candidates(paths.iter().copied()),
        class_rules: &[vec![], vec![]],
        counted_subjects: &[false; ENTITY_COUNT as usize],
        validation: &[],
        initial_model: None,
        seed: 0,
    };
    let (context, rng) = (TrainingContext::new(task), &mut create_rng(0, 0));
    let (kind, importance) = (QueryKind::Targets(hidden.relation), vec![1.0; paths.len()]);
    let entity_importance = &importance[..ENTITY_COUNT as usize];
    let mut sampler = QuerySampler::new(&context, kind, &importance, entity_importance, 100, rng);
    let answers = hidden.answers.iter().map(|&answer| (answer, 1.0)).collect();
    let example = Example { source: hidden.source, weight: 1.0, answers, is_validation: false };
    // Examples of one source share their walks.
    sampler.match_rules(&Example { answers: Vec::new(), ..example });
    sampler.match_rules(&example);
    let index_denial = |denial| match denial {
        crate::Denial::Disjoint(other) => Some(1 + other.0 as u16),
        _ => Some(0),
    };
    sampler.add_query(&example, 100, index_denial, rng);
    let (batch, mut cells) = (sampler.batch, BTreeMap::new());
    for (index, cell) in batch.cells.iter().enumerate() {
        let candidate = batch.candidates[cell.candidate as usize];
        let [mut rules, denials] = [&batch.rules, &batch.denials].map(|rows| rows[index].to_vec());
        rules.sort_unstable();
        let values = candidate.values.into();
        // Without its edge, an answer is sampled again as a negative, whose cell has its terms.
        let terms = CellTerms { rules, denials, constants: cell.constants, values };
        cells.insert(candidate.entity, terms);
    }
    cells
}

#[test]
fn a_masked_example_has_the_terms_of_the_graph_without_its_answers() {
    let mut pooled_counts = [0; 2];
    visit_queries(|facts, hidden @ &HiddenAnswers { source, relation, ref answers }, remaining| {
        let [actual, expected] = [facts, remaining].map(|facts| collect_cells(facts, hidden));
        let has_edge = |from, to| facts.contains(Fact::Edge(relation.to_edge(from, to)));
        assert!(answers.iter().all(|answer| actual.contains_key(answer)));
        for (&target, expected) in expected.iter().filter(|&(&target, _)| target != source) {
            let actual = &actual[&target];
            let message = format!("{source:?} {relation:?} {target:?} without {answers:?}");
            assert_eq!(
                (&actual.rules, &actual.denials),
                (&expected.rules, &expected.denials),
                "{message}"
            );
            assert_eq!(actual.values, expected.values, "{message}");
            // Masking lowers supports and keeps body sizes. A hidden edge counts in the body size of
            // a matching rule if the source has a loop, or if the target has a hidden answer too.
            let is_size_stale =
                has_edge(source, source) || answers.iter().any(|&answer| has_edge(target, answer));
            if !is_size_stale {
                assert_eq!(actual.constants, expected.constants, "{message}");
                (0..2).for_each(|it| {
                    pooled_counts[it] += usize::from(actual.constants[2 * it] > 0.0)
                });
            }
        }
    });
    assert!(pooled_counts.iter().all(|&count| count > 100), "{pooled_counts:?}");
}
