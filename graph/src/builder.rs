//! Building a graph from triples of names.

use rayon::prelude::*;

use crate::fact::{ClassId, Edge, EntityId, Predicate, RelationId, TypeFact};
use crate::facts::Facts;
use crate::graph::{Graph, Literals};
use crate::interner::Names;
use crate::literal::split_literal;
use crate::sharded_interner::{PendingNames, ShardedInterner, SortedNames};
use crate::sort::sort_parts;
use crate::vocabulary::{PredicateMap, Triple, Vocabulary, as_triple, is_type};

/// Triples that are added individually are interned in batches of this size.
const BATCH_SIZE: usize = 1 << 20;

/// Triples whose entities have no ids yet. Each thread fills its own batch.
#[derive(Debug, Default)]
pub struct TripleBatch {
    vocabulary: Vocabulary,
    predicates: Vec<Predicate>,
    /// The arguments of all facts, in order.
    entities: PendingNames,
    literal_classes: Names,
}

impl TripleBatch {
    /// Whether the batch should be passed to [`GraphBuilder::add_batches`] to bound its memory.
    pub fn is_full(&self) -> bool {
        self.predicates.len() >= BATCH_SIZE
    }

    /// Appends a fact. `is_literal` tells whether its object is an RDF literal. An object with a
    /// datatype or a language tag always is.
    #[inline]
    pub fn push(&mut self, [subject, relation, object]: Triple, is_literal: bool) {
        let is_literal = is_literal || split_literal(object).is_some();
        self.entities.push(subject, false);
        self.predicates.push(if is_type(relation) {
            if is_literal {
                self.literal_classes.intern(object);
            }
            Predicate::Class(ClassId(self.vocabulary.classes.intern(object)))
        } else {
            self.entities.push(object, is_literal);
            Predicate::Relation(RelationId(self.vocabulary.relations.intern(relation)))
        });
    }
}

/// Pairs the `predicates` of a batch with their arguments, and translates them by `map`.
fn assemble_facts(
    predicates: Vec<Predicate>,
    map: &PredicateMap,
    entity_ids: Vec<u32>,
) -> (Vec<Edge>, Vec<TypeFact>) {
    let (mut edges, mut types) = (Vec::with_capacity(predicates.len()), Vec::new());
    let mut entity_ids = entity_ids.into_iter();
    let mut take_entity = || EntityId(entity_ids.next().unwrap_or_default());
    for predicate in predicates {
        match predicate {
            Predicate::Relation(local_id) => {
                let relation = RelationId(map.relations[local_id.as_index()]);
                edges.push(Edge { subject: take_entity(), relation, object: take_entity() });
            }
            Predicate::Class(local_id) => {
                let class = ClassId(map.classes[local_id.as_index()]);
                types.push(TypeFact { entity: take_entity(), class });
            }
        }
    }
    (edges, types)
}

/// Collects triples into a [`Graph`].
#[derive(Debug, Default)]
pub struct GraphBuilder {
    pending: TripleBatch,
    entities: ShardedInterner,
    vocabulary: Vocabulary,
    literal_classes: Names,
    /// The edges and type facts of each batch, over provisional ids.
    facts: (Vec<Vec<Edge>>, Vec<Vec<TypeFact>>),
}

impl GraphBuilder {
    /// Adds a fact. Duplicates are ignored.
    pub fn add_triple(&mut self, triple: Triple) {
        self.push(triple, false);
    }

    /// Adds a fact whose object is an RDF literal.
    pub fn add_literal(&mut self, triple: Triple) {
        self.push(triple, true);
    }

    fn push(&mut self, triple: Triple, is_literal: bool) {
        self.pending.push(triple, is_literal);
        if self.pending.is_full() {
            self.flush_pending();
        }
    }

    fn flush_pending(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.add_batches(vec![pending]);
    }

    /// Adds the facts of `batches`, on all threads.
    pub fn add_batches(&mut self, batches: Vec<TripleBatch>) {
        let parts = batches.into_iter().map(|batch| {
            self.literal_classes.merge_names(&batch.literal_classes);
            (batch.entities, (batch.predicates, self.vocabulary.merge_names(&batch.vocabulary)))
        });
        let (entities, predicates): (_, Vec<_>) = parts.unzip();
        let parts = self.entities.intern_pending(entities).into_par_iter().zip(predicates);
        let facts = parts.map(|(ids, (predicates, map))| assemble_facts(predicates, &map, ids));
        self.facts.par_extend(facts);
    }

    /// Returns the graph of all added facts.
    pub fn build(mut self) -> Graph {
        self.flush_pending();
        let Self { entities, mut vocabulary, mut literal_classes, facts: (edges, types), .. } =
            self;
        let SortedNames { names, final_ids, literal_ids } = entities.into_sorted();
        let map_entity = |old: EntityId| EntityId(final_ids[old.as_index()]);
        let relation_ids = vocabulary.relations.sort_names();
        let class_ids = vocabulary.classes.sort_names();
        let edges = edges.into_par_iter().update(|edges| {
            for Edge { subject, relation, object } in edges {
                (*subject, *object) = (map_entity(*subject), map_entity(*object));
                relation.0 = relation_ids[relation.as_index()];
            }
        });
        let types = types.into_par_iter().update(|types| {
            for TypeFact { entity, class } in types {
                (*entity, class.0) = (map_entity(*entity), class_ids[class.as_index()]);
            }
        });
        let count = names.len();
        let facts = Facts::from_sorted(count, sort_parts(edges, count), sort_parts(types, count));
        literal_classes.sort_names();
        let entities = literal_ids.into_iter().map(EntityId).collect();
        Graph::new(names.into(), vocabulary, facts, Literals { entities, classes: literal_classes })
    }
}

impl<S: AsRef<str>> FromIterator<[S; 3]> for Graph {
    fn from_iter<I: IntoIterator<Item = [S; 3]>>(triples: I) -> Self {
        let mut builder = GraphBuilder::default();
        triples.into_iter().for_each(|names| builder.add_triple(as_triple(&names)));
        builder.build()
    }
}
