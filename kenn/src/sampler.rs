//! The subgraph that the outputs of some nodes depend on, complete or sampled.
//!
//! A batch numbers its nodes so that each layer's targets are a prefix of its sources. A full batch
//! is built in the same way without a fanout limit, so it also omits the irrelevant nodes.

use std::ops::Range;

use ndarray::{ArrayView1, Axis};
use rand::{Rng, SeedableRng};
use rgr_graph::Rows;
use rgr_tensor::{CsrStructure, Device, DeviceCsr, Entry, Matrix, SeededRng};

use crate::error::Result;
use crate::grounding::{ClauseGroup, Scope};

const NO_ROW: u32 = u32::MAX;

/// A sparse matrix on a device.
pub(crate) struct SparseMatrix {
    pub csr: DeviceCsr,
    /// Has no rows unless the matrix was built for training.
    pub transposed: DeviceCsr,
    /// One row with the value of each slot. In an enhancer's hop, the scale of each target instead.
    pub values: Matrix,
}

impl SparseMatrix {
    /// Uploads `rows`, and their transpose if its row count is given.
    pub fn upload(
        device: &Device,
        rows: CsrStructure,
        values: &[f32],
        column_count: Option<usize>,
    ) -> Result<Self> {
        let transposed = column_count.map(|count| rows.to_transposed(count)).transpose()?;
        Ok(Self {
            csr: device.upload_csr(rows)?,
            transposed: device.upload_csr(transposed.unwrap_or_default())?,
            values: device.upload(ArrayView1::from(values).insert_axis(Axis(0)))?,
        })
    }
}

/// The neighbourhoods that one layer reads.
pub(crate) struct Hop {
    /// The targets' rows among the sources.
    pub targets: Range<usize>,
    pub source_count: usize,
    /// Targets by sources. A convolution has one matrix; enhancers have one for `x` and one for `y`
    /// of each binary clause group.
    pub adjacency: Vec<SparseMatrix>,
}

/// The undirected union of all relations, which a GCN or GAT reads.
pub(crate) struct UndirectedGraph {
    pub neighbours: Rows<u32>,
    /// `1 / sqrt(degree + 1)` for each node.
    pub normalisers: Vec<f32>,
}

/// Selects neighbours and assigns them rows in a batch.
pub(crate) struct Sampler {
    /// Maps a row to its node. Empty until a batch is started; until then, row `n` is node `n`.
    pub nodes: Vec<u32>,
    /// Maps a node to its row, or to `NO_ROW`.
    rows: Vec<u32>,
    node_count: usize,
    random: SeededRng,
    /// The maximum number of neighbours of a target in each adjacency matrix.
    pub fanout: usize,
    /// Whether the transposes for a backward pass are built.
    pub is_training: bool,
}

impl Sampler {
    pub fn new(node_count: usize, seed: u64, is_training: bool) -> Self {
        let (random, fanout) = (SeededRng::seed_from_u64(seed), usize::MAX);
        Self { nodes: Vec::new(), rows: Vec::new(), node_count, random, fanout, is_training }
    }

    /// Starts a batch whose first rows are the distinct `seed_nodes`.
    pub fn start_batch(&mut self, seed_nodes: &[u32]) {
        self.rows.resize(self.node_count, NO_ROW);
        self.nodes.drain(..).for_each(|node| self.rows[node as usize] = NO_ROW);
        seed_nodes.iter().for_each(|&node| _ = self.assign_row(node));
    }

    /// Returns the rows assigned so far.
    pub fn get_rows(&self) -> Range<usize> {
        0..if self.rows.is_empty() { self.node_count } else { self.nodes.len() }
    }

    fn get_node(&self, row: usize) -> usize {
        self.nodes.get(row).map_or(row, |&node| node as usize)
    }

    #[inline]
    fn assign_row(&mut self, node: u32) -> u32 {
        let Some(row) = self.rows.get_mut(node as usize) else { return node };
        if *row == NO_ROW {
            *row = self.nodes.len() as u32;
            self.nodes.push(node);
        }
        *row
    }

