//! The facts that follow from rules and a graph.

use rayon::prelude::*;
use rgr_graph::{ClassId, Edge, EntityId, Fact, Graph, RelationId, TypeFact, as_triple};
use rgr_rules::Rule;

use super::evaluation::evaluate_rules;
use super::fact_set::Origin;
use super::input::BatchInput;
use super::literals::BatchLiterals;
use crate::error::Result;
use crate::options::Options;
use crate::row::{Row, with_row_type};
use crate::symbols::Symbols;
use crate::tuple::Tuple;
use crate::value::{COMPUTED_NAMES, Value, get_predicate_index};

/// Applies `rules` to `graph` up to the fixpoint, or once with [`Options::once`]. A ground rule
/// without a body adds a given fact.
///
/// ```
/// use rgr_engine::{Options, derive};
///
/// let graph = [["ann", "parent", "bob"], ["bob", "parent", "cy"]].into_iter().collect();
/// let rules = rgr_rules::parse_rules("grandparent(X, Z) :- parent(X, Y), parent(Y, Z).")?;
/// let derived = derive(&rules, &graph, &Options::default())?;
/// let facts: Vec<_> = derived.iter().map(|fact| fact.to_tuple().to_string()).collect();
/// assert_eq!(facts, ["grandparent(ann, cy)"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn derive<'a>(rules: &[Rule], graph: &'a Graph, options: &Options) -> Result<Derived<'a>> {
    let input = BatchInput::new(rules, graph)?;
    with_row_type!(input.width, R => derive_rows::<R>(input, options))
}

fn derive_rows<'a, R: Row>(input: BatchInput<'_, 'a>, options: &Options) -> Result<Derived<'a>> {
    let (graph, literals) = (input.graph, BatchLiterals::new(&input));
    let width = 1 + input.clauses.iter().map(|clause| clause.head.terms.len()).max().unwrap_or(0);
    let given = input.collect_given::<R>();
    let (mut symbols, mut shards) = evaluate_rules(input, given, options, |_, _, seen_facts| {
        let mut shard = Vec::new();
        for block in seen_facts.into_blocks() {
            let start = shard.len();
            shard.extend(block.filter(|&(_, origin)| origin != Origin::UNDERIVED));
            shard[start..].sort_unstable_by_key(|&(fact, _)| fact);
        }
        shard
    })?;
    let mut facts = shards.pop().unwrap_or_default();
    facts.extend(shards.into_iter().flatten());
    if symbols.computed.has_names() {
        let sorted = symbols.computed.sort_names();
        for (fact, _) in &mut facts {
            for cell in 1..R::WIDTH {
                if COMPUTED_NAMES.contains(&fact.get(cell)) {
                    fact.set(cell, sorted[(fact.get(cell) - COMPUTED_NAMES.start) as usize]);
                }
            }
        }
    }
    // A stable sort merges the presorted shards.
    facts.par_sort_by_key(|&(fact, _)| fact);
    let mut values = Vec::with_capacity(facts.len() * width);
    facts.iter().for_each(|(fact, _)| values.extend(fact.iter_values().take(width)));
    let origins = facts.iter().map(|&(_, origin)| origin).collect();
    Ok(Derived { graph, symbols, literals, width, values, origins })
}

/// All facts that some rule derives, including given ones, in an order that depends only on the
/// rules and the graph. In a cluster, it holds this process's shard.
pub struct Derived<'a> {
    graph: &'a Graph,
    symbols: Symbols,
    literals: BatchLiterals<'a>,
    width: usize,
    values: Vec<Value>,
    origins: Vec<Origin>,
}

impl Derived<'_> {
    /// The number of facts.
    pub fn len(&self) -> usize {
        self.origins.len()
    }

    /// Whether the rules derive nothing.
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    /// The facts.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = DerivedFact<'_>> + Clone {
        (0..self.len()).map(|index| self.get_fact(index))
    }

    /// The fact at `index` in the order of [`iter`](Self::iter).
    pub fn get(&self, index: usize) -> Option<DerivedFact<'_>> {
        (index < self.len()).then(|| self.get_fact(index))
    }

    fn get_fact(&self, index: usize) -> DerivedFact<'_> {
        let values = &self.values[index * self.width..][..self.width];
        DerivedFact { derived: self, values, origin: self.origins[index] }
    }

    /// The facts that were not given.
    pub fn iter_new_facts(&self) -> impl Iterator<Item = DerivedFact<'_>> + Clone {
        self.iter().filter(|fact| !fact.is_given())
    }
}

/// One fact of a [`Derived`].
#[derive(Clone, Copy)]
pub struct DerivedFact<'a> {
    derived: &'a Derived<'a>,
    values: &'a [Value],
    origin: Origin,
}

impl<'a> DerivedFact<'a> {
    /// The index of the first rule that derives the fact.
    pub fn get_rule_index(self) -> usize {
        self.origin.get_rule_index()
    }

    /// Whether the fact is also in the graph, or stated among the rules.
    pub fn is_given(self) -> bool {
        self.origin.is_given()
    }

    /// The fact with its names resolved.
    pub fn to_tuple(self) -> Tuple<'a> {
        Tuple::new(&self.derived.symbols, self.values).with_literals(&self.derived.literals)
    }

    /// The fact over the graph's ids, if it has one or two arguments and the graph has its names.
    pub fn to_fact(self) -> Option<Fact> {
        let Derived { graph, symbols, .. } = self.derived;
        if symbols.encoding != Default::default() {
            return graph.find_fact(as_triple(&self.to_tuple().to_triple()?));
        }
        // Entities keep their ids, and the predicates start with the relations and the classes.
        let (vocabulary, predicate) = (graph.get_vocabulary(), get_predicate_index(self.values[0]));
        let entity = |cell: usize| {
            let id = self.values[cell];
            (id < graph.get_entities().len() as Value).then_some(EntityId(id as u32))
        };
        match predicate.checked_sub(vocabulary.relations.len()) {
            None => {
                let relation = RelationId(predicate as u32);
                Some(Fact::Edge(Edge { subject: entity(1)?, relation, object: entity(2)? }))
            }
            Some(class) if class < vocabulary.classes.len() => {
                Some(Fact::Type(TypeFact { entity: entity(1)?, class: ClassId(class as u32) }))
            }
            Some(_) => None,
        }
    }
}
