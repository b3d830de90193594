//! `rgr reason`.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use rgr::datalog::{
    Derived, Options, PredicateSize, Proof, Session, Transaction, Tuple, count, derive,
};
use rgr::graph::{Format, Graph, Record, TermValue, Writer};
use rgr::rules::{Atom, Rule, RuleFile, Term, extract_axiom_rules};
use serde::{Serialize, Serializer};
use serde_json::{Map, json};

use super::cluster::ClusterArgs;
use super::inputs::{annotate_error, read_inputs};
use crate::input::read_graph;
use crate::output::{FormatArgs, Output};

#[derive(clap::Args)]
pub struct ReasonArgs {
    /// A rule file, or the output of AMIE or AnyBURL
    rules: PathBuf,
    /// Files of triples
    #[arg(value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    /// Apply the rules one step, to the given facts alone
    #[arg(long)]
    once: bool,
    /// Print the shortest proof of this fact, such as 'ancestor(ann, "Bob Smith")'
    #[arg(long, value_name = "ATOM", conflicts_with = "count")]
    why: Option<String>,
    /// Print only the number of facts of each predicate, including given ones
    #[arg(long)]
    count: bool,
    /// Stop if the rules derive more facts than this
    #[arg(long, value_name = "N", default_value_t = Options::default().max_facts)]
    max_facts: u64,
    /// Stop if a recursion is deeper than this
    #[arg(long, value_name = "N", default_value_t = Options::default().max_rounds)]
    max_rounds: u32,
    /// Also read the graph's RDFS and OWL axioms as rules. RULES is then optional
    #[arg(long)]
    axioms: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn run_reason(args: ReasonArgs) -> Result<()> {
    let ReasonArgs { once, max_facts, max_rounds, ref output, .. } = args;
    let cluster = args.cluster.build_cluster()?;
    let options = Options { once, max_facts, max_rounds, cluster, ..Options::default() };
    if args.why.is_some() && options.cluster.is_some() {
        bail!("--why needs all facts in one process; run it without --processes");
    }
    let (file, graph) = if args.axioms && Format::from_path(&args.rules).is_some() {
        let graphs = [std::slice::from_ref(&args.rules), &args.graphs].concat();
        output.check_destination(&graphs)?;
        (RuleFile::from_text("", "")?, read_graph(&graphs)?)
    } else {
        read_inputs(&args.rules, &args.graphs, output)?
    };
    let mut rules = Cow::Borrowed(file.get_rules());
    if args.axioms {
        rules.to_mut().extend(extract_axiom_rules(&graph));
    }
    let annotate = |error| annotate_error(error, &file);
    if let Some(atom) = &args.why {
        let goal = file.parse_atom("--why", atom)?;
        print_proof(&find_proof(&goal, &rules, &file, &graph, &options)?, output)
    } else if args.count {
        print_sizes(&count(&rules, &graph, &options).map_err(annotate)?, output)
    } else {
        let derived = derive(&rules, &graph, &options).map_err(annotate)?;
        output.print_result(
            || NewFacts { facts: &derived },
            |out| write_facts(out, &derived, &args.format.create_writer(output), &graph),
        )
    }
}

/// Writes the new facts. In TSV, one that cannot be a row is written in rule syntax.
fn write_facts(
    out: &mut dyn Write,
    derived: &Derived,
    writer: &Writer,
    graph: &Graph,
) -> io::Result<()> {
    let is_writable = |name: &Cow<str>| {
        writer.format != Format::Tsv
            || (!name.is_empty() && !name.bytes().any(|b| matches!(b, b'\t' | b'\n' | b'\r')))
    };
    let is_rdf = {
        use Format::{NQuads, NTriples, RdfXml, TriG, Turtle};
        matches!(writer.format, NTriples | NQuads | Turtle | TriG | RdfXml)
    };
    let has_non_triples = AtomicBool::new(false);
    writer.write_indexed_records(out, graph, derived.len(), |index| {
        let fact = derived.get(index).filter(|fact| !fact.is_given())?.to_tuple();
        let names = fact.to_triple().filter(|names| names.iter().all(is_writable));
        if names.is_none() {
            has_non_triples.store(true, Ordering::Relaxed);
        }
        let (mut names, has_literal_object) = (names?, is_rdf && fact.has_literal_object());
        if has_literal_object
            && !graph.is_literal(&names[2])
            && let Some(literal) = TermValue::add_datatype(&names[2])
        {
            names[2] = literal.into();
        }
        Some(Record::new(names, None).with_literal_object(has_literal_object))
    })?;
    if !has_non_triples.into_inner() {
        return Ok(());
    }
    let facts = derived.iter_new_facts().map(|fact| fact.to_tuple());
    let mut non_triples =
        facts.filter(|fact| !fact.to_triple().is_some_and(|names| names.iter().all(is_writable)));
    non_triples.try_for_each(|fact| match writer.format {
        Format::Tsv => writeln!(out, "{fact}."),
        Format::JsonLines => writeln!(out, "{}", convert_fact_to_json(fact)),
        _ => Err(io::Error::other(format!("`{fact}` is not a triple; write TSV or JSON instead"))),
    })
}

/// Converts a triple to a JSON array, and a fact of another arity to an object.
pub fn convert_fact_to_json(fact: Tuple) -> serde_json::Value {
    match fact.to_triple() {
        Some(triple) => json!(triple),
        None => {
            json!({ "predicate": fact.get_predicate(), "arguments": Vec::from_iter(fact.iter_arguments()) })
        }
    }
}

#[derive(Serialize)]
struct NewFacts<'a> {
    #[serde(serialize_with = "serialize_facts")]
    facts: &'a Derived<'a>,
}

