//! The recursive-descent parser of the native rule format.

use std::ops::Range;

use rgr_graph::{XSD, format_literal, format_tagged_literal};

use super::ast::{Aggregate, Atom, Comparison, Literal, Operator, Rule, Term};
use super::error::{ParseError, SourceErrorKind};
use super::scanner::{
    Scanner, is_identifier_char, is_identifier_start, is_variable_name, measure_number,
};

/// The maximum number of operators in a term, and the maximum depth of its parentheses.
const MAX_TERM_SIZE: usize = 64;

const PREDEFINED_PREFIXES: [(&str, &str); 2] =
    [("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"), ("xsd", XSD)];

/// Operators in order of increasing precedence.
const PRECEDENCE: [&[Operator]; 2] = [
    &[Operator::Add, Operator::Subtract],
    &[Operator::Multiply, Operator::Divide, Operator::Remainder],
];

/// Maps each declared prefix to its IRI.
pub(super) type Prefixes = foldhash::HashMap<String, String>;

pub(super) struct Parser<'a> {
    scanner: Scanner<'a>,
    pub prefixes: Prefixes,
    /// Whether `_Name` is a constant, as in the rules of a store of format version 1.
    pub has_underscore_constants: bool,
    /// The number of operators in the current term.
    operator_count: usize,
    /// The current body. Each rule gets a copy of exact capacity, to save memory on large files.
    literals: Vec<Literal>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, prefixes: Prefixes) -> Self {
        Self {
            scanner: Scanner::new(text),
            prefixes,
            has_underscore_constants: false,
            operator_count: 0,
            literals: Vec::new(),
        }
    }

    /// Parses the remaining rules, and returns each with its byte range.
    pub fn parse_rules(&mut self) -> Result<Vec<(Rule, Range<usize>)>, ParseError> {
        let mut rules = Vec::new();
        while !self.scanner.as_str().is_empty() {
            let start = self.scanner.offset;
            if !self.parse_prefix()? {
                let rule = self.parse_rule()?;
                let expected = if rule.body.is_empty() { "`:-` or `.`" } else { "`,` or `.`" };
                self.scanner.expect_token(".", expected)?;
                rules.push((rule, start..self.scanner.previous_end));
            }
        }
        Ok(rules)
    }

    /// Accepts an optional dot, and returns an error if any input follows it.
    pub fn expect_end(&mut self) -> Result<(), ParseError> {
        self.scanner.accept_token(".");
        let is_at_end = self.scanner.as_str().is_empty();
        if is_at_end { Ok(()) } else { Err(self.scanner.report_mismatch("the end of the input")) }
    }

    /// Parses a prefix declaration if one is next, and returns whether it did.
    fn parse_prefix(&mut self) -> Result<bool, ParseError> {
        let mut lookahead = self.scanner;
        let requires_dot = lookahead.accept_token("@prefix");
        let has_keyword =
            requires_dot || ["PREFIX", "prefix"].iter().any(|k| lookahead.accept_token(k));
        // Without the `@`, the keyword may also be a predicate.
        let is_predicate = ["(", ".", ":-"].iter().any(|t| lookahead.as_str().starts_with(t));
        if !requires_dot && (!has_keyword || is_predicate) {
            return Ok(false);
        }
        let prefix = lookahead.take_while(is_local_name_char);
        lookahead.expect_token(":", "a prefix and `:`")?;
        if !lookahead.as_str().starts_with('<') {
            return Err(lookahead.report_mismatch("an IRI in `<...>`"));
        }
        self.prefixes.insert(prefix.into(), lookahead.take_quoted('>')?);
        if !lookahead.accept_token(".") && requires_dot {
            return Err(lookahead.report_mismatch("`.`"));
        }
        self.scanner = lookahead;
        Ok(true)
    }

    /// Parses a rule without its final dot.
    pub fn parse_rule(&mut self) -> Result<Rule, ParseError> {
        let weight = self.parse_weight()?;
        let is_constraint = self.scanner.as_str().starts_with(":-");
        let head = if is_constraint { Atom::new_contradiction() } else { self.parse_atom()? };
        let mut has_next = self.scanner.accept_token(":-");
        while has_next {
            let literal = self.parse_literal()?;
            self.literals.push(literal);
            has_next = self.scanner.accept_token(",");
        }
        let mut body = Vec::with_capacity(self.literals.len());
        body.append(&mut self.literals);
        Ok(Rule { weight, head, body })
    }

    fn parse_weight(&mut self) -> Result<Option<f64>, ParseError> {
        if measure_number(self.scanner.as_str()) == 0 {
            return Ok(None);
        }
        let start = self.scanner.offset;
        let text = self.scanner.take_while(|c| c.is_ascii_digit() || ".eE+-".contains(c));
        let weight = text.parse().ok().filter(|weight: &f64| weight.is_finite());
        if weight.is_none() {
            let kind = SourceErrorKind::UnexpectedToken("a finite weight", text.into());
            return Err(self.scanner.report_error(start, kind));
        }
        self.scanner.expect_token("::", "`::` after the weight")?;
        Ok(weight)
    }

    fn parse_literal(&mut self) -> Result<Literal, ParseError> {
        let checkpoint = self.scanner;
        if self.scanner.accept_token("not") || self.scanner.accept_token("!") {
            let has_parentheses = self.scanner.accept_token("(");
            let atom = self.parse_atom()?;
            if has_parentheses {
                self.scanner.expect_token(")", "`)`")?;
            }
            return Ok(Literal::Negative(atom));
        }
        // A name starts an atom unless an operator follows it.
        if let Some(predicate) = self.parse_name()? {
            let rest = self.scanner.as_str();
            if rest.is_empty() || rest.starts_with(['(', ',', '.']) {
                return Ok(Literal::Positive(self.parse_arguments(predicate)?));
            }
        }
        self.scanner = checkpoint;
        self.reject_variable_predicate()?;
        let left = self.parse_term()?;
        let comparison = Comparison::ALL.iter().find(|c| self.scanner.accept_token(c.as_str()));
        let comparison =
            comparison.ok_or_else(|| self.scanner.report_mismatch("`(` or a comparison"))?;
        Ok(Literal::Compare(left, *comparison, self.parse_term()?))
    }

    /// Returns an error if the next tokens are `?name(`.
    pub fn reject_variable_predicate(&self) -> Result<(), ParseError> {
        let mut lookahead = self.scanner;
        if !lookahead.accept_token("?") {
            return Ok(());
        }
        let name = lookahead.take_while(is_identifier_char);
        if name.is_empty() || !lookahead.as_str().starts_with('(') {
            return Ok(());
        }
        let kind = SourceErrorKind::VariablePredicate(format!("?{name}"));
        Err(lookahead.report_error(self.scanner.offset, kind))
    }

    pub fn parse_atom(&mut self) -> Result<Atom, ParseError> {
        self.reject_variable_predicate()?;
        let predicate =
            self.parse_name()?.ok_or_else(|| self.scanner.report_mismatch("a predicate"))?;
        self.parse_arguments(predicate)
    }

    fn parse_arguments(&mut self, predicate: String) -> Result<Atom, ParseError> {
        let mut terms = Vec::with_capacity(2);
        if self.scanner.accept_token("(") && !self.scanner.accept_token(")") {
            terms.push(self.parse_term()?);
            while self.scanner.accept_token(",") {
                terms.push(self.parse_term()?);
            }
            self.scanner.expect_token(")", "`,` or `)`")?;
        }
        Ok(Atom { predicate, terms })
    }

    /// Parses an identifier, a prefixed name or a name in angle brackets, if one is next.
    fn parse_name(&mut self) -> Result<Option<String>, ParseError> {
        if self.scanner.as_str().starts_with('<') {
            return self.scanner.take_quoted('>').map(Some);
        }
        if let Some(name) = self.parse_prefixed_name()? {
            return Ok(Some(name));
        }
        let is_identifier = self.scanner.as_str().starts_with(is_identifier_start);
        Ok(is_identifier.then(|| self.scanner.take_while(is_identifier_char).into()))
    }

    fn parse_prefixed_name(&mut self) -> Result<Option<String>, ParseError> {
        let (start, rest) = (self.scanner.offset, self.scanner.as_str());
        let (prefix, rest) = rest.split_at(self.scanner.peek_while(is_local_name_char).len());
        let Some(rest) = rest.strip_prefix(':').filter(|rest| !rest.starts_with(['-', ':'])) else {
            return Ok(None);
        };
        // A dot belongs to the name unless it is trailing.
        let length = rest.find(|c| !is_local_name_char(c) && c != '.').unwrap_or(rest.len());
        let local = rest[..length].trim_end_matches('.');
        self.scanner.take_bytes(prefix.len() + 1 + local.len());
        let iri = self.prefixes.get(prefix).map(String::as_str);
        let predefined = PREDEFINED_PREFIXES.iter().find(|&&(name, _)| name == prefix);
        let iri = iri.or(predefined.map(|&(_, iri)| iri)).ok_or_else(|| {
            let kind = SourceErrorKind::UndeclaredPrefix(prefix.into(), local.into());
            self.scanner.report_error(start, kind)
        })?;
        Ok(Some([iri, local].concat()))
    }

    fn parse_term(&mut self) -> Result<Term, ParseError> {
        self.operator_count = 0;
        self.parse_expression(0, 0)
    }

    /// Parses the operators of precedence `level` and above, inside `depth` parentheses.
    fn parse_expression(&mut self, level: usize, depth: usize) -> Result<Term, ParseError> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.parse_operand(depth) };
        let mut left = self.parse_expression(level + 1, depth)?;
        while let Some(&operator) = operators.iter().find(|o| self.scanner.accept_token(o.as_str()))
        {
            self.operator_count += 1;
            let right = self.parse_expression(level + 1, depth)?;
            left = Term::Arithmetic(left.into(), operator, right.into());
        }
        Ok(left)
    }

    fn parse_operand(&mut self, depth: usize) -> Result<Term, ParseError> {
        let (start, rest) = (self.scanner.offset, self.scanner.as_str());
        if depth.max(self.operator_count) > MAX_TERM_SIZE {
            let kind = SourceErrorKind::TermTooLarge(MAX_TERM_SIZE);
            return Err(self.scanner.report_error(start, kind));
        }
        if let length @ 1.. = measure_number(rest) {
            return Ok(Term::new_constant(self.scanner.take_bytes(length)));
        }
        if let Some(quote) = rest.chars().next().filter(|c| matches!(c, '"' | '\'')) {
            return self.parse_string(quote).map(Term::Constant);
        }
        if rest.starts_with('<') {
            return self.scanner.take_quoted('>').map(Term::Constant);
        }
        if self.scanner.accept_token("(") {
            return self.parse_parenthesised(depth);
        }
        if self.scanner.accept_token("-") {
            self.operator_count += 1;
            let (zero, operand) = (Term::new_constant("0"), self.parse_operand(depth)?);
            return Ok(Term::Arithmetic(zero.into(), Operator::Subtract, operand.into()));
        }
        if self.scanner.accept_token("?") {
            return match self.scanner.peek_while(is_identifier_char).len() {
                0 if rest.starts_with("?\"") => self.scanner.take_quoted('"').map(Term::Variable),
                0 => Err(self.scanner.report_mismatch("a variable name")),
                length => Ok(Term::new_variable(self.scanner.take_bytes(length))),
            };
        }
        if let Some(name) = self.parse_prefixed_name()? {
            return Ok(Term::Constant(name));
        }
        if !rest.starts_with(is_identifier_start) {
            return Err(self.scanner.report_mismatch("a variable or a constant"));
        }
        let token = self.scanner.take_while(is_identifier_char);
        Ok(match Aggregate::ALL.iter().find(|aggregate| aggregate.as_str() == token) {
            Some(&aggregate) if self.scanner.accept_token("(") => {
                Term::Aggregate(aggregate, self.parse_parenthesised(depth)?.into())
            }
            _ if token == "_" => Term::Wildcard,
            _ if self.has_underscore_constants && token.starts_with('_') => {
                Term::new_constant(token)
            }
            _ if is_variable_name(token) => Term::new_variable(token),
            _ => Term::new_constant(token),
        })
    }

    /// Parses a string with its optional datatype or language tag, and returns the name.
    fn parse_string(&mut self, quote: char) -> Result<String, ParseError> {
        let text = self.scanner.take_quoted(quote)?;
        if self.scanner.accept_token("^^") {
            let datatype = match self.scanner.as_str().starts_with('<') {
                true => Some(self.scanner.take_quoted('>')?),
                false => self.parse_prefixed_name()?,
            };
            let expected = "a datatype, such as `xsd:date`";
            let datatype = datatype.ok_or_else(|| self.scanner.report_mismatch(expected))?;
            return Ok(format_literal(&text, &datatype));
        }
        let mut lookahead = self.scanner;
        let is_adjacent = lookahead.offset == lookahead.previous_end;
        if is_adjacent
            && lookahead.accept_token("@")
            && lookahead.as_str().starts_with(|c: char| c.is_ascii_alphabetic())
        {
            let language = lookahead.take_while(|c| c.is_ascii_alphanumeric() || c == '-');
            self.scanner = lookahead;
            return Ok(format_tagged_literal(&text, language));
        }
        Ok(text)
    }

    /// Parses the term after an opening parenthesis, and the closing parenthesis.
    fn parse_parenthesised(&mut self, depth: usize) -> Result<Term, ParseError> {
        let term = self.parse_expression(0, depth + 1)?;
        self.scanner.expect_token(")", "`)`")?;
        Ok(term)
    }
}

fn is_local_name_char(c: char) -> bool {
    is_identifier_char(c) || c == '-'
}
