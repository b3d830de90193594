//! Equation 5 in exact arithmetic.
//!
//! Only entities store a state. The state of a pair follows from its edges and from its entities'
//! messages, so it is computed on demand, in the same way for pair nodes and read-only pairs.

use std::ops::Range;
use std::sync::Arc;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, Zip, s};
use rayon::prelude::*;
use rgr_graph::{EntityId, Index};
use rgr_tensor::vectorised;

use super::inference_graph::{InferenceGraph, Pair};
use super::network::{NodeKind, PaperNetwork, WeightBlock};
use crate::error::Error;
use crate::fixed_point::FIXED_POINT_STEP;

/// Nodes computed together: enough for a fast dense product, few enough for the cache.
pub(super) const BATCH_SIZE: usize = 128;

/// The input of one layer, by entity. Fixed-point values up to 1 are exact in `f32`.
#[derive(Clone)]
struct LayerInput {
    states: Array2<f32>,
    /// The message from an entity to the pairs whose subject it is.
    subject_messages: Array2<f32>,
    /// The message from an entity to the pairs whose object it is.
    object_messages: Array2<f32>,
}

pub(super) struct PaperScorer {
    pub network: Arc<PaperNetwork>,
    pub index: Index,
    pub graph: InferenceGraph,
    inputs: Vec<LayerInput>,
}

fn gather_rows(states: &Array2<f32>, entities: &[EntityId]) -> Array2<f64> {
    let mut gathered = Array2::zeros((entities.len(), states.ncols()));
    for (mut row, entity) in gathered.rows_mut().into_iter().zip(entities) {
        row.zip_mut_with(&states.row(entity.as_index()), |out, &value| *out = value.into());
    }
    gathered
}

fn resize_rows(matrix: &mut Array2<f32>, row_count: usize) {
    let shape = (row_count, matrix.ncols());
    let mut values = std::mem::take(matrix).into_raw_vec_and_offset().0;
    values.resize(row_count * shape.1, 0.0);
    *matrix = Array2::from_shape_vec(shape, values).expect("values was resized to the shape");
}

vectorised! {
    /// The clipped ReLU, rounded down to fixed point. No sum is negative.
    fn apply_activation(mut sums: Array2<f64>) -> Array2<f64> {
        for sum in sums.as_slice_memory_order_mut().into_iter().flatten() {
            *sum = (sum.min(1.0) / FIXED_POINT_STEP).floor() * FIXED_POINT_STEP;
        }
        sums
    }
}

vectorised! {
    /// `sums += inputs · weights`. The arithmetic is exact, so the dense and sparse branches agree.
    fn add_product(sums: &mut Array2<f64>, inputs: &Array2<f64>, weights: ArrayView2<'_, f64>) {
        let nonzero_count = inputs.fold(0, |count, &input| count + usize::from(input != 0.0));
        if weights.ncols() == 1 || (inputs.nrows() >= 8 && 4 * nonzero_count > inputs.len()) {
            return general_mat_mul(1.0, inputs, &weights, 1.0, sums);
        }
        for (mut sums, inputs) in sums.rows_mut().into_iter().zip(inputs.rows()) {
            let sums = sums.as_slice_mut().unwrap_or_default();
            for (body, &input) in inputs.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
                for (sum, weight) in sums.iter_mut().zip(weights.row(body).to_slice().unwrap_or_default()) {
                    *sum += input * weight;
                }
            }
        }
    }
}

impl PaperScorer {
    pub fn new(network: Arc<PaperNetwork>, index: Index) -> Result<Self, Error> {
        let graph = InferenceGraph::new(&index, network.get_hop_count())?;
        let counts = network.get_predicate_counts();
        let empty = LayerInput {
            states: Array2::zeros((0, counts.classes)),
            subject_messages: Array2::zeros((0, counts.relations)),
            object_messages: Array2::zeros((0, counts.relations)),
        };
        let inputs = vec![empty; network.get_layers().len()];
        let mut scorer = Self { network, index, graph, inputs };
        scorer.add_new_entities();
        Ok(scorer)
    }

