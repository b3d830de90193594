//! Text in blocks of whole lines, which threads parse independently.

use std::io::{BufRead, Read};

use memchr::{memchr_iter, memchr2_iter};
use rayon::prelude::*;

use crate::error::{ParseError, ReadErrorKind};
use crate::input::Text;

/// A block has this many bytes, plus the rest of its last line.
const BLOCK_BYTES: u64 = 1 << 18;

/// The blocks that are parsed before any is consumed. More keep an interner's shard in the cache.
const BLOCKS_PER_BATCH: usize = 128;

#[derive(Default)]
pub(crate) struct Block {
    pub bytes: Vec<u8>,
    /// The number of lines before the block.
    pub line_offset: usize,
    max_bytes: usize,
    /// Whether the last line continues beyond `max_bytes`.
    is_truncated: bool,
}

/// A line that is not blank. Numbers start at 1.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

/// Splits `text`, whose lines may have up to `max_bytes`. The iterator ends after an error.
/// With `has_quoted_fields`, a block does not end between a field's quotes.
pub(crate) fn read_blocks(
    mut text: Text,
    max_bytes: usize,
    has_quoted_fields: bool,
) -> impl Iterator<Item = Result<Block, ParseError>> + Send {
    let (mut line_count, mut has_failed) = (0, false);
    std::iter::from_fn(move || {
        if has_failed {
            return None;
        }
        let mut bytes = Vec::with_capacity(BLOCK_BYTES as usize + 1024);
        let mut limited = text.by_ref().take(BLOCK_BYTES);
        let result = limited.read_to_end(&mut bytes).and_then(|_| {
            let (mut counted_bytes, mut quote_count) = (0, 0);
            loop {
                limited.set_limit(max_bytes as u64 + 1);
                let is_end = limited.read_until(b'\n', &mut bytes)? == 0;
                if has_quoted_fields {
                    quote_count += memchr_iter(b'"', &bytes[counted_bytes..]).count();
                    counted_bytes = bytes.len();
                }
                if is_end || quote_count % 2 == 0 || bytes.len() > BLOCK_BYTES as usize + max_bytes
                {
                    return Ok(());
                }
            }
        });
        if let Err(cause) = result {
            has_failed = true;
            return Some(Err(cause.into()));
        }
        let (is_truncated, line_offset) =
            (limited.limit() == 0 && !bytes.ends_with(b"\n"), line_count);
        let lone_returns =
            memchr_iter(b'\r', &bytes).filter(|it| bytes.get(it + 1) != Some(&b'\n'));
        line_count += memchr_iter(b'\n', &bytes).count() + lone_returns.count();
        (!bytes.is_empty()).then_some(Ok(Block { bytes, line_offset, max_bytes, is_truncated }))
    })
}

/// Parses each block into a part on all threads, and passes batches of parts to `consume` in order.
pub(crate) fn map_blocks_in_parallel<P: Default + Send>(
    mut blocks: impl Iterator<Item = Result<Block, ParseError>> + Send,
    parse: impl Fn(&mut P, &Block) -> Result<(), ParseError> + Sync,
    mut consume: impl FnMut(Vec<P>),
) -> Result<(), ParseError> {
    loop {
        let batch = blocks.by_ref().take(BLOCKS_PER_BATCH).enumerate().par_bridge();
        let parts = batch.map(|(index, block)| {
            let mut part = P::default();
            (index, block.and_then(|block| parse(&mut part, &block)).map(|()| part))
        });
        let mut parts: Vec<_> = parts.collect();
        parts.sort_by_key(|&(index, _)| index);
        let is_last = parts.len() < BLOCKS_PER_BATCH;
        consume(parts.into_iter().map(|(_, part)| part).collect::<Result<_, _>>()?);
        if is_last {
            return Ok(());
        }
    }
}

impl Block {
    /// Returns the text from the start of `first` to the end of `last`, two lines of this block.
    pub fn join_lines(&self, first: Line, last: Line) -> &str {
        let get_offset = |line: Line| line.text.as_ptr().addr() - self.bytes.as_ptr().addr();
        let span = get_offset(first)..get_offset(last) + last.text.len();
        str::from_utf8(&self.bytes[span]).unwrap_or_default()
    }

    /// Returns the lines that are not blank, after checking their lengths and encoding.
    pub fn split_lines(&self) -> Result<Vec<Line<'_>>, ParseError> {
        let &Self { ref bytes, line_offset, max_bytes, is_truncated } = self;
        let validated = str::from_utf8(bytes).ok();
        let (mut lines, mut start, mut next_number) = (Vec::new(), 0, line_offset + 1);
        let last = Some(bytes.len()).filter(|_| !matches!(bytes.last(), Some(b'\n' | b'\r')));
        for end in memchr2_iter(b'\n', b'\r', bytes).chain(last) {
            let (span, number) = (std::mem::replace(&mut start, end + 1)..end, next_number);
            next_number += usize::from(!bytes[end..].starts_with(b"\r\n"));
            if span.len() > max_bytes || (is_truncated && Some(end) == last) {
                return Err(ReadErrorKind::LineTooLong { max_bytes }.with_line(number));
            }
            let text = validated.map(|text| &text[span.clone()]);
            let text = text.or_else(|| str::from_utf8(&bytes[span]).ok());
            let text = text.ok_or_else(|| ReadErrorKind::InvalidUtf8.with_line(number))?;
            if !text.trim_ascii().is_empty() {
                lines.push(Line { number, text });
            }
        }
        Ok(lines)
    }
}
