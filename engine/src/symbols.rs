//! The mapping between names and values.

use std::borrow::Cow;
use std::cmp::Ordering;

use rgr_graph::{Names, TYPE, TermValue, Vocabulary};

use crate::computed::ComputedValues;
use crate::counted_interner::CountedInterner;
use crate::error::RuleErrorKind;
use crate::value::{self, COMPUTED_NAMES, FIRST_PREDICATE, Value, get_predicate_index};

/// The bit of a predicate's tag that marks an auxiliary predicate. The other bits are its arity.
const HIDDEN: u8 = 0x80;

/// The settings that determine how a fact is encoded as values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Encoding {
    /// Whether an integer is encoded inline. Without arithmetic, a dense id is faster.
    pub inline_integers: bool,
    /// Whether `C(x)` is stored as `rdf:type(x, "C")`, for rules with a variable as the class.
    pub reified_types: bool,
}

/// How long and where the values of computed names must be valid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ValueScope {
    /// In one process, while names are added and freed.
    #[default]
    Session,
    /// In one process, with a fixed set of names.
    Batch,
    /// In all processes of a cluster, with a fixed set of names.
    Cluster,
}

/// The encoding of a [`Vocabulary`], indexed by its ids.
pub struct EncodedVocabulary {
    pub relations: Vec<Value>,
    /// The predicate of each class, and its second argument if types are reified.
    pub classes: Vec<(Value, Option<Value>)>,
}

#[derive(Clone, Debug, Default)]
pub struct Symbols {
    pub encoding: Encoding,
    pub scope: ValueScope,
    pub computed: ComputedValues,
    /// A graph's entities, which keep their ids.
    entities: Names,
    names: CountedInterner,
    predicates: CountedInterner,
}

impl Symbols {
    pub fn new(encoding: Encoding, entities: Names) -> Self {
        Self { encoding, entities, ..Self::default() }
    }

    /// One more than the largest id of a name.
    pub fn get_name_count(&self) -> usize {
        self.entities.len() + self.names.entries.len()
    }

    pub fn get_predicate_count(&self) -> usize {
        self.predicates.entries.len()
    }

    fn find_fixed(&self, name: &str) -> Option<Value> {
        let integer = self.encoding.inline_integers.then(|| value::encode_numeral(name)).flatten();
        integer.or_else(|| self.entities.find_id(name).map(Value::from))
    }

    fn encode_id(&self, id: u32) -> Value {
        Value::from(id) + self.entities.len() as Value
    }

    pub fn find_name(&self, name: &str) -> Option<Value> {
        self.find_fixed(name)
            .or_else(|| Some(self.encode_id(self.names.entries.find_tagged(0, name)?)))
            .or_else(|| self.computed.find_name(name))
    }

    pub fn intern_name(&mut self, name: &str) -> Value {
        let known =
            if self.computed.has_names() { self.find_name(name) } else { self.find_fixed(name) };
        known.unwrap_or_else(|| {
            let id = self.names.intern(0, name);
            self.encode_id(id)
        })
    }

    /// The value of the computed `name`, which equals that of the same name in a fact or a rule.
    /// It is a fault if the processes of a cluster cannot agree on it.
    pub fn intern_computed(&self, name: &str) -> Value {
        if let Some(value) = self.find_fixed(name) {
            return value;
        } else if let Some(id) = self.names.entries.find_tagged(0, name) {
            self.computed.pin_id(id);
            return self.encode_id(id);
        }
        // A session may later intern the same name for a given fact, and must then find this value.
        let inline = (self.scope != ValueScope::Session).then(|| value::encode_decimal(name));
        inline.flatten().unwrap_or_else(|| match self.scope {
            ValueScope::Cluster => {
                self.computed.intern_fault(RuleErrorKind::LocalValue(name.into()))
            }
            _ => self.computed.intern_name(name),
        })
    }

