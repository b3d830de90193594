//! Path models with random weights, floors, rules with constants and denial rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::Rng;
use rgr::{Model, Triple};
use rgr_bridge::Network;
use rgr_gnn::path::{
    ArgumentWeights, FeatureWeight, Head, HeadRule, HeadWeights, KnownGraph, ModelParts, PathModel,
    RuleWeight,
};
use rgr_gnn::{Atom, ConstantRule, EntityFeature};
use rgr_graph::{ClassId, DirectedRelation, EntityId, Fact, Feature, Path, RelationId, TypeFact};
use rgr_tensor::{SeededRng, create_rng};

use crate::random::{
    CLASSES, RELATIONS, build_model, enumerate_facts, generate_facts, use_current_thread_only,
};

/// The entities that a model with constants knows. The graphs of the tests lack `g` and `h`, and
/// have the unknown entities `e` and `f`.
pub const KNOWN_ENTITIES: [&str; 6] = ["a", "b", "c", "d", "g", "h"];

/// The optional families of terms.
#[derive(Clone, Copy, Debug)]
pub struct Families {
    pub has_constants: bool,
    pub has_conflicts: bool,
}

/// The inputs of a model's rules with constants. Its constants are indices of [`KNOWN_ENTITIES`].
#[derive(Clone, Debug, Default)]
pub struct TrainingInputs {
    pub facts: Vec<Triple<'static>>,
    pub stated_rules: Vec<(ConstantRule, f32)>,
}

fn generate_relation(rng: &mut SeededRng) -> DirectedRelation {
    DirectedRelation(rng.random_range(0..6))
}

fn generate_class(rng: &mut SeededRng) -> ClassId {
    ClassId(rng.random_range(0..3))
}

pub fn list_entity_features() -> impl Iterator<Item = EntityFeature> {
    let relations = (0..6).map(|id| EntityFeature::Relation(DirectedRelation(id)));
    relations.chain((0..3).map(|id| EntityFeature::Class(ClassId(id))))
}

/// A weight from 0 to `max` with this `probability`, and else 0.
fn generate_weight(rng: &mut SeededRng, probability: f64, max: f32) -> f32 {
    if rng.random_bool(probability) { rng.random_range(0.0..max) } else { 0.0 }
}

fn generate_argument(rng: &mut SeededRng, denial_rate: f64) -> ArgumentWeights {
    let features = Vec::from_iter(list_entity_features().map(|feature| {
        let generate_lane =
            |()| generate_weight(rng, 0.45, 0.4) - generate_weight(rng, denial_rate / 4.0, 1.0);
        FeatureWeight { feature, weights: [(); 2].map(generate_lane) }
    }));
    ArgumentWeights {
        features: features.into_iter().filter(|it| it.weights != [0.0; 2]).collect(),
        degrees: [(); 4].map(|()| rng.random_range(-0.6..0.3)),
        constants: [(); 2].map(|()| generate_weight(rng, 0.8, 0.7)),
    }
}

fn generate_weights(
    rng: &mut SeededRng,
    arity: usize,
    rule_count: usize,
    has_conflicts: bool,
) -> HeadWeights {
    let denial_rate = if has_conflicts { 0.4 } else { 0.0 };
    let pair_rate = if arity == 2 { denial_rate } else { 0.0 };
    let rules = (0..rule_count).map(|_| RuleWeight {
        weight: rng.random_range(-2.0..4.0_f32).exp(),
        boost: generate_weight(rng, 0.33, 0.5),
    });
    let rules = rules.collect();
    let mut disjoint = Vec::new();
    for id in 0..6 {
        if rng.random_bool(pair_rate) {
            disjoint.push((DirectedRelation(id), generate_weight(rng, 0.7, 3.0)));
        }
    }
    HeadWeights {
        rules,
        disjoint,
        bias: rng.random_range(-5.0..-2.0),
        scale: rng.random_range(0.5..1.5),
        arguments: (0..arity).map(|_| generate_argument(rng, denial_rate)).collect(),
        irreflexive: generate_weight(rng, 2.0 * pair_rate, 4.0),
        disjoint_default: generate_weight(rng, pair_rate, 1.0),
    }
}

/// A head without the rules whose body `contains_head`, which are never mined.
fn generate_head<B: Ord>(
    rng: &mut SeededRng,
    arity: usize,
    Families { has_constants, has_conflicts }: Families,
    generate_body: impl Fn(&mut SeededRng) -> B,
    contains_head: impl Fn(&B) -> bool,
) -> Head<B> {
    let floors = (0..14).map(|_| (generate_body(rng), generate_weight(rng, 0.2, 1.0)));
    let floors = BTreeMap::from_iter(floors).into_iter().filter(|(body, _)| !contains_head(body));
    let rules: Vec<_> = floors.map(|(body, floor)| HeadRule { body, floor }).collect();
    let mut generate_set = || generate_weights(rng, arity, rules.len(), has_conflicts);
    Head { general: generate_set(), known: has_constants.then(generate_set), rules }
}

