//! How every command reads files of triples.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, bail, ensure};
use clap::ArgMatches;
use rgr::graph::{Format, Names, PredicateMapping, Reader, TableOptions};
use rgr::{Graph, Triple};

use crate::output::print_note;

static READER: OnceLock<Reader> = OnceLock::new();
/// The relations of the first graph that [`read_graph`] has read.
static RELATIONS: OnceLock<Arc<Names>> = OnceLock::new();
static PREFIXES: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());
/// [`READER`] with the predicate mapping of the model, once one is loaded.
static MODEL_READER: OnceLock<Reader> = OnceLock::new();

/// The ids of the options that name a file of queries or labelled facts.
const FACT_FILE_OPTIONS: [&str; 6] = ["facts", "queries", "labelled", "valid", "rank", "filter"];

#[derive(clap::Args)]
#[command(next_help_heading = "Reading graphs")]
pub struct ReaderArgs {
    /// The format of the graphs: tsv, csv, jsonl, parquet, nt, nq, ttl, trig or rdf [default: by extension, else a table]
    #[arg(long, global = true, value_name = "FORMAT")]
    input_format: Option<Format>,
    /// The columns of subject, relation, object and optionally label, by header name or by position from 1
    #[arg(long, global = true, value_name = "[FILE=]S,P,O")]
    columns: Vec<String>,
    /// The relation of an edge list that has only subjects and objects
    #[arg(long, global = true, value_name = "[FILE=]NAME")]
    relation: Vec<String>,
    /// The first row of the tables, or of FILE, is a header
    #[arg(long, global = true, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    header: Vec<String>,
    /// The first row of the tables, or of FILE, is a fact
    #[arg(long, global = true, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    no_header: Vec<String>,
    /// The base of relative IRIs in RDF input [default: the file's location]
    #[arg(long, global = true, value_name = "IRI")]
    input_base: Option<String>,
    /// Another relation that means rdf:type, such as P31
    #[arg(long, global = true, value_name = "NAME")]
    type_predicate: Vec<String>,
    /// Exclude the facts of this relation or class
    #[arg(long, global = true, value_name = "NAME")]
    exclude_predicate: Vec<String>,
}

/// Whether the command reads queries or labelled facts, which the table options may be meant for.
fn has_fact_files(matches: &ArgMatches) -> bool {
    let Some((_, options)) = matches.subcommand() else { return false };
    FACT_FILE_OPTIONS.iter().any(|id| matches!(options.try_get_many::<PathBuf>(id), Ok(Some(_))))
}

/// Splits `FILE=VALUE` if FILE exists. Otherwise the file is empty, and `argument` is the value.
fn split_file_prefix(argument: &str) -> (&str, &str) {
    let mut splits =
        argument.match_indices('=').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
    splits.find(|(file, _)| is_input(file)).unwrap_or(("", argument))
}

fn is_input(file: &str) -> bool {
    file == "-" || Path::new(file).exists()
}

impl ReaderArgs {
    /// Makes these the options of [`get_reader`]. `matches` is the whole command line.
    pub fn install_reader(self, matches: &ArgMatches) -> Result<()> {
        // The empty file name stands for all tables.
        let mut tables = BTreeMap::<&str, TableOptions>::new();
        for (file, columns) in self.columns.iter().map(|it| split_file_prefix(it)) {
            let table = tables.entry(file).or_default();
            ensure!(table.columns.is_empty(), "--columns is given twice; use --columns FILE=S,P,O");
            table.columns = columns.split(',').map(|name| name.trim().into()).collect();
        }
        for (file, name) in self.relation.iter().map(|it| split_file_prefix(it)) {
            let previous = tables.entry(file).or_default().relation.replace(name.into());
            ensure!(previous.is_none(), "--relation is given twice; use --relation FILE=NAME");
        }
        for (files, has_header) in [(&self.header, true), (&self.no_header, false)] {
            for file in files {
                ensure!(
                    file.is_empty() || is_input(file),
                    "cannot set the header of {file}: no such file"
                );
                let previous = tables.entry(file).or_default().header.replace(has_header);
                ensure!(previous != Some(!has_header), "--header conflicts with --no-header");
            }
        }
        let reader = Reader {
            format: self.input_format,
            table: tables.remove("").unwrap_or_default(),
            file_tables: tables.into_iter().map(|(file, table)| (file.into(), table)).collect(),
            is_table_shared: has_fact_files(matches),
            known_relations: None,
            input_base: self.input_base,
            type_predicates: self.type_predicate,
            excluded: self.exclude_predicate,
            on_warning: Some(print_note),
        };
        READER.get_or_init(|| reader);
        Ok(())
    }
}

pub fn get_reader() -> &'static Reader {
    MODEL_READER.get().unwrap_or_else(|| READER.get_or_init(Reader::default))
}

/// The type predicates and the excluded predicates of [`get_reader`].
pub fn get_predicate_mapping() -> PredicateMapping {
    let Reader { type_predicates, excluded, .. } = get_reader().clone();
    PredicateMapping { type_predicates, excluded }
}

/// Adds a model's `mapping` to the options of [`get_reader`].
pub fn install_model_mapping(mapping: &PredicateMapping) {
    let PredicateMapping { type_predicates, excluded } = get_predicate_mapping().merge(mapping);
    let reader = Reader { type_predicates, excluded, ..get_reader().clone() };
    MODEL_READER.get_or_init(|| reader);
}

/// The reader of queries and labelled facts, which are tables even where the graphs are RDF.
pub fn create_table_reader() -> Reader {
    let known_relations = Some(RELATIONS.get().cloned().unwrap_or_default());
    Reader { format: None, known_relations, ..get_reader().clone() }
}

pub fn read_graph(paths: &[PathBuf]) -> Result<Graph> {
    let (graph, prefixes) = get_reader().read_graph_with_prefixes(paths)?;
    PREFIXES.lock().expect("no thread panics with the lock").extend(prefixes);
    RELATIONS.get_or_init(|| graph.get_vocabulary().relations.clone().into());
    Ok(graph)
}

/// Returns the prefixes that the files of [`read_graph`] have declared so far, with their IRIs.
pub fn get_declared_prefixes() -> Vec<(String, String)> {
    PREFIXES.lock().expect("no thread panics with the lock").clone()
}

/// Converts three names from the command line to a fact or a query.
pub fn to_triple(names: &[String]) -> Triple<'_> {
    [&names[0], get_reader().normalize_relation(&names[1]), &names[2]]
}

pub fn check_single_stdin(inputs: &[&PathBuf]) -> Result<()> {
    if inputs.iter().filter(|&&input| input == Path::new("-")).count() > 1 {
        bail!("`-` is given twice, but standard input can be read only once");
    }
    Ok(())
}
