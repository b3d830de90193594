//! Choosing the examples of one query kind.
//!
//! An example hides a few answers of one query, which must then outscore all negatives. Positives
//! and negatives are scored on the same graph, the one without those answers, as they are when a
//! missing fact is ranked.

use rand::seq::SliceRandom;
use rgr_graph::{DirectedRelation, EntityId};
use rgr_tensor::SeededRng;

use super::context::{MAX_EXAMPLES, PLACEHOLDER_ENTITY, QueryKind, TrainingContext};
use super::importance::sample_by_importance;
use crate::atom::EntityFeature;

/// The answers of a query are hidden in this many groups, or one at a time if there are fewer.
const GROUP_COUNT: usize = 8;
/// The maximum number of answers of an example of a relation, and of a class.
const MAX_RELATION_ANSWERS: usize = 32;
const MAX_CLASS_ANSWERS: usize = 512;
/// The number of negatives over all examples of relations, and its range for one example.
const NEGATIVE_BUDGET: usize = 2_400_000;
const NEGATIVE_COUNTS: std::ops::RangeInclusive<usize> = 24..=64;

pub(super) struct Example {
    pub source: EntityId,
    /// The importance weight.
    pub weight: f32,
    /// The answers, sorted, each with its weight.
    pub answers: Vec<(EntityId, f32)>,
    pub is_validation: bool,
}

fn count_groups(answer_count: usize) -> usize {
    answer_count.min(GROUP_COUNT).max(answer_count.div_ceil(MAX_RELATION_ANSWERS))
}

/// The sizes of the samples.
#[derive(Clone, Copy)]
pub(super) struct SampleBudget {
    examples_per_kind: usize,
    negatives_per_example: usize,
}

impl SampleBudget {
    /// Rare relations keep all their examples, and the frequent ones share the rest.
    pub fn new(context: &TrainingContext) -> Self {
        let relations = (0..2 * context.task.relation_rules.len() as u32).map(DirectedRelation);
        let counts = Vec::from_iter(relations.map(|relation| {
            let sources =
                context.get_holders(EntityFeature::Relation(relation)).iter().take(MAX_EXAMPLES);
            sources
                .map(|&source| {
                    count_groups(context.task.index.get_neighbours(source, relation).len())
                })
                .sum::<usize>()
        }));
        let sum_capped = |cap: usize| counts.iter().map(|&count| count.min(cap)).sum::<usize>();
        let cap = Vec::from_iter(1..=MAX_EXAMPLES)
            .partition_point(|&cap| sum_capped(cap) <= MAX_EXAMPLES)
            .max(16);
        let negative_count = NEGATIVE_BUDGET / sum_capped(cap).max(1);
        Self {
            examples_per_kind: cap,
            negatives_per_example: negative_count
                .clamp(*NEGATIVE_COUNTS.start(), *NEGATIVE_COUNTS.end()),
        }
    }

    pub fn count_negatives(self, kind: QueryKind, example: &Example) -> usize {
        match kind {
            QueryKind::Targets(_) => self.negatives_per_example + example.answers.len(),
            QueryKind::Members(_) => 2 * MAX_CLASS_ANSWERS + example.answers.len(),
        }
    }
}

/// Gives `answers` their weights, and drops those that cannot be asked about.
fn create_example(
    context: &TrainingContext,
    kind: QueryKind,
    (source, weight): (EntityId, f32),
    answers: impl Iterator<Item = (EntityId, f32)>,
    is_validation: bool,
) -> Option<Example> {
    let (index, mut answers) = (context.task.index, Vec::from_iter(answers));
    answers.retain_mut(|(answer, weight)| {
        let fact = kind.to_fact(source, *answer);
        let is_given = index.contains(fact);
        *weight *= if is_given { context.get_example_weight(fact) } else { 1.0 };
        // Without its only fact an entity does not exist.
        !is_given
            || fact
                .get_entities()
                .iter()
                .all(|&entity| index.iter_incident_facts(entity).nth(1).is_some())
    });
    answers.sort_unstable_by_key(|&(answer, _)| answer);
    (!answers.is_empty()).then_some(Example { source, weight, answers, is_validation })
}

fn sample_answers(
    answers: &[EntityId],
    limit: usize,
    rng: &mut SeededRng,
) -> impl Iterator<Item = (EntityId, f32)> {
    sample_by_importance(&vec![1.0; answers.len()], limit, rng)
        .into_iter()
        .map(|(index, weight)| (answers[index], weight))
}

fn list_training_answers(
    context: &TrainingContext,
    kind: QueryKind,
    source: EntityId,
) -> Vec<EntityId> {
    let (given, held_out) =
        (context.get_given_answers(kind, source), context.get_validation_answers(kind, source));
    given.iter().copied().filter(|answer| held_out.binary_search(answer).is_err()).collect()
}

fn sample_relation_examples(
    context: &TrainingContext,
    relation: DirectedRelation,
    budget: usize,
    rng: &mut SeededRng,
) -> Vec<Example> {
    let (kind, mut groups, mut importance) = (QueryKind::Targets(relation), Vec::new(), Vec::new());
    for &source in context.get_holders(EntityFeature::Relation(relation)) {
        let answers = context.get_given_answers(kind, source);
        let weight: f32 = answers
            .iter()
            .map(|&answer| context.get_example_weight(kind.to_fact(source, answer)))
            .sum();
        let group_count = count_groups(answers.len());
        groups.extend((0..group_count).map(|group| (source, group)));
        importance.resize(groups.len(), weight / group_count as f32);
    }
    let (sample, mut examples) = (sample_by_importance(&importance, budget, rng), Vec::new());
    for chosen in sample.chunk_by(|a, b| groups[a.0].0 == groups[b.0].0) {
        let source = groups[chosen[0].0].0;
        let group_count = count_groups(context.get_given_answers(kind, source).len());
        let mut answers = list_training_answers(context, kind, source);
        answers.shuffle(rng);
        examples.extend(chosen.iter().filter_map(|&(index, weight)| {
            let group = answers.iter().skip(groups[index].1).step_by(group_count);
            create_example(
                context,
                kind,
                (source, weight),
                group.map(|&answer| (answer, 1.0)),
                false,
            )
        }));
    }
    examples
}

/// The training examples of `kind`, then its validation examples.
pub(super) fn sample_examples(
    context: &TrainingContext,
    kind: QueryKind,
    budget: SampleBudget,
    rng: &mut SeededRng,
) -> Vec<Example> {
    let (mut examples, answer_limit) = match kind {
        QueryKind::Targets(relation) => (
            sample_relation_examples(context, relation, budget.examples_per_kind, rng),
            MAX_RELATION_ANSWERS,
        ),
        QueryKind::Members(_) => {
            let members = list_training_answers(context, kind, PLACEHOLDER_ENTITY);
            let answers = sample_answers(&members, MAX_CLASS_ANSWERS, rng);
            (
                Vec::from_iter(create_example(
                    context,
                    kind,
                    (PLACEHOLDER_ENTITY, 1.0),
                    answers,
                    false,
                )),
                MAX_CLASS_ANSWERS,
            )
        }
    };
    let sources = context.list_validation_sources(kind);
    let importance: Vec<_> = sources
        .iter()
        .map(|&source| context.get_validation_answers(kind, source).len() as f32)
        .collect();
    for (index, weight) in
        sample_by_importance(&importance, (budget.examples_per_kind / 5).max(16), rng)
    {
        let answers =
            sample_answers(context.get_validation_answers(kind, sources[index]), answer_limit, rng);
        examples.extend(create_example(context, kind, (sources[index], weight), answers, true));
    }
    examples
}
