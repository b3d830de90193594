//! Runs the stages: ranking with the general weights, the choice of terms, ranking with the known
//! weights, and calibration.

use std::ops::ControlFlow;

use ndarray::Array2;
use rgr_tensor::{Device, Epoch, EpochObserver, History};

use super::calibration::calibrate_predicates;
use super::context::TrainingContext;
use super::export::{export_weights, import_weights};
use super::layout::{Group, Terms, create_shared_weights};
use super::operations::DeviceTrainingSet;
use super::parameters::ScoreWeights;
use super::predicate_data::PredicateData;
use super::ranking::{HostParameters, create_initial_parameters};
use super::selection::{Fit, Trainer};
use super::task::{CandidateRule, PathOptions, PathTask};
use super::training_set::TrainingSet;
use crate::error::Error;
use crate::path::head::{Head, HeadRule};
use crate::path::model::{ModelParts, PathModel};

/// The constants stay if they lower the validation loss by this factor.
const CONSTANT_MARGIN: f64 = 0.99;

/// The weights of the relations, and of the classes.
type FitWeights = [ScoreWeights<Array2<f32>>; 2];

fn download_weights(
    trainer: &Trainer,
    parameters: &[HostParameters; 2],
    terms: Terms,
) -> Result<FitWeights, Error> {
    let [mut relations, mut classes] = trainer.create_rankers(parameters, terms)?;
    Ok([relations.download_score_weights()?, classes.download_score_weights()?])
}

/// Changes `parameters` to the weights of the initial model, if it has any for these `terms`.
fn resume_parameters(
    trainer: &Trainer,
    mut parameters: [HostParameters; 2],
    terms: Terms,
) -> Result<[HostParameters; 2], Error> {
    let [relations, classes] = [0, 1].map(|set| trainer.data[set].host);
    let (task, is_known) = (relations.context.task, terms.has_constants);
    if let Some(parts) = task
        .initial_model
        .map(PathModel::get_parts)
        .filter(|parts| !is_known || parts.known_graph.is_some())
    {
        let weights = download_weights(trainer, &parameters, terms)?;
        import_weights(
            &mut parameters[0],
            relations,
            &weights[0],
            (&parts.relations, is_known),
            task.relation_rules,
        );
        import_weights(
            &mut parameters[1],
            classes,
            &weights[1],
            (&parts.classes, is_known),
            task.class_rules,
        );
    }
    Ok(parameters)
}

/// The general weights, then the known ones if they are to stay.
fn fit_variants(
    trainer: &Trainer,
    options: &PathOptions,
    observer: EpochObserver,
) -> Result<(Vec<Fit>, History), Error> {
    let sets = [0, 1].map(|set| trainer.data[set].host);
    let lengths = sets[0].predicates.iter().flat_map(|data| &data.rules.lengths);
    let (max_length, has_denials) = (lengths.copied().max().unwrap_or(0), options.has_denials);
    let terms = Terms {
        max_length,
        has_pair_denials: has_denials,
        has_feature_denials: has_denials,
        has_constants: false,
    };
    let mut is_stopped = false;
    let mut observe_epoch = |epoch: &Epoch| observer(epoch).map_break(|()| is_stopped = true);
    let initial = resume_parameters(trainer, sets.map(create_initial_parameters), terms)?;
    let mut general = trainer.fit_weights(&initial, terms, options.schedule, &mut observe_epoch)?;
    let history = general.history.clone();
    if !is_stopped {
        if options.selects_length {
            trainer.select_length(&mut general)?;
        }
        trainer.select_denials(&mut general)?;
    }

    let general_loss = general.get_validation_loss();
    let can_gain =
        sets[0].context.constant_rules.is_some() && general_loss.is_some() && !is_stopped;
    if !can_gain && !options.requires_constants {
        return Ok((vec![general], history));
    }
    let (terms, mut initial) =
        (Terms { has_constants: true, ..general.terms }, general.parameters.clone());
    // The constants take over a part of what the paths explain.
    let scale = Group::Scale as usize;
    initial
        .iter_mut()
        .for_each(|it| it.shared[(0, scale)] -= 0.3 * create_shared_weights()[(0, scale)]);
    let mut observe_epoch =
        |epoch: &Epoch| if is_stopped { ControlFlow::Break(()) } else { observer(epoch) };
    let known = trainer.fit_weights(
        &resume_parameters(trainer, initial, terms)?,
        terms,
        options.schedule,
        &mut observe_epoch,
    )?;
    let has_gained = known
        .get_validation_loss()
        .zip(general_loss)
        .is_some_and(|(known, general)| known <= CONSTANT_MARGIN * general);
    if has_gained || options.requires_constants {
        let history = if is_stopped { history } else { known.history.clone() };
        return Ok((vec![general, known], history));
    }
    Ok((vec![general], history))
}

