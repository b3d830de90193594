//! One edit of a fact, as a transaction exposes it.

use rgr_graph::{TYPE, Triple, is_type};

/// The insertion or the retraction of a given fact of any arity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FactEdit<'a> {
    /// Whether the fact is inserted.
    pub is_insert: bool,
    /// The predicate.
    pub predicate: &'a str,
    /// The arguments.
    pub arguments: &'a [&'a str],
    /// Whether the object of its triple is declared to be a literal.
    pub has_literal_object: bool,
}

impl<'a> FactEdit<'a> {
    /// The fact as a triple, if it has one or two arguments.
    pub fn to_triple(self) -> Option<Triple<'a>> {
        match *self.arguments {
            [member] => Some([member, TYPE, self.predicate]),
            [member, class] if is_type(self.predicate) => Some([member, TYPE, class]),
            [subject, object] => Some([subject, self.predicate, object]),
            _ => None,
        }
    }
}
