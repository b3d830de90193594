//! Skewed graphs of any size. Their degrees do not depend on the size.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rgr_tensor::{SeededRng, create_rng};

/// The relation that forms a forest.
pub const HIERARCHY: &str = "part_of";
const FACTS_PER_ENTITY: usize = 10;
/// The cap on an entity's sampling weight, which is Pareto-distributed with shape 1.5.
const MAX_WEIGHT: f64 = 300.0;
const RELATION_COUNT: f64 = 20.0;
const CLASS_COUNT: usize = 10;

type Fact = (usize, String, usize);

/// Hashes `entity`, so that name order has no locality, as in a real export.
fn format_name(entity: usize) -> String {
    format!("/m/{:08x}", (entity as u32).wrapping_mul(0x9E37_79B1))
}

/// Generates random facts, and the consequences of three rules, each with probability 0.8.
fn generate_facts(count: usize, random: &mut SeededRng) -> Vec<Fact> {
    let entity_count = count / FACTS_PER_ENTITY;
    let sample_weight = |_| random.random::<f64>().powf(-1.0 / 1.5).min(MAX_WEIGHT) as usize;
    let weights: Vec<_> = (0..entity_count).map(sample_weight).collect();
    let population: Vec<_> =
        (0..entity_count).flat_map(|entity| vec![entity; weights[entity]]).collect();
    let sample_entity = |random: &mut SeededRng| *population.choose(random).unwrap_or(&0);
    // Trees of 64 entities, in which a parent's offset is half its child's.
    let get_parent =
        |entity: usize| (!entity.is_multiple_of(64)).then_some(entity / 64 * 64 + entity % 64 / 2);
    let mut facts: Vec<Fact> = (0..entity_count)
        .filter_map(|entity| Some((entity, HIERARCHY.into(), get_parent(entity)?)))
        .collect();
    while facts.len() < count - entity_count {
        let (subject, object) = (sample_entity(random), sample_entity(random));
        let relation = (RELATION_COUNT + 1.0).powf(random.random()) as usize;
        facts.push((subject, format!("r{relation}"), object));
        let implied = match relation {
            2 => Some((object, "inverse".into(), subject)),
            3 => get_parent(object).map(|parent| (subject, "wider".into(), parent)),
            4 => get_parent(subject).zip(get_parent(object)).map(|(a, b)| (a, "widest".into(), b)),
            _ => None,
        };
        facts.extend(implied.filter(|_| random.random_bool(0.8)));
    }
    facts
}

/// Writes `train.txt` with about `count` facts and `hub_degree` more edges to one entity,
/// `test.txt` with `count / 1000` facts, and the same graph as KENN's node tables.
pub fn write_dataset(directory: &Path, count: usize, hub_degree: usize) -> io::Result<()> {
    let (mut random, entity_count) = (create_rng(0, 0), count / FACTS_PER_ENTITY);
    let mut facts = generate_facts(count, &mut random);
    facts.extend((1..=hub_degree).map(|member| (member, "r1".into(), 0)));
    facts.shuffle(&mut random);
    std::fs::create_dir_all(directory.join("nodes"))?;
    let create_file = |name: &str| File::create(directory.join(name)).map(BufWriter::new);
    let (mut train, mut test) = (create_file("train.txt")?, create_file("test.txt")?);
    let (mut edges, mut labels) =
        (create_file("nodes/edges.tsv")?, create_file("nodes/labels.tsv")?);
    let mut features = create_file("nodes/features.tsv")?;
    for (index, (subject, relation, object)) in facts.iter().enumerate() {
        let (subject, object) = (format_name(*subject), format_name(*object));
        let split_file = if index < count / 1000 { &mut test } else { &mut train };
        writeln!(split_file, "{subject}\t{relation}\t{object}")?;
        let edge_type = if relation == HIERARCHY { relation } else { "link" };
        writeln!(edges, "{subject}\t{edge_type}\t{object}")?;
    }
    for entity in 0..entity_count.max(hub_degree + 1) {
        let name = format_name(entity);
        let mut sample_class = || {
            let uses_tree = random.random_bool(0.6);
            let class = if uses_tree { entity / 64 } else { random.random_range(0..CLASS_COUNT) };
            class % CLASS_COUNT
        };
        writeln!(train, "{name}\trdf:type\tC{}", sample_class())?;
        writeln!(labels, "{name}\tC{}", sample_class())?;
        (0..4).try_for_each(|word| writeln!(features, "{name}\tw{word}_{}", sample_class()))?;
    }
    [train, test, edges, features, labels].iter_mut().try_for_each(Write::flush)
}
