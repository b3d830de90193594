//! Formatting of rules. Parsing the output returns the same rules.

use std::fmt::{Display, Formatter, Result, Write};

use rgr_graph::{Annotation, format_literal, format_tagged_literal, split_literal};

use super::ast::{Atom, Literal, Rule, Term};
use super::scanner::{is_identifier_char, is_identifier_start, is_variable_name, measure_number};

fn is_identifier(name: &str) -> bool {
    name.starts_with(is_identifier_start) && name.chars().all(is_identifier_char) && name != "not"
}

fn write_quoted(f: &mut Formatter, open: char, name: &str, close: char) -> Result {
    f.write_char(open)?;
    for c in name.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => write!(f, "{}", c.escape_default())?,
            _ if c == close => write!(f, "\\{c}")?,
            _ if c.is_control() => write!(f, "\\u{:04X}", u32::from(c))?,
            _ => f.write_char(c)?,
        }
    }
    f.write_char(close)
}

/// Whether `name` is a typed or tagged literal that parses to itself when it is written verbatim.
fn is_canonical_literal(name: &str) -> bool {
    let has_no_escapes =
        |text: &str| !text.contains(|c: char| c.is_control() || "\\\"".contains(c));
    split_literal(name).is_some_and(|(text, annotation)| {
        has_no_escapes(text)
            && match annotation {
                Annotation::Language(language) => format_tagged_literal(text, language) == name,
                Annotation::Datatype(iri) => {
                    has_no_escapes(iri) && !iri.contains('>') && format_literal(text, iri) == name
                }
            }
    })
}

fn write_list(f: &mut Formatter, items: &[impl Display]) -> Result {
    let mut separator = "";
    items.iter().try_for_each(|item| write!(f, "{}{item}", std::mem::replace(&mut separator, ", ")))
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let write_operand = |f: &mut Formatter, term: &Term| match term {
            Self::Arithmetic(..) => write!(f, "({term})"),
            _ => term.fmt(f),
        };
        match self {
            Self::Wildcard => f.write_char('_'),
            Self::Variable(name) if name.is_empty() || !name.chars().all(is_identifier_char) => {
                f.write_char('?')?;
                write_quoted(f, '"', name, '"')
            }
            Self::Variable(name) if is_variable_name(name) => f.write_str(name),
            Self::Variable(name) => write!(f, "?{name}"),
            Self::Constant(name) => {
                let is_bare = is_identifier(name) && !is_variable_name(name);
                let is_number = !name.is_empty() && measure_number(name) == name.len();
                if (is_bare && name != "_") || is_number || is_canonical_literal(name) {
                    f.write_str(name)
                } else {
                    write_quoted(f, '"', name, '"')
                }
            }
            Self::Arithmetic(left, operator, right) => {
                write_operand(f, left)?;
                write!(f, " {} ", operator.as_str())?;
                write_operand(f, right)
            }
            Self::Aggregate(aggregate, term) => write!(f, "{}({term})", aggregate.as_str()),
        }
    }
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if is_identifier(&self.predicate) {
            f.write_str(&self.predicate)?;
        } else {
            write_quoted(f, '<', &self.predicate, '>')?;
        }
        f.write_char('(')?;
        write_list(f, &self.terms)?;
        f.write_char(')')
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Positive(atom) => atom.fmt(f),
            Self::Negative(atom) => write!(f, "not {atom}"),
            Self::Compare(left, operator, right) => {
                write!(f, "{left} {} {right}", operator.as_str())
            }
        }
    }
}

impl Display for Rule {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if let Some(weight) = self.weight {
            write!(f, "{weight} :: ")?;
        }
        match (self.is_constraint(), self.body.is_empty()) {
            (true, _) => f.write_str(":- ")?,
            (false, true) => self.head.fmt(f)?,
            (false, false) => write!(f, "{} :- ", self.head)?,
        }
        write_list(f, &self.body)?;
        f.write_char('.')
    }
}
