//! Classification thresholds, as a function of a graph's density.

use rgr_graph::Index;
use serde::{Deserialize, Serialize};

/// The minimum scores that are classified as true.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    /// For relation facts.
    pub relations: f64,
    /// For type facts.
    pub types: f64,
}

impl Thresholds {
    /// The same threshold for both kinds of fact.
    pub fn from_value(threshold: f64) -> Self {
        Self { relations: threshold, types: threshold }
    }
}

/// Maps a mean degree to the best thresholds at that density, in descending order of degree.
pub(crate) type ThresholdTable = Vec<(f64, Thresholds)>;

/// The mean degree of the entities that have an edge.
pub(crate) fn compute_mean_degree(index: &Index) -> f64 {
    let degrees = index.get_entities().map(|entity| index.get_degree(entity));
    let (degree_sum, entity_count) =
        degrees.fold((0, 0), |(sum, count), degree| (sum + degree, count + degree.min(1)));
    degree_sum as f64 / entity_count.max(1) as f64
}

/// Interpolates geometrically at the mean `degree`. Outside the table, the nearest entry applies.
pub(crate) fn interpolate_thresholds(table: &ThresholdTable, degree: f64) -> Option<Thresholds> {
    let sparser_index = table.iter().position(|&(entry_degree, _)| entry_degree <= degree);
    match sparser_index.map(|index| &table[index.saturating_sub(1)..=index]) {
        Some(&[(high, dense), (low, sparse)]) => {
            let interpolate = |sparse: f64, dense: f64| {
                sparse.powf((high - degree) / (high - low))
                    * dense.powf((degree - low) / (high - low))
            };
            Some(Thresholds {
                relations: interpolate(sparse.relations, dense.relations),
                types: interpolate(sparse.types, dense.types),
            })
        }
        nearest => nearest.unwrap_or(table).last().map(|&(_, thresholds)| thresholds),
    }
}
