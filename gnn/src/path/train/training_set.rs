//! The training data of all relations or of all classes, and the terms of a sampled logit.

use std::cell::RefCell;
use std::ops::Range;

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::batch::{Candidate, QueryBatch};
use super::context::TrainingContext;
use super::examples::SampleBudget;
use super::layout::{CONSTANT_INDICES, SCALE_INDEX, WeightPrior};
use super::parameters::ScoreWeights;
use super::predicate_data::PredicateData;

pub(super) struct TrainingSet<'a> {
    pub context: &'a TrainingContext<'a>,
    pub predicates: Vec<PredicateData>,
    /// Whether a rule's weight is predicted from its statistics.
    pub is_guided: bool,
    /// The index of each predicate's first rule, then the number of rules.
    rule_offsets: Vec<usize>,
    /// The same for the linear weights.
    linear_offsets: Vec<usize>,
}

/// One predicate's part of the [`ScoreWeights`].
pub(super) struct PredicateWeights<'a> {
    pub data: &'a PredicateData,
    pub rules: &'a [[f32; 2]],
    pub linear: &'a [f32],
}

fn compute_offsets(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    lengths.chain([0]).scan(0, |sum, length| Some(std::mem::replace(sum, *sum + length))).collect()
}

fn split_values<'v>(
    mut values: &'v mut [f32],
    offsets: &[usize],
    factor: usize,
) -> Vec<&'v mut [f32]> {
    offsets
        .windows(2)
        .map(|pair| values.split_off_mut(..factor * (pair[1] - pair[0])).unwrap_or_default())
        .collect()
}

impl<'a> TrainingSet<'a> {
    pub fn new(
        context: &'a TrainingContext,
        predicate_count: usize,
        build_data: fn(&TrainingContext, usize, SampleBudget) -> PredicateData,
        is_guided: bool,
    ) -> Self {
        let (ids, budget) =
            ((0..predicate_count).into_par_iter().with_max_len(1), SampleBudget::new(context));
        let predicates: Vec<_> = ids.map(|id| build_data(context, id, budget)).collect();
        let rule_offsets = compute_offsets(predicates.iter().map(|data| data.rules.len()));
        let linear_offsets =
            compute_offsets(predicates.iter().map(|data| data.layout.priors.len()));
        Self { context, predicates, is_guided, rule_offsets, linear_offsets }
    }

    pub fn count_rules(&self) -> usize {
        self.rule_offsets[self.predicates.len()]
    }

    pub fn get_rule_range(&self, predicate: usize) -> Range<usize> {
        self.rule_offsets[predicate]..self.rule_offsets[predicate + 1]
    }

    pub fn get_linear_range(&self, predicate: usize) -> Range<usize> {
        self.linear_offsets[predicate]..self.linear_offsets[predicate + 1]
    }

    pub fn get_arity(&self) -> usize {
        self.predicates.first().map_or(1, |data| data.query_kinds.len())
    }

    pub fn iter_priors(&self) -> impl Iterator<Item = &WeightPrior> {
        self.predicates.iter().flat_map(|data| &data.layout.priors)
    }

    /// The shape of [`ScoreWeights::rules`].
    pub fn get_rule_shape(&self) -> (usize, usize) {
        (2 * self.count_rules(), 2)
    }

    /// The shape of [`ScoreWeights::linear`].
    pub fn get_linear_shape(&self) -> (usize, usize) {
        (self.linear_offsets[self.predicates.len()], 1)
    }

    /// Splits `values`, which has `values_per_rule` elements for each rule, by predicate.
    pub fn split_rules<'v>(
        &self,
        values: &'v mut [f32],
        values_per_rule: usize,
    ) -> Vec<&'v mut [f32]> {
        split_values(values, &self.rule_offsets, values_per_rule)
    }

    pub fn split_linear<'v>(&self, values: &'v mut [f32]) -> Vec<&'v mut [f32]> {
        split_values(values, &self.linear_offsets, 1)
    }

    pub fn split_weights<'w, M>(
        &'w self,
        weights: &'w ScoreWeights<M>,
        as_array: fn(&'w M) -> ArrayView2<'w, f32>,
    ) -> Vec<PredicateWeights<'w>> {
        let rules = as_array(&weights.rules).to_slice().unwrap_or_default().as_chunks().0;
        let linear = as_array(&weights.linear).to_slice().unwrap_or_default();
        Vec::from_iter(self.predicates.iter().enumerate().map(|(index, data)| PredicateWeights {
            data,
            rules: &rules[2 * self.rule_offsets[index]..2 * self.rule_offsets[index + 1]],
            linear: &linear[self.get_linear_range(index)],
        }))
    }
}

/// The terms of a cell's logit that depend on the pair.
#[derive(Clone, Copy)]
pub(super) struct PairTerm {
    /// 1 + Σ w, and its logarithm.
    pub mass: f32,
    pub log_mass: f32,
    pub logit: f32,
}

thread_local! {
    /// Two values for each feature. All are 0 between uses.
    static FEATURE_TABLE: RefCell<Vec<[f32; 2]>> = const { RefCell::new(Vec::new()) };
}

