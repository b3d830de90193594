//! A session's rules, and the maintenance of their plans.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rgr_rules::Rule;

use super::expand::{Counters, Expander, SharedClause};
use super::transaction::{RuleEdit, Transaction};
use crate::error::{Error, RuleErrorKind};
use crate::mode::ClauseFault;
use crate::options::Options;
use crate::plan::{Emit, NodeId, Plan, Planner, Route, RouteEnd, Schedule, Start, View};
use crate::program::{BodyAtom, Clause, assign_levels, lower_rule};
use crate::symbols::Symbols;
use crate::time::{Time, get_first_round};
use crate::value::Value;

/// An upper bound on the number of a predicate's facts, existing and newly given.
type SizeBound<'a> = &'a dyn Fn(Value) -> u64;

pub struct RuleEntry {
    pub rule: Arc<Rule>,
    pub source: SharedClause,
    /// The clauses that the dataflow runs for the rule. The first derives its conclusions.
    pub clauses: Vec<SharedClause>,
    pub counters: Option<Counters>,
}

impl RuleEntry {
    fn add_references(&self, symbols: &mut Symbols, change: isize) {
        // Every symbol of `source` also occurs in `clauses`.
        for clause in &self.clauses {
            clause.visit_symbols(|value| symbols.add_references(value, change));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Usage {
    /// The number of occurrences of a clause in the rules' `clauses`.
    count: isize,
    level: usize,
}

struct InstalledClause {
    id: u64,
    usage: Usage,
    /// The last nodes of its delta plans.
    ends: Vec<NodeId>,
}

#[derive(Default)]
pub struct RuleSet {
    /// By rule id, which is the order of insertion.
    entries: BTreeMap<u64, RuleEntry>,
    rule_ids: HashMap<SharedClause, u64>,
    installed: HashMap<SharedClause, InstalledClause>,
    /// The number of installed clauses that negate or aggregate derived facts.
    nonmonotone_count: usize,
    next_id: u64,
}

struct AddedRule {
    id: u64,
    /// The index of the rule in its transaction.
    index: usize,
    entry: RuleEntry,
}

/// Validated changes to the rules.
#[derive(Default)]
pub struct Revision {
    added: Vec<AddedRule>,
    removed: Vec<u64>,
    /// The new usage of each clause whose usage changes.
    usages: Vec<(SharedClause, Usage)>,
}

impl Revision {
    pub fn has_edits(&self) -> bool {
        !(self.added.is_empty() && self.removed.is_empty())
    }

    pub fn iter_added(&self) -> impl Iterator<Item = &Clause> + Clone {
        self.added.iter().map(|added| &*added.entry.source)
    }
}

/// The full evaluations of one transaction, and their routes, which are removed after it.
#[derive(Default)]
pub struct FullEvaluations {
    pub schedule: Schedule,
    pub ends: Vec<RouteEnd>,
}

impl FullEvaluations {
    fn add_clause(
        &mut self,
        plan: &mut Plan,
        clause: &Clause,
        time: Time,
        emit: Emit,
        size: SizeBound,
    ) {
        // In round 0, only existing and newly given facts can match.
        let is_empty = |atom: &BodyAtom| !atom.negated && size(atom.predicate) == 0;
        if time.round > 0 || !clause.body.iter().any(is_empty) {
            for route in plan_clause(clause, Start::Nothing, &|_| emit.sign < 0, size) {
                let node = self.schedule.insert(plan, route, time, emit.clone());
                self.ends.push(RouteEnd { node, clause_id: emit.clause_id });
            }
        }
    }
}

/// `is_earlier` returns whether the atom at an index excludes the current round's changes.
fn plan_clause(
    clause: &Clause,
    start: Start,
    is_earlier: &dyn Fn(usize) -> bool,
    estimate_size: SizeBound,
) -> Vec<Route> {
    let get_view = &|index: usize| View::from_atom(&clause.body[index], is_earlier(index));
    let outputs = &clause.head.terms;
    Planner { clause, outputs, counting: true, estimate_size, get_view }.plan_routes(start)
}

impl RuleSet {
    pub fn iter_entries(&self) -> impl ExactSizeIterator<Item = &RuleEntry> + Clone {
        self.entries.values()
    }

    /// Whether the rule of `entry` starts only after lower strata are complete.
    pub fn is_delayed(&self, entry: &RuleEntry) -> bool {
        self.installed.get(&entry.clauses[0]).is_some_and(|clause| clause.usage.level > 0)
    }

    /// Validates the rule edits of `transaction`, without applying them.
    pub fn prepare_revision(
        &mut self,
        transaction: &Transaction,
        options: &Options,
        symbols: &mut Symbols,
    ) -> Result<Revision, Error> {
        let mut edits = Vec::with_capacity(transaction.rules.len());
        for edit in &transaction.rules {
            match lower_rule(&edit.rule, symbols) {
                Ok(source) => edits.push((edit, SharedClause::from(source))),
                Err(kind) if edit.insert => {
                    return Err(kind.into_error(Some(edit.index), &edit.rule));
                }
                Err(_) => {}
            }
        }
        // Only the last edit of each rule applies.
        let mut seen = HashSet::default();
        edits.reverse();
        edits.retain(|(_, source)| seen.insert(source.clone()));
        let (mut revision, mut expander) = (Revision::default(), Expander::default());
        for (&RuleEdit { insert, index, ref rule }, source) in edits.into_iter().rev() {
            match (insert, self.rule_ids.get(&source)) {
                (false, Some(&id)) => revision.removed.push(id),
                (true, None) => {
                    self.next_id += 1;
                    let id = self.next_id;
                    let (clauses, counters) = expander.expand_rule(&source, id, options, symbols);
                    let entry = RuleEntry { rule: rule.clone(), source, clauses, counters };
                    revision.added.push(AddedRule { id, index, entry });
                }
                _ => {}
            }
        }
        revision.usages = self.compute_usages(&revision, symbols)?;
        Ok(revision)
    }

    /// Stratifies the clauses after `revision`, and returns the usages that change.
    fn compute_usages(
        &self,
        revision: &Revision,
        symbols: &Symbols,
    ) -> Result<Vec<(SharedClause, Usage)>, Error> {
        let mut counts = HashMap::<&SharedClause, isize>::default();
        let get_usage = |clause| self.installed.get::<SharedClause>(clause).map(|old| old.usage);
        let added = revision.added.iter().map(|added| (&added.entry, 1));
        let removed = revision.removed.iter().map(|id| (&self.entries[id], -1));
        for (entry, change) in added.chain(removed) {
            for clause in &entry.clauses {
                let get_count = || get_usage(clause).map_or(0, |usage| usage.count);
                *counts.entry(clause).or_insert_with(get_count) += change;
            }
        }
        // Without negation and aggregates all levels are 0, so no other clause is affected.
        if counts.keys().any(|clause| self.nonmonotone_count > 0 || clause.is_nonmonotone()) {
            for (clause, installed) in &self.installed {
                counts.entry(clause).or_insert(installed.usage.count);
            }
        }
        let (kept, dropped): (Vec<_>, Vec<_>) = counts.into_iter().partition(|&(_, n)| n > 0);
        let clauses: Vec<&Clause> = kept.iter().map(|(clause, _)| &***clause).collect();
        let levels = assign_levels(&clauses, symbols)
            .map_err(|(index, kind)| self.locate_error(kind, kept[index].0, revision))?;
        let all = kept.into_iter().zip(levels).chain(dropped.into_iter().zip(std::iter::repeat(0)));
        let usages = all.map(|((clause, count), level)| (clause, Usage { count, level }));
        let changed = usages.filter(|&(clause, usage)| get_usage(clause) != Some(usage));
        Ok(changed.map(|(clause, usage)| (clause.clone(), usage)).collect())
    }

    /// The error for a `fault` in the transaction that installed `revision`.
    pub fn describe_fault(
        &self,
        fault: ClauseFault,
        revision: &Revision,
        symbols: &Symbols,
    ) -> Error {
        // A removed clause only retracts matches, so the clause of a fault is installed.
        let found = self.installed.iter().find(|(_, installed)| installed.id == fault.clause_id);
        let (clause, _) = found.expect("a clause with a positive fault count is installed");
        self.locate_error(symbols.computed.get_fault_cause(fault.fault), clause, revision)
    }

    /// Attributes an error in `clause` to a rule that has it, preferably an added one.
    fn locate_error(
        &self,
        kind: RuleErrorKind,
        clause: &SharedClause,
        revision: &Revision,
    ) -> Error {
        let added = revision.added.iter().map(|added| (Some(added.index), &added.entry));
        let mut all = added.chain(self.iter_entries().map(|entry| (None, entry)));
        let found = all.find(|(_, entry)| entry.clauses.contains(clause));
        let (index, entry) = found.expect("a clause with a positive usage count belongs to a rule");
        kind.into_error(index, &entry.rule)
    }

    /// Updates `plan`. An added clause gets one full evaluation, and delta plans from then on. A
    /// removed clause gets a full evaluation on the old facts, which retracts its conclusions.
    pub fn update_plan(
        &mut self,
        revision: &mut Revision,
        epoch: u64,
        plan: &mut Plan,
        size: SizeBound,
    ) -> FullEvaluations {
        let (mut evaluations, mut obsolete) = (FullEvaluations::default(), Vec::new());
        for (clause, usage) in revision.usages.drain(..) {
            if let Some(old) = self.installed.remove(&clause) {
                if usage.count > 0 && usage.level == old.usage.level {
                    self.installed.insert(clause, InstalledClause { usage, ..old });
                    continue;
                }
                let emit = Emit::new(old.id, &clause, get_first_round(old.usage.level), None);
                let retraction = Emit { sign: -1, ..emit };
                evaluations.add_clause(plan, &clause, Time::new(epoch, 0), retraction, size);
                obsolete.extend(old.ends.iter().map(|&node| RouteEnd { node, clause_id: old.id }));
                self.nonmonotone_count -= usize::from(clause.is_nonmonotone());
            }
            if usage.count > 0 {
                self.next_id += 1;
                let (id, start) = (self.next_id, Time::new(epoch, get_first_round(usage.level)));
                let insertion = Emit::new(id, &clause, start.round, None);
                evaluations.add_clause(plan, &clause, start, insertion, size);
                let mut ends = Vec::with_capacity(clause.body.len());
                for (changed, atom) in clause.body.iter().enumerate() {
                    let sign = if atom.negated { -1 } else { 1 };
                    let emit = Emit { sign, ..Emit::new(id, &clause, start.round, Some(start)) };
                    for route in
                        plan_clause(&clause, Start::Change(changed), &|i| i > changed, size)
                    {
                        ends.push(plan.insert(route, 0, emit.clone()));
                    }
                }
                self.nonmonotone_count += usize::from(clause.is_nonmonotone());
                self.installed.insert(clause, InstalledClause { id, usage, ends });
            }
        }
        plan.remove(&obsolete);
        plan.sort_edges();
        evaluations
    }

    /// Applies a `revision` whose transaction has succeeded.
    pub fn apply_revision(&mut self, revision: Revision, symbols: &mut Symbols) {
        for entry in revision.removed.iter().filter_map(|id| self.entries.remove(id)) {
            self.rule_ids.remove(&entry.source);
            entry.add_references(symbols, -1);
        }
        for AddedRule { id, entry, .. } in revision.added {
            entry.add_references(symbols, 1);
            self.rule_ids.insert(entry.source.clone(), id);
            self.entries.insert(id, entry);
        }
    }
}
