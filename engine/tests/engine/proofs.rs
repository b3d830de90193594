//! A proof checker that is independent of the proof search.

use std::collections::BTreeMap;

use rgr_engine::{Proof, ProofStep};
use rgr_rules::Rule;

use crate::naive::{self, Fact, Facts};

/// The minimum derivation height of each fact: the number of steps after which it is derived.
pub fn compute_min_heights(
    rules: &[Rule],
    given: &Facts,
    closure: &Facts,
) -> BTreeMap<Fact, usize> {
    let inferences: Vec<_> =
        rules.iter().flat_map(|rule| naive::find_inferences(rule, closure, closure)).collect();
    let mut heights: BTreeMap<Fact, usize> = given.iter().map(|fact| (fact.clone(), 0)).collect();
    for height in 1..=closure.len() {
        let lower = |fact: &Fact| heights.get(fact).is_some_and(|&other| other < height);
        let ready: Vec<_> =
            inferences.iter().filter(|(_, premises)| premises.iter().all(lower)).collect();
        for (fact, _) in ready {
            heights.entry(fact.clone()).or_insert(height);
        }
    }
    heights
}

/// Panics unless every step is given, or follows from lower steps by one of the rules.
pub fn check_proof(proof: &Proof, rules: &[Rule], given: &Facts, closure: &Facts) {
    for ProofStep { fact, rule, premises, negated_atoms, height } in &proof.steps {
        let fact = naive::to_fact(fact);
        let Some(rule) = rule else {
            assert!(given.contains(&fact) && premises.is_empty() && *height == 0, "{proof}");
            continue;
        };
        assert!(rules.contains(rule), "{proof}");
        let highest = premises.iter().map(|&premise| proof.steps[premise].height).max();
        assert_eq!(*height, highest.unwrap_or(0) + 1, "{proof}");
        let mut used: Vec<Fact> =
            premises.iter().map(|&p| naive::to_fact(&proof.steps[p].fact)).collect();
        // The premises of an aggregate must include its entire group.
        let available = if naive::has_aggregate(rule) {
            used.sort();
            closure.clone()
        } else {
            used.iter().cloned().collect()
        };
        assert!(
            naive::find_inferences(rule, &available, closure).contains(&(fact, used)),
            "{proof}"
        );
        for atom in negated_atoms {
            let probe_rule = Rule::new(atom.clone(), [atom.clone()]);
            assert!(naive::find_matches(&probe_rule, closure, closure).is_empty(), "{proof}");
        }
    }
}
