//! The training options of `rgr train` and `rgr benchmark`.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use indicatif::ProgressBar;
use rgr::{Epoch, Guidance, Options, PaperOptions, Preset};

#[derive(Clone, Copy, ValueEnum)]
enum PresetName {
    /// A log-linear model over path rules, with calibrated scores
    Path,
    /// The monotone network of the rule-guided GNN paper
    Paper,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
pub struct TrainingArgs {
    /// Which model to train
    #[arg(long, value_enum, default_value_t = PresetName::Path)]
    preset: PresetName,
    /// Train exactly this many epochs [default: until validation stops improving]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Do not guide the weights by the confidence of mined rules
    #[arg(long)]
    no_guidance: bool,
    /// δ: a fact that scores at least this is derived
    #[arg(long, value_name = "X", default_value_t = Options::default().delta)]
    delta: f64,
    /// ξ1: the minimum weight of an extracted rule of one atom [default: δ]
    #[arg(long, value_name = "X")]
    xi1: Option<f64>,
    /// ξ2: the minimum weight of a longer extracted rule [default: δ]
    #[arg(long, value_name = "X")]
    xi2: Option<f64>,
    #[command(flatten)]
    pub device: crate::device::DeviceArgs,
    /// The maximum path length [default: from 1 to 6, chosen on validation data]
    #[arg(long, value_name = "N", help_heading = "Path preset")]
    max_length: Option<usize>,
    /// Train no rules with constants and no entity biases, so that the model names no entity and stores no facts
    #[arg(long, help_heading = "Training")]
    no_constants: bool,
    /// Train no denial rules, so that no score falls as a graph grows
    #[arg(long, help_heading = "Training")]
    monotone: bool,
    #[command(flatten)]
    paper: PaperArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Paper preset")]
struct PaperArgs {
    /// k: entities at most this far apart form a pair node [default: 1]
    #[arg(short = 'k', long, alias = "k", value_name = "K")]
    hops: Option<usize>,
    /// L: the number of layers [default: 2]
    #[arg(short = 'L', long, value_name = "L")]
    layers: Option<usize>,
    /// λ: the weight of the rule loss [default: 1]
    #[arg(long, value_name = "X")]
    lambda: Option<f32>,
    /// Adam's initial learning rate [default: 0.005]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f32>,
    /// The probability that a hidden feature is dropped [default: 0.5]
    #[arg(long, value_name = "X")]
    dropout: Option<f32>,
    /// Guide every layer by all rules, as in the paper's ablation
    #[arg(long, conflicts_with = "no_guidance")]
    guide_every_layer: bool,
}

impl TrainingArgs {
    pub fn build_options(&self, seed: u64) -> Result<Options> {
        let preset = match self.preset {
            PresetName::Path => Preset::Path,
            PresetName::Paper => Preset::Paper,
        };
        let paper_names = "-k, -L, --lambda, --learning-rate, --dropout and --guide-every-layer";
        for (owner, is_given, names) in [
            (Preset::Paper, self.paper != PaperArgs::default(), paper_names),
            (Preset::Path, self.max_length.is_some(), "--max-length"),
        ] {
            ensure!(
                !is_given || preset == owner,
                "{names}: only for --preset {}",
                owner.get_name()
            );
        }
        let (args, default) = (&self.paper, PaperOptions::default());
        let options = Options {
            preset,
            guidance: match (self.no_guidance, args.guide_every_layer) {
                (true, _) => Guidance::None,
                (_, true) => Guidance::EveryLayer,
                _ => Guidance::Mined,
            },
            epochs: self.epochs,
            delta: self.delta,
            xi1: self.xi1,
            xi2: self.xi2,
            seed,
            max_length: self.max_length,
            constants: !self.no_constants,
            conflicts: !self.monotone,
            paper: PaperOptions {
                hops: args.hops.unwrap_or(default.hops),
                layers: args.layers.unwrap_or(default.layers),
                rule_loss_weight: args.lambda.unwrap_or(default.rule_loss_weight),
                learning_rate: args.learning_rate.unwrap_or(default.learning_rate),
                dropout: args.dropout.unwrap_or(default.dropout),
                ..default
            },
        };
        options.check_ranges()?;
        Ok(options)
    }
}

/// Advances `bar` to `epoch`.
pub fn update_progress(bar: &ProgressBar, epoch: &Epoch) -> ControlFlow<()> {
    bar.set_length(epoch.limit as u64);
    bar.set_position(epoch.number as u64);
    ControlFlow::Continue(())
}
