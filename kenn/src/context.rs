//! A graph with a model's clauses grounded on it, and its batches.

use ndarray::Array2;
use rayon::prelude::*;
use rgr_graph::Rows;
use rgr_graph::nodes::NodeGraph;
use rgr_tensor::{Device, Matrix};

use crate::clause_weights::is_disabled;
use crate::encoder::{BoundEncoder, EncodedFeatures};
use crate::enhancer_layer::GroundedClauses;
use crate::error::{KennError, Result};
use crate::grounding::{CERTAIN_PREACTIVATION, ClauseGroup, Domain, EdgeId, RelationEdges};
use crate::model::Model;
use crate::operations::KERNELS;
use crate::options::BaseArchitecture;
use crate::sampler::{Hop, Sampler, UndirectedGraph};

/// A graph with a model's clauses grounded on it.
pub(crate) struct GraphContext<'a> {
    pub device: &'a Device,
    pub graph: &'a NodeGraph,
    /// Defines the architecture. Its weights may be older than those in use.
    pub model: &'a Model,
    pub encoder: BoundEncoder<'a>,
    pub groups: Vec<ClauseGroup>,
    /// The groups whose clauses are all disabled. They are used only to measure satisfaction.
    pub disabled_groups: Vec<ClauseGroup>,
    /// Present for a GCN or GAT.
    pub undirected: Option<UndirectedGraph>,
}

/// All that the network reads to compute the outputs of some nodes.
pub(crate) struct NodeBatch {
    pub features: EncodedFeatures,
    /// A hop for each base layer of a GCN or GAT.
    pub convolution_hops: Vec<Hop>,
    /// A hop for each enhancer layer.
    pub enhancer_hops: Vec<Hop>,
    pub masks: Vec<Option<Matrix>>,
}

pub(crate) fn compute_edge_preactivation(graph: &NodeGraph, (relation, edge): EdgeId) -> f32 {
    let probability = graph.relations[relation].probabilities.as_ref().map_or(1.0, |all| all[edge]);
    (probability / (1.0 - probability)).ln().clamp(-CERTAIN_PREACTIVATION, CERTAIN_PREACTIVATION)
}

fn build_undirected_graph(domain: &Domain) -> UndirectedGraph {
    const NODES_PER_CHUNK: usize = 1 << 12;
    let pairs = domain.relations.iter().flat_map(|relation| relation.pairs);
    let pairs = pairs.filter(|&&pair| pair[0] != pair[1] && domain.is_visible(pair));
    let arcs = pairs.flat_map(|&[a, b]| [(a as usize, b), (b as usize, a)]);
    let (multigraph, mut neighbours) =
        (Rows::from_entries(domain.node_count, arcs), Rows::default());
    for start in (0..domain.node_count).step_by(NODES_PER_CHUNK) {
        let nodes = start..domain.node_count.min(start + NODES_PER_CHUNK);
        let rows = nodes.into_par_iter().map(|node| {
            let mut row = multigraph[node].to_vec();
            row.sort_unstable();
            row.dedup();
            row
        });
        rows.collect::<Vec<_>>().into_iter().for_each(|row| neighbours.push(row));
    }
    let normalisers = neighbours.iter().map(|row| (row.len() as f32 + 1.0).sqrt().recip());
    UndirectedGraph { normalisers: normalisers.collect(), neighbours }
}

impl<'a> GraphContext<'a> {
    /// Excludes the edges of the nodes that the mask `hidden_nodes` marks. It may be empty.
    pub fn new(
        device: &'a Device,
        model: &'a Model,
        graph: &'a NodeGraph,
        hidden_nodes: &[bool],
    ) -> Result<Self> {
        device.load_kernels(&KERNELS)?;
        let relations = Vec::from_iter(graph.relations.iter().map(|relation| RelationEdges {
            name: &relation.name,
            pairs: &relation.edges,
            is_uncertain: relation.probabilities.is_some(),
        }));
        let (node_count, classes, types) = (graph.nodes.len(), &model.classes, &graph.types[..]);
        let domain = Domain { node_count, classes, types, relations, hidden_nodes };
        let undirected =
            (model.base != BaseArchitecture::Mlp).then(|| build_undirected_graph(&domain));
        let mut groups = domain.ground_clauses(device, &model.knowledge)?;
        for group in &mut groups {
            group.load_edges(device, |edge| compute_edge_preactivation(graph, edge))?;
        }
        let (encoder, disabled_groups) = (model.encoder.bind_graph(graph)?, Vec::new());
        let mut context =
            Self { device, graph, model, encoder, groups, disabled_groups, undirected };
        context.disable_groups(&model.clause_weights);
        Ok(context)
    }

    /// Validates `model` and `graph`, and creates a context with all edges.
    pub fn for_inference(
        device: &'a Device,
        model: &'a Model,
        graph: &'a NodeGraph,
    ) -> Result<Self> {
        model.validate()?;
        graph.validate()?;
        if model.needs_inverse_edges() && !graph.has_inverse_edges {
            return Err(KennError::MissingInverseEdges);
        }
        Self::new(device, model, graph, &[])
    }

    /// Moves each group whose clauses all have `weights` of 0 to `disabled_groups`.
    pub fn disable_groups(&mut self, weights: &Array2<f32>) {
        self.disabled_groups.extend(self.groups.extract_if(.., |group| {
            group.clauses.iter().all(|&clause| is_disabled(weights.view(), clause))
        }));
    }

    pub fn get_clauses<'b>(&'b self, masks: &'b [Option<Matrix>]) -> GroundedClauses<'b> {
        GroundedClauses { device: self.device, groups: &self.groups, masks }
    }

    /// Samples the batch of the distinct `seed_nodes`. `fanouts` limits the neighbours of each hop,
    /// starting at the output, and its last entry repeats. If it is empty, the batch is exact.
    /// Unless `is_enhanced`, the batch has no enhancer hops.
    pub fn sample_batch(
        &self,
        sampler: &mut Sampler,
        seed_nodes: &[u32],
        fanouts: &[usize],
        is_enhanced: bool,
    ) -> Result<NodeBatch> {
        let Self { device, model, ref groups, .. } = *self;
        let mut fanouts = fanouts.iter().chain(fanouts.last().into_iter().cycle()).copied();
        let (mut enhancer_hops, mut convolution_hops) = (Vec::new(), Vec::new());
        sampler.start_batch(seed_nodes);
        for _ in model.clause_weights.outer_iter().filter(|_| is_enhanced) {
            sampler.fanout = fanouts.next().unwrap_or(usize::MAX);
            let hop =
                sampler.sample_enhancer_hop(device, groups, model.hub_degree, sampler.get_rows());
            enhancer_hops.insert(0, hop?);
        }
        let masks = sampler.upload_masks(device, groups)?;
        for undirected in model.layers.iter().flat_map(|_| &self.undirected) {
            sampler.fanout = fanouts.next().unwrap_or(usize::MAX);
            let hop = sampler.sample_convolution_hop(device, undirected, sampler.get_rows());
            convolution_hops.insert(0, hop?);
        }
        let features = self.encoder.encode_nodes(device, &sampler.nodes, sampler.is_training)?;
        Ok(NodeBatch { features, convolution_hops, enhancer_hops, masks })
    }
}
