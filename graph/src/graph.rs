//! Facts together with their names.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use crate::fact::{ClassId, Edge, EntityId, Fact, Predicate, RelationId, TypeFact};
use crate::facts::{Facts, set_membership};
use crate::interner::Names;
use crate::vocabulary::{PredicateMap, TYPE, Triple, Vocabulary, is_type};

/// The names that are RDF literals.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Literals {
    /// The sorted entities that occur only as literals.
    pub entities: Vec<EntityId>,
    /// The classes that occur as literals, as in `:ann a "Person"`.
    pub classes: Names,
}

/// A knowledge graph. When it is built, ids follow the byte order of the names, so they do not
/// depend on the order of the input.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    entities: Arc<Names>,
    vocabulary: Vocabulary,
    facts: Facts,
    literals: Literals,
    /// Maps an entity id to its occurrences in `facts`. Computed on first use, then maintained.
    reference_counts: OnceLock<Vec<usize>>,
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        (&self.entities, &self.vocabulary, &self.facts, &self.literals)
            == (&other.entities, &other.vocabulary, &other.facts, &other.literals)
    }
}

impl Graph {
    pub(crate) fn new(
        entities: Arc<Names>,
        vocabulary: Vocabulary,
        facts: Facts,
        literals: Literals,
    ) -> Self {
        Self { entities, vocabulary, facts, literals, reference_counts: OnceLock::new() }
    }

    /// Returns the names of the entities.
    pub fn get_entities(&self) -> &Names {
        &self.entities
    }

    /// Returns the names of the predicates.
    pub fn get_vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// Returns the facts, over ids.
    pub fn get_facts(&self) -> &Facts {
        &self.facts
    }

