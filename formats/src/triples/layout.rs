//! Converting the rows of a table to facts.

use std::borrow::Cow;

use super::fields::{is_measurement, parse_label};
use super::source::is_separator_hint;
use crate::error::ReadErrorKind;
use crate::row::Row;
use crate::table::{Line, is_comment, unescape_formula};

const COLUMN_NAMES: [&str; 3] = ["subject", "relation", "object"];

/// The indices of the columns of a table.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Columns {
    pub endpoints: [usize; 2],
    pub relation: Option<usize>,
    pub label: Option<usize>,
    /// Gephi's column that says whether an edge is directed.
    pub direction: Option<usize>,
}

impl Columns {
    pub fn collect_indices(&self) -> Vec<usize> {
        let optional = [self.relation, self.label, self.direction].into_iter().flatten();
        self.endpoints.into_iter().chain(optional).collect()
    }
}

/// The header and columns of a table of triples.
#[derive(Default)]
pub(super) struct Layout {
    pub separator: char,
    pub columns: Columns,
    /// The relation of a row that has none.
    pub default_relation: String,
    /// The header's line number and fields. Earlier lines are a title.
    pub header: Option<(usize, Vec<String>)>,
    /// Whether the header or the options say that the label column holds labels.
    pub is_label_named: bool,
    /// The maximum number of fields in a row.
    pub max_width: usize,
    /// Whether the columns are 1, 2 and 3 only because nothing says otherwise.
    pub has_default_order: bool,
    /// Whether rows differ in width, so that a further field may be part of an unquoted name.
    pub is_ragged: bool,
    /// Whether the header is that of the CSV writer, which escapes formulas.
    pub has_escaped_formulas: bool,
    /// Whether a line that starts with `#` is known to be a fact.
    pub has_hash_names: bool,
}

impl Layout {
    /// Returns the fact in `fields`, or `None` for a comment, a title or a header.
    #[inline]
    pub fn parse_row<'a>(
        &'a self,
        line: Line,
        fields: &'a [Cow<str>],
    ) -> Result<Option<Row<'a>>, ReadErrorKind> {
        let Columns { endpoints: [subject, object], relation, label, direction } = self.columns;
        let is_header =
            |(number, header): &(usize, Vec<_>)| line.number <= *number || fields == header;
        if self.header.as_ref().is_some_and(is_header) || is_separator_hint(line) {
            return Ok(None);
        } else if line.text.starts_with('#') {
            if is_comment(line.text) || fields.len() <= subject.max(object) {
                return Ok(None);
            } else if !self.has_hash_names {
                return Err(ReadErrorKind::AmbiguousComment);
            }
        }
        if fields.len() != 3 || self.max_width < 3 {
            self.check_width(line, fields)?;
        }
        let get_field = |column: usize| fields.get(column).map_or("", |field| &**field);
        let get_filled = |column: Option<usize>| column.map(get_field).filter(|it| !it.is_empty());
        let relation = get_filled(relation).unwrap_or(&self.default_relation);
        let mut triple = [get_field(subject), relation, get_field(object)];
        if let Some(index) = triple.iter().position(|name| name.is_empty()) {
            return Err(ReadErrorKind::EmptyField { name: COLUMN_NAMES[index] });
        }
        if self.has_escaped_formulas {
            triple = triple.map(unescape_formula);
        }
        let is_undirected =
            get_filled(direction).is_some_and(|it| !it.eq_ignore_ascii_case("directed"));
        let label = label.map(get_field).filter(|it| self.is_label_named || !it.is_empty());
        Ok(Some(Row { triple, label, is_literal: false, is_undirected }))
    }

    fn check_width(&self, line: Line, fields: &[Cow<str>]) -> Result<(), ReadErrorKind> {
        let (separator, found, Columns { endpoints, relation, .. }) =
            (self.separator, fields.len(), self.columns);
        let names: &[_] = if relation.is_some() { &COLUMN_NAMES } else { &["subject", "object"] };
        if found > 3 && fields[found - 1] == "." {
            return Err(ReadErrorKind::RdfInTable);
        } else if found < names.len().min(endpoints[0].max(endpoints[1]) + 1) {
            return Err(match is_rule_syntax(line.text) {
                true => ReadErrorKind::RuleInTable,
                false => ReadErrorKind::InvalidColumns { names, separator, found },
            });
        } else if found > self.max_width {
            return Err(ReadErrorKind::TooManyColumns {
                expected: self.max_width,
                separator,
                found,
            });
        } else if !self.has_default_order || self.header.is_some() {
            return Ok(());
        }
        let is_expected = |field: &str| {
            if self.is_ragged { parse_label(field).is_some() } else { is_measurement(field) }
        };
        match fields.iter().zip(1..).skip(3).find(|(field, _)| !is_expected(field)) {
            Some((field, column)) => {
                Err(ReadErrorKind::UnexpectedColumn { column, separator, found: field.to_string() })
            }
            None => Ok(()),
        }
    }
}

/// Whether `line` has the form `predicate(arguments).`.
pub(super) fn is_rule_syntax(line: &str) -> bool {
    let predicate = line.split_once('(').map_or(" ", |(predicate, _)| predicate);
    line.trim_end().ends_with(").")
        && !line.contains('\t')
        && !predicate.contains([' ', ',', ';', '|'])
}
