//! Rules with labels and prefixed names: as rule files, and as text for people.

use std::io::{self, Write};

use rgr::Rule;
use rgr::rules::mining::RuleCounts;
use rgr::rules::{Atom, Literal, Term};
use serde_json::{Value, json};

use super::mapper::NameMapper;

/// Formats rules with other text for some names.
#[derive(Clone, Copy)]
pub struct RuleFormatter<'a> {
    names: &'a NameMapper,
    /// Whether labels replace names. The text then does not parse as the same rule.
    uses_labels: bool,
}

impl RuleFormatter<'_> {
    fn find_label(self, name: &str) -> Option<String> {
        self.uses_labels.then(|| self.names.find_label(name)).flatten().map(String::from)
    }

    fn format_term(self, term: &Term) -> String {
        let replaced = term.as_constant().and_then(|name| {
            let label = self.find_label(name).map(|label| format!("\"{label}\""));
            label.or_else(|| self.names.prefixes.abbreviate_name(name))
        });
        replaced.unwrap_or_else(|| term.to_string())
    }

    pub fn format_atom(self, Atom { predicate, terms }: &Atom) -> String {
        let replaced =
            self.find_label(predicate).or_else(|| self.names.prefixes.abbreviate_name(predicate));
        let predicate = replaced.unwrap_or_else(|| {
            let text = Atom::new(predicate, []).to_string();
            text.strip_suffix("()").unwrap_or(&text).into()
        });
        let terms = Vec::from_iter(terms.iter().map(|term| self.format_term(term)));
        format!("{predicate}({})", terms.join(", "))
    }

    pub fn format_literal(self, literal: &Literal) -> String {
        match literal {
            Literal::Positive(atom) => self.format_atom(atom),
            Literal::Negative(atom) => format!("not {}", self.format_atom(atom)),
            Literal::Compare(left, operator, right) => {
                let [left, right] = [left, right].map(|term| self.format_term(term));
                format!("{left} {} {right}", operator.as_str())
            }
        }
    }

    /// Formats `rule` without its weight and its final dot.
    pub fn format_rule(self, rule: &Rule) -> String {
        let body = Vec::from_iter(rule.body.iter().map(|it| self.format_literal(it))).join(", ");
        match (rule.is_constraint(), body.is_empty()) {
            (true, _) => format!(":- {body}"),
            (false, true) => self.format_atom(&rule.head),
            (false, false) => format!("{} :- {body}", self.format_atom(&rule.head)),
        }
    }
}

/// The JSON object of a rule's text and its counts, which are null if `counts` is `None`.
pub fn convert_rule_to_json(rule: &Rule, counts: Option<RuleCounts>) -> Value {
    json!({
        "rule": rule.to_string(),
        "support": counts.map(|counts| counts.support),
        "body_size": counts.map(|counts| counts.body_size),
        "confidence": counts.map(RuleCounts::get_confidence),
    })
}

impl NameMapper {
    /// The formatter of rules in text for people.
    pub fn create_rule_formatter(&self) -> RuleFormatter<'_> {
        RuleFormatter { names: self, uses_labels: true }
    }

    /// `rule` as it reads back, or as text for people if labels or prefixed names are requested.
    pub fn describe_rule(&self, rule: &Rule) -> String {
        match self.is_requested() {
            true => self.create_rule_formatter().format_rule(rule),
            false => rule.to_string(),
        }
    }

    /// Under `--labels`, adds to the JSON object of `rule` the key `label`, its text for people.
    pub fn add_rule_label(&self, mut object: Value, rule: &Rule) -> Value {
        if self.are_labels_requested {
            object["label"] = self.create_rule_formatter().format_rule(rule).into();
        }
        object
    }

    /// Writes the declarations that the lines of [`Self::write_rule`] need.
    pub fn write_prefix_declarations(&self, out: &mut dyn Write) -> io::Result<()> {
        for (prefix, iri) in self.prefixes.iter_usable().filter(|_| self.are_prefixes_requested) {
            let escape_char = |c: char| match c.is_control() || matches!(c, '>' | '\\') {
                true => format!("\\u{:04X}", u32::from(c)),
                false => c.into(),
            };
            writeln!(
                out,
                "@prefix {prefix}: <{}> .",
                String::from_iter(iri.chars().map(escape_char))
            )?;
        }
        Ok(())
    }

    /// Writes a line of a rule file, with the counts and any labels in a comment. The weight is
    /// rounded down, so that it stays a lower bound.
    pub fn write_rule(
        &self,
        out: &mut dyn Write,
        mut rule: Rule,
        counts: Option<RuleCounts>,
    ) -> io::Result<()> {
        if let Some(weight) = rule.weight.take() {
            write!(out, "{} :: ", (weight * 1e6 + 1e-7).floor() / 1e6)?;
        }
        if self.are_prefixes_requested {
            write!(
                out,
                "{}.",
                RuleFormatter { names: self, uses_labels: false }.format_rule(&rule)
            )?;
        } else {
            write!(out, "{rule}")?;
        }
        if let Some(counts @ RuleCounts { support, body_size }) = counts {
            write!(out, "  % confidence {:.3} = {support}/{body_size}", counts.get_confidence())?;
        }
        if self.are_labels_requested {
            write!(out, "  % {}", self.create_rule_formatter().format_rule(&rule))?;
        }
        writeln!(out)
    }
}
