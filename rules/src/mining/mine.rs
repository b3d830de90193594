//! Exact mining of every rule shape.

use rgr_graph::Index;

use super::conjunctions::{mine_relation_pair_rules, mine_type_rules};
use super::counts::{MinedRule, MiningLimits};
use super::paths::mine_path_rules;

/// Mines all path rules and rules of the forms R1 to R9 within `limits`, sorted by shape.
pub fn mine_rules(index: &Index, limits: MiningLimits) -> Vec<MinedRule> {
    let mut rules = mine_path_rules(index, |_| true, limits, None).rules;
    rules.extend(mine_relation_pair_rules(index, limits));
    rules.extend(mine_type_rules(index, limits));
    rules
}
