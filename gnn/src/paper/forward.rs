//! Equation 5 as a tape, for training.
//!
//! Three optimisations avoid dense work. The first layer adds rows of weights, since its input is
//! sparse. An entity's message is computed once, not once for each pair. The last layer is computed
//! only for the labelled facts.

use std::sync::Arc;

use rgr_graph::Rows;
use rgr_tensor::{Activation, Device, Entry, Node, Result, SparseConstant, Tape};

use super::layout::{MATRICES_PER_LAYER, ParameterLayout, get_bias_index};
use super::network::{NodeKind, WeightBlock};
use super::training_graph::{Examples, TrainingGraph};

/// A tape node for each [`NodeKind`].
type NodesByKind = [Node; 2];
type Sparse = Arc<SparseConstant>;

/// Returns the tape, and the columns of the labelled facts' scores before clipping. `row_counts`
/// are those of the parameters and constants of `layout`.
pub(super) fn build_tape(
    device: &Device,
    graph: &TrainingGraph,
    layout: ParameterLayout,
    row_counts: &[usize],
    dropout: f32,
) -> Result<(Tape, NodesByKind)> {
    let (tape, parameters) = Tape::new(row_counts.to_vec());
    let activation = Activation { ceiling: 1.0, dropout, seed: 0 };
    let mut builder = TapeBuilder { graph, device, tape, layout, activation };
    let (layers, constants) = parameters.as_chunks::<MATRICES_PER_LAYER>();
    let (last_layer, mut states) = (layers.len() - 1, None);
    for layer in &layers[..last_layer] {
        states = Some(map_kinds(|kind| builder.add_hidden_layer(kind, layer, states))?);
    }
    let states = match states {
        Some(states) => states,
        None => map_kinds(|kind| {
            let input = builder.build_input(kind)?;
            Ok(builder.tape.add_spmm(vec![(input, constants[kind as usize])], None))
        })?,
    };
    let scores = map_kinds(|kind| builder.add_output_layer(kind, &layers[last_layer], states))?;
    Ok((builder.tape, scores))
}

fn map_kinds(mut add_node: impl FnMut(NodeKind) -> Result<Node>) -> Result<NodesByKind> {
    Ok([add_node(NodeKind::Pair)?, add_node(NodeKind::Entity)?])
}

fn iter_blocks(target: NodeKind) -> impl Iterator<Item = WeightBlock> {
    WeightBlock::ALL.into_iter().filter(move |block| block.get_target_kind() == target)
}

struct TapeBuilder<'a> {
    graph: &'a TrainingGraph,
    device: &'a Device,
    tape: Tape,
    layout: ParameterLayout,
    activation: Activation,
}