/// Streams the new facts, without collecting them.
fn serialize_facts<S: Serializer>(derived: &&Derived, serializer: S) -> Result<S::Ok, S::Error> {
    serializer
        .collect_seq(derived.iter_new_facts().map(|fact| convert_fact_to_json(fact.to_tuple())))
}

fn print_sizes(sizes: &[PredicateSize], output: &Output) -> Result<()> {
    let rows = || {
        sizes.chunk_by(|a, b| a.predicate == b.predicate).flat_map(|overloads| {
            overloads.iter().map(|PredicateSize { predicate, arity, fact_count }| {
                match overloads.len() {
                    1 => (predicate.clone(), *fact_count),
                    _ => (format!("{predicate}/{arity}"), *fact_count),
                }
            })
        })
    };
    output.print_result(
        || json!({ "counts": Map::from_iter(rows().map(|(name, facts)| (name, facts.into()))) }),
        |out| rows().try_for_each(|(name, facts)| writeln!(out, "{name}\t{facts}")),
    )
}

fn find_proof(
    goal: &Atom,
    rules: &[Rule],
    file: &RuleFile,
    graph: &Graph,
    options: &Options,
) -> Result<Proof> {
    let get_constant = |term| {
        Term::as_constant(term).with_context(|| {
            format!("--why needs a fact, but `{term}` is not a constant; a name that starts with a capital needs quotes")
        })
    };
    let arguments: Vec<&str> = goal.terms.iter().map(get_constant).collect::<Result<_>>()?;
    let mut session = Session::new(options)?;
    let mut transaction = Transaction::new();
    transaction.insert_rules(rules.iter().cloned()).insert_graph(graph);
    session.commit(&transaction).map_err(|error| annotate_error(error, file))?;
    let proof = session.why(&goal.predicate, &arguments);
    proof.with_context(|| format!("{goal} is not given, and does not follow from the rules"))
}

fn print_proof(proof: &Proof, output: &Output) -> Result<()> {
    let json = || {
        let steps = proof.steps.iter().map(|step| {
            json!({
                "fact": step.fact.to_string(),
                "rule": step.rule.as_ref().map(ToString::to_string),
                "premises": step.premises,
                "absent": Vec::from_iter(step.negated_atoms.iter().map(Atom::to_string)),
                "height": step.height,
            })
        });
        json!({ "steps": Vec::from_iter(steps) })
    };
    output.print_result(json, |out| write!(out, "{proof}"))
}