/// The calibrated heads of the relations if `set_index` is 0, and else of the classes.
fn build_heads<B: Copy>(
    set: &TrainingSet,
    set_index: usize,
    fits: &[(Fit, FitWeights)],
    candidates: &[Vec<CandidateRule<B>>],
) -> Vec<Head<B>> {
    let variants: Vec<_> = fits
        .iter()
        .map(|(_, weights)| set.split_weights(&weights[set_index], |matrix| matrix.view()))
        .collect();
    let (calibrations, max_length) =
        (calibrate_predicates(set.context, &variants), fits[0].0.terms.max_length);
    Vec::from_iter(set.predicates.iter().zip(candidates).enumerate().map(
        |(predicate, (data, candidates))| {
            let mut weights = fits.iter().enumerate().map(|(variant, (fit, _))| {
                let shared =
                    fit.parameters[set_index].shared[(0, Group::DisjointRelation as usize)];
                let disjoint_default = if fit.terms.has_pair_denials {
                    shared * Group::DisjointRelation.get_step_sizes().0
                } else {
                    0.0
                };
                let counts = set.context.task.get_predicate_counts();
                export_weights(
                    &variants[variant][predicate],
                    calibrations[variant][predicate],
                    max_length,
                    disjoint_default,
                    counts,
                )
            });
            let rules = candidates
                .iter()
                .zip(&data.rules.lengths)
                .filter(|&(_, &length)| length <= max_length);
            let rules = rules.map(|(rule, _)| HeadRule { body: rule.body, floor: 0.0 }).collect();
            Head { rules, general: weights.next().unwrap_or_default(), known: weights.next() }
        },
    ))
}

/// Trains the path model. No rule has a floor yet. Sampling and calibration run on the CPU, whatever
/// the `device`.
///
/// `observer` gets the epochs of the general weights, and then those of the known ones. The history
/// is that of the last weights that the model keeps.
pub fn train_model(
    device: &Device,
    task: PathTask,
    options: &PathOptions,
    observer: EpochObserver,
) -> Result<(ModelParts, History), Error> {
    task.check_inputs()?;
    let options = PathOptions {
        requires_constants: options.requires_constants && task.known_graph.is_some(),
        ..*options
    };
    let (context, counts) = (&TrainingContext::new(task), task.get_predicate_counts());
    let relation_set =
        TrainingSet::new(context, counts.relations, PredicateData::from_relation, options.guided);
    let class_set =
        TrainingSet::new(context, counts.classes, PredicateData::from_class, options.guided);
    let data = [
        DeviceTrainingSet::new(device, &relation_set)?,
        DeviceTrainingSet::new(device, &class_set)?,
    ];
    let trainer = Trainer { device, data: &data };
    let (fits, history) = fit_variants(&trainer, &options, observer)?;
    let add_weights = |fit: Fit| {
        download_weights(&trainer, &fit.parameters, fit.terms).map(|weights| (fit, weights))
    };
    let fits = fits.into_iter().map(add_weights).collect::<Result<Vec<_>, _>>()?;
    let parts = ModelParts {
        relations: build_heads(&relation_set, 0, &fits, task.relation_rules),
        classes: build_heads(&class_set, 1, &fits, task.class_rules),
        known_graph: task.known_graph.filter(|_| fits.len() > 1).cloned(),
        constant_floors: Vec::new(),
    };
    Ok((parts, history))
}
