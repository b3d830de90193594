//! The session: its state, and the commit of transactions.

use foldhash::HashMap;
use rgr_graph::as_triple;
use rgr_rules::Rule;

use super::backend::{Backend, CommitResult, start_backend};
use super::changes::{Changes, Status, Transition};
use super::edits::Edits;
use super::literals::{SessionLiterals, get_fact_key};
use super::rule_set::{FullEvaluations, Revision, RuleSet};
use super::transaction::Transaction;
use crate::dataflow::{CompiledProgram, SharedProgram};
use crate::error::Error;
use crate::measures::Measures;
use crate::options::Options;
use crate::plan::Plan;
use crate::program::StorageRequirements;
use crate::symbols::{Encoding, Symbols};
use crate::tuple::Tuple;
use crate::value::Value;

/// The number of unused computed names that never causes a rebuild.
const COMPUTED_NAME_ALLOWANCE: u64 = 1 << 12;

/// A mutable set of facts and rules whose materialisation is maintained incrementally.
///
/// It owns its worker threads, which block between transactions and exit when it is dropped. It is
/// `Send` and `Sync`, and reading needs only `&self`, so readers behind an `RwLock` see only
/// complete transactions.
///
/// ```
/// use rgr_engine::{Options, Session, Transaction};
///
/// let rules = rgr_rules::parse_rules(
///     "ancestor(X, Y) :- parent(X, Y).
///      ancestor(X, Z) :- ancestor(X, Y), parent(Y, Z).",
/// )?;
/// let mut session = Session::new(&Options::default())?;
/// session.commit(Transaction::new().insert_rules(rules).insert(["ann", "parent", "bob"]))?;
///
/// let changes = session.commit(Transaction::new().insert(["bob", "parent", "cy"]))?;
/// assert_eq!(changes.added().count(), 2);
/// assert_eq!(session.query(&"ancestor(X, cy)".parse()?).len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Session {
    options: Options,
    pub(super) storage: StorageRequirements,
    pub(super) program: SharedProgram,
    pub(super) backend: Box<dyn Backend>,
    pub(super) rules: RuleSet,
    /// The non-zero fact count of each predicate, and match count of each counting clause.
    pub(super) counts: HashMap<Value, i64>,
    literals: SessionLiterals,
    /// The number of computed names after the last rebuild.
    computed_baseline: u64,
    given: u64,
    derived: u64,
    epoch: u64,
}

impl Session {
    /// An empty session. It runs in one process, and ignores [`Options::cluster`].
    pub fn new(options: &Options) -> Result<Self, Error> {
        Self::with_storage(options, StorageRequirements::default())
    }

    fn with_storage(options: &Options, storage: StorageRequirements) -> Result<Self, Error> {
        let encoding = Encoding { inline_integers: true, reified_types: storage.reified_types };
        let mut symbols = Symbols::new(encoding, Default::default());
        if options.measure {
            let membership = symbols.intern_membership_predicate();
            symbols.add_references(membership, 1);
        }
        let program = SharedProgram::new(Plan::default(), symbols);
        let backend = start_backend(storage.get_row_width(), &program, options)?;
        let (rules, counts, literals, computed_baseline, given, derived, epoch) =
            Default::default();
        let options = options.clone();
        Ok(Self {
            options,
            storage,
            program,
            backend,
            rules,
            counts,
            literals,
            computed_baseline,
            given,
            derived,
            epoch,
        })
    }

    /// The number of successful transactions.
    pub fn get_epoch(&self) -> u64 {
        self.epoch
    }

    /// The number of given facts.
    pub fn get_given_count(&self) -> u64 {
        self.given
    }

    /// The number of facts that are derived and not given.
    pub fn get_derived_count(&self) -> u64 {
        self.derived
    }

    /// The rules, in the order of their insertion.
    pub fn iter_rules(&self) -> impl ExactSizeIterator<Item = &Rule> {
        self.rules.iter_entries().map(|entry| &*entry.rule)
    }

