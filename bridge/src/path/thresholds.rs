//! Selects the path model's thresholds for triple classification.
//!
//! Its scores are calibrated against all triples, of which nearly all are false. With one random
//! negative for each positive, the best threshold is far below δ.

use rand::Rng;
use rand::seq::IteratorRandom;
use rgr_gnn::NegativeSampler;
use rgr_graph::{Fact, Facts};
use rgr_tensor::create_rng;

use crate::job::{MIN_VALIDATION_COUNT, TrainingJob};
use crate::metrics::find_best_threshold;
use crate::monotone::MonotoneModel;
use crate::thresholds::{ThresholdTable, compute_mean_degree};
use crate::{Error, Thresholds};

/// The maximum number of positives, for relation facts and for type facts each.
const MAX_POSITIVE_COUNT: usize = 1500;
const NEGATIVES_PER_POSITIVE: usize = 5;
/// Thresholds are chosen on subgraphs with these fractions of the edges, since scores and the best
/// threshold decrease with density.
const EDGE_FRACTIONS: [f64; 3] = [1.0, 0.5, 0.25];

fn is_edge(fact: Fact) -> bool {
    matches!(fact, Fact::Edge(_))
}

/// Maximises F1 on `validation`, with the weights for unknown entities. For a kind of fact of which it has too few, a further tenth of
/// `facts` is hidden, and the hidden facts are the positives.
pub(super) fn choose_thresholds(
    model: &dyn MonotoneModel,
    job: &TrainingJob,
    facts: &Facts,
    validation: &[Fact],
) -> Result<ThresholdTable, Error> {
    let mut rng = create_rng(job.options.seed, u64::MAX - 1);
    let sampler = NegativeSampler { known: facts, predicate_counts: model.count_predicates() };
    let held_out = Facts::new(facts.get_entity_count(), validation.iter().copied());
    let has_enough = |edges: bool| {
        validation.iter().filter(|&&fact| is_edge(fact) == edges).count() >= MIN_VALIDATION_COUNT
    };
    let [edge_scale, type_scale] = [true, false].map(|it| if has_enough(it) { 1.0 } else { 0.9 });
    let mut table = ThresholdTable::new();
    for fraction in EDGE_FRACTIONS {
        let seed = rng.random();
        let is_visible = |fact: Fact| {
            fact.hash_to_unit_interval(seed)
                < if is_edge(fact) { fraction * edge_scale } else { type_scale }
        };
        let scorer =
            model.bind_facts(&facts.filter_facts(is_visible), job.graph.get_vocabulary())?;
        let has_facts = |entity| scorer.get_index().iter_incident_facts(entity).next().is_some();
        let [relations, types] = [true, false].map(|edges| {
            let is_scorable = |&fact: &Fact| {
                is_edge(fact) == edges && fact.get_entities().into_iter().all(has_facts)
            };
            let hidden = match has_enough(edges) {
                true => &held_out,
                false => &facts.filter_facts(|fact| is_edge(fact) == edges && !is_visible(fact)),
            };
            let positives =
                hidden.iter().filter(is_scorable).choose_multiple(&mut rng, MAX_POSITIVE_COUNT);
            let negatives: Vec<_> = positives
                .iter()
                .flat_map(|&positive| [positive; NEGATIVES_PER_POSITIVE])
                .filter_map(|positive| sampler.sample_uniform(positive, &mut rng))
                .filter(|fact| is_scorable(fact) && !held_out.contains(*fact))
                .collect();
            let [positives, negatives] = [positives, negatives]
                .map(|facts| Vec::from_iter(scorer.score_facts(&facts).iter().map(|it| it.score)));
            find_best_threshold(&positives, &negatives).unwrap_or(job.options.delta)
        });
        table.push((compute_mean_degree(scorer.get_index()), Thresholds { relations, types }));
    }
    Ok(table)
}
