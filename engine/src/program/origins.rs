//! Where the names in each column of a predicate come from.
//!
//! The entity `2` of a table and the count `2` are one name, because joins go by name. Whether the
//! object of a derived fact is a literal therefore depends on the rules that fill its column.

use foldhash::{HashMap, HashSet};
use rgr_graph::{TermValue, infer_datatype, is_resource, is_type};
use rgr_rules::{Atom, Comparison, Term};

use super::clause::{Clause, Expression, HeadKind, Operand, VariableSet};
use crate::symbols::Symbols;
use crate::value::Value;

/// A predicate and an argument index.
type Column = (Value, usize);

/// A bit set of the constants below.
type Origins = u8;

/// The result of arithmetic or of an aggregate.
const COMPUTED: Origins = 1;
/// A constant of a rule.
const CONSTANT: Origins = 2;
/// The object of a given fact that is a literal.
const GIVEN_LITERAL: Origins = 4;

/// How the given facts use names.
pub trait GivenNames {
    /// Whether `name` is a literal in some given fact.
    fn is_literal(&self, name: Value) -> bool;

    /// Whether `name` is an argument of some given fact.
    fn is_given(&self, name: Value) -> bool;
}

/// Whether a constant `object` in a rule's head is a string or a number of RDF: `predicate` is an
/// IRI, and `object` is neither an IRI nor a blank node.
fn is_rdf_constant(predicate: &str, object: &str) -> bool {
    let can_be_literal = || object.starts_with('"') || infer_datatype(object).is_some();
    is_resource(predicate) && !is_type(predicate) && can_be_literal()
}

/// Whether the ground `atom` is a triple whose object satisfies [`is_rdf_constant`].
pub fn has_rdf_constant(atom: &Atom) -> bool {
    matches!(&atom.terms[..], [_, Term::Constant(object)] if is_rdf_constant(&atom.predicate, object))
}

/// The origins of each column that has any.
#[derive(Debug, Default)]
pub struct ColumnOrigins(HashMap<Column, Origins>);

impl ColumnOrigins {
    /// `literal_relations` are the predicates that have a given fact with a literal object.
    pub fn new<'a>(
        clauses: impl Iterator<Item = &'a Clause> + Clone,
        literal_relations: impl Iterator<Item = Value>,
    ) -> Self {
        let mut pending = Vec::from_iter(literal_relations.map(|it| ((it, 1), GIVEN_LITERAL)));
        for clause in clauses.clone() {
            let columns = (0..clause.head.terms.len()).map(|index| (clause.head.predicate, index));
            let origins = columns.map(|column| (column, trace_argument(clause, column.1).0));
            pending.extend(origins.filter(|&(_, origins)| origins != 0));
        }
        let mut targets = HashMap::<Column, HashSet<Column>>::default();
        for clause in clauses.take_while(|_| !pending.is_empty()) {
            for index in 0..clause.head.terms.len() {
                let (_, variables) = trace_argument(clause, index);
                for atom in clause.iter_positive() {
                    let terms = atom.terms.iter().enumerate();
                    for (source, _) in terms.filter(|(_, it)| it.get_variables() & variables != 0) {
                        let target = (clause.head.predicate, index);
                        targets.entry((atom.predicate, source)).or_default().insert(target);
                    }
                }
            }
        }
        let mut columns = HashMap::<Column, Origins>::default();
        while let Some((column, origins)) = pending.pop() {
            let known = columns.entry(column).or_default();
            if origins & !*known != 0 {
                *known |= origins;
                pending.extend(targets.get(&column).into_iter().flatten().map(|&it| (it, origins)));
            }
        }
        Self(columns)
    }

    /// Whether no column has an origin, so that no derived object is a literal.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the object of the derived fact `predicate(_, object)` is a literal.
    pub fn is_literal_object(
        &self,
        predicate: Value,
        object: Value,
        symbols: &Symbols,
        given: &impl GivenNames,
    ) -> bool {
        let Some(&origins) = self.0.get(&(predicate, 1)) else { return false };
        let has_value = || TermValue::from_name(&symbols.get_name(object)).has_value();
        let is_literal_constant = || {
            let (predicate, name) =
                (symbols.get_predicate_name(predicate), symbols.get_name(object));
            (has_value() || is_rdf_constant(predicate, &name))
                && (given.is_literal(object) || !given.is_given(object))
        };
        (origins & GIVEN_LITERAL != 0 && given.is_literal(object))
            || (origins & COMPUTED != 0 && has_value())
            || (origins & CONSTANT != 0 && is_literal_constant())
    }
}

/// Returns the origins that `clause` itself gives the head's argument at `index`, and the variables
/// whose values are copied to it.
fn trace_argument(clause: &Clause, index: usize) -> (Origins, VariableSet) {
    let term = clause.head.terms[index];
    let mut origins = match (clause.head.kind, term) {
        (HeadKind::Aggregate(folds), _) if folds[index].is_some() => COMPUTED,
        (_, Operand::Constant(_)) => CONSTANT,
        _ => 0,
    };
    let (mut variables, mut previous) = (term.get_variables(), 0);
    while std::mem::replace(&mut previous, variables) != variables {
        for condition in clause.conditions.iter().filter(|it| it.comparison == Comparison::Equal) {
            let (left, right) = (&condition.left, &condition.right);
            for (target, source) in [(left, right), (right, left)] {
                match source {
                    _ if target.as_variable().is_none() => {}
                    _ if target.get_variables() & variables == 0 => {}
                    Expression::Operand(Operand::Variable(_)) => {
                        variables |= source.get_variables()
                    }
                    // A variable of an atom takes its name from a fact.
                    _ if target.get_variables() & clause.get_positive_variables() != 0 => {}
                    Expression::Operand(Operand::Constant(_)) => origins |= CONSTANT,
                    Expression::Binary(..) => origins |= COMPUTED,
                }
            }
        }
    }
    (origins, variables)
}