    /// Systematic sampling: at most `fanout` evenly spaced offsets in `span`, from a random start.
    fn sample_offsets(
        &mut self,
        span: Range<usize>,
    ) -> impl ExactSizeIterator<Item = usize> + use<> {
        let (degree, count) = (span.len(), span.len().min(self.fanout));
        let start = if count < degree { self.random.random_range(0..degree) } else { 0 };
        (0..count).map(move |index| {
            span.start + if count < degree { (index * degree + start) / count } else { index }
        })
    }

    fn upload_hop(
        &self,
        device: &Device,
        targets: Range<usize>,
        matrices: Vec<(CsrStructure, Vec<f32>)>,
    ) -> Result<Hop> {
        let source_count = self.get_rows().len();
        let adjacency = matrices.into_iter().map(|(rows, values)| {
            SparseMatrix::upload(device, rows, &values, self.is_training.then_some(source_count))
        });
        Ok(Hop { targets, source_count, adjacency: adjacency.collect::<Result<_>>()? })
    }

    /// Samples the hop of an enhancer layer. The changes of a node whose degree exceeds
    /// `hub_degree` are scaled by `hub_degree / degree`.
    pub fn sample_enhancer_hop(
        &mut self,
        device: &Device,
        groups: &[ClauseGroup],
        hub_degree: usize,
        targets: Range<usize>,
    ) -> Result<Hop> {
        let mut matrices = Vec::new();
        for group in groups {
            let Scope::Pairs(pair_indices, _) = &group.scope else { continue };
            for pairs in pair_indices {
                let (mut rows, mut scales) = (CsrStructure::default(), Vec::new());
                for row in targets.clone() {
                    let span = pairs.neighbours.get_span(self.get_node(row));
                    let offsets = self.sample_offsets(span.clone());
                    scales.push(span.len().min(hub_degree) as f32 / offsets.len().max(1) as f32);
                    rows.push_row(offsets.map(|offset| Entry {
                        column: self.assign_row(pairs.neighbours.get_items()[offset]),
                        slot: pairs.get_pair_id(offset),
                    }));
                }
                matrices.push((rows, scales));
            }
        }
        self.upload_hop(device, targets, matrices)
    }

    /// Samples the hop of a graph convolution (Kipf and Welling): each target aggregates itself and
    /// its neighbours, weighted by the normalisers of both nodes.
    pub fn sample_convolution_hop(
        &mut self,
        device: &Device,
        UndirectedGraph { neighbours, normalisers }: &UndirectedGraph,
        targets: Range<usize>,
    ) -> Result<Hop> {
        let (mut rows, mut weights) = (CsrStructure::default(), Vec::new());
        for row in targets.clone() {
            let node = self.get_node(row);
            let offsets = self.sample_offsets(neighbours.get_span(node));
            let scale = neighbours[node].len() as f32 / offsets.len().max(1) as f32;
            let sources = offsets.map(|offset| (neighbours.get_items()[offset], scale));
            let sources = [(node as u32, 1.0)].into_iter().chain(sources);
            rows.push_row(sources.map(|(source, scale)| {
                weights.push(scale * normalisers[node] * normalisers[source as usize]);
                Entry { column: self.assign_row(source), slot: weights.len() as u32 - 1 }
            }));
        }
        self.upload_hop(device, targets, vec![(rows, weights)])
    }

    /// Uploads, for each clause group with a node mask, a column that is 1 on its selected rows.
    pub fn upload_masks(
        &self,
        device: &Device,
        groups: &[ClauseGroup],
    ) -> Result<Vec<Option<Matrix>>> {
        let columns = groups.iter().map(|group| {
            let Scope::Nodes(Some(mask)) = &group.scope else { return Ok(None) };
            let column = Vec::from_iter(self.get_rows().map(|row| mask[self.get_node(row)].into()));
            Ok(Some(device.upload_column(&column)?))
        });
        columns.collect()
    }
}
