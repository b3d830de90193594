//! The container format of every model file.
//!
//! A file is the magic number, then in little-endian order the format version (4 bytes), the kind
//! (4), the payload's length (8) and its CRC-32 (4), then the payload in bincode.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAGIC: [u8; 8] = *b"\x89RGR\r\n\x1a\n";
const HEADER_BYTES: u64 = 20;

/// The format version that is written, and the newest that is read.
pub const FORMAT_VERSION: u32 = 2;

/// The kind of model in a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelKind {
    /// A model that predicts facts.
    Facts = 1,
    /// A knowledge-enhanced node classifier.
    Kenn = 2,
}

/// A model file could not be written or read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes its fields")]
pub enum ContainerError {
    /// An I/O call failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The magic number is missing.
    #[error("this is not an rgr model file")]
    NotAModelFile,
    /// A later release wrote the file.
    #[error(
        "the file has format version {0}, newer than version {FORMAT_VERSION}, which this rgr reads; upgrade rgr"
    )]
    NewerVersion(u32),
    /// The header has format version 0, which no release writes.
    #[error("the model file is damaged or was altered: there is no format version 0")]
    ZeroVersion,
    /// The file holds another [`ModelKind`].
    #[error(
        "the file holds another kind of model (kind {actual}, expected {expected}): `rgr train` writes kind 1, and `rgr kenn train` kind 2"
    )]
    WrongKind { actual: u32, expected: u32 },
    /// The file is shorter than its header states.
    #[error("the model file is truncated")]
    Truncated,
    /// The payload is not the one that the header describes.
    #[error(
        "the model file is damaged or was altered: its checksum is {actual:08x}, expected {expected:08x}"
    )]
    ChecksumMismatch { actual: u32, expected: u32 },
    /// The payload could not be encoded or decoded, or the model failed its own validation.
    #[error("the model file is damaged or was altered: {0}")]
    InvalidPayload(Box<dyn std::error::Error + Send + Sync>),
}

impl From<bincode::Error> for ContainerError {
    fn from(error: bincode::Error) -> Self {
        Self::InvalidPayload(error)
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    kind: u32,
    length: u64,
    checksum: u32,
}

/// Writes the contents of a model file to `output`.
pub fn write_model(
    output: &mut dyn Write,
    kind: ModelKind,
    model: &impl Serialize,
) -> Result<(), ContainerError> {
    let payload = bincode::options().serialize(model)?;
    let (length, checksum) = (payload.len() as u64, crc32fast::hash(&payload));
    let header = Header { version: FORMAT_VERSION, kind: kind as u32, length, checksum };
    let header = bincode::serialize(&header)?;
    Ok([&MAGIC[..], &header, &payload].iter().try_for_each(|part| output.write_all(part))?)
}

/// The checked contents of a model file.
pub struct Payload {
    /// The format version, which decides the type to decode.
    pub version: u32,
    bytes: Vec<u8>,
}

impl Payload {
    /// Decodes the model. The caller must still validate it.
    pub fn decode_model<M: DeserializeOwned>(&self) -> Result<M, ContainerError> {
        Ok(bincode::options().deserialize(&self.bytes)?)
    }
}

/// Reads a model whose encoding is the same in all format versions.
pub fn read_model<M: DeserializeOwned>(path: &Path, kind: ModelKind) -> Result<M, ContainerError> {
    read_payload(path, kind)?.decode_model()
}

/// Reads a model file of any supported format version.
pub fn read_payload(path: &Path, kind: ModelKind) -> Result<Payload, ContainerError> {
    let mut file = File::open(path)?;
    let mut read_bytes = |max_length: u64| {
        let mut bytes = Vec::new();
        Read::by_ref(&mut file).take(max_length).read_to_end(&mut bytes).map(|_| bytes)
    };
    if !MAGIC.starts_with(&read_bytes(MAGIC.len() as u64)?) {
        return Err(ContainerError::NotAModelFile);
    }
    let header: Header =
        bincode::deserialize(&read_bytes(HEADER_BYTES)?).map_err(|_| ContainerError::Truncated)?;
    match header.version {
        0 => return Err(ContainerError::ZeroVersion),
        1..=FORMAT_VERSION => {}
        version => return Err(ContainerError::NewerVersion(version)),
    }
    if header.kind != kind as u32 {
        return Err(ContainerError::WrongKind { actual: header.kind, expected: kind as u32 });
    }
    let payload = read_bytes(header.length.saturating_add(1))?;
    if (payload.len() as u64) < header.length {
        return Err(ContainerError::Truncated);
    }
    let (actual, expected) = (crc32fast::hash(&payload), header.checksum);
    if payload.len() as u64 != header.length || actual != expected {
        return Err(ContainerError::ChecksumMismatch { actual, expected });
    }
    Ok(Payload { version: header.version, bytes: payload })
}