/// Up to `count` sorted rules with constants, each with a weight from 0.2 to 1.
fn generate_constant_rules(rng: &mut SeededRng, count: usize) -> Vec<(ConstantRule, f32)> {
    let generate_atom = |rng: &mut SeededRng| match rng.random_range(0..5) {
        0 => Atom::Feature(EntityFeature::Class(generate_class(rng))),
        1 => Atom::Feature(EntityFeature::Relation(generate_relation(rng))),
        _ => Atom::Neighbour(generate_relation(rng), EntityId(rng.random_range(0..6))),
    };
    let rules = (0..count).map(|_| {
        let rule = ConstantRule { head: generate_atom(rng), body: generate_atom(rng) };
        (rule, rng.random_range(0.2..1.0))
    });
    Vec::from_iter(BTreeMap::from_iter(rules.filter(|(rule, _)| rule.is_well_formed())))
}

fn convert_to_known_fact([subject, relation, object]: Triple) -> Fact {
    let find_id =
        |names: &[&str], name| names.iter().position(|&it| it == name).map(|id| id as u32);
    let find_entity = |name| EntityId(find_id(&KNOWN_ENTITIES, name).unwrap());
    let entity = find_entity(subject);
    match find_id(&RELATIONS, relation) {
        Some(id) => Fact::Edge(RelationId(id).to_forward().to_edge(entity, find_entity(object))),
        None => Fact::Type(TypeFact { entity, class: ClassId(find_id(&CLASSES, object).unwrap()) }),
    }
}

/// A path model with these `families`, and the inputs of its rules with constants.
pub fn generate_path_variant(rng: &mut SeededRng, families: Families) -> (Model, TrainingInputs) {
    let generate_path = |rng: &mut SeededRng| {
        let steps = (0..rng.random_range(1..=4)).map(|_| generate_relation(rng));
        Path::try_from(Vec::from_iter(steps)).unwrap()
    };
    let generate_feature = |rng: &mut SeededRng| match rng.random_range(0..4) {
        0 => Feature::Class(generate_class(rng)),
        1 => Feature::Relation(generate_relation(rng)),
        2 => Feature::Classes(ClassId(rng.random_range(0..2)), ClassId(2)),
        _ => Feature::Neighbour(generate_relation(rng), generate_class(rng)),
    };
    let relations = [0, 1, 2].map(RelationId).map(|id| {
        let contains_head = |path: &Path| path.get_relations() == [id.to_forward()];
        generate_head(rng, 2, families, generate_path, contains_head)
    });
    let classes = [0, 1, 2].map(ClassId).map(|id| {
        let contains_head = |body: &Feature| match *body {
            Feature::Class(class) => class == id,
            Feature::Classes(first, second) => first == id || second == id,
            _ => false,
        };
        generate_head(rng, 1, families, generate_feature, contains_head)
    });
    let mut parts =
        ModelParts { relations: relations.into(), classes: classes.into(), ..Default::default() };
    let mut inputs = TrainingInputs::default();
    if families.has_constants {
        let density = rng.random_range(0.1..0.35);
        inputs.facts = enumerate_facts(&KNOWN_ENTITIES);
        inputs.facts.retain(|_| rng.random_bool(density));
        inputs.stated_rules = generate_constant_rules(rng, 10);
        let (names, facts) = (
            KNOWN_ENTITIES.into_iter().collect(),
            inputs.facts.iter().copied().map(convert_to_known_fact),
        );
        let graph = KnownGraph::new(names, facts, inputs.stated_rules.clone()).unwrap();
        parts.known_graph = Some(Arc::new(graph));
        parts.constant_floors = generate_constant_rules(rng, 10);
    }
    (build_model(Network::Path(PathModel::new(parts).unwrap().into()), 0.5), inputs)
}

/// A random path model with a random graph.
pub struct PathCase {
    /// It trusts names, since a random graph is unrelated to its training graph.
    pub model: Model,
    pub families: Families,
    pub inputs: TrainingInputs,
    pub facts: Vec<Triple<'static>>,
}

/// Runs a test on `case_count` seeded cases of each combination of families.
pub fn run_for_path_variants(case_count: u64, mut test: impl FnMut(&PathCase, &mut SeededRng)) {
    use_current_thread_only();
    for (seed, variant) in (0..case_count).flat_map(|seed| (0..4).map(move |it| (seed, it))) {
        let families = Families { has_constants: variant >= 2, has_conflicts: variant % 2 == 1 };
        println!("seed {seed}, {families:?}");
        let mut rng = create_rng(seed, 2 + variant);
        let (model, inputs) = generate_path_variant(&mut rng, families);
        let mut facts = generate_facts(&mut rng);
        // Some training facts are in the graph, and in half of the cases no unknown entity is.
        let is_visible = |fact: &&Triple| !fact.contains(&"g") && !fact.contains(&"h");
        facts.extend(inputs.facts.iter().filter(is_visible).filter(|_| rng.random_bool(0.3)));
        if families.has_constants && seed % 2 == 0 {
            facts.retain(|fact| !fact.contains(&"e") && !fact.contains(&"f"));
        }
        facts.sort_unstable();
        facts.dedup();
        test(&PathCase { model: model.with_trusted_names(), families, inputs, facts }, &mut rng);
    }
}
