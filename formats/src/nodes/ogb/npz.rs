//! Matrices in NumPy's `.npz` archives.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use npyz::{NpyFile, Order, half::f16};
use zip::ZipArchive;

use super::matrix::{Matrix, Number};
use crate::error::{ReadError, ReadErrorKind};

/// Returns the sorted names of the arrays in the archive at `path`.
pub(super) fn list_arrays(path: &Path) -> Result<Vec<String>, ReadError> {
    let read_names = || {
        let mut names = Vec::new();
        for name in ZipArchive::new(File::open(path)?)?.file_names() {
            names.extend(name?.strip_suffix(".npy").map(String::from));
        }
        names.sort();
        Ok(names)
    };
    read_names().map_err(|cause| ReadErrorKind::Io(cause).with_path(path))
}

/// Reads the array `name`, which has at most two dimensions, or its transpose.
pub(super) fn read_array<T: Number>(
    path: &Path,
    name: &str,
    transpose: bool,
) -> Result<Matrix<T>, ReadErrorKind> {
    let mut archive = ZipArchive::new(File::open(path)?).map_err(io::Error::from)?;
    let member = archive.by_name(&format!("{name}.npy")).map_err(io::Error::from)?;
    let mut array = NpyFile::new(BufReader::with_capacity(1 << 18, member))?;
    let (rows, columns) = match *array.shape() {
        [] => (1, 1),
        [rows] => (rows as usize, 1),
        [rows, columns] => (rows as usize, columns as usize),
        ref shape => {
            let (expected, found) = ("at most two dimensions", format!("{shape:?}"));
            return Err(ReadErrorKind::InvalidValue { expected, found });
        }
    };
    let (rows, columns) = if transpose { (columns, rows) } else { (rows, columns) };
    let stride = if (array.order() == Order::Fortran) != transpose { columns } else { 1 };
    let (mut matrix, mut index) = (Matrix::with_capacity(rows, columns)?, 0);
    let mut store_value = |value: f64| -> Result<(), ReadErrorKind> {
        let value = T::from_f64(value).ok_or_else(|| T::reject_value(value))?;
        // The matrix grows with the data, so an incorrect shape commits no memory.
        if index >= matrix.values.len() {
            matrix.values.resize(index + stride, value);
        }
        matrix.values[index] = value;
        index += stride;
        if index >= rows * columns {
            index -= rows * columns - 1;
        }
        Ok(())
    };
    macro_rules! try_types {
        ($($element:ty: $widen:expr),*) => {$(
            array = match array.try_data::<$element>() {
                Ok(mut values) => {
                    values.try_for_each(|value| store_value($widen(value?)))?;
                    return Ok(matrix);
                }
                Err(array) => array,
            };
        )*};
    }
    try_types!(
        f32: f64::from, f64: f64::from, f16: f64::from, bool: f64::from,
        i8: f64::from, i16: f64::from, i32: f64::from, i64: |integer| integer as f64,
        u8: f64::from, u16: f64::from, u32: f64::from, u64: |integer| integer as f64
    );
    Err(ReadErrorKind::InvalidValue { expected: "a numeric dtype", found: array.dtype().descr() })
}
