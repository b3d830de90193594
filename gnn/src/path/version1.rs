//! The path model of file format 1, and its migration.

use rgr_graph::{Feature, Path};
use serde::Deserialize;

use super::argument::{ArgumentWeights, FeatureWeight};
use super::head::{Head, HeadRule, HeadWeights, RuleWeight};
use super::model::{ModelParts, PathModel};
use crate::atom::EntityFeature;
use crate::error::{Error, check_shape, check_weights};
use crate::predicate_counts::PredicateCounts;

#[derive(Deserialize)]
struct HeadV1<B> {
    bias: f32,
    scale: f32,
    rules: Vec<(B, RuleWeight)>,
    /// For each argument: two weights for each directed relation, then one for each class.
    feature_weights: Vec<Vec<f32>>,
}

/// The weights in a file of format 1. They convert to a model with the same scores.
#[derive(Deserialize)]
pub struct PathModelV1 {
    relations: Vec<HeadV1<Path>>,
    classes: Vec<HeadV1<Feature>>,
}

fn migrate_argument(dense: &[f32], counts: PredicateCounts) -> Result<ArgumentWeights, Error> {
    let name = format_args!("feature_weights");
    check_shape(name, &[dense.len()], &[4 * counts.relations + counts.classes])?;
    check_weights(name, dense, 0.0..=f32::MAX)?;
    let (relations, classes) = dense.split_at(4 * counts.relations);
    let weights =
        relations.as_chunks().0.iter().copied().chain(classes.iter().map(|&it| [it, 0.0]));
    let features = weights.enumerate().filter(|&(_, weights)| weights != [0.0; 2]);
    let features = features.map(|(index, weights)| FeatureWeight {
        feature: EntityFeature::from_index(index, counts),
        weights,
    });
    Ok(ArgumentWeights { features: features.collect(), ..Default::default() })
}

fn migrate_head<B>(head: HeadV1<B>, counts: PredicateCounts) -> Result<Head<B>, Error> {
    let HeadV1 { bias, scale, rules, feature_weights } = head;
    let arguments = feature_weights
        .iter()
        .map(|dense| migrate_argument(dense, counts))
        .collect::<Result<_, _>>()?;
    let (bodies, rules) =
        rules.into_iter().map(|(body, weights)| (HeadRule { body, floor: 0.0 }, weights)).unzip();
    Ok(Head {
        rules: bodies,
        general: HeadWeights { bias, scale, rules, arguments, ..Default::default() },
        known: None,
    })
}

impl TryFrom<PathModelV1> for PathModel {
    type Error = Error;

    fn try_from(PathModelV1 { relations, classes }: PathModelV1) -> Result<Self, Error> {
        let counts = PredicateCounts { relations: relations.len(), classes: classes.len() };
        Self::new(ModelParts {
            relations: relations
                .into_iter()
                .map(|head| migrate_head(head, counts))
                .collect::<Result<_, _>>()?,
            classes: classes
                .into_iter()
                .map(|head| migrate_head(head, counts))
                .collect::<Result<_, _>>()?,
            ..Default::default()
        })
    }
}
