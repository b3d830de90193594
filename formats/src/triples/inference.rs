//! Inferring the layout of a table of triples from its first rows and the options.

use super::fields::parse_number;
use super::header::Header;
use super::header_search::{
    find_recognised_header, find_selected_header, has_most_names, iter_selected_names,
    reject_header, reject_selection,
};
use super::layout::{Columns, Layout, is_rule_syntax};
use super::options::TableContext;
use super::plausibility::{
    HeaderEvidence, are_mostly_known, assess_header, check_sample_order, is_repeated_in,
};
use super::source::{Sample, SampleRow};
use crate::error::{ParseError, ReadErrorKind};

/// The number of rows from which the usual number of columns is taken.
const WIDTH_SAMPLE_ROWS: usize = 100;

/// A layout, and what must be checked against the other tables or the whole graph.
#[derive(Default)]
pub(super) struct Inference {
    pub layout: Layout,
    /// The line number and fact of a first row that is a header if its names occur nowhere else.
    pub suspect_row: Option<(usize, [String; 3])>,
    /// The row that is skipped only because the options say that there is a header.
    pub forced_header: Option<String>,
    /// The error to report unless another table has the columns that the options name.
    pub unmatched_columns: Option<ReadErrorKind>,
    /// Whether a row of the sample takes its relation from the options.
    pub uses_relation_option: bool,
    pub ignored_columns: Vec<String>,
}

/// Infers the layout of the table that starts with `sample`.
pub(super) fn infer_layout(
    sample: &Sample,
    context: &TableContext,
) -> Result<Inference, ParseError> {
    let selected = infer_with_options(sample, context);
    if !context.are_columns_shared || context.options.columns.is_empty() {
        return selected;
    }
    // Columns that are given for several tables may not be meant for this one.
    let mut without_columns = context.clone();
    without_columns.options.columns.clear();
    let has_known_relations = |inference: &Inference| {
        let (Some(known), Some(column)) =
            (context.known_relations, inference.layout.columns.relation)
        else {
            return false;
        };
        let first_line =
            inference.layout.header.as_ref().map_or(0, |(line_number, _)| line_number + 1);
        let data = sample.rows.iter().filter(|row| row.line_number >= first_line);
        are_mostly_known(data.map(|row| row.get_field(column)), known)
    };
    let has_positions = context.options.columns.iter().all(|it| it.parse::<usize>().is_ok());
    match (selected, infer_with_options(sample, &without_columns)) {
        (Err(ParseError { kind: kind @ ReadErrorKind::UnknownColumn { .. }, .. }), Ok(detected))
            if !has_positions && !has_most_names(sample, context) =>
        {
            Ok(Inference { unmatched_columns: Some(kind), ..detected })
        }
        (selected, Ok(detected))
            if has_positions && has_known_relations(&detected) && !selected.as_ref().is_ok_and(has_known_relations) =>
        {
            Ok(detected)
        }
        (Ok(selected), Ok(Inference { layout, .. }))
            if has_positions && !layout.has_default_order && layout.header.is_some() && layout.columns != selected.layout.columns =>
        {
            Err(reject_selection(context, "the header of this table says otherwise; select the columns by name, or give --columns FILE=S,P,O").into())
        }
        (selected, _) => selected,
    }
}

/// Whether `row` starts with the unnamed column in which pandas and R write row numbers.
fn has_index_column(row: &SampleRow, data: &[SampleRow]) -> bool {
    matches!(row.get_field(0), "" | "Unnamed: 0")
        && row.fields.len() >= 3
        && data.iter().all(|it| !it.get_field(0).is_empty())
        && !data.is_empty()
}

/// Whether `names` are 0, 1, 2 and so on, as pandas calls unnamed columns.
fn are_numbered(names: &[String]) -> bool {
    names.len() >= 2 && names.iter().enumerate().all(|(index, name)| *name == index.to_string())
}

