//! Computation of rule measures on a graph.
//!
//! A rule's matches are enumerated by one entity of its head. Duplicate conclusions therefore occur
//! within one task, and only one task's conclusions are held in memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use rgr_graph::Graph;
use rgr_rules::{Rule, Term};

use super::input::{BatchInput, GivenFacts};
use crate::error::{Error, RuleErrorKind};
use crate::join::{Bindings, Cancelled, Flow, GivenIndex, Indexes, Matcher, Sink};
use crate::measures::{Measures, find_variable_column, get_functional_column};
use crate::mode::{BatchMode, ClauseFault};
use crate::options::Options;
use crate::plan::{Emit, Plan, Planner, Root, Schedule, Start, View};
use crate::program::{Clause, Head};
use crate::row::{Row, SCAN, with_row_type};
use crate::symbols::Symbols;
use crate::time::Time;
use crate::value::{Value, get_predicate_index};

/// The entities are divided into about this many tasks, within the bounds on a task's size.
const TARGET_TASK_COUNT: usize = 1 << 12;
const MIN_TASK_SIZE: usize = 4;
const MAX_TASK_SIZE: usize = 64;

/// The [`Measures`] of each rule on `graph`. Of the `options`, only `threads` is used.
pub fn measure(rules: &[Rule], graph: &Graph, options: &Options) -> Result<Vec<Measures>, Error> {
    for (index, rule) in rules.iter().enumerate() {
        for term in &rule.head.terms {
            if let Term::Aggregate(aggregate, _) = term {
                return Err(RuleErrorKind::InvalidAggregate(aggregate.as_str())
                    .into_error(Some(index), rule));
            }
        }
    }
    let input = BatchInput::new(rules, graph)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.get_thread_count()).build();
    let pool =
        pool.map_err(|cause| Error::WorkerStart(options.get_thread_count(), cause.to_string()))?;
    pool.install(|| with_row_type!(input.width, R => measure_rows::<R>(&input)))
}

fn measure_rows<R: Row>(input: &BatchInput) -> Result<Vec<Measures>, Error> {
    let (GivenFacts { facts, sizes }, clauses) = (input.collect_given::<R>(), &input.clauses[..]);
    let (plan, schedule) = plan_clauses(clauses, &sizes);
    let mut columns = plan.collect_indexed_columns(sizes.len(), false);
    for Head { predicate, terms, .. } in clauses.iter().map(|clause| &clause.head) {
        columns[get_predicate_index(*predicate)] |= if terms.is_empty() { SCAN } else { 1 };
    }
    let distinct = DistinctArguments::new(clauses, &facts, &input.symbols);
    let functional = &Vec::from_iter(clauses.iter().map(|c| distinct.find_functional(&c.head)));
    let given = &GivenIndex::new(&facts, &columns, input.symbols.get_name_count());
    let indexes = Indexes { given, batches: &[] };
    let entities = indexes.collect_entities(|_| true);
    let task_size = (entities.len() / TARGET_TASK_COUNT).clamp(MIN_TASK_SIZE, MAX_TASK_SIZE);
    let tasks = schedule.0.iter().flat_map(|(&node, scheduled)| match scheduled.root {
        Root::Entities => entities.chunks(task_size).map(|chunk| (node, Some(chunk))).collect(),
        _ => vec![(node, None)],
    });
    let (tasks, next) = (Vec::from_iter(tasks), AtomicUsize::new(0));
    // The counts are thread-local, which avoids contention.
    let by_thread = rayon::broadcast(|_| {
        let mut matcher = Matcher::<R, BatchMode>::new(&plan, &input.symbols, indexes);
        let counts = vec![Measures::default(); clauses.len()];
        let mut sink =
            MeasureSink { given, functional, counts, seen: HashSet::default(), fault: None };
        while let Some(&(root, entities)) = tasks.get(next.fetch_add(1, Ordering::Relaxed)) {
            let matches =
                entities.map_or_else(|| Bindings::from_values(&[]), Bindings::from_column);
            sink.seen = HashSet::default();
            if matcher.run_node(root, &matches, &mut sink).is_err() {
                next.store(tasks.len(), Ordering::Relaxed);
            }
        }
        sink.fault.map_or(Ok(sink.counts), Err)
    });
    let by_thread = by_thread.into_iter().collect::<Result<Vec<_>, _>>().map_err(|fault| {
        let (index, cause) =
            (fault.clause_id as usize, input.symbols.computed.get_fault_cause(fault.fault));
        cause.into_error(Some(index), &input.rules[index])
    })?;
    let measures = clauses.iter().enumerate().map(|(index, clause)| Measures {
        body_size: by_thread.iter().map(|counts| counts[index].body_size).sum(),
        support: by_thread.iter().map(|counts| counts[index].support).sum(),
        pca_body_size: by_thread.iter().map(|counts| counts[index].pca_body_size).sum(),
        head_size: sizes[get_predicate_index(clause.head.predicate)],
    });
    Ok(measures.collect())
}

