//! A layer of clause enhancers: the unary clauses, then the binary ones on their result.

use ndarray::{ArrayView1, ArrayView2, ArrayViewMut1};
use rgr_tensor::{Device, DeviceCsr, Entry, Matrix};

use crate::error::Result;
use crate::grounding::{ClauseGroup, EdgeId, ON_EDGE, ON_X, ON_Y, Scope, UncertainEdges};
use crate::operations::{Boost, BoostBackward, CrossGroupBackward, Groundings};
use crate::operations::{LiteralGroup, LogSumExp, OtherGroup, SumColumns};
use crate::sampler::{Hop, SparseMatrix};

/// Grounded clauses on a device, with each group's row mask for one batch.
pub(crate) struct GroundedClauses<'a> {
    pub device: &'a Device,
    pub groups: &'a [ClauseGroup],
    pub masks: &'a [Option<Matrix>],
}

/// The inputs of one clause group's boosts, apart from the preactivations.
#[derive(Default)]
struct BoostInputs {
    weights: Matrix,
    /// For the literals on `x` and on `y`.
    log_sums: [Matrix; 2],
}

/// What one clause group saves for the backward pass. The arrays are indexed by literal group.
#[derive(Default)]
struct SavedActivations {
    inputs: BoostInputs,
    sums: [Matrix; 3],
    sum_gradients: [Matrix; 3],
}

/// The state of one layer. It owns no weights, and its buffers are reused across passes.
#[derive(Default)]
pub(crate) struct EnhancerLayer {
    saved: Vec<SavedActivations>,
    /// The source rows after the unary clauses.
    unary_output: Matrix,
    unary_gradient: Matrix,
    weight_gradient: Matrix,
    pub output: Matrix,
}

/// Is called with a clause group and each row's term of the gradient of the group's weights.
pub(crate) type WeightGradientSink<'a> = &'a mut dyn FnMut(&ClauseGroup, &Matrix) -> Result;

/// Creates a [`WeightGradientSink`] that adds the sum of the rows to one layer's `gradients`.
pub(crate) fn create_sum_sink(
    device: &Device,
    mut gradients: ArrayViewMut1<f32>,
) -> impl FnMut(&ClauseGroup, &Matrix) -> Result {
    let mut sums = Matrix::default();
    move |group, rows| {
        device.run_operation(SumColumns { output: &mut sums, input: rows })?;
        group.scatter_add(gradients.view_mut(), device.download(&sums)?.row(0));
        Ok(())
    }
}

impl<'a> GroundedClauses<'a> {
    fn count_unary_groups(&self) -> usize {
        self.groups.partition_point(|group| matches!(group.scope, Scope::Nodes(_)))
    }

    /// Pairs each binary group with its two adjacency matrices in `hop` and its `saved` state.
    fn zip_binary_groups(
        &self,
        hop: &'a Hop,
        saved: &'a mut [SavedActivations],
    ) -> impl Iterator<Item = ((&'a ClauseGroup, &'a [SparseMatrix]), &'a mut SavedActivations)>
    {
        let start = self.count_unary_groups();
        self.groups[start..].iter().zip(hop.adjacency.chunks(2)).zip(&mut saved[start..])
    }
}

impl BoostInputs {
    /// Returns the literal group `on` of `group`. `nodes` has the preactivations of the nodes.
    fn get_group<'a>(
        &'a self,
        group: &'a ClauseGroup,
        on: usize,
        nodes: &'a Matrix,
    ) -> LiteralGroup<'a> {
        let (preactivations, log_sums) = match group.get_uncertain_edges() {
            Some(edges) if on == ON_EDGE => (&edges.preactivations, &edges.log_sums),
            _ => (nodes, &self.log_sums[on]),
        };
        let (literals, weights) = (&group.device_literals[on], &self.weights);
        LiteralGroup { literals, preactivations, log_sums, first_row: 0, scales: None, weights }
    }

    /// Returns the groundings `csr` of the node group `on`, without gradients.
    fn get_groundings<'a>(
        &'a self,
        group: &'a ClauseGroup,
        on: usize,
        csr: &'a DeviceCsr,
    ) -> Groundings<'a> {
        let by_slot = group.get_uncertain_edges().map(|edges| OtherGroup::new(&edges.log_sums));
        Groundings { csr, by_column: OtherGroup::new(&self.log_sums[1 - on]), by_slot }
    }
}

impl UncertainEdges {
    /// Uploads a row for each pair, whose only entry has `x` as its column and `y` as its slot.
    fn upload_pairs(&self, device: &Device) -> Result<DeviceCsr> {
        let rows = self.pairs.iter().map(|&[column, slot]| [Entry { column, slot }]);
        Ok(device.upload_csr(rows.collect())?)
    }

