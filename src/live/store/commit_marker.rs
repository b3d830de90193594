//! The number of the last acknowledged commit, in a file of its own.
//!
//! redb takes a corrupt last commit for an interrupted one, and falls back to its predecessor. The
//! marker is written after each commit, so a database that is older than it has lost data.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::error::StoreErrorKind;

pub(super) const MARKER_FILE_NAME: &str = "rgr.commit";

fn encode_marker(commit_number: u64) -> Vec<u8> {
    let number = commit_number.to_le_bytes();
    [&number[..], &crc32fast::hash(&number).to_le_bytes()].concat()
}

/// Returns the commit number in the marker, or 0 if there is no marker.
pub(super) fn read_marker(directory: &Path) -> Result<u64, StoreErrorKind> {
    let bytes = match std::fs::read(directory.join(MARKER_FILE_NAME)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        result => result?,
    };
    let commit_number = bytes.first_chunk().map(|&number| u64::from_le_bytes(number));
    let valid_number = commit_number.filter(|&number| encode_marker(number) == bytes);
    valid_number
        .ok_or_else(|| StoreErrorKind::from_invalid_part(MARKER_FILE_NAME, "checksum mismatch"))
}

/// Writes the marker durably. An update is one write within a sector, which a crash cannot tear.
pub(super) fn write_marker(directory: &Path, commit_number: u64) -> io::Result<()> {
    let (path, bytes) = (directory.join(MARKER_FILE_NAME), encode_marker(commit_number));
    match File::options().write(true).open(&path) {
        Ok(mut file) => file.write_all(&bytes).and_then(|()| file.sync_data()),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            rgr_formats::write_atomically(&path, |file| file.write_all(&bytes))?;
            sync_directory(directory)
        }
        Err(error) => Err(error),
    }
}

/// Makes the creation of the files in `directory` durable.
pub(super) fn sync_directory(directory: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}
