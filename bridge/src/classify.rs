//! Triple classification.

use std::collections::BTreeMap;

use rgr_graph::{TYPE, Triple, is_type};
use serde::Serialize;

use crate::metrics::{compute_average_precision, compute_precision_recall, find_best_threshold};
use crate::thresholds::{compute_mean_degree, interpolate_thresholds};
use crate::{Error, Predictor, Thresholds};

/// The minimum number of labelled facts from which a relation gets its own threshold.
const MIN_RELATION_SAMPLE_SIZE: usize = 5;

/// Classification thresholds, in which a relation may have its own.
#[derive(Clone, Debug, PartialEq)]
pub struct RelationThresholds {
    /// For the facts of a relation that is not in `by_relation`.
    pub relations: f64,
    /// For type facts.
    pub types: f64,
    /// Maps a relation's name to its threshold.
    pub by_relation: BTreeMap<String, f64>,
}

impl From<Thresholds> for RelationThresholds {
    fn from(Thresholds { relations, types }: Thresholds) -> Self {
        Self { relations, types, by_relation: BTreeMap::new() }
    }
}

impl RelationThresholds {
    /// The threshold for the facts of `relation`, which may be `rdf:type`.
    pub fn get_threshold(&self, relation: &str) -> f64 {
        let default = if is_type(relation) { self.types } else { self.relations };
        self.by_relation.get(relation).copied().unwrap_or(default)
    }
}

/// The metrics of triple classification, each from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClassificationReport {
    /// The fraction of true facts among those that reach the threshold.
    pub precision: f64,
    /// The fraction of the true facts that reach the threshold.
    pub recall: f64,
    /// The fraction of all facts that are classified correctly.
    pub accuracy: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// Average precision over all thresholds.
    pub auc_pr: f64,
    /// The number of facts with an unknown name. They are scored 0.
    #[serde(rename = "unscored")]
    pub unscored_count: usize,
    /// Recall and precision at each distinct score. Empty in a mean.
    #[serde(skip)]
    pub curve: Vec<[f64; 2]>,
    /// The number of labelled facts.
    #[serde(rename = "labelled")]
    pub fact_count: usize,
    /// The same metrics for each relation. Type facts are under `rdf:type`.
    #[serde(skip)]
    pub relations: BTreeMap<String, ClassificationReport>,
}

/// A labelled fact with its score, which is `None` if a name is unknown.
#[derive(Clone, Copy)]
struct Example<'a> {
    triple: Triple<'a>,
    label: bool,
    score: Option<f64>,
}

fn group_by_relation<'a>(examples: &[Example<'a>]) -> BTreeMap<&'a str, Vec<Example<'a>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &example @ Example { triple: [_, relation, _], .. } in examples {
        groups.entry(if is_type(relation) { TYPE } else { relation }).or_default().push(example);
    }
    groups
}

/// The threshold with the best accuracy on `examples`; of several, the one nearest to `default`.
fn find_most_accurate_threshold(examples: &[Example], default: f64) -> f64 {
    let mut scored = Vec::from_iter(examples.iter().filter_map(|it| Some((it.score?, it.label))));
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    // All thresholds in the interval (low, high] classify the examples alike.
    let select_threshold = |low: f64, high: f64| match low < default && default <= high {
        true => default,
        false => low.max(0.0).midpoint(high.min(1.0)).max(low.next_up()),
    };
    // Each candidate has its number of correct examples, less that of the lowest threshold.
    let (mut candidates, mut gain, mut low) = (Vec::new(), 0_i64, f64::NEG_INFINITY);
    for tied in scored.chunk_by(|a, b| a.0 == b.0) {
        candidates.push((gain, select_threshold(low, tied[0].0)));
        gain += tied.iter().map(|&(_, label)| if label { -1 } else { 1 }).sum::<i64>();
        low = tied[0].0;
    }
    candidates.push((gain, select_threshold(low, f64::INFINITY)));
    let get_distance = |threshold: f64| (threshold - default).abs();
    let best = candidates
        .into_iter()
        .max_by(|a, b| a.0.cmp(&b.0).then(get_distance(b.1).total_cmp(&get_distance(a.1))));
    best.map_or(default, |(_, threshold)| threshold)
}

impl ClassificationReport {
    fn from_examples(examples: &[Example], thresholds: &RelationThresholds) -> Self {
        let (mut true_positives, mut predicted_positives, mut positives) = (0.0, 0.0_f64, 0.0_f64);
        let mut correct_count = 0.0;
        for &Example { triple: [_, relation, _], label, score } in examples {
            let prediction = score.is_some_and(|score| score >= thresholds.get_threshold(relation));
            true_positives += f64::from(prediction && label);
            predicted_positives += f64::from(prediction);
            positives += f64::from(label);
            correct_count += f64::from(prediction == label);
        }
        let scores = examples.iter().map(|example| (example.score.unwrap_or(0.0), example.label));
        let curve = compute_precision_recall(scores.collect());
        Self {
            precision: true_positives / predicted_positives.max(1.0),
            recall: true_positives / positives.max(1.0),
            accuracy: correct_count / examples.len() as f64,
            f1: 2.0 * true_positives / (predicted_positives + positives).max(1.0),
            auc_pr: compute_average_precision(&curve),
            unscored_count: examples.iter().filter(|example| example.score.is_none()).count(),
            curve,
            fact_count: examples.len(),
            relations: BTreeMap::new(),
        }
    }