    /// Calls `visit` with each existing edge and its element of `values`.
    fn visit_values(
        &self,
        device: &Device,
        values: &Matrix,
        mut visit: impl FnMut(EdgeId, f32),
    ) -> Result {
        for (edge, value) in self.edges.iter().zip(device.download(values)?) {
            edge.iter().for_each(|&edge| visit(edge, value));
        }
        Ok(())
    }
}

impl EnhancerLayer {
    /// Applies the unary clauses to the first `source_count` rows of `input`, and computes the
    /// log-sum-exps that the binary clauses read.
    pub fn apply_unary(
        &mut self,
        &GroundedClauses { device, groups, masks }: &GroundedClauses,
        weights: ArrayView1<f32>,
        input: &Matrix,
        source_count: usize,
    ) -> Result {
        let Self { saved, unary_output, .. } = self;
        saved.resize_with(groups.len(), SavedActivations::default);
        device.copy_rows(unary_output, input, 0..source_count)?;
        for ((group, mask), SavedActivations { inputs, sums, .. }) in
            groups.iter().zip(masks).zip(saved)
        {
            inputs.weights = group.upload_weights(device, weights)?;
            if let Scope::Nodes(_) = group.scope {
                let (output, literals) = (&mut inputs.log_sums[ON_X], &group.device_literals[ON_X]);
                device.run_operation(LogSumExp { output, literals, preactivations: input })?;
                let (output, sums) = (&mut *unary_output, &mut sums[ON_X]);
                let group = inputs.get_group(group, ON_X, input).with_scales(mask.as_ref());
                device.run_operation(Boost { output, sums, group, groundings: None })?;
            } else {
                let preactivations = &*unary_output;
                for (output, literals) in inputs.log_sums.iter_mut().zip(&group.device_literals) {
                    device.run_operation(LogSumExp { output, literals, preactivations })?;
                }
            }
        }
        Ok(())
    }

    /// The join and the group-by: sums the changes of the binary clauses onto the targets of `hop`.
    pub fn apply_binary(&mut self, clauses: &GroundedClauses, hop: &Hop) -> Result {
        let Self { saved, unary_output, output, .. } = self;
        clauses.device.copy_rows(output, unary_output, hop.targets.clone())?;
        for ((group, adjacency), saved) in clauses.zip_binary_groups(hop, saved) {
            for (on, (matrix, sums)) in adjacency.iter().zip(&mut saved.sums).enumerate() {
                let groundings = Some(saved.inputs.get_groundings(group, on, &matrix.csr));
                let mut group = saved.inputs.get_group(group, on, unary_output);
                (group.first_row, group.scales) = (hop.targets.start, Some(&matrix.values));
                clauses.device.run_operation(Boost { output, sums, group, groundings })?;
            }
        }
        Ok(())
    }

    /// Calls `add_change` with each change to an uncertain edge. Row `n` must be node `n`.
    pub fn enhance_edges(
        &mut self,
        clauses: &GroundedClauses,
        mut add_change: impl FnMut(EdgeId, f32),
    ) -> Result {
        let (device, output) = (clauses.device, &mut Matrix::default());
        for (group, SavedActivations { inputs, sums, .. }) in
            clauses.groups.iter().zip(&mut self.saved)
        {
            let Some(edges) = group.get_uncertain_edges() else { continue };
            let group = inputs.get_group(group, ON_EDGE, &self.unary_output);
            let [x, y] = inputs.log_sums.each_ref().map(OtherGroup::new);
            device.fill_matrix(output, edges.edges.dim(), 0.0)?;
            let csr = &edges.upload_pairs(device)?;
            let groundings = Some(Groundings { csr, by_column: x, by_slot: Some(y) });
            device.run_operation(Boost { output, sums: &mut sums[ON_EDGE], group, groundings })?;
            edges.visit_values(device, output, &mut add_change)?;
        }
        Ok(())
    }

    /// Reports each row's weight gradients for its own changes only, given a `gradient` with a row
    /// for each source. Unlike in training, no gradient flows from binary to unary clauses.
    pub fn attribute_changes(
        &mut self,
        clauses: &GroundedClauses,
        hop: &Hop,
        input: &Matrix,
        gradient: ArrayView2<f32>,
        sink: WeightGradientSink,
    ) -> Result {
        let mut gradient = clauses.device.upload(gradient)?;
        self.backpropagate_binary(clauses, hop, &gradient, sink)?;
        std::mem::swap(&mut self.unary_gradient, &mut gradient);
        self.backpropagate_unary(clauses, input, &mut gradient, sink)
    }

