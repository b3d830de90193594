//! `rgr kenn train`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rgr::kenn::{
    BaseArchitecture, Batching, DEFAULT_TRAIN_FRACTION, Experiment, KennError, KennOptions,
    SplitStrategy, TrainingProgress, read_knowledge, read_node_graph,
};

use super::dataset::list_tables;
use super::report::TrainingSummary;
use crate::output::{Output, check_output_path, create_progress_bar, print_note};

#[derive(Clone, Copy, clap::ValueEnum)]
enum BaseName {
    Mlp,
    Gcn,
    Gat,
}

#[derive(clap::Args)]
pub struct TrainArguments {
    /// A directory with edges.tsv, features.tsv, labels.tsv and optionally split.tsv, or an OGB dataset
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Save the model; of several runs, the one with the highest validation accuracy
    #[arg(short = 'o', long = "output", value_name = "MODEL")]
    model: Option<PathBuf>,
    /// Print one JSON object instead of a table
    #[arg(long)]
    json: bool,
    /// Clauses in KENN's format, or rules [default: same-class and mined clauses]
    #[arg(long, value_name = "FILE")]
    knowledge: Option<PathBuf>,
    /// The architecture of the base network
    #[arg(long, value_enum, ignore_case = true, default_value = "mlp")]
    base: BaseName,
    /// Split at random: 4/5 of this fraction for training, 1/5 for validation, the rest for testing
    #[arg(long, value_name = "X", conflicts_with = "train_on_rest")]
    train_fraction: Option<f64>,
    /// Keep the given validation and test nodes, and train on all other labelled nodes
    #[arg(long)]
    train_on_rest: bool,
    /// The directory under an OGB dataset's split/, if it has several
    #[arg(long, value_name = "SCHEME")]
    split: Option<String>,
    /// Train this many times, and report means with 95% confidence intervals
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: u16,
    /// Drop the edges between the training, validation and test nodes
    #[arg(long)]
    inductive: bool,
    /// Add the inverse of every edge
    #[arg(long)]
    inverse_edges: bool,
    /// Keep the clauses that the training data does not support, as the paper does
    #[arg(long)]
    no_screening: bool,
    #[command(flatten)]
    device: crate::device::DeviceArgs,
    #[command(flatten)]
    tuning: TuningArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tuning")]
struct TuningArguments {
    /// Enhancer layers [default: 3, or 1 on OGB's features; sampled, 2 over an MLP, else 1]
    #[arg(long, value_name = "N")]
    layers: Option<usize>,
    /// Widths of the base network's hidden layers [default: 32, 64 or 128, by the class count]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    hidden: Vec<usize>,
    /// Attention heads in a GAT's hidden layers
    #[arg(long, value_name = "N", default_value_t = KennOptions::default().head_count)]
    heads: usize,
    /// Scale the summed changes of a node with more than N neighbours by N / degree; 0 disables this
    #[arg(long, value_name = "N", default_value_t = KennOptions::default().hub_degree.unwrap_or(0))]
    hub_degree: usize,
    /// Train exactly this many epochs, in each stage [default: early stopping]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Learning rate of the base network
    #[arg(long, value_name = "X", default_value_t = KennOptions::default().learning_rate)]
    rate: f32,
    /// L2 penalty of the base network
    #[arg(long, value_name = "X", default_value_t = KennOptions::default().weight_decay)]
    weight_decay: f32,
    /// Learning rate of the clause weights
    #[arg(long, value_name = "X", default_value_t = KennOptions::default().clause_learning_rate)]
    clause_rate: f32,
    /// Dropout of hidden layers
    #[arg(long, value_name = "X", default_value_t = KennOptions::default().dropout)]
    dropout: f32,
    /// Dropout of sparse features
    #[arg(long, value_name = "X", default_value_t = KennOptions::default().input_dropout)]
    input_dropout: f32,
    /// The loss for single labels: from cross-entropy at 0 to 1 - p(true class) at 1
    #[arg(long, value_name = "X", default_value_t = KennOptions::default().loss_power)]
    loss_power: f32,
    /// Train on sampled batches of this many nodes [default: 1024, if a full batch needs over 4 GB]
    #[arg(long, value_name = "N", conflicts_with = "full_batch")]
    batch_size: Option<usize>,
    /// Train on the whole graph at once, however large
    #[arg(long)]
    full_batch: bool,
    /// Sampled neighbours for each relation and direction, hop by hop; the last number repeats
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_values_t = KennOptions::default().fanouts)]
    fanout: Vec<usize>,
}