/// Returns the default columns of a table whose `width` columns start at `offset`.
fn build_default_columns(offset: usize, width: usize) -> Columns {
    match width {
        2 => Columns { endpoints: [offset, offset + 1], ..Columns::default() },
        _ => Columns {
            endpoints: [offset, offset + 2],
            relation: Some(offset + 1),
            ..Columns::default()
        },
    }
}

/// Resolves the columns that the options select.
fn select_columns(
    context: &TableContext,
    header: Option<&Header>,
    widest: &SampleRow,
) -> Result<Columns, ReadErrorKind> {
    let resolve = |selector: &String| {
        let index = match selector.parse::<usize>() {
            Ok(position) => position.checked_sub(1).filter(|&index| index < widest.fields.len()),
            Err(_) => header.and_then(|header| header.find_selected(selector)),
        };
        index.ok_or_else(|| ReadErrorKind::UnknownColumn {
            name: selector.clone(),
            row: widest.format_fields(),
        })
    };
    let indices = context.options.columns.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
    let (endpoints, relation, label) = match indices[..] {
        _ if (1..indices.len()).any(|end| indices[..end].contains(&indices[end])) => {
            return Err(reject_selection(context, "a column is selected twice"));
        }
        [subject, object] if context.options.relation.is_some() => ([subject, object], None, None),
        [subject, relation, object] => ([subject, object], Some(relation), None),
        [subject, relation, object, label] => ([subject, object], Some(relation), Some(label)),
        _ => {
            return Err(reject_selection(
                context,
                "expected S,P,O or S,P,O,LABEL, or S,O with --relation NAME",
            ));
        }
    };
    Ok(Columns { endpoints, relation, label, direction: None })
}

/// Returns the columns that `header` names, or `None` if it names no subject and object.
fn find_named_columns(
    header: &Header,
    context: &TableContext,
) -> Result<Option<Columns>, ReadErrorKind> {
    let (endpoints, relations) = (header.find_endpoints(), header.find_relations());
    header.check_roles(&endpoints, &relations)?;
    let Some(&endpoints) = endpoints.first() else {
        let is_misplaced = relations.first().is_some_and(|&column| column != 1);
        let cause =
            format!("the header `{}` names no subject and object;", header.row.format_fields());
        return if is_misplaced {
            Err(ReadErrorKind::AmbiguousColumns { cause })
        } else {
            Ok(None)
        };
    };
    let is_triple =
        endpoints == [0, 2] && header.row.fields.len() == 3 && context.options.relation.is_none();
    let relation = relations.first().copied().or(is_triple.then_some(1));
    Ok(Some(Columns { endpoints, relation, ..Columns::default() }))
}

/// Returns the most common number of fields in `rows`, or the higher of two.
fn find_usual_width(rows: &[SampleRow]) -> usize {
    let widths = Vec::from_iter(rows.iter().map(|row| row.fields.len()).take(WIDTH_SAMPLE_ROWS));
    let count_rows = |width| widths.iter().filter(|&&it| it == width).count();
    widths.iter().copied().max_by_key(|&width| (count_rows(width), width)).unwrap_or(3)
}

