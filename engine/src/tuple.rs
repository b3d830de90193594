//! Facts with their names resolved, as results return them.

use std::borrow::Cow;
use std::fmt;

use rgr_graph::{TYPE, is_type, split_literal};
use rgr_rules::Atom;

use crate::symbols::Symbols;
use crate::value::Value;

/// Decides which facts have a literal object.
pub trait LiteralLookup: Sync {
    /// `fact` is a predicate followed by one or two arguments.
    fn has_literal_object(&self, symbols: &Symbols, fact: &[Value]) -> bool;
}

/// The result, where it is already known.
impl LiteralLookup for bool {
    fn has_literal_object(&self, _: &Symbols, _: &[Value]) -> bool {
        *self
    }
}

/// A fact of any arity. It displays as an atom of the rule language.
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    symbols: &'a Symbols,
    /// The predicate, then the arguments.
    values: &'a [Value],
    literals: &'a dyn LiteralLookup,
}

impl<'a> Tuple<'a> {
    /// The fact at the start of `values`.
    pub(crate) fn new(symbols: &'a Symbols, values: &'a [Value]) -> Self {
        Self { symbols, values: &values[..=symbols.get_arity(values[0])], literals: &false }
    }

    pub(crate) fn with_literals(self, literals: &'a dyn LiteralLookup) -> Self {
        Self { literals, ..self }
    }

    /// Whether the fact is a triple whose object is an RDF literal: one that was given as such, a
    /// computed value, or a name with a datatype or a language tag.
    pub fn has_literal_object(self) -> bool {
        self.to_triple().is_some_and(|[_, _, object]| {
            split_literal(&object).is_some()
                || self.literals.has_literal_object(self.symbols, self.values)
        })
    }

    /// The class and the member, if this is a class assertion stored as a binary `rdf:type` fact.
    fn as_class_assertion(self) -> Option<(Value, &'a [Value])> {
        let &[predicate, _, class] = self.values else { return None };
        is_type(self.symbols.get_predicate_name(predicate)).then_some((class, &self.values[1..2]))
    }

    /// The predicate's name.
    pub fn get_predicate(self) -> Cow<'a, str> {
        match self.as_class_assertion() {
            Some((class, _)) => self.symbols.get_name(class),
            None => self.symbols.get_predicate_name(self.values[0]).into(),
        }
    }

    /// The arguments' names.
    pub fn iter_arguments(self) -> impl ExactSizeIterator<Item = Cow<'a, str>> {
        let arguments = self.as_class_assertion().map_or(&self.values[1..], |(_, member)| member);
        arguments.iter().map(|&value| self.symbols.get_name(value))
    }

    /// The fact as a triple, if it has one or two arguments.
    pub fn to_triple(self) -> Option<[Cow<'a, str>; 3]> {
        let mut arguments = self.iter_arguments();
        match (arguments.next()?, arguments.next(), arguments.len()) {
            (member, None, _) => Some([member, TYPE.into(), self.get_predicate()]),
            (subject, Some(object), 0) => Some([subject, self.get_predicate(), object]),
            _ => None,
        }
    }

    /// The fact as an atom of constants.
    pub fn to_atom(self) -> Atom {
        Atom::from_constants(self.get_predicate(), self.iter_arguments())
    }
}

impl fmt::Display for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_atom().fmt(f)
    }
}

impl fmt::Debug for Tuple<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
