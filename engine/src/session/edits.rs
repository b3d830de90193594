//! A transaction's fact edits, encoded as a session's values.

use foldhash::{HashMap, HashSet};
use rgr_graph::{Fact, Graph};

use super::literals::{FactKey, get_fact_key};
use super::transaction::{Edit, FactAction, Transaction};
use crate::error::Error;
use crate::program::{StorageRequirements, StoredAtom};
use crate::symbols::{EncodedVocabulary, Symbols};
use crate::value::{MAX_ARITY, Value, encode_integer, get_predicate_index};

/// The facts to insert or retract, in order. Each is a predicate followed by its arguments.
#[derive(Default)]
pub struct Edits {
    pub values: Vec<Value>,
    /// Whether each fact is inserted, and its number of values.
    pub facts: Vec<(bool, u8)>,
    /// The number of insertions for each predicate.
    pub inserted: HashMap<Value, u64>,
    /// The inserted facts whose object is a literal.
    pub literals: HashSet<FactKey>,
}

impl Edits {
    pub fn from_transaction(
        transaction: &Transaction,
        symbols: &mut Symbols,
        storage: StorageRequirements,
    ) -> Result<Self, Error> {
        let mut edits = Self::default();
        transaction.visit_edits(|edit| {
            match edit {
                Edit::Graph(graph) => edits.insert_graph(graph, symbols),
                Edit::Fact { action: FactAction::Remove, predicate, arguments } => {
                    let values = find_fact(symbols, storage, predicate, arguments);
                    values.into_iter().for_each(|values| edits.push(false, values));
                }
                Edit::Fact { predicate, arguments, .. } if arguments.len() > MAX_ARITY => {
                    return Err(Error::Arity(predicate.into(), arguments.len()));
                }
                Edit::Fact { action, predicate, arguments } => {
                    edits.add_fact(predicate, arguments, symbols);
                    edits.mark_last_fact(action == FactAction::InsertLiteral);
                }
            }
            Ok(())
        })?;
        Ok(edits)
    }

    /// Repeats each edit of a type fact on the membership relation, whose subjects are the
    /// entities that have any type.
    pub fn add_memberships(&mut self, symbols: &mut Symbols) {
        let (membership, mut start) = (symbols.intern_membership_predicate(), 0);
        for index in 0..self.facts.len() {
            let (insert, length) = self.facts[index];
            if let [class, member] = self.values[start..start + usize::from(length)] {
                let class_index = encode_integer(get_predicate_index(class) as i64).unwrap_or(0);
                self.push(insert, [membership, member, class_index]);
            }
            start += usize::from(length);
        }
    }

    fn push(&mut self, insert: bool, values: impl IntoIterator<Item = Value>) {
        let start = self.values.len();
        self.values.extend(values);
        self.facts.push((insert, (self.values.len() - start) as u8));
        *self.inserted.entry(self.values[start]).or_default() += u64::from(insert);
    }

    /// Records the object of the last fact as a literal if `is_literal`.
    fn mark_last_fact(&mut self, is_literal: bool) {
        if is_literal && let Some(&(_, length)) = self.facts.last() {
            let fact = &self.values[self.values.len() - usize::from(length)..];
            self.literals.extend(get_fact_key(fact));
        }
    }

    fn add_fact(&mut self, name: &str, arguments: &[&str], symbols: &mut Symbols) {
        let StoredAtom { predicate, kept_count, class } =
            StoredAtom::new(symbols.encoding, name, arguments.len(), arguments.get(1).copied());
        let predicate = symbols.intern_predicate(predicate, kept_count + class.iter().len());
        let names = arguments[..kept_count].iter().chain(&class);
        self.push(true, [predicate].into_iter().chain(names.map(|name| symbols.intern_name(name))));
    }

    /// Interns each name once, instead of once for each of its facts.
    fn insert_graph(&mut self, graph: &Graph, symbols: &mut Symbols) {
        let entities: Vec<_> =
            graph.get_entities().iter().map(|name| symbols.intern_name(name)).collect();
        let EncodedVocabulary { relations, classes } =
            symbols.intern_vocabulary(graph.get_vocabulary());
        for edge in graph.get_facts().get_edges() {
            let [subject, object] = [edge.subject, edge.object].map(|id| entities[id.as_index()]);
            self.push(true, [relations[edge.relation.as_index()], subject, object]);
            self.mark_last_fact(graph.has_literal_object(Fact::Edge(*edge)));
        }
        for type_fact in graph.get_facts().get_type_facts() {
            let (predicate, class) = classes[type_fact.class.as_index()];
            let member = entities[type_fact.entity.as_index()];
            self.push(true, [predicate, member].into_iter().chain(class));
            self.mark_last_fact(graph.has_literal_object(Fact::Type(*type_fact)));
        }
    }
}

/// Encodes a fact. Returns `None` if a name is unknown or the session's row type is too narrow.
pub fn find_fact(
    symbols: &Symbols,
    storage: StorageRequirements,
    predicate: &str,
    arguments: &[&str],
) -> Option<Vec<Value>> {
    let StoredAtom { predicate: name, kept_count, class } =
        StoredAtom::new(symbols.encoding, predicate, arguments.len(), arguments.get(1).copied());
    let mut required = StorageRequirements { arity: kept_count, ..storage };
    arguments[..kept_count].iter().for_each(|name| required.add_name(name));
    (kept_count <= MAX_ARITY && required.get_row_width() <= storage.get_row_width())
        .then_some(())?;
    let predicate = symbols.find_predicate(name, kept_count + class.iter().len());
    let values = arguments[..kept_count].iter().chain(&class).map(|name| symbols.find_name(name));
    [predicate].into_iter().chain(values).collect()
}
