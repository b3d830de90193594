//! Clause enhancers on the output of an external model.

use ndarray::{Array2, ArrayView2};
use rgr_graph::Names;
use rgr_tensor::{Device, Matrix};

use crate::clause_weights::{ClauseWeights, create_initial_weights, validate_weights};
use crate::enhancer_layer::{EnhancerLayer, GroundedClauses, create_sum_sink};
use crate::error::{KennError, Result, check_equal, check_positive, require};
use crate::grounding::{ClauseGroup, Domain, RelationEdges, validate_knowledge};
use crate::knowledge::{ClauseLiteral, Knowledge};
use crate::sampler::{Hop, Sampler};

/// A value for every atom. The columns follow the predicates of the [`Knowledge`].
#[derive(Clone, Debug, PartialEq)]
pub struct Preactivations {
    /// By node and unary predicate.
    pub unary: Array2<f32>,
    /// By pair and binary predicate. A given edge is 500, and a missing one −500.
    pub binary: Array2<f32>,
}

/// The gradient of a loss.
#[derive(Clone, Debug, PartialEq)]
pub struct Gradients {
    /// For the input preactivations, to be backpropagated through the external model.
    pub input: Preactivations,
    /// For the clause weights, by layer and clause. It is 0 for a fixed weight.
    pub weights: Array2<f32>,
}

/// Layers of clause enhancers over fixed nodes and pairs.
///
/// Every layer reads the same binary preactivations, and the last one enhances them.
pub struct Enhancer {
    device: Device,
    knowledge: Knowledge,
    unary_shape: (usize, usize),
    binary_shape: (usize, usize),
    groups: Vec<ClauseGroup>,
    masks: Vec<Option<Matrix>>,
    hop: Hop,
    weights: ClauseWeights,
    layers: Vec<EnhancerLayer>,
    /// The unary input of the last forward pass.
    input: Option<Matrix>,
}

impl Enhancer {
    /// Creates enhancers for `node_count` nodes, with binary clauses on the distinct `pairs`.
    ///
    /// With a `hub_degree`, the summed changes of a node with a higher degree are scaled by
    /// `hub_degree / degree`. Without one, they are unscaled, as in the paper.
    pub fn new(
        device: Device,
        knowledge: Knowledge,
        node_count: usize,
        pairs: &[[u32; 2]],
        layer_count: usize,
        hub_degree: Option<usize>,
    ) -> Result<Self> {
        let [classes, relations] = &[&knowledge.unary, &knowledge.binary].map(Names::from_iter);
        for (list, distinct) in [(&knowledge.unary, classes), (&knowledge.binary, relations)] {
            require(list.len() == distinct.len(), "a predicate list", list, "no duplicates")?;
        }
        check_positive("layer_count", layer_count)?;
        check_positive("the number of unary predicates", classes.len())?;
        validate_knowledge(&knowledge, |ClauseLiteral { predicate, arguments, .. }| {
            if arguments.is_binary() { relations } else { classes }.find_id(predicate).is_some()
        })?;
        let mut seen = foldhash::HashSet::default();
        for pair in pairs {
            let node = pair[0].max(pair[1]) as usize;
            let expected = format_args!("below {node_count}");
            require(node < node_count, "a node of `pairs`", node, expected)?;
            require(seen.insert(pair), "an element of `pairs`", pair, "no duplicates")?;
        }

        let (unary_shape, binary_shape) =
            ((node_count, classes.len()), (pairs.len(), relations.len()));
        let relations =
            relations.iter().map(|name| RelationEdges { name, pairs, is_uncertain: true });
        let relations = relations.collect();
        let domain = Domain { node_count, classes, types: &[], relations, hidden_nodes: &[] };
        let groups = domain.ground_clauses(&device, &knowledge)?;
        let (mut sampler, hub_degree) =
            (Sampler::new(node_count, 0, true), hub_degree.unwrap_or(usize::MAX));
        let weights = create_initial_weights(&knowledge, layer_count);
        Ok(Self {
            hop: sampler.sample_enhancer_hop(&device, &groups, hub_degree, 0..node_count)?,
            masks: sampler.upload_masks(&device, &groups)?,
            weights: ClauseWeights::new(&knowledge, weights.view())?,
            layers: (0..layer_count).map(|_| EnhancerLayer::default()).collect(),
            input: None,
            unary_shape,
            binary_shape,
            groups,
            knowledge,
            device,
        })
    }

