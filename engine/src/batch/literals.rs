//! The literals among the objects of a batch evaluation's facts.

use foldhash::HashSet;
use rgr_graph::Graph;

use super::input::BatchInput;
use crate::program::{ColumnOrigins, GivenNames, get_ground_arguments, has_rdf_constant};
use crate::symbols::Symbols;
use crate::tuple::LiteralLookup;
use crate::value::Value;

pub struct BatchLiterals<'a> {
    graph: &'a Graph,
    origins: ColumnOrigins,
    /// The arguments of the facts among the rules that are entities.
    stated_entities: HashSet<Value>,
    /// Those that are literals.
    stated_literals: HashSet<Value>,
}

impl<'a> BatchLiterals<'a> {
    pub fn new(input: &BatchInput<'_, 'a>) -> Self {
        let (mut stated_entities, mut stated_literals) = (HashSet::default(), HashSet::default());
        let (mut clauses, mut relations) = (Vec::new(), Vec::new());
        for (rule, clause) in input.rules.iter().zip(&input.clauses) {
            if get_ground_arguments(rule).is_none() {
                clauses.push(clause);
                continue;
            }
            let mut arguments = clause.head.terms.iter().filter_map(|term| term.as_constant());
            if has_rdf_constant(&rule.head) {
                stated_literals.extend(arguments.next_back());
                relations.push(clause.head.predicate);
            }
            stated_entities.extend(arguments);
        }
        let origins = ColumnOrigins::new(clauses.into_iter(), relations.into_iter());
        Self { graph: input.graph, origins, stated_entities, stated_literals }
    }
}

impl GivenNames for (&BatchLiterals<'_>, &Symbols) {
    fn is_literal(&self, name: Value) -> bool {
        self.0.stated_literals.contains(&name)
    }

    fn is_given(&self, name: Value) -> bool {
        let (literals, symbols) = self;
        literals.stated_entities.contains(&name)
            || literals.graph.get_entities().find_id(&symbols.get_name(name)).is_some()
    }
}

impl LiteralLookup for BatchLiterals<'_> {
    fn has_literal_object(&self, symbols: &Symbols, fact: &[Value]) -> bool {
        let &[predicate, _, object] = fact else {
            return self.graph.is_literal(symbols.get_predicate_name(fact[0]));
        };
        self.graph.is_literal(&symbols.get_name(object))
            || self.origins.is_literal_object(predicate, object, symbols, &(self, symbols))
    }
}
