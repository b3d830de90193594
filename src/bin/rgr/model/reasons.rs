//! An explanation as text for people, and as JSON.

use std::collections::BTreeSet;
use std::io::{self, Write};

use rgr::rules::mining::RuleCounts;
use rgr::rules::{Atom, Literal};
use rgr::{Explanation, PredictionStatus, Priors, Reason, Rule, Triple};
use serde_json::{Value, json};

use crate::names::{NameMapper, convert_rule_to_json};

/// The number of conflicts in text, and of facts for each. JSON has all.
const MAX_CONFLICT_COUNT: usize = 3;
const MAX_CONFLICT_FACT_COUNT: usize = 3;

/// The width of the column of contributions.
const NUMBER_WIDTH: usize = 8;

/// All names of an explanation's facts.
pub fn iter_names<'a>(explanation: &'a Explanation) -> impl Iterator<Item = &'a str> {
    let reasons = explanation.reasons.iter().chain(&explanation.conflicts);
    let facts = reasons.flat_map(|reason| &reason.facts).chain(&explanation.facts);
    facts.chain([&explanation.triple]).flatten().copied()
}

pub fn convert_triple_to_json(names: &NameMapper, triple: Triple) -> Value {
    json!(triple.map(|name| names.format_for_json(name)))
}

/// The JSON object of a rule, its counts and the facts that match it.
pub fn convert_match_to_json(
    names: &NameMapper,
    rule: &Rule,
    counts: Option<RuleCounts>,
    facts: &[Triple],
) -> Value {
    let mut object =
        names.add_rule_label(convert_rule_to_json(&rule.without_weight(), counts), rule);
    object["facts"] = facts.iter().map(|&fact| convert_triple_to_json(names, fact)).collect();
    object
}

/// Adds the terms of an explanation's logit to the JSON `object`.
pub fn add_logit_terms(object: &mut Value, names: &NameMapper, explanation: &Explanation) {
    let convert_reason = |Reason { rule, facts, counts, contribution }: &Reason| {
        let mut object = convert_match_to_json(names, rule, Some(*counts), facts);
        object["contribution"] = json!(contribution);
        object
    };
    object["reasons"] = explanation.reasons.iter().map(convert_reason).collect();
    object["conflicts"] = explanation.conflicts.iter().map(convert_reason).collect();
    object["priors"] = json!(explanation.priors);
    object["other_reasons"] = json!(explanation.other_reason_count);
    object["other_contribution"] = json!(explanation.other_contribution);
    object["logit"] = json!(explanation.logit);
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats a score with three significant digits, or more where it would round to 1.
pub fn format_score(score: f64) -> String {
    match score {
        0.0 | 1.0 => score.to_string(),
        ..0.001 => format!("{score:.2e}"),
        ..0.01 => format!("{score:.5}"),
        ..0.1 => format!("{score:.4}"),
        ..0.9995 => format!("{score:.3}"),
        _ => (score as f32).to_string(),
    }
}

/// Writes explanations as text.
pub struct ExplanationWriter<'a> {
    pub out: &'a mut dyn Write,
    pub names: &'a NameMapper,
}

