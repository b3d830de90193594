//! How atoms are stored, and what rules require of the row type.

use rgr_graph::{TYPE, is_type};
use rgr_rules::{Literal, Rule, Term};

use crate::symbols::Encoding;
use crate::value::encode_numeral;

/// The row type and encoding that a set of rules and facts requires.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StorageRequirements {
    pub arity: usize,
    /// Whether values may exceed 32 bits.
    pub large_values: bool,
    pub reified_types: bool,
}

impl StorageRequirements {
    pub fn union(self, other: Self) -> Self {
        Self {
            arity: self.arity.max(other.arity),
            large_values: self.large_values || other.large_values,
            reified_types: self.reified_types || other.reified_types,
        }
    }

    /// Adds the requirements of the constant `name`, under an encoding with inline integers.
    pub fn add_name(&mut self, name: &str) {
        self.large_values |= encode_numeral(name).is_some_and(|value| value > u32::MAX.into());
    }

    pub fn add_rule(&mut self, rule: &Rule) {
        for atom in rule.body.iter().filter_map(Literal::as_atom).chain([&rule.head]) {
            self.arity = self.arity.max(atom.terms.len());
            self.reified_types |= is_type(&atom.predicate)
                && matches!(&atom.terms[..], [_, class] if !matches!(class, Term::Constant(_)));
        }
        let mut terms =
            rule.head.terms.iter().chain(rule.body.iter().flat_map(Literal::iter_terms));
        self.large_values |= terms.any(|t| matches!(t, Term::Arithmetic(..) | Term::Aggregate(..)));
    }
}

/// The form in which an atom is stored under an [`Encoding`].
pub struct StoredAtom<'a> {
    pub predicate: &'a str,
    /// The number of leading arguments that are stored.
    pub kept_count: usize,
    /// The class to append to those arguments.
    pub class: Option<&'a str>,
}

impl<'a> StoredAtom<'a> {
    /// `name` is the atom's predicate, and `object` its second argument if that is a constant.
    pub fn new(encoding: Encoding, name: &'a str, arity: usize, object: Option<&'a str>) -> Self {
        let (predicate, kept_count, class) = match (arity, object) {
            (1, _) if encoding.reified_types => (TYPE, 1, Some(name)),
            (2, Some(class)) if !encoding.reified_types && is_type(name) => (class, 1, None),
            (2, _) if is_type(name) => (TYPE, 2, None),
            _ => (name, arity, None),
        };
        Self { predicate, kept_count, class }
    }
}
