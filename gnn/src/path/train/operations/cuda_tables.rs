//! A training set on a GPU: all predicates in flat tables and block-diagonal sparse matrices.
//!
//! Every index is a running length of a table, or a column that transposition has checked, so
//! kernels rely on the tables and check only their other operands.

use rayon::prelude::*;
use rgr_tensor::{
    CsrStructure, Cuda, CudaCsrBuilder, Device, DeviceCsr, DeviceError, Entry, Matrix, Result,
};

use super::kernels::KERNELS;
use crate::path::train::context::TrainingContext;
use crate::path::train::layout::{CONSTANT_INDICES, SCALE_INDEX};
use crate::path::train::predicate_data::PredicateData;
use crate::path::train::training_set::TrainingSet;

/// A training set, with its tables if the device is a GPU.
pub struct DeviceTrainingSet<'a> {
    pub(in crate::path::train) host: &'a TrainingSet<'a>,
    tables: Option<CudaTables>,
}

impl<'a> DeviceTrainingSet<'a> {
    pub(in crate::path::train) fn new(device: &Device, host: &'a TrainingSet<'a>) -> Result<Self> {
        device.load_kernels(&KERNELS)?;
        let Device::Cuda(gpu) = device else { return Ok(Self { host, tables: None }) };
        Ok(Self { host, tables: Some(CudaTables::new(gpu, host)?) })
    }

    pub(super) fn get_tables(&self) -> Result<&CudaTables> {
        self.tables.as_ref().ok_or(DeviceError::WrongDevice { operation: "CUDA", operand: "data" })
    }
}

/// A sparse matrix and its transpose.
#[derive(Default)]
pub(super) struct WithTranspose<T> {
    pub matrix: T,
    pub transposed: T,
}

impl WithTranspose<CudaCsrBuilder> {
    /// Appends a diagonal block, whose values start at `slot`.
    fn append_block(&mut self, block: &WithTranspose<CsrStructure>, slot: u32) {
        let (row, column) = (self.matrix.row_count() as u32, self.transposed.row_count() as u32);
        self.matrix.append_rows(&block.matrix, Entry { column, slot });
        self.transposed.append_rows(&block.transposed, Entry { column: row, slot });
    }

    fn upload_both(self, gpu: &Cuda) -> Result<WithTranspose<DeviceCsr>> {
        let matrix = self.matrix.upload_csr(gpu)?;
        Ok(WithTranspose { matrix, transposed: self.transposed.upload_csr(gpu)? })
    }
}

pub(super) struct CudaTables {
    /// For each rule row, the inputs of the MLP and the logarithm of the confidence.
    pub rule_inputs: Matrix,
    pub log_confidences: Matrix,
    /// For each rule: its predicate, its row, its leave-one-out row and its length.
    pub rules: Matrix<u32>,
    /// Predicates × rules.
    pub predicate_rules: DeviceCsr,
    /// For each linear weight, its group and the bits of its factor.
    pub priors: Matrix<u32>,
    /// Candidates × linear weights and cells × linear weights, with slots into `feature_values`.
    pub candidate_features: WithTranspose<DeviceCsr>,
    pub cell_features: WithTranspose<DeviceCsr>,
    pub feature_values: Matrix,
    /// Cells × rule rows.
    pub cell_rules: WithTranspose<DeviceCsr>,
    /// Cells × candidates, with one entry in each row.
    pub cell_candidates: WithTranspose<DeviceCsr>,
    /// Queries × the candidates that they exclude.
    pub excluded: WithTranspose<DeviceCsr>,
    /// For each candidate, its batch and its weight in the background.
    pub candidate_batches: Matrix<u32>,
    pub background: Matrix,
    /// For each query, its batch, and the cell boundaries of its training answers, validation
    /// answers and negatives.
    pub query_batches: Matrix<u32>,
    pub query_bounds: Matrix<u32>,
    /// For each cell, its weight. That of an answer includes the weight of its query.
    pub cell_weights: Matrix,
    /// For each batch, the range of its background candidates and that of its queries.
    pub background_ranges: Matrix<u32>,
    pub query_ranges: Matrix<u32>,
    /// For each batch, the index of its α among the linear weights.
    pub scale_indices: Matrix<u32>,
    /// The range of all batches.
    pub batch_range: Matrix<u32>,
}

