//! Reading the rows of a table, sequentially or in parallel.

use std::borrow::Cow;

use super::blocks::{Block, Line, map_blocks_in_parallel, read_blocks};
use super::dialect::{Dialect, Splitter};
use crate::error::{ParseError, ReadErrorKind};
use crate::input::Text;

/// The maximum length of a line in a table of names.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// An open table. Visitors get each line that has a non-empty field, with its fields.
pub(crate) struct Table {
    /// The first block that is not blank, from which callers detect the dialect and header.
    pub first_block: Block,
    blocks: Box<dyn Iterator<Item = Result<Block, ParseError>> + Send>,
}

impl Table {
    pub fn new(text: Text, max_line_bytes: usize) -> Result<Self, ParseError> {
        let mut blocks = Box::new(read_blocks(text, max_line_bytes, true).fuse());
        let mut first_block = Block::default();
        while first_block.split_lines()?.is_empty()
            && let Some(block) = blocks.next()
        {
            first_block = block?;
        }
        Ok(Self { first_block, blocks })
    }

    /// Visits the rows in order.
    #[cfg(feature = "ogb")]
    pub fn visit_rows(
        mut self,
        dialect: Dialect,
        mut visit: impl FnMut(Line, &[Cow<str>]) -> Result<(), ReadErrorKind>,
    ) -> Result<(), ParseError> {
        visit_block(&self.first_block, dialect, &mut visit)?;
        self.blocks.try_for_each(|block| visit_block(&block?, dialect, &mut visit))
    }

    /// Folds each block's rows into a part, and passes batches of parts to `consume` in order.
    /// The first block is visited before the others, which are visited on all threads.
    pub fn fold_rows<P: Default + Send>(
        self,
        dialect: Dialect,
        visit: impl Fn(&mut P, Line, &[Cow<str>]) -> Result<(), ReadErrorKind> + Sync,
        consume: impl FnMut(Vec<P>),
    ) -> Result<(), ParseError> {
        let parse = |part: &mut P, block: &Block| {
            visit_block(block, dialect, |line, fields| visit(part, line, fields))
        };
        self.fold_blocks(parse, consume)
    }

    /// Parses each block into a part, in the order of [`Self::fold_rows`].
    pub fn fold_blocks<P: Default + Send>(
        self,
        parse: impl Fn(&mut P, &Block) -> Result<(), ParseError> + Sync,
        mut consume: impl FnMut(Vec<P>),
    ) -> Result<(), ParseError> {
        let mut first_part = P::default();
        parse(&mut first_part, &self.first_block)?;
        consume(vec![first_part]);
        map_blocks_in_parallel(self.blocks, parse, consume)
    }
}

fn visit_block(
    block: &Block,
    dialect: Dialect,
    mut visit: impl FnMut(Line, &[Cow<str>]) -> Result<(), ReadErrorKind>,
) -> Result<(), ParseError> {
    let (mut splitter, mut fields) = (Splitter::new(dialect), Vec::new());
    let mut lines = block.split_lines()?.into_iter();
    while let Some(line) = lines.next() {
        splitter
            .split_row(block, line, &mut lines, &mut fields)
            .map_err(|kind| kind.with_line(line.number))?;
        if !fields.is_empty() {
            visit(line, &fields).map_err(|kind| kind.with_line(line.number))?;
        }
    }
    Ok(())
}
