//! Errors with a location in the source text of rules.

use std::io;
use std::ops::Range;

/// The maximum number of characters that an excerpt shows on each side of the error position.
const EXCERPT_RADIUS: usize = 70;

/// An error from reading a rule file.
#[derive(Debug, thiserror::Error)]
pub enum RuleFileError {
    /// The file could not be read as UTF-8 text, or exceeds the size limit.
    #[error("{file}: {cause}")]
    Io {
        /// The file name.
        file: String,
        /// The I/O error.
        cause: io::Error,
    },
    /// The text is not a list of rules.
    #[error(transparent)]
    Syntax(#[from] SourceError),
}

/// An error at a position in the source text. It displays the line, with the span underlined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {kind}\n{excerpt}")]
pub struct SourceError {
    /// The file name.
    pub file: String,
    /// The line number, from 1.
    pub line: usize,
    /// The column number in characters, from 1.
    pub column: usize,
    /// The cause.
    pub kind: SourceErrorKind,
    excerpt: String,
}

/// The cause of a [`SourceError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SourceErrorKind {
    /// The expected syntax, and the token that was found instead.
    #[error("expected {0}, found `{1}`")]
    UnexpectedToken(&'static str, String),
    /// The syntax that was expected at the end of the input.
    #[error("expected {0}, found the end of the input")]
    UnexpectedEnd(&'static str),
    /// The closing delimiter that a quoted name lacks.
    #[error("the quoted name has no closing `{0}` on its line")]
    UnterminatedName(char),
    /// A backslash that starts no valid escape sequence.
    #[error(r"invalid escape sequence; write a backslash as `\\`")]
    InvalidEscape,
    /// An undeclared prefix, and the local name after it.
    #[error("the prefix `{0}:` is not declared; add `@prefix`, or write <{0}:{1}>")]
    UndeclaredPrefix(String, String),
    /// A variable in the position of a predicate.
    #[error(
        "a variable cannot be a predicate; write a rule for each predicate that `{0}` stands for"
    )]
    VariablePredicate(String),
    /// The limit that a term exceeds.
    #[error("a term may have at most {0} operators and nesting levels")]
    TermTooLarge(usize),
    /// The format that a line of a rule miner's output does not match.
    #[error("expected a rule in the format of {0}")]
    InvalidMinerRule(&'static str),
    /// The rule index and the message that were passed to `RuleFile::error_at`.
    #[error("{1}")]
    RejectedRule(usize, String),
}

/// An error at a byte range, before its line and column are computed.
pub(super) struct ParseError {
    pub span: Range<usize>,
    pub kind: SourceErrorKind,
}

impl ParseError {
    pub fn into_source_error(self, file: &str, text: &str) -> SourceError {
        let (text_before, text_after) = text.split_at(self.span.start);
        let prefix = text_before.rsplit('\n').next().unwrap_or_default();
        let suffix = text_after.lines().next().unwrap_or_default();
        let column = prefix.chars().count();
        let visible = prefix.chars().skip(column.saturating_sub(EXCERPT_RADIUS));
        let visible = visible.chain(suffix.chars().take(EXCERPT_RADIUS));
        let excerpt: String = visible.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let width = suffix[..self.span.len().min(suffix.len())].chars().count();
        let underline = "^".repeat(width.clamp(1, EXCERPT_RADIUS));
        SourceError {
            file: file.into(),
            line: text_before.matches('\n').count() + 1,
            column: column + 1,
            kind: self.kind,
            excerpt: format!(
                "  | {excerpt}\n  | {}{underline}",
                " ".repeat(column.min(EXCERPT_RADIUS))
            ),
        }
    }
}
