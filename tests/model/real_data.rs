//! Tests on the public benchmarks, which `RGR_DATA` points to.

use std::ops::ControlFlow;
use std::path::PathBuf;

use rayon::prelude::*;
use rgr::benchmark::{BenchmarkResult, Layout};
use rgr::graph::{TYPE, Vocabulary};
use rgr::{Graph, Model, Options, Preset, Training, read_graph};
use rgr_bridge::Network;
use rgr_gnn::PredicateCounts;
use rgr_gnn::paper::{self, Layer, WeightBlock};
use serde_json::Value;

use crate::explanations::check_certificate;

fn get_data_path(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("RGR_DATA").expect("RGR_DATA names the data directory"))
        .join(path)
}

fn run_benchmark(directory: &str, preset: Preset) -> BenchmarkResult {
    let result = Layout::from_directory(&get_data_path(directory)).unwrap().run_benchmark(
        Options { preset, ..Options::default() },
        &rgr::Backend::Cpu,
        |_| ControlFlow::Continue(()),
    );
    result.unwrap()
}

fn parse_json<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

#[test]
#[ignore = "needs RGR_DATA"]
fn the_forward_pass_matches_the_authors_layers() {
    let vectors: Value =
        serde_json::from_slice(&std::fs::read(get_data_path("../vectors/monotone.json")).unwrap())
            .unwrap();
    let (predicates, relations): (Vec<String>, usize) =
        (parse_json(&vectors["predicates"]), parse_json(&vectors["relations"]));
    let get_offset = |kind| if kind == paper::NodeKind::Pair { 0 } else { relations };
    let layers = vectors["layers"].as_array().unwrap().iter().map(|given| {
        let mut layer = Layer::new_identity(PredicateCounts {
            relations,
            classes: predicates.len() - relations,
        });
        for (block, name) in
            WeightBlock::ALL.into_iter().zip(["A", "Bi", "Bs", "Bo", "A", "Bc", "Bs", "Bo"])
        {
            for ((body, head), weight) in layer.blocks[block as usize].indexed_iter_mut() {
                *weight = parse_json(
                    &given[name][get_offset(block.get_target_kind()) + head]
                        [get_offset(block.get_source_kind()) + body],
                );
            }
        }
        layer
            .biases
            .iter_mut()
            .flatten()
            .enumerate()
            .for_each(|(index, bias)| *bias = parse_json(&given["bias"][index]));
        layer
    });
    let network =
        Network::Paper(paper::PaperNetwork::new(&layers.collect::<Vec<_>>(), 1).unwrap().into());
    let vocabulary = Vocabulary {
        relations: predicates[..relations].iter().collect(),
        classes: predicates[relations..].iter().collect(),
    };
    let model = Model::new(vocabulary, network, Options::default()).unwrap();
    let predictor = model
        .on(&parse_json::<Vec<[String; 3]>>(&vectors["facts"]).into_iter().collect::<Graph>())
        .unwrap();

    let mut compared = 0;
    for expected in vectors["expected"].as_array().unwrap() {
        let (node, state): (Vec<String>, Vec<f64>) =
            (parse_json(&expected["node"]), parse_json(&expected["h"]));
        for index in if node.len() == 2 { 0..relations } else { relations..predicates.len() } {
            let fact = node.get(1).map_or([&node[0], TYPE, &predicates[index]], |object| {
                [&node[0], &predicates[index], object]
            });
            assert!((predictor.score(fact).unwrap() - state[index]).abs() < 1e-5, "{fact:?}");
            compared += 1;
        }
    }
    assert_eq!(
        predictor.infer(0.0, None).unwrap().len() + predictor.get_graph().get_facts().len(),
        compared
    );
}

#[test]
#[ignore = "needs RGR_DATA"]
fn the_paper_preset_reaches_the_published_metrics() {
    let result = run_benchmark("typed/GraIL-BM_fb237_v1", Preset::Paper);
    let metrics = result.classification.unwrap();
    assert!(
        result.sound && result.rule_count >= 500 && metrics.f1 >= 0.901 && metrics.auc_pr >= 0.968,
        "{metrics:?}"
    );
}

#[test]
#[ignore = "needs RGR_DATA"]
fn the_path_preset_classifies_and_ranks() {
    let (typed, inductive) = (
        run_benchmark("typed/GraIL-BM_fb237_v1", Preset::Path),
        run_benchmark("inductive/fb237_v1_ind", Preset::Path),
    );
    assert!(typed.sound && typed.classification.as_ref().unwrap().auc_pr >= 0.99, "{typed:?}");
    assert!(inductive.sound && inductive.ranking.unwrap().average.mrr >= 0.51, "{inductive:?}");
}

#[test]
#[ignore = "needs RGR_DATA"]
fn every_inferred_fact_has_a_minimal_sound_explanation() {
    for name in ["fb237_v1", "nell_v2"] {
        let load_graph = |suffix| {
            read_graph([get_data_path(&format!("inductive/{name}{suffix}/train.txt"))]).unwrap()
        };
        let model = Training::new(&load_graph(""), Options::default()).run().unwrap().model;
        for predictor in ["", "_ind"].map(|suffix| model.on(&load_graph(suffix)).unwrap()) {
            let inferred = predictor.infer(0.5, None).unwrap();
            assert!(inferred.len() > 100);
            inferred.par_iter().for_each(|fact| {
                check_certificate(&predictor, &predictor.explain(fact.triple).unwrap())
            });
        }
    }
}

#[test]
#[ignore = "needs RGR_DATA"]
fn the_path_preset_ranks_hidden_types_higher() {
    for name in ["fb237_v1", "nell_v2"] {
        let load_graph =
            |file| read_graph([get_data_path(&format!("typed/GraIL-BM_{name}/{file}"))]).unwrap();
        let (training, unseen) =
            (load_graph("train/train_w_types.txt"), load_graph("test/test_graph_w_types.txt"));
        let mut rng = rgr_tensor::create_rng(0, 0);
        let (hidden, shown): (Vec<_>, Vec<_>) = unseen
            .iter_triples()
            .partition(|fact| fact[1] == TYPE && rand::Rng::random_bool(&mut rng, 0.1));
        let [path, paper] = [Preset::Path, Preset::Paper].map(|preset| {
            let model = Training::new(&training, Options { preset, ..Options::default() })
                .run()
                .unwrap()
                .model;
            model
                .on(&shown.iter().copied().collect())
                .unwrap()
                .rank(&hidden, &[])
                .unwrap()
                .average
                .mrr
        });
        println!("{name}: MRR of hidden types: path {path:.3}, paper {paper:.3}");
        assert!(path > paper);
    }
}
