//! Parsers for the output of the rule miners AMIE and AnyBURL, which has one rule per line.

use std::collections::BTreeSet;
use std::ops::Range;

use rgr_formats::strip_iri_brackets;
use rgr_graph::{Graph, Names, is_type};

use super::ast::{Atom, Literal, Rule, Term};
use super::error::{ParseError, SourceErrorKind};
use super::scanner::Scanner;

/// AnyBURL's placeholder for the other argument of the same atom.
const SELF_REFERENCE: &str = "me_myself_i";

/// The maximum body length of an AnyBURL rule, whose inequality count is quadratic in it.
const MAX_ANYBURL_ATOMS: usize = 26;

#[derive(Clone, Copy)]
pub(super) enum MinerFormat {
    Amie,
    AnyBurl,
}

impl MinerFormat {
    /// Returns the format of `text`, or `None` for the native format, which matches neither.
    pub fn detect_format(text: &str) -> Option<Self> {
        let line = Scanner::new(text).as_str().lines().next()?;
        let numbers = line.split('\t').take_while(|column| parse_decimal(column).is_some());
        let sides = line.split_once(" => ");
        if numbers.count() == 3 {
            Some(Self::AnyBurl)
        } else if sides.is_some_and(|(body, _)| body.contains("  ") && !body.contains('('))
            || line.starts_with('?')
            || text.lines().any(|line| line.starts_with("Rule\tHead Coverage"))
        {
            Some(Self::Amie)
        } else {
            None
        }
    }

    pub fn parse_rules(self, text: &str) -> Result<Vec<(Rule, Range<usize>)>, ParseError> {
        let (mut rules, mut start) = (Vec::new(), 0);
        for raw_line in text.split_inclusive('\n') {
            let span = start..start + raw_line.trim_end().len();
            start += raw_line.len();
            let line = Scanner::new(raw_line).as_str().trim_end();
            let rule = match self {
                // AMIE's output also contains log lines.
                Self::Amie if line.starts_with('?') || line.contains(" => ") => {
                    parse_amie_rule(line).ok_or("AMIE, like `?b  p  ?a   => ?a  p  ?b`")
                }
                Self::AnyBurl if !line.is_empty() => parse_anyburl_rule(line)
                    .ok_or("AnyBURL: three numbers and `p(X,Y) <= q(Y,X)`, separated by tabs"),
                _ => continue,
            };
            let rule = rule.map_err(SourceErrorKind::InvalidMinerRule);
            let rule = rule.map_err(|kind| ParseError { span: span.clone(), kind })?;
            rules.push((rule, span));
        }
        Ok(rules)
    }
}

/// Parses a number with a decimal point, or with the comma that Java writes in many locales.
fn parse_decimal(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok()
}

/// Creates a constant. An IRI loses its angle brackets, as it does in an RDF graph.
fn build_constant(name: &str) -> Term {
    Term::new_constant(strip_iri_brackets(name))
}

/// Puts each IRI of `rules` in angle brackets if `graph` has it only in that form, as a table that
/// was converted from N-Triples does.
pub fn restore_iri_brackets(rules: &mut [Rule], graph: &Graph) {
    let restore = |name: &mut String, names: &Names| {
        if name.contains(':') && names.find_id(name).is_none() {
            let bracketed = format!("<{name}>");
            if names.find_id(&bracketed).is_some() {
                *name = bracketed;
            }
        }
    };
    let restore_term = |term: &mut Term| {
        if let Term::Constant(name) = term {
            restore(name, graph.get_entities());
        }
    };
    let restore_atom = |atom: &mut Atom| {
        let vocabulary = graph.get_vocabulary();
        let names = if atom.terms.len() == 1 { &vocabulary.classes } else { &vocabulary.relations };
        restore(&mut atom.predicate, names);
        atom.terms.iter_mut().for_each(restore_term);
    };
    for rule in rules {
        restore_atom(&mut rule.head);
        for literal in &mut rule.body {
            match literal {
                Literal::Positive(atom) | Literal::Negative(atom) => restore_atom(atom),
                Literal::Compare(left, _, right) => {
                    [left, right].into_iter().for_each(restore_term)
                }
            }
        }
    }
}

