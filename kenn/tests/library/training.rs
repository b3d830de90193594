//! Training on graphs with planted classes.

use rgr_graph::nodes::NodeGraph;
use rgr_kenn::{
    BaseArchitecture, Batching, Experiment, ExperimentReport, KennOptions, MeanEstimate,
    SplitStrategy, build_default_knowledge, create_random_split, parse_knowledge, train,
};
use rgr_tensor::Device::Cpu;

use crate::{create_planted_graph, format_shifted_rules};

const CLASSES: [&str; 3] = ["C0", "C1", "C2"];

fn run_experiment(
    graph: &NodeGraph,
    options: KennOptions,
    rules: Option<String>,
) -> ExperimentReport {
    let knowledge = rules.map(|rules| parse_knowledge("rules", &rules).unwrap());
    let experiment = Experiment {
        options,
        knowledge,
        split_strategy: SplitStrategy::Fraction(0.5),
        run_count: 1,
    };
    experiment.run(&Cpu, graph, &|_| {}).unwrap()
}

/// Returns the test accuracies of the base network and of the enhanced network.
fn get_accuracies(report: &ExperimentReport) -> [f64; 2] {
    let run = &report.get_runs()[0];
    [&run.base, &run.enhanced].map(|fitted| fitted.test_metrics.unwrap().accuracy)
}

#[test]
fn every_base_network_learns_in_full_and_sampled_batches() {
    let graph = create_planted_graph(0);
    for base in [BaseArchitecture::Mlp, BaseArchitecture::Gcn, BaseArchitecture::Gat] {
        for batching in [Batching::Full, Batching::Sampled(64)] {
            let options = KennOptions { base, batching, ..KennOptions::default() };
            let [base_result, enhanced] = get_accuracies(&run_experiment(&graph, options, None));
            assert!(enhanced > 0.92, "{base:?} {batching:?}: {enhanced}");
            assert_eq!(
                base_result < 0.85,
                base == BaseArchitecture::Mlp,
                "{base:?} {batching:?}: {base_result}"
            );
        }
    }
}

#[test]
fn screening_disables_wrong_clauses_and_keeps_correct_ones() {
    let graph = create_planted_graph(0);
    let [base_result, enhanced] = get_accuracies(&run_experiment(
        &graph,
        KennOptions::default(),
        Some(format_shifted_rules(&CLASSES, 1)),
    ));
    assert_eq!(base_result, enhanced);
    let mixed = run_experiment(
        &graph,
        KennOptions::default(),
        Some(format_shifted_rules(&CLASSES, 0) + &format_shifted_rules(&CLASSES, 1)),
    );
    let is_enabled = mixed
        .summarise_clauses()
        .into_iter()
        .map(|clause| clause.weights.iter().any(|&weight| weight > 0.0));
    assert_eq!(is_enabled.collect::<Vec<_>>(), [true, true, true, false, false, false]);
    assert!(get_accuracies(&mixed)[1] > 0.92);
}

#[test]
fn mined_clauses_help_on_a_heterophilous_graph() {
    let [base_result, enhanced] =
        get_accuracies(&run_experiment(&create_planted_graph(1), KennOptions::default(), None));
    assert!(enhanced > base_result + 0.15, "{base_result} {enhanced}");
}

#[test]
fn satisfaction_and_accuracy_are_those_of_the_predictions() {
    let graph = create_planted_graph(0);
    let report = run_experiment(&graph, KennOptions::default(), None);
    let (model, fitted) = (report.best_model(), &report.get_runs()[0].enhanced);
    let outputs = model.predict(&Cpu, &graph).unwrap().enhanced;
    let is_predicted = |node: u32, class: usize| {
        outputs.row(node as usize).iter().all(|&other| other <= outputs[[node as usize, class]])
    };
    for (class, actual) in fitted.satisfaction.iter().enumerate() {
        let premises = graph.relations[0].edges.iter().filter(|edge| is_predicted(edge[0], class));
        let satisfied = premises.clone().filter(|edge| is_predicted(edge[1], class)).count();
        assert_eq!(
            [actual.grounding_count, actual.satisfied_count],
            [premises.count() as u64, satisfied as u64]
        );
    }
    let test =
        create_random_split(&graph.labels, &graph.labels.labelled, 0.5, true, 0).unwrap().test;
    let correct = test.iter().filter(|&&node| {
        is_predicted(node, graph.labels.classes_by_node[node as usize][0] as usize)
    });
    assert_eq!(fitted.test_metrics.unwrap().accuracy, correct.count() as f64 / 300.0);
}

