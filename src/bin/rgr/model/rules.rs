//! `rgr rules`.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;
use rgr::graph::Index;
use rgr::rules::mining::RuleCounts;
use rgr::{Graph, HIGH_QUALITY_CONFIDENCE, Model, Rule, TOP_RULE_COUNT};
use serde_json::{Value, json};

use crate::input::{check_single_stdin, read_graph};
use crate::mine::LimitArgs;
use crate::names::{NameArgs, NameMapper, convert_rule_to_json};
use crate::output::{Output, print_note};

#[derive(clap::Args)]
pub struct RulesArgs {
    /// A model file from `rgr train`
    model: PathBuf,
    /// Also measure each rule on this graph, and compare injected with extracted rules
    #[arg(long = "graph", value_name = "GRAPH", num_args = 1..)]
    graphs: Vec<PathBuf>,
    /// Print only the N rules with the highest weight
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print the rules of this file instead, each with its guaranteed score, sound or not
    #[arg(long, value_name = "FILE", conflicts_with = "mined")]
    check: Option<PathBuf>,
    /// Print the model's denial rules instead, as constraints
    #[arg(long, conflicts_with_all = ["check", "mined"])]
    denials: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    names: NameArgs,
    /// Print those rules mined from the graph that pass the soundness check instead
    #[arg(long, requires = "graphs", help_heading = "Mining")]
    mined: bool,
    #[command(flatten, next_help_heading = "Mining")]
    limits: LimitArgs,
}

/// For each constraint, the facts of its first atom's predicate, and those that do not violate it.
fn count_denial_rules(constraints: &[Rule], graph: &Graph) -> Result<Vec<RuleCounts>> {
    let violation_rules = constraints.iter().map(|constraint| {
        let head = constraint.iter_positive_atoms().next().unwrap_or(&constraint.head);
        Rule::new(head.clone(), constraint.body.iter().cloned())
    });
    let measures =
        rgr::datalog::measure(&Vec::from_iter(violation_rules), graph, &Default::default())?;
    let counts = measures
        .iter()
        .map(|it| RuleCounts { support: it.head_size - it.body_size, body_size: it.head_size });
    Ok(counts.collect())
}

/// The JSON array of `rules`. `counts` has an entry for each rule, or is empty.
fn convert_to_json(names: &NameMapper, rules: &[Rule], counts: &[RuleCounts]) -> Value {
    let objects = rules.iter().enumerate().map(|(index, rule)| {
        let mut object = match counts.get(index) {
            Some(&counts) => convert_rule_to_json(&rule.without_weight(), Some(counts)),
            None => json!({ "rule": rule.without_weight().to_string() }),
        };
        object["weight"] = json!(rule.weight);
        names.add_rule_label(object, rule)
    });
    objects.collect()
}

impl RulesArgs {
    fn select_rules(&mut self, model: &Model, graph: Option<&Graph>) -> Result<Vec<Rule>> {
        Ok(match (&self.check, graph) {
            (Some(file), _) => {
                let checked =
                    self.names.read_rules(file)?.into_par_iter().map(|rule| {
                        model.guaranteed_score(&rule).map(|score| rule.with_weight(score))
                    });
                checked.collect::<Result<_, _>>()?
            }
            (_, Some(graph)) if self.mined => {
                let graph = graph.without_literals().align_vocabulary(model.get_vocabulary());
                let mined = self.limits.mine_rules(&Index::new(graph.get_facts()))?;
                model.select_sound_rules(mined.into_iter().map(|rule| rule.shape).collect())?
            }
            _ if self.denials => model.list_denial_rules(),
            _ => model.rules()?,
        })
    }

    fn take_top<'a>(&self, rules: &'a [Rule]) -> &'a [Rule] {
        &rules[..rules.len().min(self.top.unwrap_or(usize::MAX))]
    }
}

pub fn run_rules(mut args: RulesArgs) -> Result<()> {
    let inputs = args.graphs.iter().chain([&args.model]).chain(&args.check);
    let inputs = Vec::from_iter(inputs.chain(&args.names.labels));
    check_single_stdin(&inputs)?;
    args.output.check_destination(inputs)?;
    let model = super::inputs::load_model_file(&args.model)?;
    let graph = (!args.graphs.is_empty()).then(|| read_graph(&args.graphs)).transpose()?;
    let rules = args.select_rules(&model, graph.as_ref())?;
    let names = args.names.create_mapper(graph.as_ref().unwrap_or(&Graph::default()))?;
    if rules.is_empty() {
        print_note(match args.denials {
            true => "the model has no denial rules",
            false => {
                "no single rule reaches the threshold; `rgr explain` gives a sound rule for any one prediction"
            }
        });
    }
    let shown = args.take_top(&rules);
    let (counts, quality) = match graph.as_ref().map(Graph::without_literals) {
        Some(graph) if args.denials => (count_denial_rules(shown, &graph)?, None),
        Some(graph) => {
            let quality = model.measure_rule_quality(&rules, &graph)?;
            (quality.measures.iter().map(|it| it.to_counts()).collect(), Some(quality))
        }
        None => (Vec::new(), None),
    };
    let json = || {
        let mut json = quality.as_ref().map_or_else(|| json!({}), |quality| json!(quality));
        json["rules"] = convert_to_json(&names, shown, &counts);
        json["denial_rules"] = match args.denials {
            true => json["rules"].clone(),
            false => convert_to_json(&names, args.take_top(&model.list_denial_rules()), &[]),
        };
        json
    };
    args.output.print_result(json, |out| {
        if let Some(quality) = &quality {
            let (top, percentage) = (rules.len().min(TOP_RULE_COUNT), 100.0 * quality.top_high_quality);
            writeln!(out, "% {} rules. {} have a confidence of {HIGH_QUALITY_CONFIDENCE} or more, as do {percentage:.1}% of the {top} most confident.", rules.len(), quality.high_quality_count)?;
            writeln!(out, "% {} of the {} injected rules are among them.", quality.overlap_count, quality.injected_count)?;
        }
        names.write_prefix_declarations(out)?;
        shown.iter().enumerate().try_for_each(|(index, rule)| names.write_rule(out, rule.clone(), counts.get(index).copied()))
    })
}
