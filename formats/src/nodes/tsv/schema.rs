//! Tab-separated tables with fixed columns.

use std::borrow::Cow;
use std::path::Path;

use crate::error::{ReadError, ReadErrorKind};
use crate::input::parse_file;
use crate::table::{Dialect, Line, MAX_LINE_BYTES, Table};

/// A first row that has only these words is a header.
const HEADER_WORDS: &str = "node id nodeid name entity label class category subject relation \
    predicate object source target head tail from to feature value weight score probability \
    split part set";

fn is_header_word(field: &str) -> bool {
    let word = field.replace(['_', ' '], "");
    HEADER_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(&word))
}

/// Folds the rows of `path` as [`Table::fold_rows`] does. `visit` gets the columns called `names`,
/// and one more if `allows_extra` and the row has it. A missing file has no rows.
pub(super) fn fold_columns<const N: usize, P: Default + Send>(
    path: &Path,
    names: &'static [&'static str; N],
    allows_extra: bool,
    visit: impl Fn(&mut P, [&str; N], Option<&str>) -> Result<(), ReadErrorKind> + Sync,
    mut consume: impl FnMut(P),
) -> Result<(), ReadError> {
    if !path.exists() {
        return Ok(());
    }
    parse_file(path, |text| {
        let table = Table::new(text, MAX_LINE_BYTES)?;
        let first_line = table.first_block.split_lines()?.first().map(|line| line.number);
        let visit_row = |part: &mut P, line: Line, fields: &[Cow<str>]| {
            let found = fields.len();
            if found < N || found > N + usize::from(allows_extra) {
                return Err(ReadErrorKind::InvalidColumns { names, separator: '\t', found });
            } else if let Some(index) = fields[..N].iter().position(|field| field.is_empty()) {
                return Err(ReadErrorKind::EmptyField { name: names[index] });
            } else if Some(line.number) == first_line && fields.iter().all(|it| is_header_word(it))
            {
                return Ok(());
            }
            visit(part, std::array::from_fn(|index| &*fields[index]), fields.get(N).map(|it| &**it))
        };
        let dialect = Dialect { separator: b'\t', has_quotes: false };
        table.fold_rows(dialect, visit_row, |parts| parts.into_iter().for_each(&mut consume))
    })
}
