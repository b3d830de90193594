//! The operands of the boost operations, and the softmax over a clause's literals.
//!
//! A clause's literals form up to three *literal groups*: those on the node `x`, on the node `y`
//! and on their edge. Given each group's log-sum-exp, the softmax factors into one within a group,
//! computed once per node, and one across the groups, computed once per grounding.

use std::ops::Range;

use rgr_tensor::cuda::{KernelArgument, MatrixView};
use rgr_tensor::simd::prefetch_row;
use rgr_tensor::{CsrView, Cuda, DeviceCsr, Entry, Matrix, OperandCheck, Result};

use super::literals::{LiteralTable, SignedLiteral, pad_clause_count};
use super::math::{compute_exp, compute_max, compute_sigmoid, get_lanes};

/// The approximate number of softmax weights that one loop computes.
const BLOCK_LENGTH: usize = 1024;

/// One literal group of some clauses.
#[derive(Clone, Copy)]
pub struct LiteralGroup<'a> {
    /// A row for each clause. An entry is a predicate's column, with slot 1 if it is negated.
    pub literals: &'a DeviceCsr,
    pub preactivations: &'a Matrix,
    /// Their [`LogSumExp`](super::LogSumExp).
    pub log_sums: &'a Matrix,
    /// The row of those two matrices that corresponds to row 0 of the output.
    pub first_row: usize,
    /// A factor for the changes of each output row, or `None` for 1.
    pub scales: Option<&'a Matrix>,
    /// A row with the clause weights, as wide as `log_sums`.
    pub weights: &'a Matrix,
}

/// Another literal group of the same clauses.
#[derive(Clone, Copy)]
pub struct OtherGroup<'a> {
    pub log_sums: &'a Matrix,
    /// In a backward pass, the gradient of its summed softmax weights, if it was boosted.
    pub gradient: Option<&'a Matrix>,
}

/// The groundings of each output row. An entry's column and slot are rows of the other groups.
#[derive(Clone, Copy)]
pub struct Groundings<'a> {
    pub csr: &'a DeviceCsr,
    pub by_column: OtherGroup<'a>,
    pub by_slot: Option<OtherGroup<'a>>,
}

/// The kernels' `LiteralGroup`.
#[repr(C)]
pub(super) struct GroupView {
    literals: CsrView,
    values: MatrixView,
    log_sums: MatrixView,
    scales: MatrixView,
    weights: MatrixView,
    first_row: u32,
}

/// The kernels' `OtherGroup`.
#[derive(Default)]
#[repr(C)]
struct OtherGroupView {
    log_sums: MatrixView,
    gradient: MatrixView,
}

/// The kernels' `Groundings`. The default is that of unary clauses.
#[derive(Default)]
#[repr(C)]
pub(super) struct GroundingsView {
    csr: CsrView,
    by_column: OtherGroupView,
    by_slot: OtherGroupView,
}

impl KernelArgument for GroupView {}
impl KernelArgument for GroundingsView {}

impl<'a> LiteralGroup<'a> {
    pub fn with_scales(self, scales: Option<&'a Matrix>) -> Self {
        Self { scales, ..self }
    }

    /// Returns the number of predicates, and the padded number of clauses.
    #[inline(always)]
    pub(super) fn get_widths(&self) -> (usize, usize) {
        (self.preactivations.shape().1, self.log_sums.shape().1)
    }

    /// Checks the operands for an output of `row_count` rows.
    pub(super) fn validate(&self, check: OperandCheck, row_count: usize) -> Result {
        let width = pad_clause_count(check.get_row_count("literals", self.literals)?);
        let (row_end, predicate_count) =
            (self.first_row.saturating_add(row_count), self.get_widths().0);
        let column_bound = self.literals.column_bound().max(1);
        check.require_bound("the predicates", column_bound, predicate_count)?;
        check.require_rows("preactivations", self.preactivations, (row_end, predicate_count))?;
        check.require_rows("log_sums", self.log_sums, (row_end, width))?;
        check.require_shape("weights", self.weights, (1, width))?;
        let Some(scales) = self.scales else { return Ok(()) };
        check.get_shape("scales", scales)?;
        check.require_bound("scales", row_count, scales.len())
    }

    pub(super) fn to_view(self, gpu: &Cuda) -> Result<GroupView> {
        Ok(GroupView {
            literals: gpu.view_csr(self.literals)?,
            values: gpu.view_matrix(self.preactivations)?,
            log_sums: gpu.view_matrix(self.log_sums)?,
            scales: gpu.view_optional(self.scales)?,
            weights: gpu.view_matrix(self.weights)?,
            first_row: self.first_row as u32,
        })
    }

    #[inline(always)]
    pub(super) fn get_scale(&self, row: usize) -> f32 {
        self.scales.map_or(1.0, |scales| scales.as_slice()[row])
    }

    /// Visits each literal of `table.multiples` in each of `rows`, with the row's offset in `rows`
    /// and the literal's softmax weight within the group.
    #[inline(always)]
    pub(super) fn visit_multiples(
        &self,
        table: &LiteralTable,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, SignedLiteral, f32),
    ) {
        for (offset, row) in rows.take_while(|_| !table.multiples.is_empty()).enumerate() {
            let (values, log_sums) = (self.preactivations.get_row(row), self.log_sums.get_row(row));
            for &literal in table.multiples.iter().flatten() {
                let exponent = literal.sign * values[literal.column] - log_sums[literal.clause];
                visit(offset, literal, compute_exp(exponent));
            }
        }
    }

    /// Adds each clause's amount to `output`, divided among its signed literals by their softmax.
    #[inline(always)]
    pub(super) fn distribute_amounts(
        &self,
        output: &mut [f32],
        amounts: &[f32],
        table: &LiteralTable,
        first_row: usize,
    ) {
        let (predicate_count, width) = self.get_widths();
        table.add_singles((output, predicate_count), (amounts, width), |l| (l.column, l.clause));
        let rows = first_row..first_row + amounts.len() / width;
        self.visit_multiples(table, rows, |row, literal, softmax| {
            let amount = amounts[row * width + literal.clause];
            output[row * predicate_count + literal.column] += literal.sign * softmax * amount;
        });
    }
}