    /// Computes the states of the entities in the index that have none yet.
    pub fn add_new_entities(&mut self) {
        let entities: Vec<_> =
            self.index.get_entities().skip(self.inputs[0].states.nrows()).collect();
        for LayerInput { states, subject_messages, object_messages } in &mut self.inputs {
            for matrix in [states, subject_messages, object_messages] {
                resize_rows(matrix, self.index.get_entity_count());
            }
        }
        (0..self.inputs.len()).for_each(|layer| drop(self.refresh_inputs(&entities, layer)));
    }

    /// Recomputes the input of `layer` for `entities`. Returns those whose state changed.
    pub fn refresh_inputs(&mut self, entities: &[EntityId], layer: usize) -> Vec<EntityId> {
        let mut changed = Vec::new();
        for chunk in entities.chunks(16 * BATCH_SIZE * rayon::current_num_threads()) {
            let batches = chunk.par_chunks(BATCH_SIZE);
            let computed: Vec<_> = batches.map(|batch| self.compute_input(batch, layer)).collect();
            let LayerInput { states, subject_messages, object_messages } = &mut self.inputs[layer];
            for (batch, new) in chunk.chunks(BATCH_SIZE).zip(computed) {
                for (row, &entity) in batch.iter().enumerate() {
                    let id = entity.as_index();
                    changed.extend((states.row(id) != new.states.row(row)).then_some(entity));
                    states.row_mut(id).assign(&new.states.row(row));
                    subject_messages.row_mut(id).assign(&new.subject_messages.row(row));
                    object_messages.row_mut(id).assign(&new.object_messages.row(row));
                }
            }
        }
        changed
    }

    fn compute_input(&self, entities: &[EntityId], layer: usize) -> LayerInput {
        let states = self.compute_entity_states(entities, layer);
        let blocks = &self.network.get_layers()[layer].blocks;
        let compute_messages = |block: WeightBlock| {
            let mut sums = Array2::zeros((entities.len(), self.count_relations()));
            add_product(&mut sums, &states, blocks[block as usize].view());
            apply_activation(sums).mapv(|value| value as f32)
        };
        LayerInput {
            subject_messages: compute_messages(WeightBlock::PairFromSubject),
            object_messages: compute_messages(WeightBlock::PairFromObject),
            states: states.mapv(|value| value as f32),
        }
    }

    pub fn count_relations(&self) -> usize {
        self.network.get_predicate_counts().relations
    }

    /// The states of `pairs` and of their inverses after `depth` layers.
    fn compute_pair_states(&self, pairs: &[Pair], depth: usize) -> [Array2<f64>; 2] {
        let width = self.count_relations();
        let mut states = [(); 2].map(|()| Array2::zeros((pairs.len(), width)));
        for (row, &(subject, object)) in pairs.iter().enumerate() {
            for directed in self.graph.find_relations(subject, object) {
                states[usize::from(!directed.is_forward())]
                    [(row, directed.get_relation().as_index())] = 1.0;
            }
        }
        let inverses: Vec<_> = pairs.iter().map(|&(subject, object)| (object, subject)).collect();
        (0..depth).fold(states, |[forward, inverse], layer| {
            [
                self.apply_pair_layer(layer, pairs, &forward, &inverse, 0..width),
                self.apply_pair_layer(layer, &inverses, &inverse, &forward, 0..width),
            ]
        })
    }

