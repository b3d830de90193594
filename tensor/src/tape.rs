//! Reverse-mode automatic differentiation of a fixed sequence of operations.
//!
//! The gradient of a node is gathered from all its consumers in one sparse product. So each large
//! matrix is written once, and no two threads write to the same address.

use std::sync::Arc;

use crate::activation::Activation;
use crate::csr::{CsrStructure, Entry};
use crate::device::Device;
use crate::device_csr::DeviceCsr;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::operation::{OperandCheck, WriteMode};
use crate::operations::matmul::Factor::{Plain, Transposed};
use crate::operations::matmul::MatMul;
use crate::operations::sddmm::{Sddmm, SddmmOperand};
use crate::operations::spmm::{Epilogue, Spmm, SpmmOperand};

/// A parameter or the result of an operation. It is valid only for the [`Tape`] that created it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node(usize);

/// A constant sparse matrix on a device, with its transpose.
pub struct SparseConstant {
    csr: DeviceCsr,
    transposed: DeviceCsr,
    values: Option<Matrix>,
}

impl SparseConstant {
    /// A matrix whose non-zeros are `values`, indexed by slot, or all 1 for `None`.
    pub fn new(
        device: &Device,
        structure: CsrStructure,
        column_count: usize,
        values: Option<&[f32]>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            transposed: device.upload_csr(structure.to_transposed(column_count)?)?,
            csr: device.upload_csr(structure)?,
            values: values.map(|values| device.upload_column(values)).transpose()?,
        }))
    }

    /// A matrix with a 1 in each column that its row lists.
    pub fn from_columns(
        device: &Device,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = u32>>,
        column_count: usize,
    ) -> Result<Arc<Self>> {
        let rows =
            rows.into_iter().map(|row| row.into_iter().map(|column| Entry { column, slot: 0 }));
        Self::new(device, rows.collect(), column_count, None)
    }
}

/// One factor of sampled dot products: a node, and its row in each sample.
pub type GatheredRows<'a> = (Node, &'a [u32]);

struct SddmmTerm {
    samples: DeviceCsr,
    factors: [Node; 2],
    /// By factor and row: the paired rows of the other factor, with the sample index as slot.
    paired_rows: [DeviceCsr; 2],
}

enum Instruction {
    Parameter,
    Spmm(Vec<(Arc<SparseConstant>, Node)>, Option<Activation>),
    MatMul(Node, Node),
    Sddmm(Vec<SddmmTerm>),
}

/// Operations on parameters, recorded once and run forward and backward any number of times.
pub struct Tape {
    instructions: Vec<Instruction>,
    row_counts: Vec<usize>,
    parameter_count: usize,
}

/// The values and gradients of one run. Tapes that run one after another can share it.
#[derive(Default)]
pub struct Workspace {
    values: Vec<Matrix>,
    gradients: Vec<Matrix>,
}

impl Workspace {
    /// The value of `node` in the last forward pass, and its gradient for the caller to set.
    pub fn get_output(&mut self, node: Node) -> (&Matrix, &mut Matrix) {
        (&self.values[node.0], &mut self.gradients[node.0])
    }

    /// The gradient of a parameter in the last backward pass.
    pub fn get_gradient(&self, parameter_index: usize) -> &Matrix {
        &self.gradients[parameter_index]
    }
}

impl Tape {
    /// An empty tape over parameters with these row counts, and the nodes of the parameters.
    pub fn new(row_counts: Vec<usize>) -> (Self, Vec<Node>) {
        let parameter_count = row_counts.len();
        let instructions = row_counts.iter().map(|_| Instruction::Parameter).collect();
        let nodes = (0..parameter_count).map(Node).collect();
        (Self { instructions, row_counts, parameter_count }, nodes)
    }

    fn add_node(&mut self, instruction: Instruction, row_count: usize) -> Node {
        self.instructions.push(instruction);
        self.row_counts.push(row_count);
        Node(self.row_counts.len() - 1)
    }

    /// Records a sum of sparse matrices times nodes, followed by `activation`.
    pub fn add_spmm(
        &mut self,
        terms: Vec<(Arc<SparseConstant>, Node)>,
        activation: Option<Activation>,
    ) -> Node {
        let row_count = terms.first().map_or(0, |(sparse, _)| sparse.csr.row_count());
        self.add_node(Instruction::Spmm(terms, activation), row_count)
    }

    /// Records the dense product of two distinct nodes.
    pub fn add_matmul(&mut self, left: Node, right: Node) -> Node {
        self.add_node(Instruction::MatMul(left, right), self.row_counts[left.0])
    }

    /// Records a column with, for each sample, the sum of its dot products in all `terms`.
    pub fn add_sddmm(&mut self, device: &Device, terms: &[[GatheredRows; 2]]) -> Result<Node> {
        let upload_pairs = |(node, rows): GatheredRows, other_rows: &[u32]| {
            let pairs = rows.iter().zip(other_rows).zip(0..);
            let pairs = pairs.map(|((&row, &column), slot)| (row as usize, Entry { column, slot }));
            device.upload_csr(CsrStructure::from_coordinates(self.row_counts[node.0], pairs)?)
        };
        let uploaded = terms.iter().map(|&[left, right]| {
            let samples =
                left.1.iter().zip(right.1).map(|(&column, &slot)| [Entry { column, slot }]);
            Ok(SddmmTerm {
                samples: device.upload_csr(samples.collect())?,
                factors: [left.0, right.0],
                paired_rows: [upload_pairs(left, right.1)?, upload_pairs(right, left.1)?],
            })
        });
        let instruction = Instruction::Sddmm(uploaded.collect::<Result<_>>()?);
        Ok(self.add_node(instruction, terms.first().map_or(0, |[left, _]| left.1.len())))
    }

