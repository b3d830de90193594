//! Derivations as values and as text.

use std::fmt;
use std::sync::Arc;

use rgr_rules::{Atom, Rule};

/// Deeper steps show their depth instead of more indentation, so that the text grows linearly.
const MAX_INDENT: usize = 30;

/// A derivation of minimum height. It is a tree in which equal subtrees are stored once.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    /// The first step is the queried fact.
    pub steps: Vec<ProofStep>,
}

/// The justification of one fact.
#[derive(Clone, Debug, PartialEq)]
pub struct ProofStep {
    /// The fact.
    pub fact: Atom,
    /// The rule that derives it, or `None` if it is given.
    pub rule: Option<Arc<Rule>>,
    /// The indices of the steps that match the rule's positive atoms, in the body's order. For an
    /// aggregate, those of all the group's facts.
    pub premises: Vec<usize>,
    /// The rule's negated atoms, which no fact matches.
    pub negated_atoms: Vec<Atom>,
    /// 0 for a given fact, and otherwise one more than for the highest premise.
    pub height: usize,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let indent = |depth: usize| match depth.checked_sub(MAX_INDENT + 1) {
            None => "  ".repeat(depth),
            Some(_) => format!("{}[{depth}] ", "  ".repeat(MAX_INDENT)),
        };
        let mut shown = vec![false; self.steps.len()];
        let mut stack = vec![(0, 0)];
        while let Some((index, depth)) = stack.pop()
            && let Some(ProofStep { fact, rule, premises, negated_atoms, .. }) =
                self.steps.get(index)
        {
            write!(f, "{}{fact}", indent(depth))?;
            match rule {
                None => writeln!(f, "  % given")?,
                Some(_) if shown[index] => writeln!(f, "  % shown above")?,
                Some(rule) => {
                    writeln!(f, "  % by {rule}")?;
                    for atom in negated_atoms {
                        writeln!(f, "{}not {atom}", indent(depth + 1))?;
                    }
                    stack.extend(premises.iter().rev().map(|&premise| (premise, depth + 1)));
                    shown[index] = true;
                }
            }
        }
        Ok(())
    }
}
