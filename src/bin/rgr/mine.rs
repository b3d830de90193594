//! `rgr mine`.

use std::path::PathBuf;

use anyhow::Result;
use rayon::slice::ParallelSliceMut;
use rgr::Rule;
use rgr::graph::{Index, MAX_PATH_LENGTH};
use rgr::rules::mining::{
    MinedRule, MiningLimits, RuleCounts, check_walk_limit, mine_constant_rules, mine_denial_rules,
    mine_rules,
};
use serde::{Serialize, Serializer};

use crate::input::{check_single_stdin, read_graph};
use crate::names::{NameArgs, NameMapper, convert_rule_to_json};
use crate::output::{Output, parse_fraction};

/// The default minimum confidence of a denial rule. One that most facts violate is no constraint.
const MIN_DENIAL_CONFIDENCE: f64 = 0.9;

#[derive(clap::Args)]
pub struct MineArgs {
    /// Files of triples
    #[arg(required = true, value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    /// Also mine rules with constants, such as p(X, c) :- q(X, d)
    #[arg(long)]
    constants: bool,
    /// Mine cardinality, irreflexivity and disjointness constraints instead
    #[arg(long, conflicts_with_all = ["constants", "max_length"])]
    denials: bool,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    names: NameArgs,
}

#[derive(clap::Args)]
pub struct LimitArgs {
    /// The maximum number of body atoms
    #[arg(long, value_name = "N", default_value_t = MiningLimits::default().max_length as u8, value_parser = clap::value_parser!(u8).range(1..=MAX_PATH_LENGTH as i64))]
    max_length: u8,
    /// The minimum support: the number of given facts that a rule derives
    #[arg(long, value_name = "N", default_value_t = MiningLimits::default().min_support, value_parser = clap::value_parser!(u64).range(1..))]
    min_support: u64,
    /// The minimum standard confidence [default: 0.1, and 0.9 for a mined denial rule]
    #[arg(long, value_name = "X", value_parser = parse_fraction)]
    min_confidence: Option<f64>,
}

impl LimitArgs {
    fn to_limits(&self) -> MiningLimits {
        let (max_length, min_support) = (self.max_length.into(), self.min_support);
        let min_confidence = self.min_confidence.unwrap_or(MiningLimits::default().min_confidence);
        MiningLimits { max_length, max_path_length: max_length, min_support, min_confidence }
    }

    pub fn mine_rules(&self, index: &Index) -> Result<Vec<MinedRule>> {
        check_walk_limit(index, self.max_length.into())?;
        Ok(mine_rules(index, self.to_limits()))
    }
}

/// Mined rules in output order. A rule's text is built only while it is written.
struct RuleList<'a> {
    /// Each rule's index and counts.
    order: Vec<(usize, RuleCounts)>,
    get_rule: &'a dyn Fn(usize) -> Rule,
    names: &'a NameMapper,
}

impl Serialize for RuleList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.order.iter().map(|&(index, counts)| {
            let rule = (self.get_rule)(index);
            self.names.add_rule_label(convert_rule_to_json(&rule, Some(counts)), &rule)
        }))
    }
}

/// Prints the rules with these `counts` by descending confidence, then support.
fn print_rules(
    output: &Output,
    names: &NameMapper,
    counts: impl Iterator<Item = RuleCounts>,
    get_rule: &dyn Fn(usize) -> Rule,
) -> Result<()> {
    let mut order = Vec::from_iter(counts.enumerate());
    order.par_sort_by(|(_, a), (_, b)| {
        b.get_confidence().total_cmp(&a.get_confidence()).then(b.support.cmp(&a.support))
    });
    let list = RuleList { order, get_rule, names };
    output.print_result(
        || std::collections::BTreeMap::from([("rules", &list)]),
        |out| {
            names.write_prefix_declarations(out)?;
            list.order.iter().try_for_each(|&(index, counts)| {
                names.write_rule(
                    out,
                    get_rule(index).with_weight(counts.get_confidence()),
                    Some(counts),
                )
            })
        },
    )
}

pub fn run_mine(
    MineArgs { graphs, constants, denials, limits, output, names }: MineArgs,
) -> Result<()> {
    let inputs = Vec::from_iter(graphs.iter().chain(&names.labels));
    check_single_stdin(&inputs)?;
    output.check_destination(inputs)?;
    let graph = read_graph(&graphs)?;
    let names = names.create_mapper(&graph)?;
    let graph = graph.without_literals();
    let (index, vocabulary) = (Index::new(graph.get_facts()), graph.get_vocabulary());
    if denials {
        let min_confidence = limits.min_confidence.unwrap_or(MIN_DENIAL_CONFIDENCE);
        let rules =
            mine_denial_rules(&index, MiningLimits { min_confidence, ..limits.to_limits() });
        let counts = rules.iter().map(|rule| rule.counts);
        return print_rules(&output, &names, counts, &|index| rules[index].to_rule(vocabulary));
    }
    let constant_rules =
        if constants { mine_constant_rules(&index, limits.to_limits())? } else { Vec::new() };
    let rules = limits.mine_rules(&index)?;
    let counts = rules.iter().map(|it| it.counts).chain(constant_rules.iter().map(|it| it.counts));
    print_rules(&output, &names, counts, &|index| match rules.get(index) {
        Some(rule) => rule.shape.to_pattern().to_rule(vocabulary),
        None => constant_rules[index - rules.len()].to_rule(&graph),
    })
}