impl<'a> OtherGroup<'a> {
    /// A group without a gradient.
    pub fn new(log_sums: &'a Matrix) -> Self {
        Self { log_sums, gradient: None }
    }

    fn validate(self, check: OperandCheck, shape: (usize, usize)) -> Result {
        check.require_rows("another group's log_sums", self.log_sums, shape)?;
        self.gradient
            .map_or(Ok(()), |rows| check.require_rows("another group's gradient", rows, shape))
    }

    fn to_view(self, gpu: &Cuda) -> Result<OtherGroupView> {
        let gradient = gpu.view_optional(self.gradient)?;
        Ok(OtherGroupView { log_sums: gpu.view_matrix(self.log_sums)?, gradient })
    }
}

/// Consecutive groundings, with each group's softmax weights by grounding and vector of clauses.
pub(super) struct SoftmaxBlock<'a, const N: usize> {
    /// Each grounding's row within the chunk, and its entry.
    pub groundings: &'a [(u16, Entry)],
    pub own: &'a [[f32; N]],
    pub by_column: &'a [[f32; N]],
    pub by_slot: &'a [[f32; N]],
}

impl Groundings<'_> {
    /// Checks the operands for an output of `row_count` rows and `width` padded clauses.
    pub(super) fn validate(&self, check: OperandCheck, row_count: usize, width: usize) -> Result {
        check.get_row_count("groundings", self.csr)?;
        check.require_bound("groundings", row_count, self.csr.row_count())?;
        self.by_column.validate(check, (self.csr.column_bound(), width))?;
        self.by_slot.map_or(Ok(()), |other| other.validate(check, (self.csr.slot_bound(), width)))
    }

    pub(super) fn to_view(self, gpu: &Cuda) -> Result<GroundingsView> {
        let (csr, by_column) = (gpu.view_csr(self.csr)?, self.by_column.to_view(gpu)?);
        let by_slot = self.by_slot.map(|other| other.to_view(gpu)).transpose()?;
        Ok(GroundingsView { csr, by_column, by_slot: by_slot.unwrap_or_default() })
    }

    /// Visits the groundings of a chunk of `rows` in blocks. Most rows are short, so a loop per
    /// row would be dominated by branch mispredictions.
    #[inline(always)]
    pub(super) fn visit_blocks<const N: usize>(
        &self,
        group: &LiteralGroup,
        rows: Range<usize>,
        mut visit: impl FnMut(SoftmaxBlock<N>),
    ) {
        let (csr, other) = (self.csr.as_host(), self.by_column);
        let (vector_count, first_row) = (group.get_widths().1 / N, group.first_row + rows.start);
        let span = csr.get_row_range(rows.start).start..csr.get_row_range(rows.end - 1).end;
        // For each entry, the number of rows that start at it, not counting the first row.
        let mut row_steps = vec![0_u16; span.len() + 1];
        for row in rows.start + 1..rows.end {
            row_steps[csr.get_row_range(row).start - span.start] += 1;
        }
        let (block_size, mut row) = (BLOCK_LENGTH.div_ceil(vector_count * N), 0);
        let mut groundings = vec![(0, Entry::default()); block_size];
        let mut buffers = [(); 3].map(|()| vec![[0.0; N]; block_size * vector_count]);
        let mut upcoming = csr.as_entries()[span.start..].iter().skip(block_size);
        for (entries, steps) in
            csr.as_entries()[span].chunks(block_size).zip(row_steps.chunks(block_size))
        {
            let length = entries.len() * vector_count;
            let [own, by_column, by_slot] = buffers.each_mut().map(|buffer| &mut buffer[..length]);
            for (index, (&entry, step)) in entries.iter().zip(steps).enumerate() {
                if let Some(&Entry { column, .. }) = upcoming.next() {
                    prefetch_row(other.log_sums.get_row(column as usize));
                    other.gradient.inspect(|rows| prefetch_row(rows.get_row(column as usize)));
                }
                row += step;
                groundings[index] = (row, entry);
                for vector in 0..vector_count {
                    let offset = index * vector_count + vector;
                    own[offset] = *get_lanes(group.log_sums, first_row + usize::from(row), vector);
                    by_column[offset] = *get_lanes(other.log_sums, entry.column as usize, vector);
                    if let Some(other) = &self.by_slot {
                        by_slot[offset] = *get_lanes(other.log_sums, entry.slot as usize, vector);
                    }
                }
            }
            let pairs = own.as_flattened_mut().iter_mut().zip(by_column.as_flattened_mut());
            if self.by_slot.is_some() {
                for ((a, b), c) in pairs.zip(by_slot.as_flattened_mut()) {
                    let max = compute_max(*a, compute_max(*b, *c));
                    let terms =
                        (compute_exp(*a - max), compute_exp(*b - max), compute_exp(*c - max));
                    let scale = 1.0 / (terms.0 + terms.1 + terms.2);
                    (*a, *b, *c) = (terms.0 * scale, terms.1 * scale, terms.2 * scale);
                }
            } else {
                for (a, b) in pairs {
                    let softmax = compute_sigmoid(*a - *b);
                    (*a, *b) = (softmax, 1.0 - softmax);
                }
            }
            let groundings = &groundings[..entries.len()];
            visit(SoftmaxBlock { groundings, own, by_column, by_slot });
        }
    }
}
