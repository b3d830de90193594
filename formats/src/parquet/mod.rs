//! Apache Parquet, or stubs that report the missing feature.

#[cfg(not(feature = "parquet"))]
mod disabled;
#[cfg(feature = "parquet")]
mod read;
#[cfg(feature = "parquet")]
mod write;

#[cfg(not(feature = "parquet"))]
pub(crate) use disabled::{ParquetTable, write_records};
#[cfg(feature = "parquet")]
pub(crate) use {read::ParquetTable, write::write_records};
