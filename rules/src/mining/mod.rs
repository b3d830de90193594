//! Rule mining with exact counts.

mod conjunctions;
mod constants;
mod counter;
mod counts;
mod denials;
mod mine;
mod paths;
mod pattern;
mod shape;
mod walk_count;

pub use conjunctions::mine_type_rules;
pub use constants::{ConstantMiningError, MinedConstantRule, mine_constant_rules};
pub use counts::{MinedRule, MiningLimits, RuleCounts};
pub use denials::{MinedDenialRule, mine_denial_rules};
pub use mine::mine_rules;
pub use paths::{PathRules, count_path_rules, mine_path_rules};
pub use pattern::{Pattern, PatternError};
pub use shape::RuleShape;
pub use walk_count::{WalkLimitError, check_walk_limit, count_walks};
