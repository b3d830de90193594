//! The errors of a store.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// The format version that is written, and the newest that is read.
pub(super) const FORMAT_VERSION: u64 = 2;

/// An error in opening, reading or writing a store.
#[derive(Debug, thiserror::Error)]
#[error("the store {}: {kind}", directory.display())]
pub struct StoreError {
    /// The store's directory.
    pub directory: PathBuf,
    /// The cause.
    pub kind: StoreErrorKind,
}

/// The cause of a [`StoreError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// The directory holds no store.
    #[error("it does not exist; `rgr watch --store` creates one")]
    NotFound,
    /// Another reasoner has the store open.
    #[error("another writer has it open")]
    Locked,
    /// The store has this format version, which is not supported.
    #[error(
        "it has format version {0}, and this rgr reads versions 1 to {FORMAT_VERSION}; upgrade rgr"
    )]
    UnsupportedVersion(u64),
    /// A file of the store is not what was written. The text says which check failed.
    #[error("it is corrupt: {0}; restore its directory from a backup")]
    Corrupt(String),
    /// A graph file has changed, and a transaction refers to a name that belongs to its old version.
    #[error(
        "{} has changed, and a transaction refers to `{name}`, which cannot be identified in the new version; \
         omit the file and commit the change as a transaction, or start a new store",
        path.display()
    )]
    AmbiguousName {
        /// The graph file.
        path: PathBuf,
        /// The blank node or the relative IRI.
        name: String,
    },
    /// A graph overlaps a store of format 1, but is not the graph that it was last opened with.
    #[error(
        "the graph has the stored fact `{fact}`, but differs from the graph that the store was last opened with, \
         and format 1 did not record which facts were removed; open it once with the unedited graph, omit the graph, \
         or start a new store from `rgr export`"
    )]
    UnknownGraph {
        /// A fact of both the graph and the store.
        fact: String,
    },
    /// The file system or the database failed.
    #[error(transparent)]
    Database(Box<dyn std::error::Error + Send + Sync>),
}

impl StoreErrorKind {
    pub(in crate::live) fn locate(self, directory: &Path) -> StoreError {
        StoreError { directory: directory.into(), kind: self }
    }

    /// The error for a `part` of the store that cannot be decoded.
    pub(super) fn from_invalid_part(part: &str, cause: impl std::fmt::Display) -> Self {
        Self::Corrupt(format!("cannot decode {part} ({cause})"))
    }
}

impl<E: Into<redb::Error>> From<E> for StoreErrorKind {
    fn from(error: E) -> Self {
        match error.into() {
            redb::Error::DatabaseAlreadyOpen => Self::Locked,
            redb::Error::Corrupted(cause) => Self::Corrupt(cause),
            // Every release has used the same redb file format.
            error @ redb::Error::UpgradeRequired(_) => Self::from_invalid_part("its header", error),
            redb::Error::Io(cause)
                if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                Self::Corrupt(cause.to_string())
            }
            error => Self::Database(Box::new(error)),
        }
    }
}