    /// Checks the parameter count, and extends `workspace` to the node count.
    fn prepare_run(&self, parameters: &[&Matrix], workspace: &mut Workspace) -> Result {
        let node_count = self.instructions.len().max(workspace.values.len());
        workspace.values.resize_with(node_count, Matrix::default);
        workspace.gradients.resize_with(node_count, Matrix::default);
        let check = OperandCheck { operation: "tape", is_gpu: false };
        check.require_size("the parameter count", parameters.len(), self.parameter_count)
    }

    /// Computes the value of every node. `seed` determines the dropout.
    pub fn run_forward(
        &self,
        device: &Device,
        parameters: &[&Matrix],
        workspace: &mut Workspace,
        seed: u32,
    ) -> Result {
        self.prepare_run(parameters, workspace)?;
        for (index, instruction) in self.instructions.iter().enumerate() {
            let (earlier, later) = workspace.values.split_at_mut(index);
            let get_value =
                |node: Node| parameters.get(node.0).copied().unwrap_or(&earlier[node.0]);
            let (output, mode) = (&mut later[0], WriteMode::Replace);
            match instruction {
                Instruction::Parameter => {}
                Instruction::Spmm(terms, activation) => {
                    let operands =
                        &Vec::from_iter(terms.iter().map(|(sparse, node)| SpmmOperand {
                            csr: &sparse.csr,
                            values: sparse.values.as_ref(),
                            source: get_value(*node),
                        }));
                    let activation = activation.map(|base| base.derive_seed(seed, index));
                    let epilogue = activation.map_or(Epilogue::Identity, Epilogue::Activate);
                    device.run_operation(Spmm { output, mode, operands, epilogue })?;
                }
                &Instruction::MatMul(left, right) => {
                    let (left, right) = (Plain(get_value(left)), Plain(get_value(right)));
                    device.run_operation(MatMul { output, mode, left, right })?;
                }
                Instruction::Sddmm(terms) => {
                    let operands = &Vec::from_iter(terms.iter().map(|term| {
                        let [left, right] = term.factors.map(get_value);
                        SddmmOperand { samples: &term.samples, left, right }
                    }));
                    device.run_operation(Sddmm { output, operands })?;
                }
            }
        }
        Ok(())
    }

    /// Computes all gradients from those that the caller has set for the nodes without consumers.
    /// A node with an activation must have an SpMM or an SDDMM among its consumers.
    pub fn run_backward(
        &self,
        device: &Device,
        parameters: &[&Matrix],
        workspace: &mut Workspace,
    ) -> Result {
        self.prepare_run(parameters, workspace)?;
        let Workspace { values, gradients } = workspace;
        let get_value = |node: Node| parameters.get(node.0).copied().unwrap_or(&values[node.0]);
        for (index, instruction) in self.instructions.iter().enumerate().rev() {
            let (earlier, later) = gradients.split_at_mut(index + 1);
            let (node, output) = (Node(index), &mut earlier[index]);
            let (mut mode, mut operands) = (WriteMode::Replace, Vec::new());
            for (consumer, gradient) in self.instructions[index + 1..].iter().zip(&*later) {
                match consumer {
                    Instruction::Spmm(terms, _) => {
                        for (sparse, _) in terms.iter().filter(|(_, source)| *source == node) {
                            let (csr, values) = (&sparse.transposed, sparse.values.as_ref());
                            operands.push(SpmmOperand { csr, values, source: gradient });
                        }
                    }
                    Instruction::Sddmm(terms) => {
                        for SddmmTerm { factors, paired_rows, .. } in terms {
                            for side in (0..2).filter(|&side| factors[side] == node) {
                                let (csr, source) =
                                    (&paired_rows[side], get_value(factors[1 - side]));
                                operands.push(SpmmOperand { csr, values: Some(gradient), source });
                            }
                        }
                    }
                    &Instruction::MatMul(left, right) if left == node || right == node => {
                        let (left, right) = if left == node {
                            (Plain(gradient), Transposed(get_value(right)))
                        } else {
                            (Transposed(get_value(left)), Plain(gradient))
                        };
                        device.run_operation(MatMul { output, mode, left, right })?;
                        mode = WriteMode::Add;
                    }
                    Instruction::MatMul(..) | Instruction::Parameter => {}
                }
            }
            let epilogue = match *instruction {
                Instruction::Spmm(_, Some(activation)) => {
                    Epilogue::Backpropagate(activation, &values[index])
                }
                _ => Epilogue::Identity,
            };
            if !operands.is_empty() {
                device.run_operation(Spmm { output, mode, operands: &operands, epilogue })?;
            }
        }
        Ok(())
    }
}
