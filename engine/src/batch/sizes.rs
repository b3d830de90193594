//! The predicate sizes after batch evaluation.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rgr_graph::{Graph, TYPE};
use rgr_rules::Rule;
use timely::dataflow::operators::vec::{Broadcast, ToStream};
use timely::dataflow::operators::{Inspect, Probe};
use timely::worker::Worker;

use super::evaluation::evaluate_rules;
use super::input::BatchInput;
use crate::dataflow::CancellationToken;
use crate::error::Result;
use crate::options::Options;
use crate::row::{Row, with_row_type};
use crate::value::{FIRST_PREDICATE, Value, get_predicate_index};

/// The number of facts of one predicate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PredicateSize {
    /// The predicate's name.
    pub predicate: String,
    /// Its number of arguments.
    pub arity: usize,
    /// The number of its facts, given and derived.
    pub fact_count: u64,
}

/// A predicate, and the class if it is the reified predicate of types.
type CountKey = (Value, Option<Value>);

/// Evaluates the rules as [`derive()`](crate::derive()) does, and returns the size of each
/// predicate of the graph or of a rule's head, sorted by name. In a cluster, every process returns
/// the totals.
pub fn count(rules: &[Rule], graph: &Graph, options: &Options) -> Result<Vec<PredicateSize>> {
    let input = BatchInput::new(rules, graph)?;
    with_row_type!(input.width, R => count_rows::<R>(input, options))
}

fn count_rows<R: Row>(input: BatchInput, options: &Options) -> Result<Vec<PredicateSize>> {
    let reified = input.symbols.find_predicate(TYPE, 2);
    let predicate_count = input.symbols.get_predicate_count();
    let given = input.collect_given::<R>();
    let mut counts = count_facts(given.facts.iter().copied(), reified, predicate_count);
    counts.extend(input.clauses.iter().map(|clause| &clause.head).filter_map(|head| {
        let class =
            if Some(head.predicate) == reified { Some(head.terms[1].as_constant()?) } else { None };
        Some(((head.predicate, class), 0))
    }));
    let (symbols, totals) = evaluate_rules(input, given, options, move |worker, token, shard| {
        let new = shard.into_blocks().flatten().filter(|(_, origin)| !origin.is_given());
        let local = count_facts(new.map(|(fact, _)| fact), reified, predicate_count);
        gather_counts(worker, token, local)
    })?;
    let mut sizes = BTreeMap::new();
    for ((predicate, class), facts) in totals.into_iter().take(1).flatten().chain(counts) {
        let name = match class {
            Some(class) => (symbols.get_name(class).into_owned(), 1),
            None => (symbols.get_predicate_name(predicate).into(), symbols.get_arity(predicate)),
        };
        *sizes.entry(name).or_default() += facts;
    }
    let to_size = |((predicate, arity), fact_count)| PredicateSize { predicate, arity, fact_count };
    Ok(sizes.into_iter().map(to_size).collect())
}

fn count_facts<R: Row>(
    facts: impl Iterator<Item = R>,
    reified: Option<Value>,
    predicate_count: usize,
) -> Vec<(CountKey, u64)> {
    let (mut plain, mut classes) = (vec![0; predicate_count], BTreeMap::new());
    facts.for_each(|fact| match Some(fact.get(0)) == reified {
        true => *classes.entry((fact.get(0), Some(fact.get(2)))).or_default() += 1,
        false => plain[get_predicate_index(fact.get(0))] += 1,
    });
    let plain = (FIRST_PREDICATE..).map(|predicate| (predicate, None)).zip(plain);
    plain.chain(classes).filter(|&(_, count)| count > 0).collect()
}

/// Broadcasts `local`, and returns the counts of all workers.
fn gather_counts(
    worker: &mut Worker,
    cancellation: &CancellationToken,
    local: Vec<(CountKey, u64)>,
) -> Vec<(CountKey, u64)> {
    let all = Rc::new(RefCell::new(Vec::new()));
    let sink = all.clone();
    let probe = worker.dataflow::<u64, _, _>(|scope| {
        let items = local.to_stream(scope).broadcast();
        items.inspect(move |item| sink.borrow_mut().push(*item)).probe().0
    });
    cancellation.step_while(worker, || !probe.done());
    all.take()
}
