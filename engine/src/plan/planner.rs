//! Join ordering for one clause.

use rgr_rules::Comparison;

use super::check::Check;
use super::step::{Action, Merge, Step, View};
use super::trie::{Root, Route};
use crate::program::{BodyAtom, Clause, Condition, Expression, Operand, VariableSet, to_mask};
use crate::row::encode_slot;
use crate::value::Value;

/// The maximum number of adaptive joins in one body. Each doubles the number of routes.
const MAX_ADAPTIVE_JOINS: u8 = 3;

/// The variable of the column that holds a match's fault. Clauses and adaptive joins use lower ones.
const FAULT_VARIABLE: u8 = VariableSet::BITS as u8 - 2;

/// The variable of the columns that no step reads.
const UNUSED_VARIABLE: u8 = VariableSet::BITS as u8 - 1;

/// The initial bindings of a plan.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// None: the first step looks up a constant or scans a predicate.
    Nothing,
    /// Each entity, unless a constant is more selective. If `anchored`, it binds a head variable.
    Entities { anchored: bool },
    /// A change to the atom at this index of the body.
    Change(usize),
    /// Values for these terms.
    Values(&'a [Operand]),
}

pub struct Planner<'a> {
    pub clause: &'a Clause,
    /// The terms to compute for each match.
    pub outputs: &'a [Operand],
    /// Whether the number of matches with the same outputs must be preserved.
    pub counting: bool,
    /// Estimates the fact count of a predicate.
    pub estimate_size: &'a dyn Fn(Value) -> u64,
    /// Returns the facts that are visible to the atom at an index.
    pub get_view: &'a dyn Fn(usize) -> View,
}

#[derive(Clone)]
struct PartialPlan {
    /// The variable in each column.
    columns: Vec<u8>,
    /// A bit set of the indices of the atoms that remain to be joined.
    atoms: u64,
    conditions: Vec<Condition>,
    steps: Vec<(u32, Step)>,
    /// The key of the last lookup, which determines the worker that holds the match.
    key: Option<Operand>,
    adaptive_count: u8,
}

impl PartialPlan {
    fn get_bound(&self) -> VariableSet {
        self.columns.iter().fold(0, |all, &variable| all | to_mask(variable))
    }

    fn find_column(&self, variable: u8) -> Option<u8> {
        self.columns.iter().position(|&other| other == variable).map(|column| column as u8)
    }

    /// Replaces a variable, which must be bound, with its column index.
    fn resolve_operand(&self, operand: Operand) -> Operand {
        match operand {
            Operand::Variable(variable) => {
                Operand::Variable(self.find_column(variable).unwrap_or(0))
            }
            constant => constant,
        }
    }
}

fn build_condition(left: Operand, comparison: Comparison, right: Operand) -> Condition {
    Condition::new(Expression::Operand(left), comparison, Expression::Operand(right))
}

