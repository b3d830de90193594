//! The denial rules of the path model: adding the user's, and listing all.

use rgr_gnn::Denial;
use rgr_gnn::path::{HeadWeights, ModelParts};
use rgr_graph::{ClassId, DirectedRelation, Predicate, RelationId, Vocabulary};
use rgr_rules::Rule;

use crate::denial::convert_to_constraint;
use crate::job::TrainingJob;
use crate::user_rules::UserRule;

/// The weight of a certain constraint. No calibrated evidence comes near it.
const CERTAIN_WEIGHT: f64 = 100.0;

/// Raises the weight of each of the user's constraints, so that a violation lowers the odds by the
/// constraint's confidence.
pub(super) fn add_user_denials(parts: &mut ModelParts, job: &TrainingJob) {
    for (rule, confidence) in &job.user_rules {
        let UserRule::Denial(denials) = rule else { continue };
        let weight = (-(-confidence.unwrap_or(1.0)).ln_1p()).min(CERTAIN_WEIGHT) as f32;
        for &(predicate, denial) in denials {
            let add_denial = |weights: &mut HeadWeights| weights.add_denial(denial, weight);
            match predicate {
                Predicate::Relation(id) => {
                    parts.relations[id.as_index()].iter_weights_mut().for_each(add_denial)
                }
                Predicate::Class(id) => {
                    parts.classes[id.as_index()].iter_weights_mut().for_each(add_denial)
                }
            }
        }
    }
}

/// The denial rules of one predicate, each with its weight for one violating fact.
fn list_denials(
    predicate: Predicate,
    weights: &HeadWeights,
    relation_count: usize,
) -> Vec<(Denial, f32)> {
    let mut denials = vec![(Denial::Irreflexive, weights.irreflexive)];
    if let Predicate::Relation(relation) = predicate {
        let others = (0..2 * relation_count as u32)
            .map(DirectedRelation)
            .filter(|&it| it != relation.to_forward());
        denials.extend(
            others.map(|other| (Denial::Disjoint(other), weights.get_disjoint_weight(other))),
        );
    }
    for (argument, weights) in weights.arguments.iter().enumerate() {
        denials.extend(weights.features.iter().map(|it| {
            let [presence, log_count] = it.weights.map(|weight| -weight.min(0.0));
            (
                Denial::Feature { argument, feature: it.feature },
                presence + log_count * std::f32::consts::LN_2,
            )
        }));
    }
    denials.retain(|&(_, weight)| weight > 0.0);
    denials
}

/// The denial rules of the weights that apply to the training graph.
pub(super) fn list_denial_rules(parts: &ModelParts, vocabulary: &Vocabulary) -> Vec<Rule> {
    let relations = parts
        .relations
        .iter()
        .zip(0..)
        .map(|(head, id)| (Predicate::Relation(RelationId(id)), head.get_weights(true)));
    let classes = parts
        .classes
        .iter()
        .zip(0..)
        .map(|(head, id)| (Predicate::Class(ClassId(id)), head.get_weights(true)));
    Vec::from_iter(relations.chain(classes).flat_map(|(predicate, weights)| {
        list_denials(predicate, weights, parts.relations.len()).into_iter().map(
            move |(denial, weight)| {
                convert_to_constraint(predicate, denial, vocabulary)
                    .with_weight(f64::from(-(-weight).exp_m1()))
            },
        )
    }))
}