fn infer_with_options(sample: &Sample, context: &TableContext) -> Result<Inference, ParseError> {
    let options = &context.options;
    let mut inference = Inference::default();
    let Some(widest) =
        sample.schema.iter().chain(&sample.rows).rev().max_by_key(|it| it.fields.len())
    else {
        inference.layout.columns = build_default_columns(0, 3);
        return Ok(Inference { uses_relation_option: true, ..inference });
    };
    if let Some(row) = sample.rows.first().filter(|row| is_rule_syntax(&row.text)) {
        return Err(ReadErrorKind::RuleInTable.with_line(row.line_number));
    }
    let mut header = match (&sample.schema, options.header) {
        (Some(row), _) => Some(Header::new(row, &sample.rows)),
        _ if iter_selected_names(context).next().is_some() => {
            Some(find_selected_header(sample, context)?)
        }
        (_, Some(false)) => None,
        _ => find_recognised_header(sample, context)?,
    };
    let mut columns = match &header {
        _ if !options.columns.is_empty() => Some(select_columns(context, header.as_ref(), widest)?),
        Some(header) => find_named_columns(header, context)?,
        None => None,
    };
    let width = find_usual_width(&sample.rows);
    let is_filled = |row: &SampleRow| {
        row.count_filled_fields() >= width.min(3) || has_index_column(row, &sample.rows[1..])
    };
    let first_index =
        sample.rows.iter().position(|row| !row.text.starts_with('#') && is_filled(row));
    let mut offset = 0;
    if let Some(row) = sample.schema.as_ref().filter(|_| columns.is_none()) {
        let names = row.fields.strip_suffix(&["__index_level_0__".into()]).unwrap_or(&row.fields);
        let is_edge_list = names.len() == 2 && options.relation.is_some();
        if !are_numbered(names) && !is_edge_list {
            let cause =
                format!("the columns `{}` name no subject and object;", row.format_fields());
            return Err(ReadErrorKind::AmbiguousColumns { cause }.into());
        }
        columns = Some(build_default_columns(0, names.len()));
    } else if let (None, Some(index), None | Some(true)) = (&header, first_index, options.header) {
        let (row, data) = (&sample.rows[index], &sample.rows[index + 1..]);
        offset = usize::from(has_index_column(row, data));
        let Columns { endpoints, relation, .. } =
            columns.unwrap_or(build_default_columns(offset, width.saturating_sub(offset)));
        let evidence = assess_header(row, data, (endpoints, relation), context.known_relations);
        let has_text = data.iter().any(|it| parse_number(it.get_field(offset + 1)).is_none());
        let is_numbered = are_numbered(&row.fields[offset..]) && (offset == 1 || has_text);
        let is_forced = options.header == Some(true)
            && match context.known_relations {
                _ if !context.is_header_shared || offset == 1 => true,
                Some(_) => evidence == HeaderEvidence::Strong,
                None => {
                    !relation.is_some_and(|column| is_repeated_in(row, column, data, &[column]))
                }
            };
        if is_numbered || is_forced || (offset == 1 && columns.is_some()) {
            let forced = header.insert(Header::new(row, data));
            columns = if columns.is_none() && offset == 0 {
                find_named_columns(forced, context)?
            } else {
                columns
            };
            inference.forced_header = (!is_numbered && offset == 0).then(|| row.format_fields());
        } else if evidence == HeaderEvidence::Strong || offset == 1 {
            return Err(reject_header(row));
        } else if evidence == HeaderEvidence::Weak {
            let relation = relation.map(|it| row.get_field(it)).or(options.relation.as_deref());
            let triple = [
                row.get_field(endpoints[0]),
                relation.unwrap_or_default(),
                row.get_field(endpoints[1]),
            ];
            inference.suspect_row = Some((row.line_number, triple.map(String::from)));
        }
    }
    let data = header.as_ref().map_or(&sample.rows[..], |header| header.data);
    let has_default_order = columns.is_none() && offset == 0 && width != 2;
    let columns = columns.unwrap_or(build_default_columns(offset, width.saturating_sub(offset)));
    if has_default_order {
        check_sample_order(data, context.known_relations, options.relation.is_some())?;
    } else if columns.relation.is_none() && options.relation.is_none() {
        return Err(ReadErrorKind::MissingRelation.into());
    }
    inference.layout = Layout { columns, has_default_order, ..Layout::default() };
    add_further_columns(&mut inference, header.as_ref(), context)?;
    complete_layout(&mut inference, sample, header.as_ref(), context);
    Ok(inference)
}

