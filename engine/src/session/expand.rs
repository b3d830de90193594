//! Expansion of a rule into the clauses that maintain its conclusions and measures.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::measures::{Measures, find_variable_column, get_functional_column};
use crate::options::Options;
use crate::program::{BodyAtom, Clause, Head, HeadKind, Operand};
use crate::symbols::Symbols;
use crate::value::Value;

/// A reference-counted clause with a cached hash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedClause(u64, Arc<Clause>);

impl From<Clause> for SharedClause {
    fn from(clause: Clause) -> Self {
        Self(FixedState::default().hash_one(&clause), Arc::new(clause))
    }
}

impl Hash for SharedClause {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0);
    }
}

impl Deref for SharedClause {
    type Target = Clause;

    fn deref(&self) -> &Clause {
        &self.1
    }
}

/// The predicates whose counts are one rule's [`Measures`].
#[derive(Clone, Copy, Debug)]
pub struct Counters {
    body_size: Value,
    support: Value,
    head_size: Value,
    pca_body_size: PcaCounters,
}

#[derive(Clone, Copy, Debug)]
enum PcaCounters {
    Fixed(Value),
    /// One for each argument of a head whose functional argument depends on the facts.
    ByArgument([ArgumentCounters; 2]),
}

#[derive(Clone, Copy, Debug)]
struct ArgumentCounters {
    distinct_values: Value,
    /// The PCA body size if this argument is the functional one.
    pca_body_size: Value,
}

impl Counters {
    pub fn to_measures(self, get_count: impl Fn(Value) -> u64) -> Measures {
        let pca_body_size = match self.pca_body_size {
            PcaCounters::Fixed(counter) => counter,
            PcaCounters::ByArgument(arguments) => {
                let [subjects, objects] = arguments.map(|it| get_count(it.distinct_values));
                arguments[get_functional_column(subjects, objects)].pca_body_size
            }
        };
        Measures {
            body_size: get_count(self.body_size),
            support: get_count(self.support),
            pca_body_size: get_count(pca_body_size),
            head_size: get_count(self.head_size),
        }
    }
}

/// Expands the rules of one transaction.
#[derive(Default)]
pub struct Expander {
    /// The auxiliary clause for each head kind, list of head terms and body atom.
    projections: HashMap<(HeadKind, Vec<Operand>, BodyAtom), SharedClause>,
    clauses: Vec<SharedClause>,
}

fn build_atom(predicate: Value, terms: Vec<Operand>) -> BodyAtom {
    BodyAtom { predicate, terms, negated: false, given: false }
}

fn build_clause(head: Head, body: Vec<BodyAtom>) -> SharedClause {
    let variable_count = body[0].terms.len() as u8;
    Clause { head, body, conditions: Vec::new(), variable_count, wildcards: 0 }.into()
}

impl Expander {
    /// The clauses of the rule `rule_id`: its own, then auxiliary ones that rules may share.
    pub fn expand_rule(
        &mut self,
        source: &SharedClause,
        rule_id: u64,
        options: &Options,
        symbols: &mut Symbols,
    ) -> (Vec<SharedClause>, Option<Counters>) {
        if options.once {
            self.add_clause(Clause::clone(source).restrict_to_given(), symbols);
        } else if source.body.iter().any(|atom| atom.negated) {
            self.add_clause(Clause::clone(source), symbols);
        } else {
            self.clauses.push(source.clone());
        }
        self.clauses.reverse();
        let measured = options.measure && !source.is_aggregate();
        let counters = measured.then(|| self.add_measures(source, rule_id, symbols));
        (self.clauses.drain(..).collect(), counters)
    }

    /// A negated atom must match at most one fact, so one with `_` is replaced by a projection.
    fn add_clause(&mut self, mut clause: Clause, symbols: &mut Symbols) {
        let is_named = |term: Operand| term.get_variables() & !clause.wildcards != 0;
        for negated in clause.body.iter_mut().filter(|atom| atom.negated) {
            if negated.get_variables() & clause.wildcards != 0 {
                *negated = self.add_projection(HeadKind::Derive, negated, is_named, symbols);
                negated.negated = true;
            }
        }
        self.clauses.push(clause.into());
    }

