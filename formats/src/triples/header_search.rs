//! Finding the header among the first rows of a table.

use super::header::Header;
use super::options::TableContext;
use super::plausibility::is_repeated_in;
use super::source::{Sample, SampleRow};
use crate::error::{ParseError, ReadErrorKind};

/// The number of rows among which a header is searched. Those above it are a title.
const MAX_TITLE_ROWS: usize = 10;

pub(super) fn reject_selection(context: &TableContext, cause: &'static str) -> ReadErrorKind {
    ReadErrorKind::InvalidColumnSelection { columns: context.options.columns.join(","), cause }
}

/// Iterates over the rows that may be a header, each with the number of rows above it.
pub(super) fn iter_candidates(sample: &Sample) -> impl Iterator<Item = (usize, Header<'_>)> {
    let rows = &sample.rows;
    let fits = |comment: &&SampleRow| {
        rows.first().is_none_or(|it| it.fields.len() == comment.fields.len())
    };
    let comment = sample.comment.as_ref().filter(fits).map(|row| (0, Header::new(row, rows)));
    let count = if sample.schema.is_some() { 0 } else { rows.len().min(MAX_TITLE_ROWS) };
    let candidates =
        (0..count).map(move |index| (index, Header::new(&rows[index], &rows[index + 1..])));
    sample.schema.iter().map(|row| (0, Header::new(row, rows))).chain(candidates).chain(comment)
}

pub(super) fn iter_selected_names<'a>(
    context: &'a TableContext,
) -> impl Iterator<Item = &'a String> {
    context.options.columns.iter().filter(|selector| selector.parse::<usize>().is_err())
}

/// Whether a row has more than half of the names that the options select, which suggests a typo.
pub(super) fn has_most_names(sample: &Sample, context: &TableContext) -> bool {
    iter_candidates(sample).any(|(_, header)| {
        let found =
            iter_selected_names(context).filter(|name| header.find_selected(name).is_some());
        2 * found.count() > iter_selected_names(context).count()
    })
}

/// Returns the header that has all the names that the options select.
pub(super) fn find_selected_header<'a>(
    sample: &'a Sample,
    context: &TableContext,
) -> Result<Header<'a>, ReadErrorKind> {
    let find_missing = |header: &Header| {
        Vec::from_iter(
            iter_selected_names(context).filter(|name| header.find_selected(name).is_none()),
        )
    };
    let best =
        iter_candidates(sample).map(|(_, header)| header).min_by_key(|it| find_missing(it).len());
    let header = best.ok_or_else(|| reject_selection(context, "the table is empty"))?;
    match find_missing(&header).first() {
        Some(&name) => Err(ReadErrorKind::UnknownColumn {
            name: name.clone(),
            row: header.row.format_fields(),
        }),
        None => Ok(header),
    }
}

/// Returns the header that names a subject and an object column.
pub(super) fn find_recognised_header<'a>(
    sample: &'a Sample,
    context: &TableContext,
) -> Result<Option<Header<'a>>, ParseError> {
    for (title_count, header) in iter_candidates(sample) {
        let (Some(&endpoints), Header { row, data, .. }) =
            (header.find_endpoints().first(), &header)
        else {
            continue;
        };
        let relation = header.find_relations().first().copied();
        let is_repeated = |column, columns: &[usize]| is_repeated_in(row, column, data, columns);
        let has_repeated_entity = endpoints.iter().any(|&column| is_repeated(column, &endpoints));
        let has_repeated_relation = endpoints == [0, 2] && is_repeated(1, &[1]);
        // `s p o` and `node1 edge node2` are facts in many examples.
        let subject = row.get_field(endpoints[0]);
        let is_example = subject.len() == 1 || subject.ends_with('1');
        let has_example_relation = relation.is_none_or(|it| row.get_field(it).len() == 1);
        let is_fact = match relation {
            _ if subject.starts_with([':', '~']) => false,
            _ if subject.ends_with('1') && has_example_relation && endpoints == [0, 2] => true,
            Some(_) if is_example && row.get_field(1) != "label" => {
                has_repeated_relation || data.is_empty()
            }
            Some(_) => has_repeated_relation && has_repeated_entity,
            None => has_repeated_relation || has_repeated_entity || (is_example && data.is_empty()),
        };
        let is_forced = context.options.header == Some(true) && !context.is_header_shared;
        // With spaces as separators, a title of several words looks like a row.
        let is_full = |it: &SampleRow| match sample.separator {
            Some(b' ') => is_example && it.fields.len() == row.fields.len(),
            _ => it.count_filled_fields() >= row.count_filled_fields(),
        };
        let follows_data = sample.rows[..title_count].iter().any(is_full);
        let is_triple = relation.is_none() && endpoints == [0, 2] && row.fields.len() == 3;
        if (is_fact && !is_forced)
            || (title_count > 0
                && (is_example || is_triple)
                && (follows_data || relation.is_none()))
        {
            continue;
        } else if (follows_data
            || (is_example && has_example_relation && has_repeated_entity)
            || (is_triple && context.options.relation.is_none()))
            && context.options.header.is_none()
        {
            return Err(reject_header(row));
        }
        return Ok(Some(header));
    }
    Ok(None)
}

pub(super) fn reject_header(row: &SampleRow) -> ParseError {
    ReadErrorKind::AmbiguousHeader { row: row.format_fields() }.with_line(row.line_number)
}