    pub fn get_name(&self, value: Value) -> Cow<'_, str> {
        if value < FIRST_PREDICATE {
            return match value.checked_sub(self.encode_id(0)) {
                Some(id) => self.names.entries.get_name(id as u32).into(),
                None => self.entities.get_name(value as u32).into(),
            };
        } else if COMPUTED_NAMES.contains(&value) {
            return self.computed.get_name(value).into();
        }
        let integer = value::decode_integer(value).map(|integer| integer.to_string());
        integer.or_else(|| value::decode_decimal(value)).unwrap_or_default().into()
    }

    pub fn find_predicate(&self, name: &str, arity: usize) -> Option<Value> {
        let id = self.predicates.entries.find_tagged(arity as u8, name)?;
        Some(FIRST_PREDICATE + Value::from(id))
    }

    pub fn intern_predicate(&mut self, name: &str, arity: usize) -> Value {
        FIRST_PREDICATE + Value::from(self.predicates.intern(arity as u8, name))
    }

    /// Interns the predicates of all relations and classes of `vocabulary`.
    pub fn intern_vocabulary(&mut self, vocabulary: &Vocabulary) -> EncodedVocabulary {
        let relations =
            vocabulary.relations.iter().map(|name| self.intern_predicate(name, 2)).collect();
        let classes = vocabulary.classes.iter().map(|name| match self.encoding.reified_types {
            true => (self.intern_predicate(TYPE, 2), Some(self.intern_name(name))),
            false => (self.intern_predicate(name, 1), None),
        });
        EncodedVocabulary { relations, classes: classes.collect() }
    }

    /// Interns an auxiliary predicate, which no rule can name and no result contains.
    pub fn intern_hidden_predicate(&mut self, name: &str, arity: usize) -> Value {
        self.intern_predicate(name, arity | usize::from(HIDDEN))
    }

    /// Interns the auxiliary relation from each member of a class to the class's predicate index.
    pub fn intern_membership_predicate(&mut self) -> Value {
        self.intern_hidden_predicate("membership", 2)
    }

    pub fn get_predicate_name(&self, predicate: Value) -> &str {
        self.predicates.entries.get_name(get_predicate_index(predicate) as u32)
    }

    fn get_tag(&self, predicate: Value) -> u8 {
        self.predicates.entries.get_tag(get_predicate_index(predicate) as u32)
    }

    pub fn get_arity(&self, predicate: Value) -> usize {
        usize::from(self.get_tag(predicate) & !HIDDEN)
    }

    pub fn is_hidden(&self, predicate: Value) -> bool {
        self.get_tag(predicate) & HIDDEN != 0
    }

    /// Adds `change` to the reference count of a name or predicate.
    pub fn add_references(&mut self, value: Value, change: isize) {
        if value < FIRST_PREDICATE {
            self.names.add_references((value - self.encode_id(0)) as u32, change);
        } else if value::is_predicate(value) {
            self.predicates.add_references(get_predicate_index(value) as u32, change);
        }
    }

    /// Removes the faults, and the names and predicates whose reference count is 0.
    pub fn sweep_unreferenced(&mut self) {
        self.names.sweep_unreferenced(|id| self.computed.is_pinned(id));
        self.predicates.sweep_unreferenced(|_| false);
        self.computed.clear_faults();
    }

    /// The order of `<`, which is `None` across kinds.
    #[inline]
    pub fn compare_values(&self, left: Value, right: Value) -> Option<Ordering> {
        match (value::decode_integer(left), value::decode_integer(right)) {
            (Some(left), Some(right)) => Some(left.cmp(&right)),
            _ => TermValue::compare_names(&self.get_name(left), &self.get_name(right)),
        }
    }

    /// The order of `@<`.
    #[inline]
    pub fn compare_totally(&self, left: Value, right: Value) -> Ordering {
        match (value::decode_integer(left), value::decode_integer(right)) {
            (Some(left), Some(right)) => left.cmp(&right),
            _ => TermValue::compare_names_totally(&self.get_name(left), &self.get_name(right)),
        }
    }
}