    /// Adds a clause that projects `atom` onto the terms that satisfy `keep`, and returns its head.
    fn add_projection(
        &mut self,
        kind: HeadKind,
        atom: &BodyAtom,
        keep: impl Fn(Operand) -> bool,
        symbols: &mut Symbols,
    ) -> BodyAtom {
        // Variables are numbered by their first column, so that rules can share the clause.
        let rename = |term: &Operand| match term {
            Operand::Variable(_) => {
                Operand::Variable(atom.terms.iter().take_while(|t| *t != term).count() as u8)
            }
            constant => *constant,
        };
        let kept: Vec<Operand> = atom.terms.iter().copied().filter(|&term| keep(term)).collect();
        let terms = atom.terms.iter().map(rename).collect();
        let body = BodyAtom { terms, negated: false, ..*atom };
        let key = (kind, kept.iter().map(rename).collect(), body);
        let projection =
            self.projections.entry(key).or_insert_with_key(|key @ (_, terms, body)| {
                let predicate = symbols.intern_hidden_predicate(&format!("{key:?}"), terms.len());
                build_clause(Head { predicate, terms: terms.clone(), kind }, vec![body.clone()])
            });
        self.clauses.push(projection.clone());
        build_atom(projection.head.predicate, kept)
    }

    /// Adds a clause that counts the joint matches of two atoms, and returns its predicate.
    fn add_counter(&mut self, derived: &BodyAtom, other: BodyAtom, symbols: &mut Symbols) -> Value {
        let name = format!("{} and {}", derived.predicate, other.predicate);
        let predicate = symbols.intern_hidden_predicate(&name, 0);
        let head = Head { predicate, terms: Vec::new(), kind: HeadKind::Count };
        self.clauses.push(build_clause(head, vec![derived.clone(), other]));
        predicate
    }

    fn add_measures(&mut self, source: &Clause, rule_id: u64, symbols: &mut Symbols) -> Counters {
        let arity = source.head.terms.len();
        let columns: Vec<Operand> = (0..arity as u8).map(Operand::Variable).collect();
        let name = symbols.get_predicate_name(source.head.predicate);
        let name = format!("{name} (measured rule {rule_id})");
        let derived = build_atom(symbols.intern_hidden_predicate(&name, arity), columns.clone());
        let mut once = source.clone().restrict_to_given();
        once.head.predicate = derived.predicate;
        self.add_clause(once, symbols);
        let head = BodyAtom { given: true, ..build_atom(source.head.predicate, columns) };
        let both_columns = [0, 1].map(Operand::Variable);
        let relation =
            if arity == 1 { symbols.intern_membership_predicate() } else { head.predicate };
        let relation = BodyAtom { given: true, ..build_atom(relation, both_columns.into()) };
        let mut add_argument = |argument: Operand| {
            let values =
                self.add_projection(HeadKind::Derive, &relation, |it| it == argument, symbols);
            let distinct_values = values.predicate;
            let pca_body_size = self.add_counter(&derived, values, symbols);
            ArgumentCounters { distinct_values, pca_body_size }
        };
        let pca_body_size = match (arity, find_variable_column(&source.head.terms)) {
            (1, _) => PcaCounters::Fixed(add_argument(both_columns[0]).pca_body_size),
            (_, Some(column)) => {
                PcaCounters::Fixed(add_argument(both_columns[column]).pca_body_size)
            }
            (2, None) => PcaCounters::ByArgument(both_columns.map(add_argument)),
            _ => PcaCounters::Fixed(derived.predicate),
        };
        Counters {
            body_size: derived.predicate,
            head_size: self.add_projection(HeadKind::Count, &head, |_| false, symbols).predicate,
            support: self.add_counter(&derived, head, symbols),
            pca_body_size,
        }
    }
}
