//! KENN's file format: a line of unary predicates, a line of binary predicates, the unary clauses,
//! a line `>` and the binary clauses.

use rgr_graph::Names;

use super::clause::{Arguments, Clause, ClauseError, ClauseLiteral, ClauseWeight, Knowledge};

/// Why a line in KENN's format is malformed.
#[derive(Debug, thiserror::Error)]
pub enum KnowledgeSyntaxError {
    /// The clause is invalid.
    #[error("the clause {0}")]
    Clause(ClauseError),
    /// A unary clause follows the line `>`.
    #[error("a clause without `y` belongs above the line `>`")]
    UnaryClauseInBinarySection,
    /// A predicate list contains a semicolon or a tab.
    #[error("predicates must be separated by commas")]
    InvalidSeparator,
    /// A line after the predicate lists is not a clause.
    #[error(
        "expected a clause such as `_:nA(x),B(x)` or `1.5:nA(x),B(x)`; only the first two lines \
         list predicates, and a title or comment starts with `#`"
    )]
    ExpectedClause,
    /// This literal has invalid variables.
    #[error("in `{0}`, expected the variables x, y, x.y or y.x")]
    InvalidVariables(String),
    /// This predicate is listed both with and without the prefix `n`.
    #[error("`n{0}` is both a predicate and `{0}` negated; write this clause as a rule")]
    AmbiguousNegation(String),
    /// This unary predicate is not listed.
    #[error("`{0}` is not among the unary predicates, which the first line lists between commas")]
    UnlistedUnaryPredicate(String),
    /// This binary predicate is not listed.
    #[error("`{0}` is not among the binary predicates, which the second line lists between commas")]
    UnlistedBinaryPredicate(String),
}

type Result<T, E = KnowledgeSyntaxError> = std::result::Result<T, E>;

/// Splits a clause into its weight and its literals. Returns `None` if `line` is not a clause.
fn split_weight(line: &str) -> Option<(ClauseWeight, &str)> {
    // In a rule file, `::` follows the weight.
    let (weight, literals) = line.split_once(':').filter(|(_, rest)| !rest.starts_with(':'))?;
    match weight.trim() {
        "_" => Some((ClauseWeight::Learned, literals)),
        number if number.contains(char::is_numeric) => {
            Some((ClauseWeight::Fixed(number.parse().ok()?), literals))
        }
        _ => None,
    }
}

/// Returns the lines that are neither blank nor comments, with their numbers.
fn split_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let trimmed =
        text.lines().map(|line| line.trim_matches(|c: char| c == ',' || c.is_whitespace()));
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '%']))
}

pub(super) fn is_kenn_format(text: &str) -> bool {
    split_lines(text).any(|(_, line)| line == ">" || split_weight(line).is_some())
}

/// Splits `list` at the commas that are outside parentheses.
fn split_items(list: &str) -> impl Iterator<Item = &str> {
    let mut in_parentheses = false;
    let items = list.split(move |c| {
        in_parentheses = c == '(' || in_parentheses && c != ')';
        c == ',' && !in_parentheses
    });
    items.map(str::trim)
}

/// Parses a whole file. An error includes its line number.
pub(super) fn parse_file(text: &str) -> Result<Knowledge, (usize, KnowledgeSyntaxError)> {
    let (mut headers, mut clauses, mut in_binary_section) = (Vec::new(), Vec::new(), false);
    for (number, line) in split_lines(text) {
        if line == ">" {
            in_binary_section = true;
        } else if let Some((weight, literals)) = split_weight(line) {
            let clause =
                parse_clause(weight, literals, &headers).map_err(|cause| (number, cause))?;
            if in_binary_section && !clause.is_binary() {
                return Err((number, KnowledgeSyntaxError::UnaryClauseInBinarySection));
            }
            clauses.push(clause);
        } else if headers.len() == 2 || !clauses.is_empty() || in_binary_section {
            return Err((number, KnowledgeSyntaxError::ExpectedClause));
        } else if line.contains([';', '\t']) {
            return Err((number, KnowledgeSyntaxError::InvalidSeparator));
        } else {
            headers.push(split_items(line).collect());
        }
    }
    let mut headers = headers.iter().map(|names| names.iter().map(String::from).collect());
    let [unary, binary] = [(); 2].map(|()| headers.next().unwrap_or_default());
    Ok(Knowledge { unary, binary, clauses })
}

fn parse_clause(weight: ClauseWeight, literals: &str, headers: &[Names]) -> Result<Clause> {
    let literals = split_items(literals).map(|text| parse_literal(text, headers));
    let clause = Clause { weight, literals: literals.collect::<Result<_>>()? };
    clause.validate().map(|()| clause).map_err(KnowledgeSyntaxError::Clause)
}

fn parse_literal(text: &str, headers: &[Names]) -> Result<ClauseLiteral> {
    use KnowledgeSyntaxError::*;
    let parenthesised = text.strip_suffix(')').and_then(|text| text.rsplit_once('('));
    let (name, variables) = parenthesised.unwrap_or((text, "x"));
    let arguments = match variables.to_lowercase().replace(' ', "").replace(',', ".").as_str() {
        "x" => Arguments::X,
        "y" => Arguments::Y,
        "x.y" => Arguments::XY,
        "y.x" => Arguments::YX,
        _ => return Err(InvalidVariables(text.into())),
    };
    let (name, header) = (name.trim(), headers.get(usize::from(arguments.is_binary())));
    let is_listed = |name: &&str| header.is_some_and(|names| names.find_id(name).is_some());
    match (Some(name).filter(is_listed), name.strip_prefix('n').filter(is_listed)) {
        (Some(name), None) => Ok(ClauseLiteral::new(name, arguments)),
        (None, Some(name)) => Ok(!ClauseLiteral::new(name, arguments)),
        (Some(_), Some(negated)) => Err(AmbiguousNegation(negated.into())),
        (None, None) if arguments.is_binary() => Err(UnlistedBinaryPredicate(name.into())),
        (None, None) => Err(UnlistedUnaryPredicate(name.into())),
    }
}