    /// The output of `layer` for `pairs`, restricted to the relations `heads`.
    fn apply_pair_layer(
        &self,
        layer: usize,
        pairs: &[Pair],
        states: &Array2<f64>,
        inverse_states: &Array2<f64>,
        heads: Range<usize>,
    ) -> Array2<f64> {
        let (weights, columns) = (&self.network.get_layers()[layer], s![.., heads.clone()]);
        let bias = weights.biases[NodeKind::Pair as usize].slice(s![heads.clone()]);
        let subjects = self.inputs[layer].subject_messages.slice(columns);
        let objects = self.inputs[layer].object_messages.slice(columns);
        let mut sums = Array2::zeros((pairs.len(), heads.len()));
        for (row, (subject, object)) in sums.rows_mut().into_iter().zip(pairs) {
            Zip::from(row)
                .and(bias)
                .and(subjects.row(subject.as_index()))
                .and(objects.row(object.as_index()))
                .for_each(|sum, bias, &subject, &object| {
                    *sum = bias + f64::from(subject) + f64::from(object)
                });
        }
        let get_block = |block: WeightBlock| weights.blocks[block as usize].slice(columns);
        add_product(&mut sums, states, get_block(WeightBlock::PairFromSelf));
        add_product(&mut sums, inverse_states, get_block(WeightBlock::PairFromInverse));
        apply_activation(sums)
    }

    pub fn score_pairs(&self, pairs: &[Pair], heads: Range<usize>) -> Array2<f64> {
        let last_layer = self.inputs.len() - 1;
        let [forward, inverse] = self.compute_pair_states(pairs, last_layer);
        self.apply_pair_layer(last_layer, pairs, &forward, &inverse, heads)
    }

    /// The pair nodes with these subjects, and for each the index of its subject in `subjects`.
    pub fn find_pair_nodes(&self, subjects: &[EntityId]) -> (Vec<Pair>, Vec<usize>) {
        let nodes = subjects.iter().enumerate().flat_map(|(row, &subject)| {
            self.graph.pair_objects[subject.as_index()]
                .iter()
                .map(move |&object| ((subject, object), row))
        });
        nodes.unzip()
    }

    /// The states of `entities` after `depth` layers.
    fn compute_entity_states(&self, entities: &[EntityId], depth: usize) -> Array2<f64> {
        let new_zeros = |width| Array2::zeros((entities.len(), width));
        let counts = self.network.get_predicate_counts();
        let mut sums = new_zeros(counts.classes);
        let Some(layer) = depth.checked_sub(1).filter(|_| counts.classes > 0) else {
            for (row, &entity) in entities.iter().enumerate() {
                for class in self.index.get_classes(entity) {
                    sums[(row, class.as_index())] = 1.0;
                }
            }
            return sums;
        };
        let (states, mut neighbours) = (&self.inputs[layer].states, new_zeros(counts.classes));
        let (mut outgoing, mut incoming) =
            (new_zeros(counts.relations), new_zeros(counts.relations));
        let (pairs, subject_rows) = self.find_pair_nodes(entities);
        for (pairs, rows) in pairs.chunks(BATCH_SIZE).zip(subject_rows.chunks(BATCH_SIZE)) {
            let [forward, inverse] = self.compute_pair_states(pairs, layer);
            for (pair_index, (&row, (_, object))) in rows.iter().zip(pairs).enumerate() {
                let state = states.row(object.as_index());
                neighbours
                    .row_mut(row)
                    .zip_mut_with(&state, |sum, &value| *sum += f64::from(value));
                outgoing.row_mut(row).scaled_add(1.0, &forward.row(pair_index));
                incoming.row_mut(row).scaled_add(1.0, &inverse.row(pair_index));
            }
        }
        let weights = &self.network.get_layers()[layer];
        sums += &weights.biases[NodeKind::Entity as usize];
        for (block, inputs) in [
            (WeightBlock::EntityFromSelf, gather_rows(states, entities)),
            (WeightBlock::EntityFromNeighbours, neighbours),
            (WeightBlock::EntityAsSubject, outgoing),
            (WeightBlock::EntityAsObject, incoming),
        ] {
            add_product(&mut sums, &inputs, weights.blocks[block as usize].view());
        }
        apply_activation(sums)
    }

    pub fn score_entities(&self, entities: &[EntityId]) -> Array2<f64> {
        self.compute_entity_states(entities, self.inputs.len())
    }
}