    /// Each rule with its current measures on the given facts. It is empty without
    /// [`Options::measure`], and omits the rules that aggregate.
    pub fn measures(&self) -> impl Iterator<Item = (&Rule, Measures)> {
        self.rules.iter_entries().filter_map(|entry| {
            Some((&*entry.rule, entry.counters?.to_measures(|counter| self.get_count(counter))))
        })
    }

    pub(super) fn get_count(&self, predicate: Value) -> u64 {
        self.counts.get(&predicate).map_or(0, |&count| count as u64)
    }

    /// Applies `transaction`, and returns the changed facts. On an error, the session is unchanged.
    ///
    /// The cost depends on the affected facts, except in three cases that rebuild the session:
    /// after an error during evaluation, at the first use of a feature that needs another storage
    /// layout, and when there are many more computed names than facts.
    pub fn commit(&mut self, transaction: &Transaction) -> Result<Changes, Error> {
        let storage = self.storage.union(transaction.storage);
        let is_wider = storage.get_row_width() > self.storage.get_row_width();
        if is_wider
            || storage.reified_types != self.storage.reified_types
            || self.has_excess_names()
        {
            let mut wider = self.rebuild_session(storage)?;
            let changes = wider.commit(transaction)?;
            *self = wider;
            return Ok(changes);
        }
        let changes = self.apply_transaction(transaction);
        self.program.write().symbols.sweep_unreferenced();
        changes
    }

    fn count_computed_names(&self) -> u64 {
        self.program.read().symbols.computed.get_name_count() as u64
    }

    /// Whether a rebuild, which frees the unused computed names, is amortised by their number.
    fn has_excess_names(&self) -> bool {
        let size = self.computed_baseline + self.given + self.derived;
        self.count_computed_names() > 2 * size + COMPUTED_NAME_ALLOWANCE
    }

    fn apply_transaction(&mut self, transaction: &Transaction) -> Result<Changes, Error> {
        let mut program = self.program.write();
        let CompiledProgram { plan, symbols } = &mut *program;
        let mut edits = Edits::from_transaction(transaction, symbols, self.storage)?;
        if self.options.measure {
            edits.add_memberships(symbols);
        }
        let mut revision = self.rules.prepare_revision(transaction, &self.options, symbols)?;
        let estimate_size = |predicate| {
            let present = self.counts.get(&predicate).map_or(0, |&count| count as u64);
            present + edits.inserted.get(&predicate).unwrap_or(&0)
        };
        let FullEvaluations { schedule, ends } =
            self.rules.update_plan(&mut revision, self.backend.get_epoch(), plan, &estimate_size);
        drop(program);
        let describe_fault =
            |fault| self.rules.describe_fault(fault, &revision, &self.program.read().symbols);
        match self.backend.commit_edits(&edits, schedule, &describe_fault) {
            Ok(result) => {
                self.program.write().plan.remove(&ends);
                Ok(self.record_commit(revision, &edits, &result))
            }
            Err(error) => {
                // The dataflow stopped in the middle of an epoch, and cannot be reused.
                *self = self.rebuild_session(self.storage)?;
                Err(error)
            }
        }
    }

    fn has_literal_object(&self, fact: &[Value], status: Status, symbols: &Symbols) -> bool {
        let is_given_name = |name| self.backend.is_given_name(name);
        match status {
            Status::Absent => false,
            Status::Given => self.literals.contains_given(fact),
            Status::Derived => self.literals.contains_derived(fact, symbols, is_given_name),
        }
    }

