//! Keeps the rules of RDFS and OWL axioms consistent with the given facts.

use std::collections::{BTreeMap, HashSet};

use rgr_engine::Transaction;
use rgr_rules::{Rule, translate_axiom};

/// The given axioms of a session. A rule holds while an axiom implies it or it is explicit.
#[derive(Default)]
pub(super) struct AxiomTracker {
    axioms: BTreeMap<[String; 3], Vec<Rule>>,
    /// The last insertion (`true`) or removal of each explicit rule, in order.
    explicit_edits: Vec<(bool, Rule)>,
}

/// The edits of one transaction that concern an [`AxiomTracker`].
pub(super) struct AxiomEdits {
    /// The rules of each inserted axiom, or `None` for a removed one.
    axioms: BTreeMap<[String; 3], Option<Vec<Rule>>>,
    explicit_edits: Vec<(bool, Rule)>,
}

impl AxiomTracker {
    /// Appends to `transaction` the rule edits that its axioms imply. Pass the result to
    /// [`apply_edits`](Self::apply_edits) once the transaction has succeeded.
    pub fn extend_transaction(&self, transaction: &mut Transaction) -> AxiomEdits {
        let mut axioms = BTreeMap::new();
        transaction.for_each_fact_edit(|edit| {
            if let Some(triple) = edit.to_triple()
                && let Some(rules) = translate_axiom(triple)
            {
                axioms.insert(triple.map(String::from), edit.is_insert.then_some(rules));
            }
        });
        let explicit_edits: Vec<_> = transaction
            .iter_rule_edits()
            .map(|(is_insert, rule)| (is_insert, rule.clone()))
            .collect();
        let removed_axioms = axioms.iter().filter(|(_, rules)| rules.is_none());
        let removed_rules: Vec<_> =
            removed_axioms.filter_map(|(axiom, _)| self.axioms.get(axiom)).flatten().collect();
        if !removed_rules.is_empty() || explicit_edits.iter().any(|(is_insert, _)| !is_insert) {
            // A removed rule can have a second origin. Only the engine knows which rules are equal,
            // and it applies the last edit of each, so all origins are repeated after the removal.
            removed_rules
                .into_iter()
                .for_each(|rule| transaction.push_rule_edit(false, rule.clone()));
            for (is_insert, rule) in self.explicit_edits.iter().chain(&explicit_edits) {
                transaction.push_rule_edit(*is_insert, rule.clone());
            }
            let unchanged = self.axioms.iter().filter(|(axiom, _)| !axioms.contains_key(*axiom));
            transaction.insert_rules(unchanged.flat_map(|(_, rules)| rules).cloned());
        }
        transaction.insert_rules(axioms.values().flatten().flatten().cloned());
        AxiomEdits { axioms, explicit_edits }
    }

    pub fn apply_edits(&mut self, edits: AxiomEdits) {
        for (axiom, rules) in edits.axioms {
            match rules {
                Some(rules) => self.axioms.insert(axiom, rules),
                None => self.axioms.remove(&axiom),
            };
        }
        if !edits.explicit_edits.is_empty() {
            let mut seen = HashSet::new();
            self.explicit_edits.extend(edits.explicit_edits);
            self.explicit_edits.reverse();
            self.explicit_edits.retain(|(_, rule)| seen.insert(rule.to_string()));
            self.explicit_edits.reverse();
        }
    }
}