/// Finds the columns of the truth label and the direction, and lists the ignored ones.
fn add_further_columns(
    inference: &mut Inference,
    header: Option<&Header>,
    context: &TableContext,
) -> Result<(), ReadErrorKind> {
    let Layout { columns, has_default_order, .. } = &mut inference.layout;
    let Some(header) = header else {
        let is_free = !columns.collect_indices().contains(&3) && columns.relation.is_some();
        let has_label = *has_default_order || (context.expects_labels && is_free);
        columns.label = columns.label.or(has_label.then_some(3));
        return Ok(());
    };
    columns.direction =
        header.find_direction().filter(|it| !columns.collect_indices().contains(it));
    columns.label =
        columns.label.or(header.find_label(&columns.collect_indices(), context.expects_labels));
    let used = columns.collect_indices();
    for (column, name) in header
        .row
        .fields
        .iter()
        .enumerate()
        .filter(|(it, name)| !used.contains(it) && !name.is_empty())
    {
        let is_undecided = columns.label.is_none() && context.options.columns.is_empty();
        if context.expects_labels && is_undecided && header.has_only_labels(column) {
            let cause = format!(
                "the column `{name}` may be the truth label; if so give --columns S,P,O,LABEL, and otherwise"
            );
            return Err(ReadErrorKind::AmbiguousColumns { cause });
        }
        inference.ignored_columns.push(name.clone());
    }
    Ok(())
}

/// Sets the properties of the layout that validate each row.
fn complete_layout(
    inference: &mut Inference,
    sample: &Sample,
    header: Option<&Header>,
    context: &TableContext,
) {
    let (layout, data) = (&mut inference.layout, header.map_or(&sample.rows[..], |it| it.data));
    let (separator, columns) = (char::from(sample.separator.unwrap_or(b'\t')), layout.columns);
    let (hashed, plain): (Vec<_>, Vec<_>) = data.iter().partition(|row| row.text.starts_with('#'));
    // A row that ends with separators has empty fields.
    let get_width = |row: &&SampleRow| {
        row.fields.len()
            + usize::from(separator != ' ')
                * row.text.chars().rev().take_while(|&it| it == separator).count()
    };
    let max_width = data.iter().map(|row| get_width(&row)).max().unwrap_or(0);
    let min_width = plain.iter().map(get_width).min().unwrap_or(max_width);
    layout.is_ragged =
        separator != '\t' && min_width < plain.iter().map(get_width).max().unwrap_or(0);
    layout.max_width = match header {
        Some(header) => header.row.fields.len(),
        None if layout.has_default_order && separator == '\t' => usize::MAX,
        None if layout.has_default_order && min_width == 3 => {
            layout.is_ragged = true;
            4
        }
        None if layout.has_default_order => max_width.max(4),
        None if context.options.columns.is_empty() => 2,
        None => {
            if separator == '\t' {
                max_width
            } else {
                min_width
            }
        }
    };
    let is_fact = |row: &&SampleRow| {
        let has_relation =
            |column| plain.iter().any(|it| it.get_field(column) == row.get_field(column));
        let is_object =
            || data.iter().any(|it| it.get_field(columns.endpoints[1]) == row.get_field(0));
        row.count_filled_fields() < 2 + usize::from(columns.relation.is_some())
            || columns.relation.is_some_and(has_relation)
            || is_object()
    };
    layout.has_hash_names = separator == '\t' || plain.is_empty() || hashed.iter().all(is_fact);
    let has_no_relation =
        |row: &SampleRow| columns.relation.is_none_or(|it| row.get_field(it).is_empty());
    inference.uses_relation_option = data.is_empty() || data.iter().any(has_no_relation);
    layout.has_escaped_formulas = header.is_some_and(|it| {
        matches!(&*it.row.text, "subject,relation,object" | "subject,relation,object,score")
    });
    layout.is_label_named = header.is_some() || context.options.columns.len() == 4;
    layout.header = header
        .filter(|_| sample.schema.is_none())
        .map(|it| (it.row.line_number, it.row.fields.clone()));
    layout.default_relation = context.options.relation.clone().unwrap_or_default();
    layout.separator = separator;
}
