//! Immutable sparse structures on a device, with the bounds of their indices.
//!
//! On a GPU, one thread sums one row. To balance the load, a long row of n entries is split into
//! about √n segments, which are summed first.

use crate::csr::{CsrStructure, Entry};
use crate::cuda::{Cuda, KernelArgument, MatrixView};
use crate::error::{DeviceError, Result, narrow_size};
use crate::matrix::Matrix;

/// A row with more entries than this is split into segments.
const MAX_UNSPLIT_LENGTH: u32 = 128;

/// A [`CsrStructure`] on a device. Its indices are scanned once, at construction, so an operation
/// validates all of them by comparing their bounds with the shapes of its operands.
#[derive(Debug, Default)]
pub struct DeviceCsr {
    host: CsrStructure,
    gpu: Option<CudaCsr>,
    /// The largest column and the largest slot. `None` without entries.
    maxima: Option<Entry>,
}

#[derive(Debug)]
struct CudaCsr {
    starts: Matrix<u32>,
    columns: Matrix<u32>,
    /// Empty if all slots are 0.
    slots: Matrix<u32>,
    /// The entry range of each segment.
    segments: Matrix<u32>,
    /// The index of each row's first segment. Empty if there are no segments.
    segment_starts: Matrix<u32>,
}

impl DeviceCsr {
    pub(crate) fn from_host(host: CsrStructure) -> Self {
        let maxima = host.as_entries().iter().copied().reduce(|left, right| Entry {
            column: left.column.max(right.column),
            slot: left.slot.max(right.slot),
        });
        Self { host, gpu: None, maxima }
    }

    /// The structure, for the CPU code of an operation. It is empty for a structure on a GPU.
    #[inline(always)]
    pub fn as_host(&self) -> &CsrStructure {
        &self.host
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.gpu.as_ref().map_or(self.host.row_count(), |gpu| gpu.starts.len() - 1)
    }

    /// The number of entries.
    pub fn entry_count(&self) -> usize {
        self.gpu.as_ref().map_or(self.host.as_entries().len(), |gpu| gpu.columns.len())
    }

    /// The largest column + 1, or 0 without entries.
    pub fn column_bound(&self) -> usize {
        self.maxima.map_or(0, |maxima| maxima.column as usize + 1)
    }

    /// The largest slot + 1, or 0 without entries.
    pub fn slot_bound(&self) -> usize {
        self.maxima.map_or(0, |maxima| maxima.slot as usize + 1)
    }

    pub(crate) fn segment_count(&self) -> usize {
        self.gpu.as_ref().map_or(0, |gpu| gpu.segments.shape.0)
    }

    pub(crate) fn is_stored_on(&self, is_gpu: bool) -> bool {
        self.gpu.is_some() == is_gpu
    }
}

/// The kernels' `Csr`. The default value stands for an absent argument.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CsrView([MatrixView; 5]);

impl KernelArgument for CsrView {}

/// Stacks structures on the host in the GPU's layout, which omits slots if all are 0.
#[derive(Default)]
pub struct CudaCsrBuilder {
    row_lengths: Vec<u32>,
    columns: Vec<u32>,
    slots: Vec<u32>,
}

impl CudaCsrBuilder {
    /// The number of rows appended so far.
    pub fn row_count(&self) -> usize {
        self.row_lengths.len()
    }

    /// Appends the rows of `structure`, and adds `offset` to the column and slot of each entry.
    pub fn append_rows(&mut self, structure: &CsrStructure, offset: Entry) {
        let entries = structure.as_entries();
        self.row_lengths.extend(structure.iter().map(|row| row.len() as u32));
        if !self.slots.is_empty() || offset.slot > 0 || entries.iter().any(|entry| entry.slot > 0) {
            self.slots.resize(self.columns.len(), 0);
            self.slots.extend(entries.iter().map(|entry| entry.slot.saturating_add(offset.slot)));
        }
        self.columns.extend(entries.iter().map(|entry| entry.column.saturating_add(offset.column)));
    }

    /// Copies the stacked structure to `gpu`.
    pub fn upload_csr(self, gpu: &Cuda) -> Result<DeviceCsr> {
        narrow_size::<u32>("the entry count of a sparse matrix", self.columns.len())?;
        let (mut starts, mut segments, mut segment_starts) = (vec![0], Vec::new(), vec![0]);
        for length in self.row_lengths {
            let start = starts[starts.len() - 1];
            let (end, step) = (start + length, length.isqrt().max(MAX_UNSPLIT_LENGTH / 2));
            if length > MAX_UNSPLIT_LENGTH {
                let offsets = (start..end).step_by(step as usize);
                segments.extend(offsets.map(|offset| [offset, offset + step.min(end - offset)]));
            }
            starts.push(end);
            segment_starts.push(segments.len() as u32);
        }
        let slot = self.slots.iter().copied().max().unwrap_or(0);
        let maxima = self.columns.iter().max().map(|&column| Entry { column, slot });
        let segment_starts = if segments.is_empty() { &[][..] } else { &segment_starts };
        let tables = CudaCsr {
            starts: gpu.upload_column(&starts)?,
            columns: gpu.upload_column(&self.columns)?,
            slots: gpu.upload_column(&self.slots)?,
            segments: gpu.upload_rows(&segments)?,
            segment_starts: gpu.upload_column(segment_starts)?,
        };
        Ok(DeviceCsr { host: CsrStructure::default(), gpu: Some(tables), maxima })
    }
}

impl Cuda {
    /// Returns `csr` as a kernel argument. Fails unless it is on the GPU.
    pub fn view_csr(&self, csr: &DeviceCsr) -> Result<CsrView> {
        let Some(CudaCsr { starts, columns, slots, segments, segment_starts }) = &csr.gpu else {
            return Err(DeviceError::WrongDevice { operation: "CUDA", operand: "a sparse matrix" });
        };
        let tables = [starts, columns, slots, segments, segment_starts];
        Ok(CsrView(tables.map(|table| self.create_view(table))))
    }
}