#[test]
fn multiple_labels_are_learned_with_their_implications() {
    let mut graph = create_planted_graph(0);
    graph.labels.multi_label = true;
    graph.labels.classes.intern("NotC2");
    let extend_labels =
        |classes: &[u32]| if classes[0] < 2 { vec![classes[0], 3] } else { vec![2] };
    graph.labels.classes_by_node = graph.labels.classes_by_node.iter().map(extend_labels).collect();
    let report = run_experiment(&graph, KennOptions::default(), None);
    assert!(
        report
            .summarise_clauses()
            .iter()
            .any(|report| report.clause.to_string() == "_:nC0(x),NotC2(x)")
    );
    let run = &report.get_runs()[0];
    let [base_result, enhanced] =
        [&run.base, &run.enhanced].map(|fitted| fitted.test_metrics.unwrap());
    assert!(enhanced.f1.unwrap() > base_result.f1.unwrap() + 0.1, "{base_result:?} {enhanced:?}");
    assert!(enhanced.roc_auc.unwrap() > 0.97, "{enhanced:?}");
}

#[test]
fn a_model_is_independent_of_threads_test_labels_and_inductive_test_edges() {
    let graph = create_planted_graph(0);
    let split = create_random_split(&graph.labels, &graph.labels.labelled, 0.5, true, 0).unwrap();
    let train_model = |graph: &NodeGraph, inductive, threads| {
        let options = KennOptions {
            base: BaseArchitecture::Gat,
            inductive,
            epoch_count: Some(5),
            ..KennOptions::default()
        };
        let knowledge = build_default_knowledge(graph, &split.train).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| train(&Cpu, graph, &split, &knowledge, &options, &|_| {}))
            .unwrap()
            .enhanced
            .model
    };
    let mut altered = graph.clone();
    let rows = graph.labels.classes_by_node.iter().zip(0..);
    altered.labels.classes_by_node = rows
        .map(|(classes, node)| [if split.test.contains(&node) { 0 } else { classes[0] }])
        .collect();
    assert!(train_model(&graph, false, 1) == train_model(&altered, false, 3));
    altered.relations[0].edges.retain(|edge| !edge.iter().any(|node| split.test.contains(node)));
    assert!(train_model(&graph, false, 1) != train_model(&altered, false, 1));
    assert!(train_model(&graph, true, 1) == train_model(&altered, true, 1));
}

#[test]
fn random_splits_are_balanced_up_to_the_class_sizes() {
    let mut labels = create_planted_graph(0).labels;
    labels.classes_by_node =
        (0..600).map(|node| [u32::from(node >= 20) + u32::from(node >= 200)]).collect();
    let split = create_random_split(&labels, &labels.labelled, 0.5, true, 3).unwrap();
    assert_eq!(split.get_parts().map(<[u32]>::len), [240, 60, 300]);
    let count_nodes = |class| {
        split.train.iter().filter(|&&node| labels.classes_by_node[node as usize] == [class]).count()
    };
    assert!(
        count_nodes(0) == 20
            && count_nodes(1) >= 80
            && count_nodes(2) >= 80
            && split.validate(&labels).is_ok()
    );
}

#[test]
fn random_split_rejects_out_of_range_ids() {
    let mut labels = create_planted_graph(0).labels;
    labels.classes_by_node = (0..10).map(|_| [3]).collect();
    let get_error =
        |nodes| create_random_split(&labels, nodes, 1.0, true, 0).unwrap_err().to_string();
    assert_eq!(get_error(&[0, 1]), "a class id is 3; expected below 3");
    assert_eq!(get_error(&[10]), "a node to split is 10; expected a labelled node");
}

#[test]
fn intervals_follow_students_t() {
    let MeanEstimate { mean, margin } =
        MeanEstimate::from_samples([1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
    assert!(mean == 3.0 && (margin.unwrap() - 2.7764 * 0.5_f64.sqrt()).abs() < 1e-3);
}
