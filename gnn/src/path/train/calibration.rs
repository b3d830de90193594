//! Stage 2: scales and biases that make a score comparable to a standard confidence.
//!
//! Every training fact is a positive example, scored as if it were left out. All other triples are
//! negative examples, of which an importance sample is used.

use rand::Rng;
use rayon::prelude::*;
use rgr_graph::EntityId;
use rgr_tensor::SeededRng;

use super::batch::{Candidate, QueryBatch};
use super::context::{PLACEHOLDER_ENTITY, QueryKind, TrainingContext};
use super::examples::Example as QueryExample;
use super::export::Calibration;
use super::importance::sample_by_importance;
use super::logistic::{Example, Regression, Vector};
use super::predicate_data::create_predicate_rng;
use super::query_sampler::QuerySampler;
use super::training_set::PredicateWeights;

/// The number of sampled subjects over all relations.
const SOURCE_BUDGET: usize = 40_000;
/// The number of negatives that a rule matches, and of those in the background: over all
/// predicates, and its range for one predicate.
const NEGATIVE_BUDGET: usize = 1_000_000;
const NEGATIVE_COUNTS: std::ops::RangeInclusive<usize> = 64..=4096;
/// The penalty on the distance of a predicate's three scales and its bias from the shared ones.
/// Scales that differ would change the ranking of stage 1.
const L2_PENALTY: Vector = [1000.0, 1000.0, 1000.0, 0.6];
/// The divisor of the fitted odds of the general weights, and of the known ones. Those score many
/// more facts near δ, and few such facts are true if the graph lacks them.
const ODDS_DIVISORS: [f32; 2] = [1.0, 1.5];

fn list_positives(context: &TrainingContext, weights: &PredicateWeights) -> Vec<Example> {
    let (data, mut examples) = (weights.data, Vec::new());
    for (&kind, batch) in data.query_kinds.iter().zip(&data.batches) {
        let queries = batch.queries.iter().filter(|query| query.is_left_out);
        let cells: Vec<_> = queries
            .flat_map(|query| {
                query.cells.clone().take(query.answer_count).map(move |cell| (query, cell))
            })
            .collect();
        let entity_terms =
            Vec::from_iter(data.query_kinds.iter().enumerate().map(|(argument, &answer_kind)| {
                let facts = cells.iter().map(|&(query, cell)| {
                    kind.to_fact(
                        query.source,
                        batch.candidates[batch.cells[cell].candidate as usize].entity,
                    )
                });
                let candidates = facts.map(|fact| {
                    Candidate::new(context, answer_kind, fact.get_entities()[argument], true)
                });
                weights.compute_entity_terms(context, argument, candidates)
            }));
        examples.extend(cells.iter().enumerate().map(|(index, &(query, cell))| Example {
            terms: [
                weights.compute_pair_term(batch, cell).logit,
                entity_terms[0][index],
                entity_terms.get(1).map_or(0.0, |it| it[index]),
            ],
            signed_weight: query.weight * batch.cells[cell].weight / data.batches.len() as f32,
        }));
    }
    examples
}

/// A sample of the false triples of one predicate, as queries for its last argument.
struct NegativeSample {
    batch: QueryBatch,
    /// The number of background entities to draw for each query.
    draw_count: usize,
    /// For each set of weights and argument, the term of each entity.
    entity_terms: Vec<Vec<Vec<f32>>>,
}

impl NegativeSample {
    fn new(
        context: &TrainingContext,
        variants: &[&PredicateWeights],
        source_count: usize,
        negative_count: usize,
        rng: &mut SeededRng,
    ) -> Self {
        let (data, entities) = (variants[0].data, context.task.index.get_entities());
        let candidates: Vec<Vec<_>> = data
            .query_kinds
            .iter()
            .map(|&kind| {
                entities.clone().map(|it| Candidate::new(context, kind, it, false)).collect()
            })
            .collect();
        let entity_terms = Vec::from_iter(variants.iter().map(|weights| {
            Vec::from_iter(candidates.iter().enumerate().map(|(argument, it)| {
                weights.compute_entity_terms(context, argument, it.iter().copied())
            }))
        }));
        let importance =
            Vec::from_iter(data.query_kinds.iter().enumerate().map(|(argument, &kind)| {
                compute_importance(
                    context,
                    kind,
                    entity_terms.iter().map(|terms| &terms[argument][..]),
                )
            }));
        let kind = data.query_kinds[candidates.len() - 1];
        let sources = match kind {
            QueryKind::Targets(_) => sample_by_importance(&importance[0], source_count, rng)
                .into_iter()
                .map(|(id, weight)| (EntityId(id as u32), weight))
                .collect(),
            QueryKind::Members(_) => vec![(PLACEHOLDER_ENTITY, 1.0)],
        };
        let budget = (negative_count / sources.len().max(1)).max(8);
        let strengths: Vec<_> = variants[0]
            .get_full_rules()
            .iter()
            .map(|[weight, boost]| weight * boost.min(20.0).exp() / 150.0)
            .collect();
        let mut sampler = QuerySampler::new(
            context,
            kind,
            &strengths,
            &importance[candidates.len() - 1],
            negative_count,
            rng,
        );
        for (source, weight) in sources {
            let example =
                QueryExample { source, weight, answers: Vec::new(), is_validation: false };
            sampler.match_rules(&example);
            sampler.add_query(&example, budget, |denial| data.layout.find_denial(denial), rng);
        }
        Self {
            draw_count: budget.min(sampler.batch.background.len()),
            batch: sampler.batch,
            entity_terms,
        }
    }