/// Converts a triple pattern to an atom. `rdf:type` with a constant class becomes a unary atom.
fn build_atom(subject: Term, relation: &str, object: Term) -> Atom {
    match object {
        Term::Constant(class) if is_type(relation) => Atom::new(class, [subject]),
        object => Atom::new(strip_iri_brackets(relation), [subject, object]),
    }
}

fn parse_amie_rule(line: &str) -> Option<Rule> {
    let mut columns = line.split('\t');
    let (body, head) = columns.next()?.split_once(" => ")?;
    // Without `-enstd`, the standard confidence is negative and the PCA confidence replaces it.
    let confidences: Option<Vec<_>> = columns.skip(1).take(2).map(parse_decimal).collect();
    let weight = confidences?.into_iter().find(|confidence| (0.0..=1.0).contains(confidence));
    let [head] = parse_amie_atoms(head)?.try_into().ok()?;
    Some(Rule { weight, ..Rule::new(head, parse_amie_atoms(body)?) })
}

fn parse_amie_atoms(text: &str) -> Option<Vec<Atom>> {
    let parse_term =
        |s: &str| s.strip_prefix('?').map_or_else(|| build_constant(s), Term::new_variable);
    // Two spaces separate the names, which may contain single spaces.
    let names: Vec<&str> = text.trim().split("  ").map(str::trim).collect();
    let (triples, []) = names.as_chunks() else { return None };
    Some(triples.iter().map(|[s, p, o]| build_atom(parse_term(s), p, parse_term(o))).collect())
}

fn parse_anyburl_rule(line: &str) -> Option<Rule> {
    let mut columns = line.splitn(4, '\t');
    let weight = parse_decimal(columns.nth(2)?)?;
    let (head, body) = columns.next()?.split_once(" <=")?;
    let (relation, terms) = parse_anyburl_atom(head)?;
    let mut patterns = vec![(relation, terms.clone())];
    if body.is_empty() {
        // An empty body predicts the head's constant for every entity that has the head's relation.
        let terms = terms.map(|t| if t.as_constant().is_some() { Term::Wildcard } else { t });
        patterns.push((relation, terms));
    }
    for text in body.trim().split(", ").filter(|text| !text.is_empty()) {
        patterns.push(parse_anyburl_atom(text)?);
    }
    if patterns.len() > MAX_ANYBURL_ATOMS + 1 {
        return None;
    }
    let mut atoms = patterns.into_iter().map(|(relation, [s, o])| build_atom(s, relation, o));
    let mut rule = Rule::new(atoms.next()?, atoms).with_distinct_variables();
    // Object identity: a variable differs from the rule's constants too.
    let terms = rule.iter_positive_atoms().chain([&rule.head]).flat_map(|atom| &atom.terms);
    let constants: BTreeSet<Term> = terms.filter(|t| t.as_constant().is_some()).cloned().collect();
    let variables: Vec<_> = rule.collect_variables().into_iter().map(Term::new_variable).collect();
    for left in variables {
        rule.body
            .extend(constants.iter().map(|c| Literal::new_inequality(left.clone(), c.clone())));
    }
    Some(Rule { weight: weight.is_finite().then_some(weight), ..rule })
}

fn parse_anyburl_atom(text: &str) -> Option<(&str, [Term; 2])> {
    let is_variable = |name: &str| matches!(name.as_bytes(), [b'A'..=b'Z']);
    let (relation, arguments) = text.trim().strip_suffix(')')?.split_once('(')?;
    // A constant may contain commas, so the position of the variable selects the separator.
    let (first, last) = (arguments.split_once(',')?, arguments.rsplit_once(',')?);
    let names = match if is_variable(last.1) && !is_variable(first.0) { last } else { first } {
        (name, SELF_REFERENCE) | (SELF_REFERENCE, name) => [name, name],
        (subject, object) => [subject, object],
    };
    let terms =
        names.map(|n| if is_variable(n) { Term::new_variable(n) } else { build_constant(n) });
    Some((relation, terms))
}
