//! Reads the inputs of the Datalog commands, and reports errors in them.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use rgr::datalog::Error;
use rgr::graph::{Graph, is_type};
use rgr::rules::{Literal, RuleFile, Term};

use crate::input::{check_single_stdin, read_graph};
use crate::output::{Output, print_note};

/// The maximum number of constants that are searched among the heads of all rules.
const MAX_CHECKED_CONSTANTS: usize = 16;

/// Checks that the output replaces no input, and reads the rules and the graph.
pub fn read_inputs(
    rules: &PathBuf,
    graphs: &[PathBuf],
    output: &Output,
) -> Result<(RuleFile, Graph)> {
    let inputs = || graphs.iter().chain([rules]);
    output.check_destination(inputs())?;
    check_single_stdin(&inputs().collect::<Vec<_>>())?;
    let (mut file, graph) = (RuleFile::from_path(rules)?, read_graph(graphs)?);
    file.restore_iri_brackets(&graph);
    note_unknown_predicates(&file, &graph);
    note_underscore_constant(&file, &graph);
    Ok((file, graph))
}

/// Reports a body constant such as `_x` that matches nothing, since Prolog reads it as a variable.
fn note_underscore_constant(file: &RuleFile, graph: &Graph) {
    let is_stated =
        |term: &Term| file.get_rules().iter().any(|rule| rule.head.terms.contains(term));
    let is_unknown = |term: &&Term| {
        let name = term.as_constant().filter(|name| name.starts_with('_') && !name.contains(':'));
        name.is_some_and(|name| graph.get_entities().find_id(name).is_none())
    };
    let terms = file.get_rules().iter().flat_map(|rule| &rule.body).flat_map(Literal::iter_terms);
    if let Some(term) =
        terms.filter(is_unknown).take(MAX_CHECKED_CONSTANTS).find(|it| !is_stated(it))
    {
        print_note(format_args!("no fact has the constant {term}; a variable is `_` or `_Name`"));
    }
}

/// Reports body predicates without facts or rules: in Datalog, a misspelling is not an error.
fn note_unknown_predicates(file: &RuleFile, graph: &Graph) {
    let vocabulary = graph.get_vocabulary();
    let mut known: HashSet<_> = vocabulary.relations.iter().map(|name| (name, 2)).collect();
    known.extend(vocabulary.classes.iter().map(|name| (name, 1)));
    known
        .extend(file.get_rules().iter().map(|rule| (&*rule.head.predicate, rule.head.terms.len())));
    let any_class = known.iter().any(|&(name, _)| is_type(name));
    let atoms = file.get_rules().iter().flat_map(|rule| &rule.body).filter_map(Literal::as_atom);
    let unknown: Vec<String> = atoms
        .filter(|atom| !(is_type(&atom.predicate) || any_class && atom.terms.len() == 1))
        .filter(|atom| known.insert((&atom.predicate, atom.terms.len())))
        .map(|atom| format!("{}/{}", atom.predicate, atom.terms.len()))
        .collect();
    let (shown, others) = unknown.split_at(unknown.len().min(3));
    if !shown.is_empty() {
        let others =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        print_note(format_args!("no fact and no rule defines {}{others}", shown.join(", ")));
    }
}

/// Adds the source position of a rule error, or the option that raises an exceeded limit.
pub fn annotate_error(error: Error, file: &RuleFile) -> anyhow::Error {
    match &error {
        Error::Rule { index: Some(index), kind, .. } => {
            file.error_at(*index, kind.get_token(), kind.to_string()).into()
        }
        Error::FactLimit(_) => {
            anyhow!("{error}; if they terminate, raise the limit with --max-facts")
        }
        Error::RoundLimit(_) => {
            anyhow!("{error}; if they terminate, raise the limit with --max-rounds")
        }
        _ => error.into(),
    }
}