    fn list_negatives(
        &self,
        variant: usize,
        weights: &PredicateWeights,
        rng: &mut SeededRng,
    ) -> Vec<Example> {
        let (Self { batch, draw_count, .. }, terms, mut examples) =
            (self, &self.entity_terms[variant], Vec::new());
        let kind = weights.data.query_kinds[terms.len() - 1];
        for query in &batch.queries {
            let mut add_example = |pair_term: f32, candidate: usize, weight: f32| {
                let [subject, object] =
                    kind.to_fact(query.source, batch.candidates[candidate].entity).get_entities();
                let terms = [
                    pair_term,
                    terms[0][subject.as_index()],
                    terms.get(1).map_or(0.0, |it| it[object.as_index()]),
                ];
                examples.push(Example { terms, signed_weight: -query.weight * weight });
            };
            for cell in query.cells.clone() {
                add_example(
                    weights.compute_pair_term(batch, cell).logit,
                    batch.cells[cell].candidate as usize,
                    batch.cells[cell].weight,
                );
            }
            // A triple with a rule can be drawn again here without it. At that score it hardly counts.
            let (stride, offset) =
                (batch.background.len() as f64 / *draw_count as f64, rng.random::<f64>());
            for candidate in (0..*draw_count).map(|draw| ((draw as f64 + offset) * stride) as usize)
            {
                if candidate < batch.background.len()
                    && query.excluded.binary_search(&(candidate as u32)).is_err()
                {
                    add_example(0.0, candidate, batch.background[candidate] * stride as f32);
                }
            }
        }
        examples
    }
}

/// A mixture of distributions over the answers of `kind`: one that follows the facts of the graph,
/// and one for each list of terms. Those are half as steep as the score, so that unlikely entities
/// are drawn too.
fn compute_importance<'a>(
    context: &TrainingContext,
    kind: QueryKind,
    variants: impl ExactSizeIterator<Item = &'a [f32]>,
) -> Vec<f32> {
    let (feature, index, variant_count) =
        (kind.get_answer_feature(), context.task.index, variants.len() as f32);
    let mut mixture = vec![0.0; index.get_entity_count()];
    let holders = context
        .get_holders(feature)
        .iter()
        .map(|&it| (it, (feature.count_facts(index, it) as f32).sqrt()));
    let total: f32 = holders.clone().map(|(_, weight)| weight).sum();
    holders.for_each(|(holder, weight)| mixture[holder.as_index()] = weight / total);
    for terms in variants {
        let odds: Vec<_> = terms.iter().map(|term| (term / 2.0).clamp(-20.0, 20.0).exp()).collect();
        let total = odds.iter().sum::<f32>() * variant_count;
        mixture.iter_mut().zip(odds).for_each(|(sum, odds)| *sum += odds / total);
    }
    mixture
}

/// For each set of weights in `variants`, the calibration of each predicate.
pub(super) fn calibrate_predicates(
    context: &TrainingContext,
    variants: &[Vec<PredicateWeights>],
) -> Vec<Vec<Calibration>> {
    let predicate_count = variants[0].len();
    let negative_count = (NEGATIVE_BUDGET / predicate_count.max(1))
        .clamp(*NEGATIVE_COUNTS.start(), *NEGATIVE_COUNTS.end());
    let source_count = (SOURCE_BUDGET / predicate_count.max(1)).clamp(8, negative_count / 2);
    let list_examples = |predicate: usize| {
        let weights: Vec<_> = variants.iter().map(|all| &all[predicate]).collect();
        let mut rng = create_predicate_rng(context, weights[0].data.predicate, 2);
        let sample = NegativeSample::new(context, &weights, source_count, negative_count, &mut rng);
        Vec::from_iter(weights.iter().enumerate().map(|(variant, weights)| {
            [list_positives(context, weights), sample.list_negatives(variant, weights, &mut rng)]
                .concat()
        }))
    };
    let mut examples: Vec<_> =
        (0..predicate_count).into_par_iter().with_max_len(1).map(list_examples).collect();
    Vec::from_iter((0..variants.len()).map(|variant| {
        let groups: Vec<_> =
            examples.iter_mut().map(|all| std::mem::take(&mut all[variant])).collect();
        let fitted =
            Regression { groups: &groups, initial: [1.0, 0.5, 0.5, -10.0], precision: L2_PENALTY }
                .fit_coefficients();
        Vec::from_iter(fitted.into_iter().map(|coefficients| {
            let [pair_scale, subject_scale, object_scale, bias] = coefficients.map(|it| it as f32);
            let bias = bias - ODDS_DIVISORS[variant].ln();
            Calibration { pair_scale, argument_scales: [subject_scale, object_scale], bias }
        }))
    }))
}
