//! The kinds of fields, and the decision whether a column holds truth labels.

use crate::error::{ParseError, ReadErrorKind};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Spellings that mean false in some files, but are not accepted as a label.
const NEGATIONS: [&str; 10] =
    ["no", "n", "f", "neg", "negative", "falsch", "faux", "falso", "nein", "non"];

const MISSING_VALUES: [&str; 6] = ["na", "n/a", "nan", "null", "none", "-"];

fn is_among(field: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(field))
}

/// Parses a finite number with a decimal point or comma.
pub(super) fn parse_number(field: &str) -> Option<f64> {
    let number = field.parse().ok().or_else(|| field.replace(',', ".").parse().ok());
    number.filter(|number: &f64| number.is_finite())
}

/// Parses 1, 0, `true` or `false`, in any case and with an optional decimal point or comma.
pub(super) fn parse_label(field: &str) -> Option<bool> {
    match parse_number(field) {
        Some(1.0) => Some(true),
        Some(0.0) => Some(false),
        _ => is_among(field, &["true", "false"]).then_some(field.len() == 4),
    }
}

/// Whether `field` is a label, a number, a date or a missing value, as opposed to a name.
pub(super) fn is_measurement(field: &str) -> bool {
    let has_digit = field.bytes().any(|byte| byte.is_ascii_digit());
    let starts_with_month = || field.get(..3).is_some_and(|start| is_among(start, &MONTHS));
    let starts_as_name = |first: char| first.is_alphabetic() || matches!(first, '<' | '_' | '/');
    (has_digit && (!field.starts_with(starts_as_name) || starts_with_month()))
        || field.is_empty()
        || is_among(field, &["true", "false"])
        || is_among(field, &MISSING_VALUES)
}

/// Returns the IRI in `name` if `name` is an absolute IRI in angle brackets, and otherwise `name`.
pub fn strip_iri_brackets(name: &str) -> &str {
    let is_absolute = |iri: &&str| {
        let is_scheme_char = |it: char| it.is_ascii_alphanumeric() || matches!(it, '+' | '-' | '.');
        iri.starts_with(|it: char| it.is_ascii_alphabetic())
            && iri.trim_start_matches(is_scheme_char).starts_with(':')
            && !iri.contains([' ', '<', '>'])
    };
    name.strip_prefix('<').and_then(|it| it.strip_suffix('>')).filter(is_absolute).unwrap_or(name)
}

/// The kinds of values in a column that may hold truth labels.
#[derive(Default)]
pub(super) struct LabelSummary {
    pub false_count: usize,
    /// The first number other than 0, 1 and -1, with its line number.
    number: Option<(usize, String)>,
    /// The first -1 or other negation.
    negation: Option<(usize, String)>,
    /// The first of any other values.
    text: Option<(usize, String)>,
}

impl LabelSummary {
    /// Records `field`, and returns whether it is a false label.
    pub fn add_field(&mut self, line_number: usize, field: &str) -> bool {
        let first = match (parse_label(field), field) {
            (Some(label), _) => {
                self.false_count += usize::from(!label);
                return !label;
            }
            _ if is_among(field, &NEGATIONS) => &mut self.negation,
            _ => match parse_number(field) {
                Some(-1.0) => &mut self.negation,
                Some(_) => &mut self.number,
                None => &mut self.text,
            },
        };
        first.get_or_insert_with(|| (line_number, field.into()));
        false
    }

    /// Adds the values of `later`, whose rows follow those of `self`.
    pub fn merge_summary(&mut self, later: Self) {
        self.false_count += later.false_count;
        self.number = self.number.take().or(later.number);
        self.negation = self.negation.take().or(later.negation);
        self.text = self.text.take().or(later.text);
    }

    /// Returns whether the column at `index` holds labels, as opposed to scores, dates or text.
    /// `is_named` tells whether its header says that it holds labels.
    pub fn has_labels(&self, index: usize, is_named: bool) -> Result<bool, ParseError> {
        let conflict = match (&self.number, &self.negation, &self.text) {
            (None, None, None) => return Ok(true),
            (Some(_), ..) if !is_named => None,
            (None, Some(negation), _) => Some(negation),
            (number, _, text) => number.as_ref().or(text.as_ref()).filter(|_| self.false_count > 0),
        };
        let Some((line_number, found)) = conflict.cloned() else { return Ok(false) };
        Err(match is_named {
            true => ReadErrorKind::InvalidLabel { found }.with_line(line_number),
            false => {
                ReadErrorKind::AmbiguousLabel { column: index + 1, found }.with_line(line_number)
            }
        })
    }
}