    /// Returns the clause weights, by layer and clause.
    pub fn weights(&self) -> ArrayView2<'_, f32> {
        self.weights.as_view()
    }

    /// Replaces the clause weights, and resets their optimiser. A clause with weight 0 in every
    /// layer is disabled, and no longer learned.
    pub fn set_weights(&mut self, weights: ArrayView2<f32>) -> Result {
        check_equal("the shape of `weights`", weights.dim(), self.weights().dim())?;
        validate_weights(weights)?;
        self.weights = ClauseWeights::new(&self.knowledge, weights)?;
        Ok(())
    }

    fn validate_values(&self, Preactivations { unary, binary }: &Preactivations) -> Result {
        check_equal("the shape of `unary`", unary.dim(), self.unary_shape)?;
        check_equal("the shape of `binary`", binary.dim(), self.binary_shape)?;
        let mut values = unary.iter().chain(binary);
        values.try_for_each(|value| require(value.is_finite(), "a value", value, "a finite number"))
    }

    /// Returns the enhanced preactivations.
    pub fn forward(&mut self, input: &Preactivations) -> Result<Preactivations> {
        self.validate_values(input)?;
        let Self { device, groups, masks, hop, .. } = self;
        for group in groups.iter_mut() {
            group.load_edges(device, |(relation, pair)| input.binary[[pair, relation]])?;
        }
        let (clauses, mut binary) =
            (GroundedClauses { device, groups, masks }, input.binary.clone());
        let mut values = &*self.input.insert(device.upload(input.unary.view())?);
        let (weights, last_index) = (self.weights.as_view(), self.layers.len() - 1);
        for (index, layer) in self.layers.iter_mut().enumerate() {
            layer.apply_unary(&clauses, weights.row(index), values, hop.source_count)?;
            layer.apply_binary(&clauses, hop)?;
            if index == last_index {
                let add_change = |(relation, pair), change| binary[[pair, relation]] += change;
                layer.enhance_edges(&clauses, add_change)?;
            }
            values = &layer.output;
        }
        Ok(Preactivations { unary: device.download(values)?, binary })
    }

    /// Backpropagates a loss gradient for the `output` of the last [`forward`](Self::forward).
    pub fn backward(&mut self, output: &Preactivations) -> Result<Gradients> {
        self.validate_values(output)?;
        let Self { device, groups, masks, hop, layers, .. } = self;
        let first_input = self.input.as_ref().ok_or(KennError::MissingForwardPass)?;
        let (clauses, mut binary) =
            (GroundedClauses { device, groups, masks }, output.binary.clone());
        let mut weights = Array2::zeros(self.weights.as_view().dim());
        let mut gradient = device.upload(output.unary.view())?;
        for index in (0..layers.len()).rev() {
            let (earlier, later) = layers.split_at_mut(index);
            let get_output =
                (later.len() == 1).then_some(|(relation, pair)| output.binary[[pair, relation]]);
            let add_gradient = |(relation, pair), value| binary[[pair, relation]] += value;
            let (layer, sink) =
                (&mut later[0], &mut create_sum_sink(device, weights.row_mut(index)));
            let input = earlier.last().map_or(first_input, |layer| &layer.output);
            layer.backpropagate_binary(&clauses, hop, &gradient, sink)?;
            layer.backpropagate_edges(&clauses, hop, get_output, add_gradient, sink)?;
            layer.backpropagate_unary(&clauses, input, &mut gradient, sink)?;
        }
        self.weights.mask_gradients(&mut weights);
        let input = Preactivations { unary: device.download(&gradient)?, binary };
        Ok(Gradients { input, weights })
    }

    /// Takes one Adam step on the learned clause weights.
    pub fn step(&mut self, gradients: &Gradients, learning_rate: f32) -> Result {
        let gradients = gradients.weights.view();
        check_equal("the shape of `gradients.weights`", gradients.dim(), self.weights().dim())?;
        self.weights.apply_gradients(gradients, learning_rate)
    }
}
