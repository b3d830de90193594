//! The curves of precision and recall, and of calibration.

use std::collections::HashSet;

use maud::{Markup, html};
use rand::seq::{IndexedRandom, IteratorRandom};
use rgr_bridge::{ClassificationReport, Error, Predictor};
use rgr_gnn::{NegativeSampler, PredicateCounts};
use rgr_graph::Triple;
use rgr_tensor::create_rng;

use super::chart::{Chart, Point, Series};

/// The maximum number of held-out facts to classify, and of subjects to calibrate on.
const MAX_SAMPLE_SIZE: usize = 4000;
/// Calibration uses a tenth of the entities as subjects, but at least this many.
const MIN_SUBJECT_COUNT: usize = 500;
/// Calibration on held-out facts omits the lowest bin, which holds nearly all triples.
const BIN_COUNT: usize = 10;
/// A bin with fewer facts is too noisy to plot.
const MIN_BIN_SIZE: usize = 5;

/// The weighted sums over the facts of one score interval.
#[derive(Clone, Copy, Default)]
struct CalibrationBin {
    score_sum: f64,
    true_weight: f64,
    total_weight: f64,
    fact_count: usize,
}

pub(super) struct Curves {
    classification: ClassificationReport,
    bins: [CalibrationBin; BIN_COUNT],
    classification_caption: &'static str,
    calibration_caption: &'static str,
}

impl Curves {
    pub fn from_labelled(
        predictor: &Predictor,
        labelled: &[(Triple, bool)],
    ) -> Result<Self, Error> {
        let caption = "The whole model, on the labelled facts.";
        let mut curves = Self {
            classification: predictor.classify(labelled, predictor.get_thresholds())?,
            bins: Default::default(),
            classification_caption: caption,
            calibration_caption: caption,
        };
        let (triples, labels): (Vec<_>, Vec<_>) = labelled.iter().copied().unzip();
        for (score, label) in predictor.score_triples(&triples).into_iter().zip(labels) {
            curves.add_fact(score.unwrap_or(0.0), 1.0, label);
        }
        Ok(curves)
    }

    /// Compares `held_out` with random facts that are not in it, in `filter` or in the graph.
    pub fn from_held_out(
        predictor: &Predictor,
        held_out: &[Triple],
        filter: &[Triple],
        seed: u64,
    ) -> Result<Self, Error> {
        let (graph, mut rng) = (predictor.get_graph(), create_rng(seed, 1));
        let missing = held_out.iter().chain(filter).copied().filter(|&it| !graph.contains(it));
        let missing: HashSet<Triple> = missing.collect();
        let predicate_counts = PredicateCounts::from_vocabulary(graph.get_vocabulary());
        let sampler = NegativeSampler { known: graph.get_facts(), predicate_counts };
        let mut labelled = Vec::new();
        for &triple in held_out.choose_multiple(&mut rng, MAX_SAMPLE_SIZE) {
            labelled.push((triple, true));
            let negative =
                graph.find_fact(triple).and_then(|it| sampler.sample_uniform(it, &mut rng));
            let negative =
                negative.map(|it| graph.get_triple(it)).filter(|it| !missing.contains(it));
            labelled.extend(negative.map(|negative| (negative, false)));
        }
        let mut curves = Self {
            classification: predictor.classify(&labelled, predictor.get_thresholds())?,
            bins: Default::default(),
            classification_caption: "The ranked facts, each against a random false fact.",
            calibration_caption: "An estimate, which takes the held-out facts for a random sample of the true facts.",
        };
        // A true fact is weighted by the inverse of the probability that it is held out.
        let true_weight = 1.0 + graph.get_facts().len() as f64 / missing.len().max(1) as f64;
        let subject_count =
            (graph.get_entities().len() / 10).clamp(MIN_SUBJECT_COUNT, MAX_SAMPLE_SIZE);
        let subjects = graph.get_entities().iter().choose_multiple(&mut rng, subject_count);
        for fact in predictor.infer_about(&subjects, 1.0 / BIN_COUNT as f64).unwrap_or_default() {
            let label = missing.contains(&fact.triple);
            curves.add_fact(fact.score, if label { true_weight } else { 1.0 }, label);
        }
        Ok(curves)
    }

    fn add_fact(&mut self, score: f64, weight: f64, label: bool) {
        let bin = &mut self.bins[((score * BIN_COUNT as f64) as usize).min(BIN_COUNT - 1)];
        bin.score_sum += weight * score;
        bin.true_weight += weight * f64::from(label);
        bin.total_weight += weight;
        bin.fact_count += 1;
    }

    pub fn render_charts(self) -> Markup {
        let ClassificationReport { curve, f1, auc_pr, .. } = self.classification;
        let curve = curve.iter().map(|&[recall, precision]| Point { x: recall, y: precision });
        let start = curve.clone().take(1).map(|first| Point { x: 0.0, ..first });
        let points = start.chain(curve).collect();
        let precision = Chart {
            title: "Precision and recall",
            x_label: "recall",
            y_label: "precision",
            series: vec![Series { name: "true against false facts", points }],
            caption: format!("F1 {f1:.3}, area {auc_pr:.3}. {}", self.classification_caption),
        };
        let bins = self.bins.iter().filter(|bin| bin.fact_count >= MIN_BIN_SIZE);
        let points = bins.map(|bin| Point {
            x: bin.score_sum / bin.total_weight,
            y: bin.true_weight / bin.total_weight,
        });
        let diagonal = vec![Point { x: 0.0, y: 0.0 }, Point { x: 1.0, y: 1.0 }];
        let calibration = Chart {
            title: "Calibration",
            x_label: "score",
            y_label: "fraction of true facts",
            series: vec![
                Series { name: "model", points: points.collect() },
                Series { name: "ideal", points: diagonal },
            ],
            caption: self.calibration_caption.into(),
        };
        html! { (precision.render_svg()) (calibration.render_svg()) }
    }
}
