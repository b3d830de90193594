//! The quality of extracted rules on a graph: the paper's Figures 4 and 5.

use foldhash::HashSet;
use rgr_engine::{Measures, measure};
use rgr_graph::Graph;
use rgr_rules::Rule;
use serde::Serialize;

use crate::{Error, HIGH_QUALITY_CONFIDENCE, Model};

/// How many of the most confident rules [`RuleQuality::top_high_quality`] considers.
pub const TOP_RULE_COUNT: usize = 500;

/// Compares extracted rules with a graph, and with the rules that guided the training.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RuleQuality {
    /// The counts of each extracted rule.
    #[serde(skip)]
    pub measures: Vec<Measures>,
    /// The number of extracted rules.
    #[serde(rename = "extracted")]
    pub extracted_count: usize,
    /// The number of those that reach [`HIGH_QUALITY_CONFIDENCE`].
    #[serde(rename = "high_quality")]
    pub high_quality_count: usize,
    /// The fraction of high-quality rules among the [`TOP_RULE_COUNT`] most confident.
    pub top_high_quality: f64,
    /// The number of guiding rules with a confidence of at least δ.
    #[serde(rename = "injected")]
    pub injected_count: usize,
    /// The number of those that were also extracted.
    #[serde(rename = "overlap")]
    pub overlap_count: usize,
}

impl Model {
    /// Measures on `graph` the `rules` that were extracted from this model.
    pub fn measure_rule_quality(
        &self,
        rules: &[Rule],
        graph: &Graph,
    ) -> Result<RuleQuality, Error> {
        let measures = measure(rules, graph, &Default::default())?;
        let confidences = measures.iter().map(|rule| rule.get_standard_confidence());
        let high_quality_count = confidences.filter(|&it| it >= HIGH_QUALITY_CONFIDENCE).count();
        let injected = self.get_injected_rules();
        let extracted: HashSet<_> = rules.iter().map(|rule| (&rule.head, &rule.body)).collect();
        let overlap = injected.iter().filter(|rule| extracted.contains(&(&rule.head, &rule.body)));
        Ok(RuleQuality {
            extracted_count: rules.len(),
            high_quality_count,
            top_high_quality: high_quality_count.min(TOP_RULE_COUNT) as f64
                / rules.len().clamp(1, TOP_RULE_COUNT) as f64,
            injected_count: injected.len(),
            overlap_count: overlap.count(),
            measures,
        })
    }
}