    /// Averages the metrics of `samples`, and sums their counts. A relation's metrics are the mean
    /// over the samples that have it.
    pub fn compute_mean(samples: &[Self]) -> Self {
        let mut relations = BTreeMap::<&String, Vec<Self>>::new();
        for (name, report) in samples.iter().flat_map(|sample| &sample.relations) {
            relations.entry(name).or_default().push(report.clone());
        }
        let relations =
            relations.into_iter().map(|(name, it)| (name.clone(), Self::compute_mean(&it)));
        let mean = |metric: fn(&Self) -> f64| {
            samples.iter().map(metric).sum::<f64>() / samples.len().max(1) as f64
        };
        Self {
            precision: mean(|sample| sample.precision),
            recall: mean(|sample| sample.recall),
            accuracy: mean(|sample| sample.accuracy),
            f1: mean(|sample| sample.f1),
            auc_pr: mean(|sample| sample.auc_pr),
            unscored_count: samples.iter().map(|sample| sample.unscored_count).sum(),
            curve: Vec::new(),
            fact_count: samples.iter().map(|sample| sample.fact_count).sum(),
            relations: relations.collect(),
        }
    }
}

impl Predictor {
    fn score_labelled<'t>(
        &self,
        labelled: &[(Triple<'t>, bool)],
    ) -> Result<Vec<Example<'t>>, Error> {
        if labelled.is_empty() {
            return Err(Error::EmptyLabelledSet);
        }
        let scores =
            self.score_triples(&Vec::from_iter(labelled.iter().map(|&(triple, _)| triple)));
        let examples = labelled.iter().zip(scores);
        Ok(examples.map(|(&(triple, label), score)| Example { triple, label, score }).collect())
    }

    /// Classifies `labelled` by `thresholds`, and compares the result with the labels.
    pub fn classify(
        &self,
        labelled: &[(Triple, bool)],
        thresholds: impl Into<RelationThresholds>,
    ) -> Result<ClassificationReport, Error> {
        let (examples, thresholds) = (self.score_labelled(labelled)?, thresholds.into());
        let create_report =
            |examples: &[_]| ClassificationReport::from_examples(examples, &thresholds);
        let relations = group_by_relation(&examples).into_iter();
        let relations = relations.map(|(name, group)| (name.into(), create_report(&group)));
        Ok(ClassificationReport { relations: relations.collect(), ..create_report(&examples) })
    }

    /// The thresholds for one random negative per positive: those that training chose,
    /// interpolated at the mean degree of K, or δ if it chose none.
    pub fn get_thresholds(&self) -> Thresholds {
        interpolate_thresholds(&self.model.thresholds, compute_mean_degree(self.scorer.get_index()))
            .unwrap_or(Thresholds::from_value(self.model.options.delta))
    }

    /// Chooses thresholds on the labelled facts outside the graph.
    ///
    /// A relation with at least 5 of them gets the threshold with the best accuracy on those. Other
    /// relations, and types, get the one with the best class-balanced F1 on all facts of their
    /// kind. A kind of fact without positives or without negatives keeps the model's threshold.
    pub fn choose_thresholds(
        &self,
        labelled: &[(Triple, bool)],
    ) -> Result<RelationThresholds, Error> {
        let (mut examples, default) = (self.score_labelled(labelled)?, self.get_thresholds());
        examples.retain(|example| example.score.is_some() && !self.graph.contains(example.triple));
        let (types, edges): (Vec<Example>, Vec<_>) =
            examples.iter().partition(|it| is_type(it.triple[1]));
        let [type_threshold, edge_threshold] = [&types, &edges].map(|examples| {
            let [positives, negatives] = [true, false].map(|label| {
                Vec::from_iter(
                    examples.iter().filter(|it| it.label == label).filter_map(|it| it.score),
                )
            });
            find_best_threshold(&positives, &negatives)
        });
        let by_relation = group_by_relation(&edges).into_iter().filter_map(|(name, group)| {
            let default = edge_threshold.filter(|_| group.len() >= MIN_RELATION_SAMPLE_SIZE)?;
            Some((name.into(), find_most_accurate_threshold(&group, default)))
        });
        Ok(RelationThresholds {
            relations: edge_threshold.unwrap_or(default.relations),
            types: type_threshold.unwrap_or(default.types),
            by_relation: by_relation.collect(),
        })
    }
}
