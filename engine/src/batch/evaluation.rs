//! Batch evaluation on the dataflow.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use differential_dataflow::Hashable;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;
use timely::worker::Worker;

use super::fact_set::{FactSet, Origin};
use super::input::{BatchInput, GivenFacts};
use super::plans::{BatchPlan, plan_rules};
use crate::dataflow::{CancellationToken, Context, Dataflow, SharedProgram, Updates, Workers};
use crate::error::Error;
use crate::join::GivenIndex;
use crate::mode::{BatchMode, RuleIndex, Update};
use crate::options::Options;
use crate::plan::Schedule;
use crate::program::Clause;
use crate::row::Row;
use crate::symbols::{Symbols, ValueScope};
use crate::value::get_predicate_index;

/// The state that the workers share.
struct Evaluation<R> {
    context: Arc<Context<R, BatchMode>>,
    /// The given facts that a rule might also derive.
    derivable: Vec<R>,
    /// Whether some plan reads the derived facts of each predicate.
    is_read: Vec<bool>,
    schedule: Schedule,
    new_fact_count: AtomicU64,
}

/// Evaluates the rules, and returns the result of `finish` on each worker's shard of the facts.
pub fn evaluate_rules<R: Row, T: Send + 'static>(
    mut input: BatchInput,
    GivenFacts { mut facts, sizes }: GivenFacts<R>,
    options: &Options,
    finish: impl Fn(&mut Worker, &CancellationToken, FactSet<R>) -> T + Send + Sync + 'static,
) -> Result<(Symbols, Vec<T>), Error> {
    if options.once {
        input.clauses = input.clauses.into_iter().map(Clause::restrict_to_given).collect();
    }
    if options.cluster.is_some() {
        input.symbols.scope = ValueScope::Cluster;
    }
    let fallible = (0..).zip(input.rules).zip(&input.clauses).filter(|(_, it)| it.can_fault());
    let fallible_rules = fallible.map(|((index, rule), _)| (index, rule.clone())).collect();
    let BatchPlan { plan, schedule, has_rules } = plan_rules(&input, &sizes)?;
    let extra = (&facts, std::any::type_name::<T>());
    let fingerprint = options.cluster.as_ref().map_or(0, |_| hash_inputs(&input, extra));
    let (all_columns, symbols) = (plan.collect_indexed_columns(sizes.len(), false), input.symbols);
    let indexed_columns = plan.collect_indexed_columns(sizes.len(), true);
    let mut is_read: Vec<bool> = indexed_columns.iter().map(|&columns| columns != 0).collect();
    plan.iter_triggers().for_each(|predicate| is_read[get_predicate_index(predicate)] = true);
    let context = Arc::new(Context {
        mode: BatchMode { indexed_columns, fallible_rules },
        given: GivenIndex::new(&facts, &all_columns, symbols.get_name_count()),
        program: SharedProgram::new(plan, symbols),
        options: options.clone(),
        cancellation: CancellationToken::default(),
    });
    facts.retain(|fact| has_rules[get_predicate_index(fact.get(0))]);
    facts.shrink_to_fit();
    let shared = Arc::new(Evaluation {
        context: context.clone(),
        derivable: facts,
        is_read,
        schedule,
        new_fact_count: 0.into(),
    });
    let workers =
        Workers::spawn_threads(options, &context.cancellation, fingerprint, move |worker| {
            let seen_facts = Rc::new(RefCell::new(shared.collect_owned_facts(worker)));
            let mut dataflow = Dataflow::new(worker, &shared.context, |facts| {
                filter_new_facts(facts, shared.clone(), seen_facts.clone())
            });
            dataflow.run_epoch(worker, Vec::new(), &shared.schedule);
            let cancellation = &shared.context.cancellation;
            let shard = cancellation.check_active().map(|()| seen_facts.take());
            finish(worker, cancellation, shard.unwrap_or_default())
        })?;
    let results = workers.join();
    context.cancellation.to_result()?;
    let symbols = std::mem::take(&mut context.program.write().symbols);
    Ok((symbols, results?))
}

/// A hash of everything on which the processes of a cluster must agree.
fn hash_inputs(input: &BatchInput, extra: impl std::hash::Hash) -> u64 {
    let BatchInput { graph, rules, clauses, .. } = input;
    let names =
        [graph.get_entities(), &graph.get_vocabulary().relations, &graph.get_vocabulary().classes];
    let rules: Vec<_> = rules.iter().map(|rule| (&rule.head, &rule.body)).collect();
    let inputs = (names.map(|names| Vec::from_iter(names.iter())), rules, clauses, extra);
    foldhash::quality::FixedState::default().hash_one(inputs)
}

impl<R: Row> Evaluation<R> {
    fn collect_owned_facts(&self, worker: &Worker) -> FactSet<R> {
        let (index, workers) = (worker.index() as u64, worker.peers() as u64);
        let mut seen_facts = FactSet::new(&self.context.program.read().symbols);
        for fact in self.derivable.iter().filter(|fact| fact.hashed() % workers == index) {
            seen_facts.insert(*fact, Origin::UNDERIVED);
        }
        seen_facts
    }
}

/// Forwards the new conclusions that some plan reads. Without retractions, a set is sufficient.
fn filter_new_facts<R: Row>(
    conclusions: Updates<R, RuleIndex>,
    shared: Arc<Evaluation<R>>,
    seen_facts: Rc<RefCell<FactSet<R>>>,
) -> Updates<R, RuleIndex> {
    let by_fact = Exchange::new(|(fact, ..): &Update<R, RuleIndex>| fact.hashed());
    conclusions.unary(by_fact, "FirstSeen", |_, _| {
        move |input, output| {
            let Context { options, cancellation, .. } = &*shared.context;
            let mut seen_facts = seen_facts.borrow_mut();
            input.for_each(|capability, updates| {
                let mut count = 0;
                updates.retain(|&(fact, _, RuleIndex(rule))| {
                    let is_new = seen_facts.insert(fact, Origin::from_rule(rule as usize));
                    count += u64::from(is_new);
                    is_new && shared.is_read[get_predicate_index(fact.get(0))]
                });
                let previous = shared.new_fact_count.fetch_add(count, Ordering::Relaxed);
                if previous + count > options.max_facts {
                    cancellation.cancel_with_error(Error::FactLimit(options.max_facts));
                }
                if !updates.is_empty() {
                    output.session(&capability).give_container(updates);
                }
            });
        }
    })
}
