//! Small random graphs and models.

use rand::Rng;
use rand::seq::IndexedRandom;
use rgr::{Model, Options, Triple};
use rgr_bridge::Network;
use rgr_gnn::PredicateCounts;
use rgr_gnn::paper;
use rgr_graph::{TYPE, Vocabulary};
use rgr_tensor::SeededRng;

pub const ENTITIES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
pub const RELATIONS: [&str; 3] = ["p", "q", "r"];
pub const CLASSES: [&str; 3] = ["C", "D", "E"];
pub const PREDICATE_COUNTS: PredicateCounts =
    PredicateCounts { relations: RELATIONS.len(), classes: CLASSES.len() };

/// Every fact over these entities.
pub fn enumerate_facts<'a>(entities: &[&'a str]) -> Vec<Triple<'a>> {
    let edges = entities.iter().flat_map(|&a| {
        RELATIONS.iter().flat_map(move |&p| entities.iter().map(move |&b| [a, p, b]))
    });
    edges.chain(entities.iter().flat_map(|&a| CLASSES.map(|class| [a, TYPE, class]))).collect()
}

/// Facts of any density, `p(a, a)` and a predicate that no model knows among them.
pub fn generate_facts(rng: &mut SeededRng) -> Vec<Triple<'static>> {
    let density = rng.random_range(0.02..0.15);
    let all = enumerate_facts(&ENTITIES)
        .into_iter()
        .chain([["a", "unknown", "f"], ["e", TYPE, "Unknown"]]);
    all.filter(|fact| rng.random_bool(if RELATIONS.contains(&fact[1]) { density } else { 0.25 }))
        .collect()
}

pub fn build_model(network: Network, delta: f64) -> Model {
    let vocabulary = Vocabulary {
        relations: RELATIONS.into_iter().collect(),
        classes: CLASSES.into_iter().collect(),
    };
    Model::new(vocabulary, network, Options { delta, ..Options::default() }).unwrap()
}

/// The paper's model, with weights exactly at δ, just below it and at half of it.
pub fn generate_paper_model(rng: &mut SeededRng) -> Model {
    let delta = *[0.5_f32, 0.3, 0.7].choose(rng).unwrap();
    let mut layers = vec![paper::Layer::new_identity(PREDICATE_COUNTS); rng.random_range(1..=3)];
    for layer in &mut layers {
        for weight in layer.blocks.iter_mut().flatten() {
            let special =
                [delta, delta.next_down(), delta / 2.0, delta / 2.0, rng.random_range(0.0..0.2)];
            *weight =
                weight.max(if rng.random_bool(0.2) { *special.choose(rng).unwrap() } else { 0.0 });
        }
        layer
            .biases
            .iter_mut()
            .flatten()
            .for_each(|bias| *bias = rng.random_range(-0.05..0.03_f32).max(0.0));
    }
    build_model(
        Network::Paper(paper::PaperNetwork::new(&layers, rng.random_range(1..=2)).unwrap().into()),
        delta.into(),
    )
}

/// Runs the parallel iterators of this thread on itself. On tiny graphs, waking other threads takes
/// far longer than the work.
pub fn use_current_thread_only() {
    if rayon::current_thread_index().is_none() {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
        std::mem::forget(builder.build().unwrap());
    }
}