impl Planner<'_> {
    /// Returns routes whose results partition the clause's matches.
    pub fn plan_routes(&self, start: Start) -> Vec<Route> {
        let mut plan = PartialPlan {
            columns: Vec::new(),
            atoms: (0..self.clause.body.len()).fold(0, |all, index| all | 1 << index),
            conditions: self.clause.conditions.clone(),
            steps: Vec::with_capacity(self.clause.body.len()),
            key: None,
            adaptive_count: 0,
        };
        let root = match start {
            Start::Nothing => Root::Unit,
            Start::Entities { anchored } => {
                plan.columns.extend(self.choose_start_variable(anchored));
                if plan.columns.is_empty() { Root::Unit } else { Root::Entities }
            }
            Start::Change(index) => {
                let BodyAtom { predicate, terms, given, .. } = &self.clause.body[index];
                plan.atoms &= !(1 << index);
                self.bind_inputs(&mut plan, terms);
                let constant =
                    terms.iter().zip(0..).find_map(|(t, column)| Some((column, t.as_constant()?)));
                Root::Change { predicate: *predicate, constant, given: *given }
            }
            Start::Values(terms) => {
                self.bind_inputs(&mut plan, terms);
                Root::Unit
            }
        };
        let mut routes = Vec::with_capacity(1);
        self.complete_routes(plan, root, &mut routes);
        routes
    }

    fn get_output_variables(&self) -> VariableSet {
        self.outputs.iter().fold(0, |all, term| all | term.get_variables())
    }

    /// The atoms whose indices are in the bit set `atoms`.
    fn iter_atoms(&self, atoms: u64) -> impl Iterator<Item = (usize, &BodyAtom)> {
        self.clause.body.iter().enumerate().filter(move |(index, _)| atoms >> index & 1 == 1)
    }

    /// The variable to bind to each entity, or `None` if a constant is the more selective start.
    fn choose_start_variable(&self, anchored: bool) -> Option<u8> {
        let positive = self.clause.iter_positive();
        let mut terms = positive.flat_map(|atom| atom.terms.iter().map(move |term| (atom, *term)));
        let outputs = self.get_output_variables();
        let starts = terms.clone().filter_map(|(atom, term)| {
            let Operand::Variable(variable) = term else { return None };
            // Starting from a head variable, preferably the first, makes duplicate conclusions
            // adjacent and so cheap to remove. That is the main cost in a short body; in a long
            // one, the size of the first predicate matters more.
            let is_output = outputs & to_mask(variable) != 0;
            let penalty = match self.outputs.first() == Some(&term) {
                true => 1,
                false if anchored && !is_output => return None,
                false => (if self.clause.body.len() > 2 { 4 } else { 64 }) << u8::from(!is_output),
            };
            Some(((self.estimate_size)(atom.predicate) * penalty, variable))
        });
        let (_, variable) = starts.min()?;
        terms.all(|(_, term)| term.as_constant().is_none()).then_some(variable)
    }

    /// Assigns a column to each of `terms`, with an equality check for a constant or a repetition.
    fn bind_inputs(&self, plan: &mut PartialPlan, terms: &[Operand]) {
        let mut step = Step::default();
        for (&term, column) in terms.iter().zip(0..) {
            match term {
                Operand::Variable(variable) if plan.find_column(variable).is_none() => {
                    plan.columns.push(variable);
                }
                _ => {
                    let (actual, expected) =
                        (Operand::Variable(column), plan.resolve_operand(term));
                    step.checks.push(Check::Test(build_condition(
                        actual,
                        Comparison::Equal,
                        expected,
                    )));
                    plan.columns.push(UNUSED_VARIABLE);
                }
            }
        }
        if !step.checks.is_empty() {
            self.push_step(plan, plan.columns.len(), 0, step);
        }
    }

    fn complete_routes(&self, mut plan: PartialPlan, root: Root, routes: &mut Vec<Route>) {
        let bound = plan.get_bound();
        if plan.conditions.iter().any(|condition| condition.is_ready(bound)) {
            let width = plan.columns.len();
            self.push_step(&mut plan, width, 0, Step::default());
        }
        while let Some(next) = self.choose_next_atom(&plan) {
            let Some(alternative) = self.find_alternative(&plan, next) else {
                self.add_join(&mut plan, next);
                continue;
            };
            // Two atoms can bind the same variable. Each match enumerates the atom with fewer
            // entries and tests the other, as a worst-case optimal join does.
            let counts =
                [0, 1].map(|side| self.clause.variable_count + 2 * plan.adaptive_count + side);
            let [first, second] = counts.map(Operand::Variable);
            plan.adaptive_count += 1;
            let mut other = plan.clone();
            for (plan, comparison, chosen) in [
                (&mut plan, Comparison::LessOrEqual, next),
                (&mut other, Comparison::Greater, alternative),
            ] {
                plan.conditions.push(build_condition(first, comparison, second));
                self.add_lookup(plan, next, Action::Count, Some(counts[0]));
                self.add_lookup(plan, alternative, Action::Count, Some(counts[1]));
                self.add_join(plan, chosen);
            }
            self.complete_routes(other, root, routes);
        }
        let outputs = self.outputs.iter().map(|&term| plan.resolve_operand(term)).collect();
        let fault_column = plan.find_column(FAULT_VARIABLE);
        routes.push(Route { root, steps: plan.steps, outputs, fault_column });
    }

    /// Orders membership tests, then joins on a variable, then cross products; each by size.
    fn choose_next_atom(&self, plan: &PartialPlan) -> Option<usize> {
        let bound = plan.get_bound();
        let ranks = self.iter_atoms(plan.atoms).filter_map(|(index, atom)| {
            let rank = if atom.get_variables() & !bound & !self.clause.wildcards == 0
                && (atom.negated || atom.get_variables() & bound != 0 || atom.get_variables() == 0)
            {
                0
            } else if atom.negated {
                return None;
            } else if atom.get_variables() & bound != 0 {
                1
            } else {
                2 + u8::from(atom.terms.iter().all(|term| term.as_constant().is_none()))
            };
            Some((rank, (self.estimate_size)(atom.predicate), index))
        });
        ranks.min().map(|(_, _, index)| index)
    }

    /// Another atom that would bind the same single variable as `next`, from a different key.
    fn find_alternative(&self, plan: &PartialPlan, next: usize) -> Option<usize> {
        let (bound, variables) = (plan.get_bound(), self.clause.body[next].get_variables());
        let unbound = variables & !bound;
        let closes_cycle = |(_, atom): &(usize, &BodyAtom)| {
            let (key, free) = (atom.get_variables() & bound, atom.get_variables() & !bound);
            !atom.negated && free == unbound && key != 0 && key & variables == 0
        };
        let binds_one = unbound.count_ones() == 1 && variables != unbound;
        let possible = binds_one && plan.adaptive_count < MAX_ADAPTIVE_JOINS;
        possible.then(|| self.iter_atoms(plan.atoms).find(closes_cycle))?.map(|(index, _)| index)
    }

    fn add_join(&self, plan: &mut PartialPlan, index: usize) {
        plan.atoms &= !(1 << index);
        let negated = self.clause.body[index].negated;
        self.add_lookup(plan, index, if negated { Action::AntiJoin } else { Action::Join }, None);
    }

    /// Adds a lookup of the atom at `index`. [`Action::Count`] binds only the variable `count`.
    fn add_lookup(&self, plan: &mut PartialPlan, index: usize, action: Action, count: Option<u8>) {
        let BodyAtom { predicate, terms, .. } = &self.clause.body[index];
        let (bound, width) = (plan.get_bound(), plan.columns.len());
        let is_bound = |term: &Operand| term.get_variables() & !bound == 0;
        let bound_terms = terms.iter().enumerate().filter(|(_, term)| is_bound(term));
        let key = bound_terms
            .min_by_key(|&(_, &term)| (term.get_variables() == 0, Some(term) != plan.key));
        let others = || terms.iter().enumerate().filter(|&other| Some(other) != key);
        let mut step = Step { action, view: (self.get_view)(index), ..Step::default() };
        step.scan = key.is_none();
        step.bound_count = others().take_while(|(_, term)| is_bound(term)).count();
        for (_, &term) in others() {
            step.pattern.push(match term {
                Operand::Variable(variable) if plan.find_column(variable).is_none() => {
                    plan.columns.push(variable);
                    None
                }
                _ => Some(plan.resolve_operand(term)),
            });
        }
        if action != Action::Join {
            plan.columns.truncate(width);
            plan.columns.extend(count);
        }
        let slot = key.map_or(0, |(column, _)| encode_slot(*predicate, column));
        let key = key.map_or(Operand::Constant(*predicate), |(_, &term)| term);
        plan.key = Some(key);
        step.key = Some(plan.resolve_operand(key));
        self.push_step(plan, width, slot, step);
    }

    /// Appends `step` with the conditions that it can evaluate. `width` is its input column count.
    fn push_step(&self, plan: &mut PartialPlan, width: usize, slot: u32, mut step: Step) {
        let mut can_fault = false;
        loop {
            let bound = plan.get_bound();
            let Some(index) = plan.conditions.iter().position(|c| c.is_ready(bound)) else {
                break;
            };
            let condition = plan.conditions.remove(index);
            can_fault |= condition.can_fault();
            let resolve =
                |side: &Expression| side.map_operands(&|operand| plan.resolve_operand(operand));
            if let Some((variable, source)) = condition.find_assignment(bound) {
                step.checks.push(Check::Assign(resolve(source), condition.purpose));
                plan.columns.push(variable);
                continue;
            }
            let (left, right) = (resolve(&condition.left), resolve(&condition.right));
            let test = Condition { left, right, ..condition };
            match test.as_inequality() {
                Some([a, b]) => step.inequalities.push([a.min(b), a.max(b)]),
                None => step.checks.push(Check::Test(test)),
            }
        }
        if can_fault {
            let previous = plan.find_column(FAULT_VARIABLE);
            previous.inspect(|&column| plan.columns[usize::from(column)] = UNUSED_VARIABLE);
            step.checks.push(Check::BindFault(previous));
            plan.columns.push(FAULT_VARIABLE);
        }
        step.inequalities.sort_unstable();
        self.project_columns(plan, width, &mut step);
        plan.steps.push((slot, step));
    }

    /// Drops the columns that no later step reads, and selects how `step` merges its results.
    fn project_columns(&self, plan: &mut PartialPlan, width: usize, step: &mut Step) {
        let atoms =
            self.iter_atoms(plan.atoms).fold(0, |all, (_, atom)| all | atom.get_variables());
        let (mut needed, mut compared) =
            (atoms | self.get_output_variables() | to_mask(FAULT_VARIABLE), 0);
        for condition in &plan.conditions {
            let set = if condition.as_inequality().is_some() { &mut compared } else { &mut needed };
            *set |= condition.get_variables();
        }
        let variable = |column: u8| to_mask(plan.columns[usize::from(column)]);
        let columns = 0..plan.columns.len() as u8;
        step.keep = columns.filter(|&column| variable(column) & (needed | compared) != 0).collect();
        step.stops_at_first =
            !self.counting && step.keep.iter().all(|&column| usize::from(column) < width);
        let distinct_width = if step.stops_at_first { width } else { plan.columns.len() };
        if step.keep.len() < distinct_width {
            step.merge = if self.counting { Merge::Sum } else { Merge::Deduplicate };
        }
        let excess = step.keep.iter().rposition(|&column| variable(column) & needed == 0);
        if let Some(excess) = excess.filter(|_| !self.counting && step.action == Action::Join) {
            let excess = step.keep.remove(excess);
            let inequalities =
                plan.conditions.iter().filter(|c| c.get_variables() & variable(excess) != 0);
            step.merge = Merge::Limit(inequalities.count() + 1);
            step.keep.push(excess);
        }
        plan.columns = step.keep.iter().map(|&column| plan.columns[usize::from(column)]).collect();
    }
}