    /// Computes `unary_gradient` from the gradient of the layer's output.
    pub fn backpropagate_binary(
        &mut self,
        clauses: &GroundedClauses,
        hop: &Hop,
        output_gradient: &Matrix,
        sink: WeightGradientSink,
    ) -> Result {
        let Self { saved, unary_output, unary_gradient: gradient, weight_gradient, .. } = self;
        let device = clauses.device;
        device.fill_matrix(gradient, unary_output.shape(), 0.0)?;
        device.overwrite_rows(gradient, 0, output_gradient)?;
        for ((group, adjacency), saved) in clauses.zip_binary_groups(hop, saved) {
            let get_group = |on| saved.inputs.get_group(group, on, unary_output);
            for (on, matrix) in adjacency.iter().enumerate() {
                device.run_operation(BoostBackward {
                    input_gradient: gradient,
                    sum_gradient: &mut saved.sum_gradients[on],
                    weight_gradient,
                    group: get_group(on).with_scales(Some(&matrix.values)),
                    sums: &saved.sums[on],
                    output_gradient,
                })?;
                sink(group, weight_gradient)?;
                let mut groundings = saved.inputs.get_groundings(group, 1 - on, &matrix.transposed);
                groundings.by_column.gradient = Some(&saved.sum_gradients[on]);
                let group = get_group(1 - on);
                device.run_operation(CrossGroupBackward { gradient, group, groundings })?;
            }
        }
        Ok(())
    }

    /// Calls `add_gradient` with the gradient of each uncertain edge. It runs between the binary
    /// and the unary backward pass. `get_output_gradient` is given if this layer enhanced edges.
    pub fn backpropagate_edges(
        &mut self,
        clauses: &GroundedClauses,
        hop: &Hop,
        get_output_gradient: Option<impl Fn(EdgeId) -> f32>,
        mut add_gradient: impl FnMut(EdgeId, f32),
        sink: WeightGradientSink,
    ) -> Result {
        let Self { saved, unary_output, unary_gradient, weight_gradient, .. } = self;
        let (device, gradient) = (clauses.device, &mut Matrix::default());
        for ((group, adjacency), saved) in clauses.zip_binary_groups(hop, saved) {
            let Some(edges) = group.get_uncertain_edges() else { continue };
            let SavedActivations { inputs, sums, sum_gradients } = saved;
            let get_group = |on| inputs.get_group(group, on, unary_output);
            let [x, y] = [ON_X, ON_Y].map(|on| OtherGroup {
                log_sums: &inputs.log_sums[on],
                gradient: Some(&sum_gradients[on]),
            });
            device.fill_matrix(gradient, edges.edges.dim(), 0.0)?;
            let csr = &edges.upload_pairs(device)?;
            let groundings = Groundings { csr, by_column: x, by_slot: Some(y) };
            let backward = CrossGroupBackward { gradient, group: get_group(ON_EDGE), groundings };
            device.run_operation(backward)?;
            if let Some(get_output_gradient) = &get_output_gradient {
                let values = edges.edges.mapv(|edge| edge.map_or(0.0, get_output_gradient));
                device.run_operation(BoostBackward {
                    input_gradient: gradient,
                    sum_gradient: &mut sum_gradients[ON_EDGE],
                    weight_gradient,
                    group: get_group(ON_EDGE),
                    sums: &sums[ON_EDGE],
                    output_gradient: &device.upload(values.view())?,
                })?;
                sink(group, weight_gradient)?;
                let edge_group = OtherGroup {
                    log_sums: &edges.log_sums,
                    gradient: Some(&sum_gradients[ON_EDGE]),
                };
                for (on, matrix) in adjacency.iter().enumerate() {
                    let mut groundings = inputs.get_groundings(group, on, &matrix.csr);
                    groundings.by_slot = Some(edge_group);
                    let (gradient, group) = (&mut *unary_gradient, get_group(on));
                    device.run_operation(CrossGroupBackward { gradient, group, groundings })?;
                }
            }
            edges.visit_values(device, gradient, &mut add_gradient)?;
        }
        Ok(())
    }

    /// Computes the `gradient` of the layer's `input` from `unary_gradient`.
    pub fn backpropagate_unary(
        &mut self,
        clauses: &GroundedClauses,
        input: &Matrix,
        gradient: &mut Matrix,
        sink: WeightGradientSink,
    ) -> Result {
        let Self { saved, unary_output, unary_gradient, weight_gradient, .. } = self;
        let source_rows = 0..unary_output.shape().0;
        clauses.device.copy_rows(gradient, unary_gradient, source_rows)?;
        let groups = clauses.groups.iter().zip(clauses.masks).take(clauses.count_unary_groups());
        for ((group, mask), SavedActivations { inputs, sums, sum_gradients }) in groups.zip(saved) {
            clauses.device.run_operation(BoostBackward {
                input_gradient: gradient,
                sum_gradient: &mut sum_gradients[ON_X],
                weight_gradient,
                group: inputs.get_group(group, ON_X, input).with_scales(mask.as_ref()),
                sums: &sums[ON_X],
                output_gradient: unary_gradient,
            })?;
            sink(group, weight_gradient)?;
        }
        Ok(())
    }
}