impl TapeBuilder<'_> {
    fn count_nodes(&self, kind: NodeKind) -> usize {
        self.graph.inputs[kind as usize].len()
    }

    fn build_sum(&self, rows: &Rows<u32>, column_count: usize) -> Result<Sparse> {
        let rows = rows.iter().map(|row| row.iter().copied());
        SparseConstant::from_columns(self.device, rows, column_count)
    }

    fn build_gather(&self, rows: impl Iterator<Item = u32>, column_count: usize) -> Result<Sparse> {
        SparseConstant::from_columns(self.device, rows.map(|row| [row]), column_count)
    }

    fn build_identity(&self, row_count: usize) -> Result<Sparse> {
        self.build_gather(0..row_count as u32, row_count)
    }

    fn build_input(&self, kind: NodeKind) -> Result<Sparse> {
        self.build_sum(&self.graph.inputs[kind as usize], self.layout.get_padded_width(kind))
    }

    fn build_adjacency(&self, block: WeightBlock) -> Result<Sparse> {
        let source_count = self.count_nodes(block.get_source_kind());
        self.build_sum(&self.graph.senders[block as usize], source_count)
    }

    /// For each node and predicate, the number of senders at which the predicate holds.
    fn build_aggregated_inputs(&self, block: WeightBlock) -> Result<Sparse> {
        let (kind, senders) = (block.get_source_kind(), &self.graph.senders[block as usize]);
        let inputs = &self.graph.inputs[kind as usize];
        let rows = Rows::from_fn(senders.len(), |node, out| {
            let predicates = senders[node].iter().flat_map(|&sender| &inputs[sender as usize]);
            out.extend(predicates.map(|&column| Entry { column, slot: 1 }));
            out.sort_unstable_by_key(|entry| entry.column);
            out.dedup_by(|next, previous| {
                previous.slot += u32::from(next.column == previous.column);
                next.column == previous.column
            });
        });
        let max_count = rows.get_items().iter().map(|entry| entry.slot).max().unwrap_or(0);
        let counts: Vec<_> = (0..=max_count).map(|count| count as f32).collect();
        let structure = rows.iter().map(|row| row.iter().copied()).collect();
        let column_count = self.layout.get_padded_width(kind);
        SparseConstant::new(self.device, structure, column_count, Some(&counts))
    }

    /// For each entity, the summed states of its senders.
    fn aggregate_states(&mut self, block: WeightBlock, states: NodesByKind) -> Result<Node> {
        let source = states[block.get_source_kind() as usize];
        if block.is_self_loop() {
            return Ok(source);
        }
        Ok(self.tape.add_spmm(vec![(self.build_adjacency(block)?, source)], None))
    }

    /// The next state of all nodes of a `kind`. `states` is `None` for the first layer.
    fn add_hidden_layer(
        &mut self,
        kind: NodeKind,
        layer: &[Node],
        states: Option<NodesByKind>,
    ) -> Result<Node> {
        let entity_count = self.count_nodes(NodeKind::Entity);
        let broadcast = self.build_gather(std::iter::repeat_n(0, entity_count), 1)?;
        let bias = (broadcast, layer[get_bias_index(kind)]);
        let mut terms = if kind == NodeKind::Entity { vec![bias.clone()] } else { vec![] };
        for block in iter_blocks(kind) {
            let (weights, source) = (layer[block as usize], block.get_source_kind());
            terms.push(match states {
                _ if (source, kind) == (NodeKind::Entity, NodeKind::Pair) => {
                    let mut message = vec![match states.map(|states| states[source as usize]) {
                        None => (self.build_input(source)?, weights),
                        Some(state) => (
                            self.build_identity(entity_count)?,
                            self.tape.add_matmul(state, weights),
                        ),
                    }];
                    // Every pair has exactly one subject, so the bias is folded into its message.
                    message.extend((block == WeightBlock::PairFromSubject).then(|| bias.clone()));
                    (self.build_adjacency(block)?, self.tape.add_spmm(message, None))
                }
                None => (self.build_aggregated_inputs(block)?, weights),
                Some(states) if kind == NodeKind::Pair => {
                    let product = self.tape.add_matmul(states[kind as usize], weights);
                    (self.build_adjacency(block)?, product)
                }
                Some(states) => {
                    let aggregated = self.aggregate_states(block, states)?;
                    (self.build_identity(entity_count)?, self.tape.add_matmul(aggregated, weights))
                }
            });
        }
        Ok(self.tape.add_spmm(terms, Some(self.activation)))
    }

    /// The last layer, at the labelled facts of a `kind`.
    fn add_output_layer(
        &mut self,
        kind: NodeKind,
        layer: &[Node],
        states: NodesByKind,
    ) -> Result<Node> {
        let Examples { nodes, predicates } = &self.graph.examples[kind as usize];
        let mut sources = Vec::new();
        for block in iter_blocks(kind) {
            sources.push(match kind {
                NodeKind::Pair => {
                    let senders = self.graph.senders[block as usize].get_items();
                    let rows = nodes.iter().map(|&pair| senders[pair as usize]).collect();
                    (states[block.get_source_kind() as usize], rows)
                }
                NodeKind::Entity => (self.aggregate_states(block, states)?, nodes.clone()),
            });
        }
        let terms = iter_blocks(kind).zip(&sources).map(|(block, (state, rows))| {
            [(*state, &rows[..]), (layer[block as usize], &predicates[..])]
        });
        let dots = self.tape.add_sddmm(self.device, &terms.collect::<Vec<_>>())?;
        let identity = self.build_identity(predicates.len())?;
        let gather =
            self.build_gather(predicates.iter().copied(), self.layout.get_padded_width(kind))?;
        Ok(self.tape.add_spmm(vec![(identity, dots), (gather, layer[get_bias_index(kind)])], None))
    }
}
