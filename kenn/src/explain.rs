//! The contribution of each clause to a node's prediction.

use ndarray::{Array2, ArrayView1};
use rgr_graph::nodes::NodeGraph;
use rgr_tensor::Device;

use crate::context::GraphContext;
use crate::error::{Result, require};
use crate::metrics::find_top_class;
use crate::model::Model;
use crate::network::{DeviceNetwork, DropoutConfig};
use crate::sampler::Sampler;

const NODES_PER_BATCH: usize = 1024;

/// How the enhancers changed the margin of one class at one node.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeExplanation {
    /// The predicted class. With multiple labels, the class whose preactivation changed most.
    pub class: usize,
    /// The class that the margin is measured against: the base network's prediction if that
    /// differs, and otherwise the second-best class. `None` with multiple labels.
    pub runner_up_class: Option<usize>,
    /// The preactivation of `class` minus that of `runner_up_class`, before the enhancers.
    pub base_margin: f32,
    /// The same margin after the enhancers.
    pub enhanced_margin: f32,
    /// The non-zero contributions, by descending magnitude. They sum to the change of the margin.
    pub contributions: Vec<ClauseContribution>,
}

/// What one clause added to a margin, over all layers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClauseContribution {
    /// The index of the clause in the model's knowledge.
    pub clause_index: usize,
    /// The change of the margin.
    pub change: f32,
}

impl NodeExplanation {
    fn new(model: &Model, base: ArrayView1<f32>, enhanced: ArrayView1<f32>) -> Self {
        let changes = (&enhanced - &base).mapv(f32::abs);
        let ranked = if model.multi_label { changes.view() } else { enhanced.view() };
        let class = find_top_class(ranked, None).unwrap_or(0);
        let other = find_top_class(base, None).filter(|&top| top != class);
        let other = other.or_else(|| find_top_class(enhanced, Some(class)));
        let runner_up_class = other.filter(|_| !model.multi_label);
        let [base_margin, enhanced_margin] = [base.view(), enhanced.view()]
            .map(|row| row[class] - runner_up_class.map_or(0.0, |other| row[other]));
        Self { class, runner_up_class, base_margin, enhanced_margin, contributions: Vec::new() }
    }
}

impl Model {
    /// Explains the predictions for the distinct `nodes`.
    pub fn explain(
        &self,
        device: &Device,
        graph: &NodeGraph,
        nodes: &[u32],
    ) -> Result<Vec<NodeExplanation>> {
        let (node_count, mut seen) = (graph.nodes.len(), foldhash::HashSet::default());
        for &node in nodes {
            let is_valid = (node as usize) < node_count && seen.insert(node);
            let expected = format_args!("distinct ids below {node_count}");
            require(is_valid, "a node to explain", node, expected)?;
        }
        let context = GraphContext::for_inference(device, self, graph)?;
        let (network, sampler) =
            (&mut DeviceNetwork::new(device, self)?, &mut Sampler::new(node_count, 0, true));
        let batches = nodes.chunks(NODES_PER_BATCH);
        let batches = batches.map(|nodes| explain_batch(&context, network, sampler, nodes));
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// A layer's changes are linear in its weights, so a clause's contribution is its weight times the
/// gradient of the margin within that layer.
fn explain_batch(
    context: &GraphContext,
    network: &mut DeviceNetwork,
    sampler: &mut Sampler,
    nodes: &[u32],
) -> Result<Vec<NodeExplanation>> {
    let GraphContext { device, model, .. } = *context;
    let batch = context.sample_batch(sampler, nodes, &[], true)?;
    let enhanced =
        device.download(network.run_forward(context, &batch, DropoutConfig::default())?)?;
    let base = device.download(&network.base[model.layers.len() - 1].output)?;
    let rows = base.outer_iter().zip(enhanced.outer_iter());
    let mut explanations: Vec<_> =
        rows.map(|(base, enhanced)| NodeExplanation::new(model, base, enhanced)).collect();

    let clauses = context.get_clauses(&batch.masks);
    let mut changes = Array2::zeros((nodes.len(), model.knowledge.clauses.len()));
    for (index, hop) in batch.enhancer_hops.iter().enumerate() {
        let mut gradient = Array2::zeros((hop.source_count, model.classes.len()));
        for (mut row, explanation) in gradient.outer_iter_mut().zip(&explanations) {
            row[explanation.class] = 1.0;
            explanation.runner_up_class.iter().for_each(|&class| row[class] = -1.0);
        }
        let mut weight_gradients = Array2::zeros(changes.dim());
        let (layer, input) = network.get_enhancer(index);
        layer.attribute_changes(&clauses, hop, input, gradient.view(), &mut |group, rows| {
            let rows = device.download(rows)?;
            let pairs = weight_gradients.outer_iter_mut().zip(rows.outer_iter());
            pairs.for_each(|(totals, row)| group.scatter_add(totals, row));
            Ok(())
        })?;
        changes += &(weight_gradients * model.clause_weights.row(index));
    }
    for (NodeExplanation { contributions, .. }, row) in
        explanations.iter_mut().zip(changes.outer_iter())
    {
        for (clause_index, &change) in row.iter().enumerate().filter(|(_, change)| **change != 0.0)
        {
            contributions.push(ClauseContribution { clause_index, change });
        }
        contributions.sort_by(|a, b| b.change.abs().total_cmp(&a.change.abs()));
    }
    Ok(explanations)
}
