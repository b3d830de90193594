//! Opening input files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::{ParseError, ReadError, ReadErrorKind};

pub(crate) type Text = Box<dyn BufRead + Send>;

/// Opens `path`, or standard input if it is `-`. A file whose name ends in `.gz` is decompressed,
/// and with the feature `compression` so is one that ends in `.zst` or `.bz2`.
pub fn open_input(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    let (file, extension) = (File::open(path)?, path.extension().unwrap_or_default());
    Ok(match extension.to_ascii_lowercase().to_str() {
        Some("gz") => Box::new(MultiGzDecoder::new(file)),
        #[cfg(feature = "compression")]
        Some("zst") => Box::new(zstd::Decoder::new(file)?),
        #[cfg(feature = "compression")]
        Some("bz2") => Box::new(bzip2::read::MultiBzDecoder::new(file)),
        #[cfg(not(feature = "compression"))]
        Some("zst" | "bz2") => {
            return Err(io::Error::other(ReadErrorKind::FeatureDisabled {
                feature: "compression",
            }));
        }
        _ => Box::new(file),
    })
}

/// Returns the first `byte_count` bytes of `text`, without consuming them.
pub(crate) fn peek_bytes(text: &mut Text, byte_count: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    text.by_ref().take(byte_count).read_to_end(&mut head)?;
    let rest = std::mem::replace(text, Box::new(io::empty()));
    *text = Box::new(Cursor::new(head.clone()).chain(rest));
    Ok(head)
}

/// Passes the content of `path` to `parse`, transcoded to UTF-8 if it has a byte-order mark, and
/// adds `path` to an error.
pub(crate) fn parse_file<T>(
    path: &Path,
    parse: impl FnOnce(Text) -> Result<T, ParseError>,
) -> Result<T, ReadError> {
    let unwrap_kind = |cause: io::Error| cause.downcast().unwrap_or_else(ReadErrorKind::Io);
    let bytes = open_input(path).map_err(|cause| unwrap_kind(cause).with_path(path))?;
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    parse(Box::new(BufReader::with_capacity(1 << 16, text))).map_err(|error| error.with_path(path))
}