    /// Applies `revision`, and updates the literals. Returns whether the object of each fact of
    /// `result` is a literal; for a removed fact, whether it was one.
    fn update_rules_and_literals(
        &mut self,
        revision: Revision,
        edits: &Edits,
        result: &CommitResult,
        symbols: &mut Symbols,
    ) -> Vec<bool> {
        // The status of the removed and the newly given facts depends on the previous state.
        let flags = result.iter_facts(symbols).map(|(fact, transition)| match transition.after {
            Status::Absent => self.has_literal_object(fact, transition.before, symbols),
            Status::Given => {
                get_fact_key(fact).is_some_and(|key| edits.literals.contains(&key))
                    || self.literals.is_implied_literal(fact, symbols)
            }
            Status::Derived => false,
        });
        let mut flags: Vec<bool> = flags.collect();
        for ((fact, transition), &is_literal) in result.iter_facts(symbols).zip(&flags) {
            if [transition.before, transition.after].contains(&Status::Given) {
                self.literals.invalidate_names(&fact[1..]);
            }
            if transition.before == Status::Given {
                self.literals.set_given(fact, false);
            } else if transition.after == Status::Given && is_literal {
                self.literals.set_given(fact, true);
            }
        }
        if revision.has_edits() {
            self.literals.record_rule_edits(revision.iter_added());
        }
        self.rules.apply_revision(revision, symbols);
        self.literals.refresh_origins(self.rules.iter_entries().map(|entry| &*entry.source));
        for ((fact, transition), flag) in result.iter_facts(symbols).zip(&mut flags) {
            if transition.after == Status::Derived {
                *flag = self.has_literal_object(fact, Status::Derived, symbols);
            }
        }
        flags
    }

    fn record_commit(
        &mut self,
        revision: Revision,
        edits: &Edits,
        result: &CommitResult,
    ) -> Changes {
        let program = self.program.clone();
        let symbols = &mut program.write().symbols;
        let literal_flags = self.update_rules_and_literals(revision, edits, result, symbols);
        let mut changes = Changes::new(symbols, result.transitions.len());
        let mut count = |predicate, change| {
            let count = self.counts.entry(predicate).or_default();
            *count += change;
            if *count == 0 {
                self.counts.remove(&predicate);
            }
        };
        result.counts.iter().for_each(|&(counter, change)| count(counter, change));
        let facts = result.values.chunks(result.width).zip(&result.transitions);
        for ((padded, &transition), is_literal) in facts.zip(literal_flags) {
            let Transition { before, after } = transition;
            let change = |status| i64::from(after == status) - i64::from(before == status);
            count(padded[0], -change(Status::Absent));
            if symbols.is_hidden(padded[0]) {
                continue;
            }
            let fact = &padded[..=symbols.get_arity(padded[0])];
            changes.push(symbols, fact, transition, is_literal);
            self.given = self.given.wrapping_add_signed(change(Status::Given));
            self.derived = self.derived.wrapping_add_signed(change(Status::Derived));
            // Every name of a derived fact also occurs in a given fact or in a rule.
            let references = change(Status::Given) as isize;
            if references != 0 {
                fact.iter().for_each(|&value| symbols.add_references(value, references));
            }
        }
        self.epoch += 1;
        changes
    }

    /// Calls `visit` with every fact that holds.
    pub fn for_each_fact(&self, mut visit: impl FnMut(Tuple, Status)) {
        let symbols = &self.program.read().symbols;
        self.backend.visit_facts(&mut |fact, round| {
            if !symbols.is_hidden(fact[0]) {
                let fact = &fact[..=symbols.get_arity(fact[0])];
                let status = Status::from_round(Some(round));
                let is_literal = self.has_literal_object(fact, status, symbols);
                visit(Tuple::new(symbols, fact).with_literals(&is_literal), status);
            }
        });
    }

    /// A new session with the same facts and rules, and the layout that `storage` requires.
    fn rebuild_session(&self, storage: StorageRequirements) -> Result<Self, Error> {
        let mut all = Transaction::new();
        self.for_each_fact(|fact, status| {
            if status == Status::Given {
                match fact.to_triple().filter(|_| fact.has_literal_object()) {
                    Some(names) => all.insert_literal(as_triple(&names)),
                    None => all.insert_fact(&fact.get_predicate(), fact.iter_arguments()),
                };
            }
        });
        let mut rebuilt = Self::with_storage(&self.options, storage)?;
        rebuilt.commit(all.insert_rules(self.iter_rules().cloned()))?;
        (rebuilt.epoch, rebuilt.computed_baseline) = (self.epoch, rebuilt.count_computed_names());
        Ok(rebuilt)
    }
}
