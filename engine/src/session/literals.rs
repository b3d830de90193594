//! The literals among the objects of a session's facts.

use std::sync::{Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use rgr_graph::TermValue;

use crate::program::{Clause, ColumnOrigins, GivenNames};
use crate::symbols::Symbols;
use crate::value::Value;

/// A fact of one or two arguments, padded with 0.
pub type FactKey = [Value; 3];

/// Returns the key of `fact`, which is a predicate followed by its arguments.
pub fn get_fact_key(fact: &[Value]) -> Option<FactKey> {
    match *fact {
        [class, member] => Some([class, member, 0]),
        [relation, subject, object] => Some([relation, subject, object]),
        _ => None,
    }
}

/// Returns the second argument of `fact`, or the predicate if that is a class.
fn get_object(fact: &[Value]) -> Value {
    fact.get(2).copied().unwrap_or(fact[0])
}

/// Adds `change` to the count of `key`, and returns whether the key was inserted or removed.
fn update_count(counts: &mut HashMap<Value, i64>, key: Value, change: i64) -> bool {
    let count = counts.entry(key).or_default();
    *count += change;
    *count == change || (*count == 0 && counts.remove(&key).is_some())
}

#[derive(Default)]
pub struct SessionLiterals {
    /// The given facts whose object is a literal.
    facts: HashSet<FactKey>,
    /// The number of `facts` for each object.
    object_counts: HashMap<Value, i64>,
    /// The number of `facts` for each predicate.
    predicate_counts: HashMap<Value, i64>,
    origins: ColumnOrigins,
    /// Whether the keys of `predicate_counts` have changed since `origins` was computed.
    is_stale: bool,
    /// Caches whether a name is an argument of a given fact, which takes a scan of its facts.
    given_names: Mutex<HashMap<Value, bool>>,
}

impl SessionLiterals {
    /// Whether the given `fact` has a literal object.
    pub fn contains_given(&self, fact: &[Value]) -> bool {
        !self.facts.is_empty() && get_fact_key(fact).is_some_and(|key| self.facts.contains(&key))
    }

    /// Whether the derived `fact` has a literal object. `is_given` tells whether a name is an
    /// argument of a given fact.
    pub fn contains_derived(
        &self,
        fact: &[Value],
        symbols: &Symbols,
        is_given: impl Fn(Value) -> bool,
    ) -> bool {
        match *fact {
            _ if self.origins.is_empty() => false,
            [class, _] => self.object_counts.contains_key(&class),
            [relation, _, object] => {
                self.origins.is_literal_object(relation, object, symbols, &(self, is_given))
            }
            _ => false,
        }
    }

    /// Whether `fact` gets a literal object if it is inserted without a status: its relation has
    /// literals, and its object is one of them or has a value.
    pub fn is_implied_literal(&self, fact: &[Value], symbols: &Symbols) -> bool {
        let &[relation, _, object] = fact else { return false };
        self.predicate_counts.contains_key(&relation)
            && (self.object_counts.contains_key(&object)
                || TermValue::from_name(&symbols.get_name(object)).has_value())
    }

    /// Invalidates the cache for `arguments`, those of an inserted or removed given fact.
    pub fn invalidate_names(&mut self, arguments: &[Value]) {
        let cache = self.given_names.get_mut().unwrap_or_else(PoisonError::into_inner);
        if !cache.is_empty() {
            arguments.iter().for_each(|name| _ = cache.remove(name));
        }
    }

    /// Inserts or removes the given `fact`.
    pub fn set_given(&mut self, fact: &[Value], is_literal: bool) {
        let Some(key) = get_fact_key(fact) else { return };
        if if is_literal { self.facts.insert(key) } else { self.facts.remove(&key) } {
            let change = if is_literal { 1 } else { -1 };
            update_count(&mut self.object_counts, get_object(fact), change);
            self.is_stale |= update_count(&mut self.predicate_counts, fact[0], change);
        }
    }

    /// Marks the origins as stale if inserting the clauses `added`, or removing some, changes them.
    pub fn record_rule_edits<'a>(&mut self, added: impl Iterator<Item = &'a Clause> + Clone) {
        self.is_stale |=
            !self.origins.is_empty() || !ColumnOrigins::new(added, std::iter::empty()).is_empty();
    }

    /// Recomputes the origins from all `clauses`, if they are stale.
    pub fn refresh_origins<'a>(&mut self, clauses: impl Iterator<Item = &'a Clause> + Clone) {
        if std::mem::take(&mut self.is_stale) {
            self.given_names = Mutex::default();
            self.origins = ColumnOrigins::new(clauses, self.predicate_counts.keys().copied());
        }
    }
}

impl<F: Fn(Value) -> bool> GivenNames for (&SessionLiterals, F) {
    fn is_literal(&self, name: Value) -> bool {
        self.0.object_counts.contains_key(&name)
    }

    fn is_given(&self, name: Value) -> bool {
        let mut cache = self.0.given_names.lock().unwrap_or_else(PoisonError::into_inner);
        *cache.entry(name).or_insert_with(|| self.1(name))
    }
}