/// The host copy of the query tables of [`CudaTables`], for one predicate or for several.
#[derive(Default)]
struct HostTables<S> {
    candidate_features: WithTranspose<S>,
    cell_features: WithTranspose<S>,
    cell_rules: WithTranspose<S>,
    cell_candidates: WithTranspose<S>,
    excluded: WithTranspose<S>,
    feature_values: Vec<f32>,
    candidate_batches: Vec<u32>,
    background: Vec<f32>,
    query_batches: Vec<u32>,
    query_bounds: Vec<[u32; 4]>,
    cell_weights: Vec<f32>,
    background_ranges: Vec<[u32; 2]>,
    query_ranges: Vec<[u32; 2]>,
}

fn to_entry(column: usize) -> Entry {
    Entry { column: column as u32, slot: 0 }
}

/// Appends the non-zero `entries` as a row of `matrix`, and their values to `values`.
fn push_features(
    matrix: &mut CsrStructure,
    values: &mut Vec<f32>,
    entries: impl Iterator<Item = (usize, f32)>,
) {
    matrix.push_row(entries.filter(|&(_, value)| value != 0.0).map(|(column, value)| {
        values.push(value);
        Entry { column: column as u32, slot: values.len() as u32 - 1 }
    }));
}

fn append_shifted<const N: usize>(all: &mut Vec<[u32; N]>, rows: Vec<[u32; N]>, offset: usize) {
    all.extend(rows.into_iter().map(|row| row.map(|index| index + offset as u32)));
}

impl HostTables<CsrStructure> {
    fn from_predicate(context: &TrainingContext, data: &PredicateData) -> Result<Self> {
        let mut tables = Self::default();
        (0..data.batches.len()).for_each(|argument| tables.add_batch(context, data, argument));
        for (sparse, column_count) in [
            (&mut tables.candidate_features, data.layout.priors.len()),
            (&mut tables.cell_features, data.layout.priors.len()),
            (&mut tables.cell_rules, 2 * data.rules.len()),
            (&mut tables.cell_candidates, tables.background.len()),
            (&mut tables.excluded, tables.background.len()),
        ] {
            sparse.transposed = sparse.matrix.to_transposed(column_count)?;
        }
        Ok(tables)
    }

    fn add_batch(&mut self, context: &TrainingContext, data: &PredicateData, argument: usize) {
        let (batch, layout) = (&data.batches[argument], &data.layout.arguments[argument]);
        let (first_candidate, first_query) = (self.background.len(), self.query_batches.len());
        for candidate in &batch.candidates {
            let features = context.entity_features[candidate.entity.as_index()].iter().filter_map(
                |&(feature, value)| {
                    let column = layout.get_feature_range().start
                        + 2 * layout.features.binary_search(&feature).ok()?;
                    Some([(column, 1.0), (column + 1, value)])
                },
            );
            let entries = layout.get_dense_range().zip(candidate.values).chain(features.flatten());
            push_features(&mut self.candidate_features.matrix, &mut self.feature_values, entries);
            self.candidate_batches.push(argument as u32);
        }
        for query in &batch.queries {
            let training_count = if query.is_validation { 0 } else { query.answer_count };
            let bounds = [0, training_count, query.answer_count, query.cells.len()];
            self.query_bounds.push(bounds.map(|bound| (self.cell_weights.len() + bound) as u32));
            self.query_batches.push(argument as u32);
            let excluded = query.excluded.iter().map(|&index| first_candidate + index as usize);
            self.excluded.matrix.push_row(excluded.map(to_entry));
            for (rank, index) in query.cells.clone().enumerate() {
                let cell = &batch.cells[index];
                self.cell_rules
                    .matrix
                    .push_row(batch.rules[index].iter().map(|&row| to_entry(row.into())));
                let denials = batch.denials[index]
                    .iter()
                    .map(|&denial| (data.layout.get_denial_start() + usize::from(denial), -1.0));
                push_features(
                    &mut self.cell_features.matrix,
                    &mut self.feature_values,
                    CONSTANT_INDICES.zip(cell.constants).chain(denials),
                );
                self.cell_candidates
                    .matrix
                    .push_row([to_entry(first_candidate + cell.candidate as usize)]);
                self.cell_weights
                    .push(cell.weight * if rank < query.answer_count { query.weight } else { 1.0 });
            }
        }
        self.background.extend(&batch.background);
        self.background_ranges.push([first_candidate as u32, self.background.len() as u32]);
        self.query_ranges.push([first_query as u32, self.query_batches.len() as u32]);
        self.background.resize(self.candidate_batches.len(), 0.0);
    }
}