impl ExplanationWriter<'_> {
    fn write_term(&mut self, contribution: f64, text: &str) -> io::Result<()> {
        writeln!(self.out, "{contribution:+NUMBER_WIDTH$.2}  {text}")
    }

    fn write_detail(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out, "{:NUMBER_WIDTH$}    {text}", "")
    }

    fn write_facts(&mut self, facts: &[Triple]) -> io::Result<()> {
        facts.iter().try_for_each(|&fact| self.write_detail(&self.names.format_fact(fact)))
    }

    fn write_reason(
        &mut self,
        Reason { rule, facts, counts, contribution }: &Reason,
    ) -> io::Result<()> {
        let atoms = Rule::new(rule.head.clone(), rule.iter_positive_atoms().cloned());
        self.write_term(*contribution, &self.names.create_rule_formatter().format_rule(&atoms))?;
        self.write_facts(facts)?;
        let (confidence, RuleCounts { support, body_size }) = (counts.get_confidence(), counts);
        self.write_detail(&format!(
            "confidence {confidence:.3}: {support} of its {body_size} conclusions are given"
        ))
    }

    /// What the denial rule with these `atoms` has against the explained fact.
    fn describe_conflict(&self, atoms: &[&Atom], is_cardinality: bool, triple: Triple) -> String {
        let [subject, relation, object] = triple.map(|name| self.names.format_for_text(name));
        let formatter = self.names.create_rule_formatter();
        match atoms {
            [first, second] if is_cardinality && first.terms.first() == second.terms.first() => {
                format!("{subject} already has another \"{relation}\"")
            }
            [_, _] if is_cardinality => {
                format!("another entity already has \"{relation}\" {object}")
            }
            [first, second] => {
                let [first, second] = [first, second].map(|atom| formatter.format_atom(atom));
                format!("{first} conflicts with {second}")
            }
            _ => format!("\"{relation}\" would relate {subject} to itself"),
        }
    }

    fn write_conflict(&mut self, conflict: &Reason, triple: Triple) -> io::Result<()> {
        let Reason { rule, facts, counts, contribution } = conflict;
        let atoms = Vec::from_iter(rule.iter_positive_atoms());
        // Only a cardinality constraint has an inequality.
        let is_cardinality = atoms.len() < rule.body.len();
        self.write_term(*contribution, &self.describe_conflict(&atoms, is_cardinality, triple))?;
        let (shown, hidden) = facts.split_at(facts.len().min(MAX_CONFLICT_FACT_COUNT));
        self.write_facts(shown)?;
        if !hidden.is_empty() {
            self.write_detail(&format!("and at least {} more", hidden.len()))?;
        }
        let (confidence, RuleCounts { support, body_size }) = (counts.get_confidence(), counts);
        self.write_detail(&format!(
            "confidence {confidence:.3}: {support} of the predicate's {body_size} facts have no such conflict"
        ))
    }

    /// Writes the reasons, the conflicts and the other terms, whose numbers add up to the logit.
    pub fn write_logit_terms(&mut self, explanation: &Explanation) -> io::Result<()> {
        let Explanation { triple, reasons, other_reason_count, .. } = explanation;
        let Some(logit) = explanation.logit else { return Ok(()) };
        if !reasons.is_empty() {
            writeln!(self.out, "\nReasons")?;
            reasons.iter().try_for_each(|reason| self.write_reason(reason))?;
        } else if *other_reason_count == 0 {
            writeln!(self.out, "\nNo rule of the model supports it.")?;
        }
        let (shown, hidden) = explanation.split_conflicts(MAX_CONFLICT_COUNT);
        if !shown.is_empty() {
            writeln!(self.out, "\nConflicts")?;
            shown.iter().try_for_each(|conflict| self.write_conflict(conflict, *triple))?;
        }
        writeln!(self.out, "\nOther terms")?;
        if *other_reason_count > 0 {
            let text = format_count(*other_reason_count, "other reason");
            self.write_term(explanation.other_contribution, &text)?;
        }
        if !hidden.is_empty() {
            let contribution = hidden.iter().map(|conflict| conflict.contribution).sum();
            self.write_term(contribution, &format_count(hidden.len(), "other conflict"))?;
        }
        let Priors { predicate, subject, object } = explanation.priors;
        let priors = match *triple {
            [entity, rgr::graph::TYPE, class] => vec![(predicate, class), (subject, entity)],
            [source, relation, target] => {
                vec![(predicate, relation), (subject, source), (object, target)]
            }
        };
        for (prior, name) in priors {
            self.write_term(prior, &format!("prior of {}", self.names.format_for_text(name)))?;
        }
        let score = format_score(1.0 / (1.0 + (-logit).exp()));
        writeln!(self.out, "{:>NUMBER_WIDTH$}", "-----")?;
        self.write_term(logit, &format!("the sum, which is the logit of {score}"))
    }

    fn write_summary(&mut self, explanation: &Explanation, delta: f64) -> io::Result<()> {
        let &Explanation { triple, score, evidence_score, status, logit, .. } = explanation;
        write!(self.out, "{} scores {}", self.names.format_fact(triple), score as f32)?;
        if evidence_score as f32 > score as f32 {
            write!(self.out, " ({} before conflicts)", evidence_score as f32)?;
        }
        let verdict = match status {
            PredictionStatus::Given if logit.is_some() => {
                ": it is a fact of the graph. Below, it is scored as if it were absent.".into()
            }
            PredictionStatus::Given => ": it is a fact of the graph.".into(),
            PredictionStatus::Derived if score < delta => {
                format!(", so it is in M(K), but its conflicts take it below δ = {delta}.")
            }
            PredictionStatus::Derived => format!(", so the model derives it (δ = {delta})."),
            PredictionStatus::BelowThreshold => {
                format!(", below δ = {delta}, so the model does not derive it.")
            }
            PredictionStatus::ReadOnly => {
                ", but lies outside M(K): its entities form no pair node.".into()
            }
        };
        writeln!(self.out, "{verdict}")
    }

    /// Writes the rule with the guaranteed score, with the fact beside each atom.
    fn write_certificate(&mut self, explanation: &Explanation) -> io::Result<()> {
        let Explanation { rule, facts, status, .. } = explanation;
        let formatter = self.names.create_rule_formatter();
        let title =
            if *status == PredictionStatus::Derived { "Sound rule" } else { "Rule for this score" };
        writeln!(self.out, "\n{title}\n  {} :-", formatter.format_atom(&rule.head))?;
        // An atom without variables is its own fact.
        let has_variables =
            |atom: &&Atom| atom.terms.iter().any(|term| term.as_constant().is_none());
        let texts =
            rule.iter_positive_atoms().filter(has_variables).map(|it| formatter.format_atom(it));
        let width = texts.map(|text| text.chars().count()).max().unwrap_or(0);
        for (atom, &fact) in rule.iter_positive_atoms().zip(facts) {
            let text = formatter.format_atom(atom);
            match has_variables(&atom) {
                true => {
                    writeln!(self.out, "      {text:width$}   {}", self.names.format_fact(fact))
                }
                false => writeln!(self.out, "      {text}"),
            }?;
        }
        let inequalities = rule.body.iter().filter(|it| matches!(it, Literal::Compare(..)));
        let inequalities = Vec::from_iter(inequalities);
        let variable_count = rule.collect_variables().len();
        let terms = rule.iter_positive_atoms().chain([&rule.head]).flat_map(|atom| &atom.terms);
        let constant_count = BTreeSet::from_iter(terms.filter_map(|it| it.as_constant())).len();
        let pair_count =
            variable_count * variable_count.saturating_sub(1) / 2 + variable_count * constant_count;
        let conditions = match (inequalities.len() == pair_count && pair_count > 2, constant_count)
        {
            (true, 0) => vec!["all variables differ".into()],
            (true, _) => vec!["all variables differ from each other and from the constants".into()],
            (false, _) => inequalities.iter().map(|it| formatter.format_literal(it)).collect(),
        };
        if !conditions.is_empty() {
            writeln!(self.out, "      where {}", conditions.join(", "))?;
        }
        let guaranteed = rule.weight.unwrap_or_default() as f32;
        let scope = if explanation.logit.is_some() { " before conflicts" } else { "" };
        writeln!(
            self.out,
            "\nWherever this body matches, in any graph, the head scores at least {guaranteed}{scope}."
        )
    }

    /// Writes the score, the terms of the logit, and the sound rule with its `counts`.
    pub fn write_explanation(
        &mut self,
        explanation: &Explanation,
        counts: Option<RuleCounts>,
        delta: f64,
    ) -> io::Result<()> {
        self.write_summary(explanation, delta)?;
        self.write_logit_terms(explanation)?;
        if explanation.status == PredictionStatus::Given {
            return Ok(());
        }
        self.write_certificate(explanation)?;
        let Some(counts @ RuleCounts { support, body_size }) = counts else {
            return writeln!(
                self.out,
                "The rule has too many matches on this graph to count its confidence."
            );
        };
        write!(
            self.out,
            "On this graph the rule's confidence is {:.3}: ",
            counts.get_confidence()
        )?;
        writeln!(self.out, "{support} of its {body_size} conclusions are given.")
    }
}
