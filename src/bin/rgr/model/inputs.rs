//! The arguments that the commands which use a model share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rgr::{Error, Graph, Model, Predictor};

use crate::input::{check_single_stdin, install_model_mapping, read_graph};
use crate::names::{NameArgs, NameMapper};
use crate::output::{Output, print_note};

/// Inference with a higher estimate on one core is announced with a note.
const SLOW_INFERENCE_SECONDS: f64 = 20.0;
/// The maximum number of rows with an unknown name that get a note of their own.
const MAX_UNKNOWN_NAME_NOTES: usize = 10;

/// A model, the graph to run it on, and the output options.
#[derive(clap::Args)]
pub struct ModelInputs {
    /// A model file from `rgr train`
    pub model: PathBuf,
    /// Files of triples, read as their union; `-` is standard input
    #[arg(required = true, value_name = "GRAPH")]
    pub graphs: Vec<PathBuf>,
    /// Take an entity with a name from the training graph for that entity, even if the graphs share hardly any facts
    #[arg(long)]
    trust_names: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(clap::Args)]
pub struct ConflictArgs {
    /// Use the evidence score, which no denial rule lowers, as the score
    #[arg(long)]
    ignore_conflicts: bool,
}

impl ConflictArgs {
    pub fn configure_model(&self, model: Model) -> Result<Model> {
        Ok(if self.ignore_conflicts { model.without_conflicts()? } else { model })
    }
}

impl ModelInputs {
    /// Checks that the output replaces no input, including `others`, and loads the model.
    pub fn load_model<'a>(
        &'a self,
        others: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Model> {
        let inputs: Vec<_> = self.graphs.iter().chain([&self.model]).chain(others).collect();
        check_single_stdin(&inputs)?;
        self.output.check_destination(inputs)?;
        let model = load_model_file(&self.model)?;
        Ok(if self.trust_names { model.with_trusted_names() } else { model })
    }

    /// Reads the graphs with their labels and prefixes, and binds `model` to their union.
    pub fn bind_graphs(&self, model: &Model, names: &NameArgs) -> Result<(Predictor, NameMapper)> {
        let graph = read_graph(&self.graphs)?;
        let names = names.create_mapper(&graph)?;
        Ok((bind_model(model, &graph)?, names))
    }
}

/// Loads a model. All triples that are read afterwards follow its predicate mapping.
pub fn load_model_file(path: &Path) -> Result<Model> {
    let model = Model::load(path)?;
    install_model_mapping(model.get_predicate_mapping());
    Ok(model)
}

/// Binds a model to a graph, and reports unknown predicates and a graph that is unrelated to it.
pub fn bind_model(model: &Model, graph: &Graph) -> Result<Predictor> {
    let predictor = model.on(graph)?;
    let unknown_count = predictor.iter_unknown_facts().count();
    if let Some([_, relation, object]) = predictor.iter_unknown_facts().next() {
        let predicate = if rgr::graph::is_type(relation) { object } else { relation };
        print_note(format_args!(
            "{unknown_count} facts have a predicate that the model does not know, such as `{predicate}`; \
             they are kept, but predict nothing"
        ));
    }
    if predictor.is_graph_unrelated() {
        print_note(
            "the graph has entity names of the training graph but hardly any of its facts, so the \
             model runs without its constants; if they are the same entities, give --trust-names",
        );
    }
    Ok(predictor)
}

/// Announces that inference over the whole graph will be slow.
pub fn note_inference_cost(predictor: &Predictor) {
    let seconds = predictor.estimate_inference_seconds();
    if seconds <= SLOW_INFERENCE_SECONDS {
        return;
    }
    let estimate = match seconds {
        ..120.0 => format!("{seconds:.0} seconds"),
        ..7200.0 => format!("{:.0} minutes", seconds / 60.0),
        _ => format!("{:.0} hours", seconds / 3600.0),
    };
    print_note(format_args!(
        "inference over the whole graph will take about {estimate} on one core; to make it faster, \
         train on this graph or with a lower --max-length, or ask single queries with `rgr predict`"
    ));
}

/// Reports the `rows` of `file` whose result is an unknown name. Any other error is returned.
pub fn separate_unknown_names<T>(
    file: &Path,
    rows: &[[String; 3]],
    results: Vec<Result<T, Error>>,
) -> Result<Vec<Result<T, Error>>> {
    let (file, mut unknown_count) = (file.display(), 0);
    let results = rows.iter().zip(results).map(|(row, result)| match result {
        Err(cause @ Error::UnknownName { .. }) => {
            unknown_count += 1;
            if unknown_count <= MAX_UNKNOWN_NAME_NOTES {
                print_note(format_args!("{file}: `{}` is skipped: {cause}", row.join(" ")));
            }
            Ok(Err(cause))
        }
        result => result.map(Ok),
    });
    let results = results.collect::<Result<_, _>>()?;
    if unknown_count > MAX_UNKNOWN_NAME_NOTES {
        let row_count = rows.len();
        print_note(format_args!(
            "{file}: {unknown_count} of {row_count} rows have an unknown name"
        ));
    }
    Ok(results)
}