impl HostTables<CudaCsrBuilder> {
    fn append_predicate(&mut self, part: HostTables<CsrStructure>) {
        let blocks = [
            (
                &mut self.candidate_features,
                &part.candidate_features,
                self.feature_values.len() as u32,
            ),
            (&mut self.cell_features, &part.cell_features, self.feature_values.len() as u32),
            (&mut self.cell_rules, &part.cell_rules, 0),
            (&mut self.cell_candidates, &part.cell_candidates, 0),
            (&mut self.excluded, &part.excluded, 0),
        ];
        blocks.into_par_iter().for_each(|(all, block, slot)| all.append_block(block, slot));
        let first_batch = self.query_ranges.len() as u32;
        append_shifted(&mut self.query_bounds, part.query_bounds, self.cell_weights.len());
        append_shifted(&mut self.background_ranges, part.background_ranges, self.background.len());
        append_shifted(&mut self.query_ranges, part.query_ranges, self.query_batches.len());
        self.candidate_batches.extend(part.candidate_batches.iter().map(|id| id + first_batch));
        self.query_batches.extend(part.query_batches.iter().map(|id| id + first_batch));
        self.feature_values.extend(part.feature_values);
        self.background.extend(part.background);
        self.cell_weights.extend(part.cell_weights);
    }
}

impl CudaTables {
    fn new(gpu: &Cuda, set: &TrainingSet) -> Result<Self> {
        let mut host = HostTables::<CudaCsrBuilder>::default();
        // In chunks, because a `CsrStructure` takes twice the memory of its GPU layout.
        for chunk in set.predicates.chunks(rayon::current_num_threads()) {
            let parts = chunk.par_iter().map(|data| HostTables::from_predicate(set.context, data));
            for part in parts.collect::<Result<Vec<_>>>()? {
                host.append_predicate(part);
            }
        }
        let (mut rules, mut predicate_rules) = (Vec::new(), CsrStructure::default());
        let mut scale_indices = Vec::new();
        let (mut rule_inputs, mut log_confidences, mut priors) = (vec![], vec![], vec![]);
        for (predicate, data) in set.predicates.iter().enumerate() {
            let range = set.get_rule_range(predicate);
            let rows = range.clone().zip(&data.rules.lengths);
            let rows = rows.map(|(rule, &length)| {
                [predicate, range.start + rule, range.end + rule, length.into()]
            });
            rules.extend(rows.map(|row| row.map(|index| index as u32)));
            scale_indices.extend(
                data.batches
                    .iter()
                    .map(|_| (set.get_linear_range(predicate).start + SCALE_INDEX) as u32),
            );
            predicate_rules.push_row(range.map(to_entry));
            rule_inputs.extend_from_slice(&data.rules.inputs);
            log_confidences.extend_from_slice(&data.rules.log_confidences);
            priors.extend(
                data.layout.priors.iter().map(|prior| [prior.group as u32, prior.factor.to_bits()]),
            );
        }
        Ok(Self {
            rule_inputs: gpu.upload_rows(&rule_inputs)?,
            log_confidences: gpu.upload_column(&log_confidences)?,
            rules: gpu.upload_rows(&rules)?,
            predicate_rules: Device::Cuda(gpu.clone()).upload_csr(predicate_rules)?,
            priors: gpu.upload_rows(&priors)?,
            candidate_features: host.candidate_features.upload_both(gpu)?,
            cell_features: host.cell_features.upload_both(gpu)?,
            scale_indices: gpu.upload_column(&scale_indices)?,
            feature_values: gpu.upload_column(&host.feature_values)?,
            cell_rules: host.cell_rules.upload_both(gpu)?,
            cell_candidates: host.cell_candidates.upload_both(gpu)?,
            excluded: host.excluded.upload_both(gpu)?,
            candidate_batches: gpu.upload_column(&host.candidate_batches)?,
            background: gpu.upload_column(&host.background)?,
            query_batches: gpu.upload_column(&host.query_batches)?,
            query_bounds: gpu.upload_rows(&host.query_bounds)?,
            cell_weights: gpu.upload_column(&host.cell_weights)?,
            background_ranges: gpu.upload_rows(&host.background_ranges)?,
            query_ranges: gpu.upload_rows(&host.query_ranges)?,
            batch_range: gpu.upload_rows(&[[0, host.query_ranges.len() as u32]])?,
        })
    }
}
