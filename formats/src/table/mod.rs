//! The readers of rows of fields: delimited text for all tables, and JSON Lines for triples.

mod blocks;
mod dialect;
mod formula;
mod json;
mod reader;

pub(crate) use blocks::{Block, Line, map_blocks_in_parallel, read_blocks};
pub(crate) use dialect::{Dialect, Splitter, is_comment};
pub(crate) use formula::{escape_formula, unescape_formula};
pub(crate) use json::{collect_json_keys, split_json_line};
pub use reader::MAX_LINE_BYTES;
pub(crate) use reader::Table;
