//! The parameters of all predicates, and the rule indices that inference uses.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use rgr_graph::{ClassId, DirectedRelation, Feature, Path, Predicate, RelationId, Rows};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize, Serializer};

use super::head::{Head, RuleSums, check_head};
use super::known_graph::KnownGraph;
use super::trie::Trie;
use crate::atom::{Atom, ConstantRule};
use crate::error::{Error, check_shape};
use crate::predicate_counts::PredicateCounts;

/// Everything that a path model stores.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelParts {
    /// The heads of the relations, indexed by id.
    pub relations: Vec<Head<Path>>,
    /// The heads of the classes, indexed by id.
    pub classes: Vec<Head<Feature>>,
    /// The training graph, if the model has constants.
    pub known_graph: Option<Arc<KnownGraph>>,
    /// The rules with constants that have a floor, with that floor, sorted by rule. They apply to
    /// unknown entities too.
    pub constant_floors: Vec<(ConstantRule, f32)>,
}

/// A rule's weights in the form that inference adds up.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CompiledRule {
    /// The general weights, then the known ones.
    pub sums: [RuleSums; 2],
    pub floor: f32,
}

pub(super) fn compile_rule<B>(head: &Head<B>, rule: usize) -> CompiledRule {
    let sums = [false, true].map(|is_known| head.get_weights(is_known).rules[rule].into());
    CompiledRule { sums, floor: head.rules[rule].floor }
}

/// The distinct bodies of all relations.
#[derive(Debug)]
pub(super) struct SharedBodies {
    pub trie: Trie,
    /// For each body, the head and the weights of every rule that has it.
    pub rules: Rows<(RelationId, CompiledRule)>,
}

/// [`ModelParts::constant_floors`] by each of their atoms. An entry has the other atom.
#[derive(Debug, Default)]
pub(super) struct FloorIndex {
    pub by_body: HashMap<Atom, Vec<(Atom, f32)>>,
    pub by_head: HashMap<Atom, Vec<(Atom, f32)>>,
    pub head_constants: RoaringBitmap,
}

/// A log-linear model over rules and entity features.
#[derive(Debug, Deserialize)]
#[serde(try_from = "ModelParts")]
pub struct PathModel {
    pub(super) parts: ModelParts,
    /// Indexed by directed relation. Built on first use, so that one query builds one trie.
    tries: Vec<OnceLock<Trie>>,
    /// Indexed by `is_forward`.
    shared_bodies: [OnceLock<SharedBodies>; 2],
    class_rules: OnceLock<HashMap<Feature, Vec<(usize, CompiledRule)>>>,
    floor_index: OnceLock<FloorIndex>,
}

impl PathModel {
    /// Checks `parts`, and builds a model of them.
    pub fn new(parts: ModelParts) -> Result<Self, Error> {
        let ModelParts { relations, classes, known_graph, constant_floors } = &parts;
        let counts = PredicateCounts { relations: relations.len(), classes: classes.len() };
        for (head, id) in relations.iter().zip((0..).map(RelationId)) {
            check_head(head, Predicate::Relation(id), counts, known_graph.is_some())?;
        }
        for (head, id) in classes.iter().zip((0..).map(ClassId)) {
            check_head(head, Predicate::Class(id), counts, known_graph.is_some())?;
        }
        let name = format_args!("constant_floors");
        match known_graph {
            Some(graph) => {
                graph.check_ids(counts).and(graph.check_rules(name, constant_floors, counts))?
            }
            None => check_shape(name, &[constant_floors.len()], &[0])?,
        }
        let tries = vec![OnceLock::new(); 2 * counts.relations];
        let (shared_bodies, class_rules, floor_index) = Default::default();
        Ok(Self { parts, tries, shared_bodies, class_rules, floor_index })
    }

    /// Returns the parameters.
    pub fn get_parts(&self) -> &ModelParts {
        &self.parts
    }

    /// Returns the ids of the entities in the heads of [`ModelParts::constant_floors`].
    pub fn get_head_constants(&self) -> &RoaringBitmap {
        &self.get_floor_index().head_constants
    }

    /// Returns the size of the model's vocabulary.
    pub fn get_predicate_counts(&self) -> PredicateCounts {
        PredicateCounts { relations: self.parts.relations.len(), classes: self.parts.classes.len() }
    }

    pub(super) fn get_head(&self, directed: DirectedRelation) -> &Head<Path> {
        &self.parts.relations[directed.get_relation().as_index()]
    }

    pub(super) fn iter_directed_relations(&self) -> impl Iterator<Item = DirectedRelation> + use<> {
        (0..self.tries.len() as u32).map(DirectedRelation)
    }

    pub(super) fn get_trie(&self, relation: DirectedRelation) -> &Trie {
        let bodies = self.get_head(relation).rules.iter().map(|rule| rule.body);
        self.tries[relation.as_index()].get_or_init(|| Trie::new(bodies, relation.is_forward()))
    }

    pub(super) fn get_shared_bodies(&self, is_forward: bool) -> &SharedBodies {
        self.shared_bodies[usize::from(is_forward)].get_or_init(|| {
            let heads = &self.parts.relations;
            let rules = heads.iter().zip(0..).flat_map(|(head, id)| {
                head.rules
                    .iter()
                    .zip(0_u32..)
                    .map(move |(rule, index)| (rule.body, RelationId(id), index))
            });
            let mut rules: Vec<_> = rules.collect();
            rules.sort_unstable();
            let groups = rules.chunk_by(|a, b| a.0 == b.0);
            let trie = Trie::new(groups.clone().map(|group| group[0].0), is_forward);
            let compile = |&(_, id, index): &(Path, RelationId, u32)| {
                (id, compile_rule(&heads[id.as_index()], index as usize))
            };
            SharedBodies { trie, rules: groups.map(|group| group.iter().map(compile)).collect() }
        })
    }

    /// The class index and the weights of every rule with this `body`.
    pub(super) fn find_class_rules(&self, body: Feature) -> &[(usize, CompiledRule)] {
        let by_body = self.class_rules.get_or_init(|| {
            let mut by_body = HashMap::<_, Vec<_>>::default();
            for (class, head) in self.parts.classes.iter().enumerate() {
                for (index, rule) in head.rules.iter().enumerate() {
                    by_body.entry(rule.body).or_default().push((class, compile_rule(head, index)));
                }
            }
            by_body
        });
        by_body.get(&body).map_or(&[], Vec::as_slice)
    }

    pub(super) fn get_floor_index(&self) -> &FloorIndex {
        self.floor_index.get_or_init(|| {
            let mut index = FloorIndex::default();
            for &(ConstantRule { head, body }, floor) in &self.parts.constant_floors {
                index.by_body.entry(body).or_default().push((head, floor));
                index.head_constants.extend(head.get_constant().map(|constant| constant.0));
                index.by_head.entry(head).or_default().push((body, floor));
            }
            index
        })
    }
}

impl Serialize for PathModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parts.serialize(serializer)
    }
}

impl TryFrom<ModelParts> for PathModel {
    type Error = Error;

    fn try_from(parts: ModelParts) -> Result<Self, Error> {
        Self::new(parts)
    }
}
