//! The encoding of rules and a graph as clauses and facts over values.

use rgr_graph::{Graph, TYPE};
use rgr_rules::Rule;

use crate::error::Error;
use crate::program::{Clause, StorageRequirements, get_ground_arguments, lower_rule};
use crate::row::{Row, RowWidth};
use crate::symbols::{EncodedVocabulary, Encoding, Symbols, ValueScope};
use crate::value::{Value, get_predicate_index};

pub struct BatchInput<'r, 'a> {
    pub rules: &'r [Rule],
    pub graph: &'a Graph,
    pub symbols: Symbols,
    pub width: RowWidth,
    /// A clause for each rule.
    pub clauses: Vec<Clause>,
    vocabulary: EncodedVocabulary,
}

/// The distinct facts of the graph and of the rules without a body.
pub struct GivenFacts<R> {
    pub facts: Vec<R>,
    /// The fact count of each predicate.
    pub sizes: Vec<u64>,
}

impl<'r, 'a> BatchInput<'r, 'a> {
    pub fn new(rules: &'r [Rule], graph: &'a Graph) -> Result<Self, Error> {
        let mut storage = StorageRequirements::default();
        rules.iter().for_each(|rule| storage.add_rule(rule));
        let StorageRequirements { large_values: inline_integers, reified_types, .. } = storage;
        let encoding = Encoding { inline_integers, reified_types };
        let mut symbols = Symbols::new(encoding, graph.get_entities().clone());
        symbols.scope = ValueScope::Batch;
        let vocabulary = symbols.intern_vocabulary(graph.get_vocabulary());
        let mut clauses = Vec::with_capacity(rules.len());
        for (index, rule) in rules.iter().enumerate() {
            let clause = lower_rule(rule, &mut symbols);
            clauses.push(clause.map_err(|kind| kind.into_error(Some(index), rule))?);
        }
        let width = storage.get_row_width();
        Ok(Self { rules, graph, symbols, width, clauses, vocabulary })
    }

    /// Whether the rule at `index` is a ground fact.
    pub fn is_fact(&self, index: usize) -> bool {
        get_ground_arguments(&self.rules[index]).is_some()
    }

    pub fn collect_given<R: Row>(&self) -> GivenFacts<R> {
        let EncodedVocabulary { relations, classes } = &self.vocabulary;
        let (names, facts) = (self.graph.get_entities(), self.graph.get_facts());
        let remapped: Vec<Value> = match self.symbols.encoding.inline_integers {
            true => names.iter().filter_map(|name| self.symbols.find_name(name)).collect(),
            false => Vec::new(),
        };
        let value = |id: u32| remapped.get(id as usize).copied().unwrap_or(id.into());
        let mut given = Vec::with_capacity(facts.len());
        for (rule, Clause { head, .. }) in self.rules.iter().zip(&self.clauses) {
            let name = rule.head.predicate.as_str();
            let in_graph = match get_ground_arguments(rule).as_deref() {
                None => continue,
                Some(&[member]) => self.graph.contains([member, TYPE, name]),
                Some(&[subject, object]) => self.graph.contains([subject, name, object]),
                Some(_) => false,
            };
            let fact =
                R::new(head.predicate, head.terms.iter().filter_map(|term| term.as_constant()));
            given.extend((!in_graph).then_some(fact));
        }
        given.sort_unstable();
        given.dedup();
        given.extend(facts.get_edges().iter().map(|edge| {
            R::new(relations[edge.relation.as_index()], [edge.subject.0, edge.object.0].map(value))
        }));
        given.extend(facts.get_type_facts().iter().map(|type_fact| {
            let (predicate, class) = classes[type_fact.class.as_index()];
            R::new(predicate, [value(type_fact.entity.0), class.unwrap_or(0)])
        }));
        let mut sizes = vec![0; self.symbols.get_predicate_count()];
        given.iter().for_each(|fact| sizes[get_predicate_index(fact.get(0))] += 1);
        GivenFacts { facts: given, sizes }
    }
}