    /// Iterates over the facts, by name.
    pub fn iter_triples(&self) -> impl Iterator<Item = Triple<'_>> {
        self.facts.iter().map(|fact| self.get_triple(fact))
    }

    /// Returns the names of `fact`, whose ids must be this graph's.
    pub fn get_triple(&self, fact: Fact) -> Triple<'_> {
        let [first, last] = fact.get_entities().map(|entity| self.entities.get_name(entity.0));
        let predicate = self.vocabulary.get_name(fact.get_predicate());
        match fact {
            Fact::Edge(_) => [first, predicate, last],
            Fact::Type(_) => [first, TYPE, predicate],
        }
    }

    /// Returns the ids of a triple if all its names have one. The fact need not be in the graph.
    pub fn find_fact(&self, [subject, relation, object]: Triple) -> Option<Fact> {
        let subject = EntityId(self.entities.find_id(subject)?);
        Some(if is_type(relation) {
            let class = ClassId(self.vocabulary.classes.find_id(object)?);
            Fact::Type(TypeFact { entity: subject, class })
        } else {
            let relation = RelationId(self.vocabulary.relations.find_id(relation)?);
            Fact::Edge(Edge { subject, relation, object: EntityId(self.entities.find_id(object)?) })
        })
    }

    /// Whether `triple` is a fact of the graph.
    pub fn contains(&self, triple: Triple) -> bool {
        self.find_fact(triple).is_some_and(|fact| self.facts.contains(fact))
    }

    /// Returns a graph of `facts` that shares this graph's names and ids.
    pub fn with_facts(&self, facts: impl IntoIterator<Item = Fact>) -> Self {
        let facts = Facts::new(self.entities.len(), facts);
        Self::new(self.entities.clone(), self.vocabulary.clone(), facts, self.literals.clone())
    }

    /// Returns the graph of the facts that `keep` accepts. Unused names are dropped, so ids change.
    pub fn filter_facts(&self, keep: impl Fn(Fact) -> bool + Sync) -> Self {
        fn select_names(names: &Names, is_used: &[bool]) -> (Names, Vec<u32>) {
            let ids = (0..names.len() as u32).filter(|&id| is_used[id as usize]);
            Names::build_sorted(ids.collect(), |id| names.get_name(id))
        }
        let facts = self.facts.filter_facts(keep);
        let Vocabulary { relations, classes } = &self.vocabulary;
        let [mut has_entity, mut has_relation, mut has_class] =
            [&*self.entities, relations, classes].map(|names| vec![false; names.len()]);
        for fact in facts.iter() {
            fact.get_entities().iter().for_each(|entity| has_entity[entity.as_index()] = true);
            match fact.get_predicate() {
                Predicate::Relation(relation) => has_relation[relation.as_index()] = true,
                Predicate::Class(class) => has_class[class.as_index()] = true,
            }
        }
        let (entities, entity_ids) = select_names(&self.entities, &has_entity);
        let (relations, relation_ids) = select_names(relations, &has_relation);
        let (classes, class_ids) = select_names(classes, &has_class);
        let map_entity = |old: EntityId| EntityId(entity_ids[old.as_index()]);
        let literals =
            self.literals.entities.iter().filter(|literal| has_entity[literal.as_index()]);
        let mut literals: Vec<_> = literals.copied().map(map_entity).collect();
        literals.sort_unstable();
        let literals = Literals { entities: literals, classes: self.literals.classes.clone() };
        let predicates = PredicateMap { relations: relation_ids, classes: class_ids };
        let facts = facts.map_ids(&predicates, entities.len(), map_entity);
        Self::new(entities.into(), Vocabulary { relations, classes }, facts, literals)
    }

    /// Whether `name` is an RDF literal.
    pub fn is_literal(&self, name: &str) -> bool {
        match self.entities.find_id(name) {
            Some(id) => self.is_literal_id(EntityId(id)),
            None => self.literals.classes.find_id(name).is_some(),
        }
    }

    /// Whether the object or the class of `fact`, whose ids must be this graph's, is an RDF literal.
    pub fn has_literal_object(&self, fact: Fact) -> bool {
        match fact {
            Fact::Edge(edge) => self.is_literal_id(edge.object),
            Fact::Type(_) if self.literals.classes.is_empty() => false,
            Fact::Type(_) => self.literals.classes.find_id(self.get_triple(fact)[2]).is_some(),
        }
    }

    pub(crate) fn is_literal_id(&self, entity: EntityId) -> bool {
        self.literals.entities.binary_search(&entity).is_ok()
    }

    /// Iterates over the names of the entities that are RDF literals.
    pub fn iter_literals(&self) -> impl ExactSizeIterator<Item = &str> {
        self.literals.entities.iter().map(|literal| self.entities.get_name(literal.0))
    }

    /// Returns a model's input: a literal such as `true` would link all entities that have it.
    pub fn without_literals(&self) -> Cow<'_, Self> {
        if self.literals.entities.is_empty() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(self.filter_facts(|fact| !self.is_literal_id(fact.get_entities()[1])))
    }

    /// Returns the id of the entity with this `name`. A new one has no facts.
    pub fn add_entity(&mut self, name: &str) -> EntityId {
        let existing = self.entities.find_id(name);
        let id = existing.unwrap_or_else(|| Arc::make_mut(&mut self.entities).intern(name));
        self.facts.grow_to(self.entities.len());
        EntityId(id)
    }

    /// Inserts a fact, shifting all later ones. Returns its ids unless it was already present.
    pub fn insert(&mut self, [subject, relation, object]: Triple) -> Option<Fact> {
        let entities = Arc::make_mut(&mut self.entities);
        let Vocabulary { relations, classes } = &mut self.vocabulary;
        let subject = EntityId(entities.intern(subject));
        let fact = if is_type(relation) {
            Fact::Type(TypeFact { entity: subject, class: ClassId(classes.intern(object)) })
        } else {
            let relation = RelationId(relations.intern(relation));
            Fact::Edge(Edge { subject, relation, object: EntityId(entities.intern(object)) })
        };
        self.set_fact(fact, true)
    }

    /// Removes a fact, and returns its ids if it was present. Its names keep their ids.
    pub fn remove(&mut self, triple: Triple) -> Option<Fact> {
        self.set_fact(self.find_fact(triple)?, false)
    }

    fn set_fact(&mut self, fact: Fact, is_present: bool) -> Option<Fact> {
        let has_changed = self.facts.set_fact(fact, is_present);
        if has_changed && let Some(counts) = self.reference_counts.get_mut() {
            counts.resize(self.entities.len(), 0);
            for index in fact.get_entities().map(EntityId::as_index) {
                counts[index] = if is_present { counts[index] + 1 } else { counts[index] - 1 };
            }
        }
        has_changed.then_some(fact)
    }

    /// Counts the occurrences of `entity` in [`Fact::get_entities`] over all facts. The first call
    /// scans the facts. Later calls take constant time, also after insertions and removals.
    pub fn count_references(&self, entity: EntityId) -> usize {
        let counts = self.reference_counts.get_or_init(|| {
            let mut counts = vec![0; self.entities.len()];
            let entities = self.facts.iter().flat_map(Fact::get_entities);
            entities.for_each(|entity| counts[entity.as_index()] += 1);
            counts
        });
        counts.get(entity.as_index()).copied().unwrap_or(0)
    }

    /// Frees the id and name of `entity` if no fact references it, and returns whether it did.
    pub fn release_unused_entity(&mut self, entity: EntityId) -> bool {
        let exists = entity.as_index() < self.entities.len() && !self.entities.is_vacant(entity.0);
        let is_unused = exists && self.count_references(entity) == 0;
        if is_unused {
            Arc::make_mut(&mut self.entities).remove(entity.0);
            set_membership(&mut self.literals.entities, entity, false);
        }
        is_unused
    }

    /// Returns this graph with the predicate ids of `reference`. Other predicates get higher ids.
    pub fn align_vocabulary(&self, reference: &Vocabulary) -> Self {
        let mut vocabulary = reference.clone();
        let map = vocabulary.merge_names(&self.vocabulary);
        let is_identity = |ids: &[u32]| ids.iter().copied().eq(0..ids.len() as u32);
        let facts = match is_identity(&map.relations) && is_identity(&map.classes) {
            true => self.facts.clone(),
            false => self.facts.map_ids(&map, self.facts.get_entity_count(), |entity| entity),
        };
        Self::new(self.entities.clone(), vocabulary, facts, self.literals.clone())
    }
}
