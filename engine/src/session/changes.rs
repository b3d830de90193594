//! The fact changes that a transaction causes.

use std::fmt;

use crate::symbols::Symbols;
use crate::time::Round;
use crate::tuple::Tuple;
use crate::value::Value;

/// The status of a fact in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// It does not hold.
    Absent,
    /// It is given, whether or not it is also derived.
    Given,
    /// It is derived, and not given.
    Derived,
}

impl Status {
    /// The status of a fact that first holds in `round`.
    pub(super) fn from_round(round: Option<Round>) -> Self {
        round.map_or(Self::Absent, |round| if round == 0 { Self::Given } else { Self::Derived })
    }
}

#[derive(Clone, Copy)]
pub struct Transition {
    pub before: Status,
    pub after: Status,
}

/// A fact whose [`Status`] a transaction changed.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// The fact.
    pub fact: Tuple<'a>,
    /// Its status before.
    pub before: Status,
    /// Its status now.
    pub after: Status,
}

/// All facts whose [`Status`] a transaction changed. It owns a copy of their names.
#[derive(Clone, Default)]
pub struct Changes {
    symbols: Symbols,
    /// Whether `symbols` is a copy of the session's, so that values need no translation.
    has_all_names: bool,
    values: Vec<Value>,
    /// The offset of each fact in `values`, its transition, and whether its object is a literal.
    facts: Vec<(usize, Transition, bool)>,
}

impl Changes {
    /// Reserves `count` facts. If that exceeds the symbol count, copying all symbols is faster.
    pub(super) fn new(symbols: &Symbols, count: usize) -> Self {
        let has_all_names = count > symbols.get_name_count() + symbols.get_predicate_count();
        let symbols = if has_all_names { symbols.clone() } else { Symbols::default() };
        Self { symbols, has_all_names, values: Vec::new(), facts: Vec::with_capacity(count) }
    }

    pub(super) fn push(
        &mut self,
        symbols: &Symbols,
        fact: &[Value],
        transition: Transition,
        is_literal: bool,
    ) {
        self.facts.push((self.values.len(), transition, is_literal));
        if self.has_all_names {
            return self.values.extend(fact);
        }
        let (copy, arguments) = (&mut self.symbols, &fact[1..]);
        self.values
            .push(copy.intern_predicate(symbols.get_predicate_name(fact[0]), arguments.len()));
        self.values.extend(arguments.iter().map(|&id| copy.intern_name(&symbols.get_name(id))));
    }

    /// Every change, those of given facts included.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Change<'_>> + Clone {
        self.facts.iter().map(|&(start, Transition { before, after }, ref is_literal)| Change {
            fact: Tuple::new(&self.symbols, &self.values[start..]).with_literals(is_literal),
            before,
            after,
        })
    }

    /// The facts that are now [derived](Status::Derived), and were not.
    pub fn added(&self) -> impl Iterator<Item = Tuple<'_>> + Clone {
        self.iter().filter(|change| change.after == Status::Derived).map(|change| change.fact)
    }

    /// The facts that were [derived](Status::Derived), and are now absent or given.
    pub fn removed(&self) -> impl Iterator<Item = Tuple<'_>> + Clone {
        self.iter().filter(|change| change.before == Status::Derived).map(|change| change.fact)
    }

    /// Whether no fact changed.
    pub fn is_empty(&self) -> bool {
        self.facts.is_empty()
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
