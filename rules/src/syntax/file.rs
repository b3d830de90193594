//! Rule files in the native, AMIE or AnyBURL format.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use super::ast::{Atom, Rule};
use super::error::{ParseError, RuleFileError, SourceError, SourceErrorKind};
use super::miner_formats::{MinerFormat, restore_iri_brackets};
use super::parser::{Parser, Prefixes};
use super::scanner::is_identifier_char;

const MAX_RULE_FILE_BYTES: u64 = 1 << 30;

/// The file name that errors show for text that was not read from a file.
const DEFAULT_SOURCE_NAME: &str = "<text>";

/// Reads a file in the native, AMIE or AnyBURL format. The path `-` is standard input.
pub fn read_rules(path: impl AsRef<Path>) -> Result<Vec<Rule>, RuleFileError> {
    RuleFile::from_path(path).map(|file| file.rules)
}

/// Parses `text` in the native, AMIE or AnyBURL format.
pub fn parse_rules(text: &str) -> Result<Vec<Rule>, SourceError> {
    RuleFile::from_text(DEFAULT_SOURCE_NAME, text).map(|file| file.rules)
}

/// Parses the rules of a store of format version 1, in which an argument `_Name` is a constant.
pub fn parse_version1_rules(text: &str) -> Result<Vec<Rule>, SourceError> {
    let mut parser = Parser::new(text, Prefixes::default());
    parser.has_underscore_constants = true;
    let parsed = parser.parse_rules();
    let parsed = parsed.map_err(|error| error.into_source_error(DEFAULT_SOURCE_NAME, text))?;
    Ok(parsed.into_iter().map(|(rule, _)| rule).collect())
}

/// Rules with their source text, so that errors found after parsing can show a location.
#[derive(Clone, Debug)]
pub struct RuleFile {
    name: String,
    text: String,
    rules: Vec<Rule>,
    spans: Vec<Range<usize>>,
    prefixes: Prefixes,
}

impl RuleFile {
    /// Reads `path` as [`read_rules`] does.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, RuleFileError> {
        let file = path.as_ref().display().to_string();
        match read_text(path.as_ref()) {
            Ok(text) => Ok(Self::from_text(&file, &text)?),
            Err(cause) => Err(RuleFileError::Io { file, cause }),
        }
    }

    /// Parses `text` as [`parse_rules`] does. Errors show `name` as the file name.
    pub fn from_text(name: &str, text: &str) -> Result<Self, SourceError> {
        let text = text.trim_start_matches('\u{feff}');
        let mut parser = Parser::new(text, Prefixes::default());
        // AMIE's rules also start with a variable.
        parser.reject_variable_predicate().map_err(|error| error.into_source_error(name, text))?;
        let format = MinerFormat::detect_format(text);
        let parsed = format.map_or_else(|| parser.parse_rules(), |format| format.parse_rules(text));
        let parsed = parsed.map_err(|error| error.into_source_error(name, text))?;
        let (rules, spans) = parsed.into_iter().unzip();
        Ok(Self { name: name.into(), text: text.into(), rules, spans, prefixes: parser.prefixes })
    }

    /// Applies [`restore_iri_brackets`] to the rules.
    pub fn restore_iri_brackets(&mut self, graph: &rgr_graph::Graph) {
        restore_iri_brackets(&mut self.rules, graph);
    }

    /// Returns the rules and facts in source order.
    pub fn get_rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Iterates over the declared prefixes and their IRIs, in no particular order.
    pub fn iter_prefixes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.prefixes.iter().map(|(prefix, iri)| (prefix.as_str(), iri.as_str()))
    }

    /// Parses one atom with this file's prefixes. Errors show `name` as the file name.
    pub fn parse_atom(&self, name: &str, text: &str) -> Result<Atom, SourceError> {
        parse_single_item(name, text, self.prefixes.clone(), Parser::parse_atom)
    }

    /// Creates an error at the first `token` in the rule at `rule_index`, or else at that rule.
    pub fn error_at(&self, rule_index: usize, token: Option<&str>, message: String) -> SourceError {
        let rule_span = self.spans.get(rule_index).cloned().unwrap_or_default();
        let text = &self.text[rule_span.clone()];
        let token_span = token.and_then(|token| {
            let (offset, _) = text.match_indices(token).find(|&(offset, _)| {
                !text[..offset].ends_with(is_identifier_char)
                    && !text[offset + token.len()..].starts_with(is_identifier_char)
            })?;
            Some(rule_span.start + offset..rule_span.start + offset + token.len())
        });
        let span = token_span.unwrap_or(rule_span);
        let kind = SourceErrorKind::RejectedRule(rule_index, message);
        ParseError { span, kind }.into_source_error(&self.name, &self.text)
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut limited = rgr_formats::open_input(path)?.take(MAX_RULE_FILE_BYTES + 1);
    let text = io::read_to_string(&mut limited)?;
    if limited.limit() == 0 {
        return Err(io::Error::other(format!("larger than {MAX_RULE_FILE_BYTES} bytes")));
    }
    Ok(text)
}

/// Parses `text` as exactly one item, with an optional final dot.
fn parse_single_item<'a, T>(
    name: &str,
    text: &'a str,
    prefixes: Prefixes,
    parse_item: impl FnOnce(&mut Parser<'a>) -> Result<T, ParseError>,
) -> Result<T, SourceError> {
    let mut parser = Parser::new(text, prefixes);
    let item = parse_item(&mut parser).and_then(|item| parser.expect_end().map(|()| item));
    item.map_err(|error| error.into_source_error(name, text))
}

impl FromStr for Rule {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        parse_single_item(DEFAULT_SOURCE_NAME, text, Prefixes::default(), Parser::parse_rule)
    }
}

impl FromStr for Atom {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        parse_single_item(DEFAULT_SOURCE_NAME, text, Prefixes::default(), Parser::parse_atom)
    }
}