fn plan_clauses(clauses: &[Clause], sizes: &[u64]) -> (Plan, Schedule) {
    let (mut plan, mut schedule) = (Plan::default(), Schedule::default());
    let estimate_size = &|predicate| sizes[get_predicate_index(predicate)];
    for (clause, id) in clauses.iter().zip(0..) {
        let (outputs, get_view) = (&clause.head.terms, &|_| View::default());
        let planner = Planner { clause, outputs, counting: false, estimate_size, get_view };
        for route in planner.plan_routes(Start::Entities { anchored: true }) {
            schedule.insert(&mut plan, route, Time::default(), Emit::new(id, clause, 0, None));
        }
    }
    plan.sort_edges();
    (plan, schedule)
}

/// The index of a relation's functional argument, and its distinct values in the given facts.
type FunctionalArgument<'a> = (usize, &'a HashSet<Value>);

/// The distinct arguments of the given facts.
#[derive(Default)]
struct DistinctArguments {
    /// The subjects and the objects of each relation that is a head.
    relations: HashMap<Value, [HashSet<Value>; 2]>,
    /// The members of all classes, if some head is a class.
    members: HashSet<Value>,
}

impl DistinctArguments {
    fn new<R: Row>(clauses: &[Clause], facts: &[R], symbols: &Symbols) -> Self {
        let heads = clauses.iter().map(|clause| &clause.head);
        let has_class = heads.clone().any(|head| head.terms.len() == 1);
        let relations = heads.filter(|head| head.terms.len() == 2);
        let relations = relations.map(|head| (head.predicate, Default::default())).collect();
        let mut distinct = Self { relations, ..Self::default() };
        for fact in facts {
            let columns = distinct.relations.get_mut(&fact.get(0)).into_iter().flatten();
            for (values, cell) in columns.zip(1..) {
                values.insert(fact.get(cell));
            }
            if has_class && symbols.get_arity(fact.get(0)) == 1 {
                distinct.members.insert(fact.get(1));
            }
        }
        distinct
    }

    fn find_functional(&self, head: &Head) -> Option<FunctionalArgument<'_>> {
        if head.terms.len() == 1 {
            return Some((0, &self.members));
        }
        let values = self.relations.get(&head.predicate)?;
        let column = find_variable_column(&head.terms).unwrap_or_else(|| {
            get_functional_column(values[0].len() as u64, values[1].len() as u64)
        });
        Some((column, &values[column]))
    }
}

struct MeasureSink<'a, R> {
    given: &'a GivenIndex<R>,
    /// By rule index; `None` if the head is not a triple.
    functional: &'a [Option<FunctionalArgument<'a>>],
    /// By rule index, without `head_size`.
    counts: Vec<Measures>,
    /// This task's conclusions, for the rules whose matches arrive in several tables.
    seen: HashSet<(u64, R)>,
    /// The fault that cancelled the evaluation.
    fault: Option<ClauseFault>,
}

impl<R: Row> Sink for MeasureSink<'_, R> {
    fn report_fault(&mut self, emit: &Emit, fault: Value, _: i64) -> Flow {
        self.fault = Some(ClauseFault { clause_id: emit.clause_id, fault });
        Err(Cancelled)
    }

    fn emit_matches(&mut self, emit: &Emit, matches: &Bindings) -> Flow {
        let (head, index) = (&emit.head, emit.clause_id as usize);
        let (functional, counts) = (self.functional[index], &mut self.counts[index]);
        let (mut key, mut given) = (None, &[][..]);
        for binding in matches.iter() {
            let fact = R::from_head(head, binding.values);
            if matches.partial && !self.seen.insert((emit.clause_id, fact)) {
                continue;
            }
            counts.body_size += 1;
            if functional.is_some_and(|(column, values)| !values.contains(&fact.get(column + 1))) {
                continue;
            }
            counts.pca_body_size += 1;
            let entry = if head.terms.is_empty() { fact } else { fact.to_entry(0) };
            if key.replace(entry.get(0)) != Some(entry.get(0)) {
                given = self.given.find_entries(entry.get(0), entry.get(1) as u32);
            }
            counts.support += u64::from(given.binary_search(&entry).is_ok());
        }
        Ok(())
    }
}