impl TrainArguments {
    fn build_experiment(&self, seed: u64) -> Result<Experiment> {
        let tuning = &self.tuning;
        let default_batching = if tuning.full_batch { Batching::Full } else { Batching::Auto };
        let default_strategy =
            if self.train_on_rest { SplitStrategy::TrainOnRest } else { SplitStrategy::Given };
        let options = KennOptions {
            base: match self.base {
                BaseName::Mlp => BaseArchitecture::Mlp,
                BaseName::Gcn => BaseArchitecture::Gcn,
                BaseName::Gat => BaseArchitecture::Gat,
            },
            hidden_widths: tuning.hidden.clone(),
            head_count: tuning.heads,
            layer_count: tuning.layers,
            hub_degree: Some(tuning.hub_degree).filter(|&degree| degree > 0),
            inductive: self.inductive,
            screening: !self.no_screening,
            epoch_count: tuning.epochs,
            learning_rate: tuning.rate,
            weight_decay: tuning.weight_decay,
            clause_learning_rate: tuning.clause_rate,
            dropout: tuning.dropout,
            input_dropout: tuning.input_dropout,
            loss_power: tuning.loss_power,
            batching: tuning.batch_size.map_or(default_batching, Batching::Sampled),
            fanouts: tuning.fanout.clone(),
            seed,
        };
        options.validate()?;
        Ok(Experiment {
            options,
            knowledge: self.knowledge.as_ref().map(read_knowledge).transpose()?,
            split_strategy: self.train_fraction.map_or(default_strategy, SplitStrategy::Fraction),
            run_count: self.runs.into(),
        })
    }
}

pub fn run_train(arguments: TrainArguments, seed: u64) -> Result<()> {
    let (start_time, directory) = (Instant::now(), &arguments.directory);
    if let Some(model) = &arguments.model {
        check_output_path(model, list_tables(directory).iter().chain(&arguments.knowledge))?;
    }
    let experiment = arguments.build_experiment(seed)?;
    let backend = arguments.device.open_backend()?;
    let mut graph = read_node_graph(directory, arguments.split.as_deref())?;
    ensure!(!graph.labels.labelled.is_empty(), "{}: no node has a label", directory.display());
    if arguments.inverse_edges {
        graph.add_inverse_edges();
    }
    if graph.split.is_none() && experiment.split_strategy == SplitStrategy::Given {
        print_note(format!(
            "the graph has no split; using --train-fraction {DEFAULT_TRAIN_FRACTION}"
        ));
    }
    if graph.labels.multi_label {
        print_note("a node can have several labels here, so each class is predicted independently");
    }
    let mut spellings = HashMap::new();
    for class in graph.labels.classes.iter() {
        let normalised = class.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        if let Some(other) = spellings.insert(normalised, class) {
            print_note(format!(
                "`{other}` and `{class}` are spelled differently, so they are two classes"
            ));
        }
    }
    if graph.features.names.is_empty() {
        print_note("the graph has no features, so only its edges distinguish the nodes");
    }

    let bar = create_progress_bar(0);
    let show_progress = |TrainingProgress { stage, epoch, max_epoch_count, loss }| {
        bar.set_length(max_epoch_count as u64);
        bar.set_position(epoch as u64);
        bar.set_message(format!("{stage}, loss {loss:.3}"));
    };
    let report = experiment.run(&backend, &graph, &show_progress);
    bar.finish_and_clear();
    let report = match (&report, &arguments.knowledge) {
        (Err(KennError::Clause { .. }), Some(file)) => {
            report.context(file.display().to_string())?
        }
        _ => report?,
    };
    if let Some(model) = &arguments.model {
        let result = report.best_model().save(model);
        result.with_context(|| format!("cannot write {}", model.display()))?;
    }
    let seconds = start_time.elapsed().as_secs_f64();
    let summary = TrainingSummary { report: &report, backend: &backend, seconds };
    Output { file: None, json: arguments.json }
        .print_result(|| summary.to_json(), |out| summary.write_text(out))
}
