//! A positive rule as a small graph, whose entities are its variables and constants.

use rgr_graph::{ClassId, EntityId, Fact, RelationId, TypeFact, Vocabulary};

use crate::syntax::{Atom, Comparison, Literal, Rule, Term};

/// A rule that consists only of relation atoms, type atoms and inequalities.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// The head atom.
    pub head: Fact,
    /// The body atoms.
    pub body: Vec<Fact>,
    /// The pairs of entities that must be distinct.
    pub inequalities: Vec<[EntityId; 2]>,
    /// The entities that are constants, with their names.
    pub constants: Vec<(EntityId, String)>,
}

/// The part of a rule that a [`Pattern`], and so a model, cannot represent.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PatternError {
    /// A negated atom.
    #[error("it has the negation `not {0}`, and the model is monotone")]
    Negation(Atom),
    /// An arithmetic or aggregate term.
    #[error("the term `{0}` is arithmetic or an aggregate")]
    Computation(Term),
    /// A comparison other than `!=`.
    #[error("it has the comparison `{}`; only `!=` is supported", .0.as_str())]
    Comparison(Comparison),
    /// An atom that is neither unary nor binary.
    #[error("`{}` has arity {}; expected arity 1 or 2", .0.predicate, .0.terms.len())]
    Arity(Atom),
}

impl Pattern {
    /// Creates a rule without inequalities or constants. Entity ids must be contiguous from 0.
    pub fn new(head: Fact, body: Vec<Fact>) -> Self {
        Self { head, body, inequalities: Vec::new(), constants: Vec::new() }
    }

    /// Returns the rule with an inequality for every pair of entities.
    pub fn with_distinct_variables(self) -> Self {
        let count = self.count_entities() as u32;
        let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| [a, b].map(EntityId)));
        Self { inequalities: pairs.collect(), ..self }
    }

    /// Counts the variables and constants.
    pub fn count_entities(&self) -> usize {
        let atoms = self.body.iter().chain([&self.head]).map(|atom| atom.get_entities());
        let entities = atoms.chain(self.inequalities.iter().copied()).flatten();
        entities.map(|entity| entity.as_index() + 1).max().unwrap_or(0)
    }

    /// Converts `rule`, and interns its predicates in `vocabulary`.
    pub fn from_rule(rule: &Rule, vocabulary: &mut Vocabulary) -> Result<Self, PatternError> {
        let mut encoder = AtomEncoder { terms: Vec::new(), vocabulary };
        let mut pattern = Self::new(encoder.encode_atom(&rule.head)?, Vec::new());
        for literal in &rule.body {
            match literal {
                Literal::Positive(atom) => pattern.body.push(encoder.encode_atom(atom)?),
                Literal::Negative(atom) => return Err(PatternError::Negation(atom.clone())),
                Literal::Compare(left, Comparison::NotEqual, right) => {
                    let pair = [encoder.encode_term(left)?, encoder.encode_term(right)?];
                    pattern.inequalities.push(pair);
                }
                Literal::Compare(_, other, _) => return Err(PatternError::Comparison(*other)),
            }
        }
        for (term, id) in encoder.terms.into_iter().zip(0..) {
            pattern.constants.extend(term.as_constant().map(|name| (EntityId(id), name.into())));
        }
        Ok(pattern)
    }

    /// Converts ids to names. The variables are X, Y, Z, then A to W, then V26 and so on.
    pub fn to_rule(&self, vocabulary: &Vocabulary) -> Rule {
        let atoms = self.body.iter().map(|&fact| self.decode_atom(fact, vocabulary).into());
        let inequalities = self.inequalities.iter().map(|&[left, right]| {
            Literal::new_inequality(self.decode_term(left), self.decode_term(right))
        });
        Rule::new(self.decode_atom(self.head, vocabulary), atoms.chain(inequalities))
    }

    fn decode_atom(&self, fact: Fact, vocabulary: &Vocabulary) -> Atom {
        let arity = if matches!(fact, Fact::Edge(_)) { 2 } else { 1 };
        let terms = fact.get_entities().into_iter().take(arity).map(|id| self.decode_term(id));
        Atom::new(vocabulary.get_name(fact.get_predicate()), terms)
    }

    fn decode_term(&self, id: EntityId) -> Term {
        match self.constants.iter().find(|(constant, _)| *constant == id) {
            Some((_, name)) => Term::new_constant(name),
            None if id.0 < 26 => Term::new_variable(char::from(b'A' + (id.0 as u8 + 23) % 26)),
            None => Term::new_variable(format!("V{}", id.0)),
        }
    }
}

/// Assigns entity ids to terms in order of appearance. Each wildcard gets a new id.
struct AtomEncoder<'a> {
    terms: Vec<&'a Term>,
    vocabulary: &'a mut Vocabulary,
}

impl<'a> AtomEncoder<'a> {
    fn encode_term(&mut self, term: &'a Term) -> Result<EntityId, PatternError> {
        let existing_index = match term {
            Term::Variable(_) | Term::Constant(_) => self.terms.iter().position(|&t| t == term),
            Term::Wildcard => None,
            _ => return Err(PatternError::Computation(term.clone())),
        };
        let index = existing_index.unwrap_or_else(|| {
            self.terms.push(term);
            self.terms.len() - 1
        });
        Ok(EntityId(index as u32))
    }

    fn encode_atom(&mut self, atom: &'a Atom) -> Result<Fact, PatternError> {
        match &atom.terms[..] {
            [term] => {
                let class = ClassId(self.vocabulary.classes.intern(&atom.predicate));
                Ok(Fact::Type(TypeFact { entity: self.encode_term(term)?, class }))
            }
            [subject, object] => {
                let relation = RelationId(self.vocabulary.relations.intern(&atom.predicate));
                let (subject, object) = (self.encode_term(subject)?, self.encode_term(object)?);
                Ok(Fact::Edge(relation.to_forward().to_edge(subject, object)))
            }
            _ => Err(PatternError::Arity(atom.clone())),
        }
    }
}