/// Runs `visit`, which must leave the table as it found it and not use the thread pool.
fn with_feature_table<T>(context: &TrainingContext, visit: impl FnOnce(&mut [[f32; 2]]) -> T) -> T {
    FEATURE_TABLE.with_borrow_mut(|table| {
        table.resize(table.len().max(context.feature_entities.len()), [0.0; 2]);
        visit(table)
    })
}

impl PredicateWeights<'_> {
    /// The rows of `rules` with no fact left out.
    pub fn get_full_rules(&self) -> &[[f32; 2]] {
        &self.rules[..self.data.rules.len()]
    }

    /// `[1 + Σ w, Σ β]` over `rows`.
    #[inline]
    fn sum_rules(&self, rows: &[u16]) -> [f32; 2] {
        let add_rule = |sums: [f32; 2], row: u16| {
            [0, 1].map(|lane| sums[lane] + self.rules[usize::from(row)][lane])
        };
        // Independent accumulators hide the latency of the additions.
        let (chunks, remainder) = rows.as_chunks::<4>();
        let add_chunk = |sums: [[f32; 2]; 4], rows: &[u16; 4]| {
            std::array::from_fn(|lane| add_rule(sums[lane], rows[lane]))
        };
        let [a, b, c, d] =
            chunks.iter().fold([[1.0, 0.0], [0.0; 2], [0.0; 2], [0.0; 2]], add_chunk);
        remainder
            .iter()
            .copied()
            .fold([0, 1].map(|lane| (a[lane] + b[lane]) + (c[lane] + d[lane])), add_rule)
    }

    #[inline]
    pub fn compute_pair_term(&self, batch: &QueryBatch, cell: usize) -> PairTerm {
        let [mass, boost] = self.sum_rules(&batch.rules[cell]);
        let constants = self.linear[CONSTANT_INDICES]
            .iter()
            .zip(batch.cells[cell].constants)
            .map(|(weight, value)| weight * value);
        let denial_weights = &self.linear[self.data.layout.get_denial_start()..];
        let conflict: f32 =
            batch.denials[cell].iter().map(|&denial| denial_weights[usize::from(denial)]).sum();
        let log_mass = mass.ln();
        PairTerm {
            mass,
            log_mass,
            logit: self.linear[SCALE_INDEX] * log_mass + boost + constants.sum::<f32>() - conflict,
        }
    }

    /// The term of each of `candidates` as this `argument`.
    pub fn compute_entity_terms(
        &self,
        context: &TrainingContext,
        argument: usize,
        candidates: impl Iterator<Item = Candidate>,
    ) -> Vec<f32> {
        let layout = &self.data.layout.arguments[argument];
        let (dense, weights) = (
            &self.linear[layout.get_dense_range()],
            self.linear[layout.get_feature_range()].as_chunks().0,
        );
        with_feature_table(context, |table| {
            layout
                .features
                .iter()
                .zip(weights)
                .for_each(|(&feature, &weights)| table[feature as usize] = weights);
            let terms = Vec::from_iter(candidates.map(|Candidate { entity, values }| {
                let features = context.entity_features[entity.as_index()].iter();
                let sparse = features.map(|&(feature, value)| {
                    table[feature as usize][0] + table[feature as usize][1] * value
                });
                sparse.sum::<f32>()
                    + dense.iter().zip(values).map(|(weight, value)| weight * value).sum::<f32>()
            }));
            layout.features.iter().for_each(|&feature| table[feature as usize] = [0.0; 2]);
            terms
        })
    }

    /// The backward pass of [`Self::compute_entity_terms`] for the candidates of `argument`'s batch.
    pub fn backpropagate_entity_terms(
        &self,
        context: &TrainingContext,
        argument: usize,
        grad_terms: &[f64],
        grad_linear: &mut [f32],
    ) {
        let (layout, candidates) =
            (&self.data.layout.arguments[argument], &self.data.batches[argument].candidates);
        let get_features =
            |candidate: &Candidate| &context.entity_features[candidate.entity.as_index()];
        with_feature_table(context, |table| {
            for (candidate, &gradient) in candidates.iter().zip(grad_terms) {
                let gradient = gradient as f32;
                grad_linear[layout.get_dense_range()]
                    .iter_mut()
                    .zip(candidate.values)
                    .for_each(|(sum, value)| *sum += gradient * value);
                for &(feature, value) in get_features(candidate) {
                    let sums = &mut table[feature as usize];
                    *sums = [sums[0] + gradient, sums[1] + gradient * value];
                }
            }
            let outputs = grad_linear[layout.get_feature_range()].as_chunks_mut().0.iter_mut();
            outputs
                .zip(&layout.features)
                .for_each(|(output, &feature)| *output = table[feature as usize]);
            if table.len() < 8 * candidates.len() {
                table.fill([0.0; 2]);
            } else {
                candidates
                    .iter()
                    .flat_map(get_features)
                    .for_each(|&(feature, _)| table[feature as usize] = [0.0; 2]);
            }
        });
    }
}
