//! Exact outputs for a whole graph. Layers are computed one after another, in blocks of nodes, so
//! memory grows with neither the depth nor the edge count.

use std::mem::{swap, take};
use std::ops::Range;

use rgr_graph::nodes::NodeGraph;
use rgr_tensor::{Device, Matrix};

use crate::base_layer::{BaseLayer, LayerInput};
use crate::context::{GraphContext, compute_edge_preactivation};
use crate::enhancer_layer::EnhancerLayer;
use crate::error::Result;
use crate::model::{Model, Prediction};
use crate::network::DropoutConfig;
use crate::sampler::Sampler;

const NODES_PER_BLOCK: usize = 1 << 13;

impl Model {
    /// Computes the exact preactivations of every node.
    pub fn predict(&self, device: &Device, graph: &NodeGraph) -> Result<Prediction> {
        rayon::scope(|_| run_inference(&GraphContext::for_inference(device, self, graph)?, self))
    }
}

/// Builds a matrix with a row for each node, from the blocks that `compute_block` writes.
fn concat_blocks(
    context: &GraphContext,
    width: usize,
    mut compute_block: impl FnMut(Range<usize>, &mut Matrix) -> Result,
) -> Result<Matrix> {
    let (node_count, (mut output, mut block)) = (context.graph.nodes.len(), Default::default());
    context.device.fill_matrix(&mut output, (node_count, width), 0.0)?;
    for start in (0..node_count).step_by(NODES_PER_BLOCK) {
        compute_block(start..node_count.min(start + NODES_PER_BLOCK), &mut block)?;
        context.device.overwrite_rows(&mut output, start, &block)?;
    }
    Ok(output)
}

fn run_base_network(
    context: &GraphContext,
    model: &Model,
    sampler: &mut Sampler,
) -> Result<Matrix> {
    let (device, mut values) = (context.device, Matrix::default());
    for (index, weights) in model.layers.iter().enumerate() {
        let (mut layer, width) = (BaseLayer::new(device, weights)?, weights.linear.ncols());
        if index == 0 {
            layer.projected = concat_blocks(context, width, |rows, block| {
                let nodes: Vec<u32> = rows.map(|row| row as u32).collect();
                let features = context.encoder.encode_nodes(device, &nodes, false)?;
                let input = LayerInput::from_features(&features, None);
                layer.project_input(device, &input).map(|()| swap(block, &mut layer.projected))
            })?;
        } else {
            layer.project_input(device, &LayerInput::Dense(&take(&mut values)))?;
        }
        layer.compute_scores(device)?;
        let is_hidden = index + 1 < model.layers.len();
        let activation = is_hidden.then(|| DropoutConfig::default().get_activation(index + 1));
        values = if let Some(undirected) = &context.undirected {
            concat_blocks(context, width, |rows, block| {
                let hop = sampler.sample_convolution_hop(device, undirected, rows)?;
                layer.compute_output(device, Some(&hop), activation)?;
                swap(block, &mut layer.output);
                Ok(())
            })?
        } else {
            layer.compute_output(device, None, activation)?;
            layer.output
        };
    }
    Ok(values)
}

/// Computes the outputs of `model`, which has the architecture of `context.model`.
pub(crate) fn run_inference(context: &GraphContext, model: &Model) -> Result<Prediction> {
    let GraphContext { device, graph, ref groups, .. } = *context;
    let mut sampler = Sampler::new(graph.nodes.len(), 0, false);
    let mut values = run_base_network(context, model, &mut sampler)?;
    let base = device.download(&values)?;
    let edges = graph.relations.iter().enumerate().map(|(index, relation)| {
        let edges = 0..relation.probabilities.as_ref()?.len();
        Some(edges.map(|edge| compute_edge_preactivation(graph, (index, edge))).collect())
    });
    let mut edges: Vec<Option<Vec<f32>>> = edges.collect();
    let masks = sampler.upload_masks(device, groups)?;
    let clauses = context.get_clauses(&masks);
    for (index, weights) in model.clause_weights.outer_iter().enumerate() {
        let mut layer = EnhancerLayer::default();
        layer.apply_unary(&clauses, weights, &take(&mut values), graph.nodes.len())?;
        values = concat_blocks(context, model.classes.len(), |rows, block| {
            let hop = sampler.sample_enhancer_hop(device, groups, model.hub_degree, rows)?;
            layer.apply_binary(&clauses, &hop).map(|()| swap(block, &mut layer.output))
        })?;
        if index + 1 == model.clause_weights.nrows() {
            layer.enhance_edges(&clauses, |(relation, edge), change| {
                edges[relation].iter_mut().for_each(|values| values[edge] += change);
            })?;
        }
    }
    Ok(Prediction { base, enhanced: device.download(&values)?, edges })
}
