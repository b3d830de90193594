//! The training data of one predicate.

use rgr_graph::{ClassId, EntityId, Feature, Path, Predicate, RelationId};
use rgr_tensor::{SeededRng, create_rng};

use super::batch::QueryBatch;
use super::context::{PLACEHOLDER_ENTITY, QueryKind, TrainingContext};
use super::examples::{Example, SampleBudget, sample_examples};
use super::layout::WeightLayout;
use super::matching::RuleMatches;
use super::query_sampler::QuerySampler;
use super::statistics::{PcaCounts, RuleStatistics};
use super::task::CandidateRule;
use crate::path::constant_rules::CONFIDENCE_SMOOTHING;

/// The background has this many entities for each answer, within this range.
const BACKGROUND_PER_ANSWER: usize = 32;
const BACKGROUND_SIZES: std::ops::RangeInclusive<usize> = 256..=2048;

/// The generator of one predicate and `stage`, so that results do not depend on the threads.
pub(super) fn create_predicate_rng(
    context: &TrainingContext,
    predicate: Predicate,
    stage: u64,
) -> SeededRng {
    let number = match predicate {
        Predicate::Relation(relation) => 2 * u64::from(relation.0),
        Predicate::Class(class) => 2 * u64::from(class.0) + 1,
    };
    create_rng(context.task.seed, stage << 40 | number)
}

/// Adds the matches of one training example to the counts of each rule. `labels` is all 0.
fn add_pca_counts(
    context: &TrainingContext,
    kind: QueryKind,
    example: &Example,
    matches: &RuleMatches,
    labels: &mut [f32],
    counts: &mut [PcaCounts],
) {
    let given = context.get_given_answers(kind, example.source);
    // A label is the weight of an answer, or −1 for an answer of another example.
    let share = match kind {
        QueryKind::Targets(_) => {
            given.iter().for_each(|entity| labels[entity.as_index()] = -1.0);
            example.answers.iter().for_each(|&(entity, weight)| labels[entity.as_index()] = weight);
            example.answers.len() as f32 / given.len() as f32
        }
        QueryKind::Members(_) => {
            given.iter().for_each(|entity| labels[entity.as_index()] = 1.0);
            1.0
        }
    };
    let mut previous = None;
    for (rule, targets) in matches.iter().filter(|&(rule, _)| previous.replace(rule) != Some(rule))
    {
        let (mut correct, mut answer_count, mut wrong_count) = (0.0, 0, 0);
        for label in targets.iter().map(|target: &EntityId| labels[target.as_index()]) {
            correct += label.max(0.0);
            answer_count += u32::from(label > 0.0);
            wrong_count += u32::from(label == 0.0);
        }
        counts[usize::from(rule)].add_example(
            correct,
            answer_count as f32 + share * wrong_count as f32,
            share,
        );
    }
    given.iter().for_each(|entity| labels[entity.as_index()] = 0.0);
}

/// Samples the queries of `kind`, and counts how each rule does on them.
fn sample_batch(
    context: &TrainingContext,
    kind: QueryKind,
    confidences: &[f32],
    budget: SampleBudget,
    layout: &mut WeightLayout,
    rng: &mut SeededRng,
) -> (QueryBatch, Vec<PcaCounts>) {
    let (examples, mut counts) = (
        sample_examples(context, kind, budget, rng),
        vec![PcaCounts::default(); confidences.len()],
    );
    if examples.is_empty() {
        return (QueryBatch::default(), counts);
    }
    let answer_count: usize = examples.iter().map(|example| example.answers.len()).sum();
    let background_size = (BACKGROUND_PER_ANSWER * answer_count)
        .clamp(*BACKGROUND_SIZES.start(), *BACKGROUND_SIZES.end());
    let popularity = context.estimate_popularity(kind);
    let mut sampler =
        QuerySampler::new(context, kind, confidences, &popularity, background_size, rng);
    let mut labels = vec![0.0; popularity.len()];
    for example in &examples {
        sampler.match_rules(example);
        if !example.is_validation {
            add_pca_counts(context, kind, example, &sampler.matches, &mut labels, &mut counts);
        }
        sampler.add_query(
            example,
            budget.count_negatives(kind, example),
            |denial| layout.index_denial(denial),
            rng,
        );
    }
    sampler.batch.cells.shrink_to_fit();
    sampler.batch.rules.shrink_to_fit();
    sampler.batch.denials.shrink_to_fit();
    (sampler.batch, counts)
}

pub(super) struct PredicateData {
    pub predicate: Predicate,
    /// For each argument, the query kind whose answer it is, and its queries.
    pub query_kinds: Vec<QueryKind>,
    pub batches: Vec<QueryBatch>,
    pub layout: WeightLayout,
    pub rules: RuleStatistics,
}

impl PredicateData {
    pub fn from_relation(context: &TrainingContext, id: usize, budget: SampleBudget) -> Self {
        let (relation, rules) = (RelationId(id as u32), &context.task.relation_rules[id]);
        let kinds = [relation.to_backward(), relation.to_forward()].map(QueryKind::Targets).into();
        let lengths = rules
            .iter()
            .map(|rule| if rule.is_stated { 0 } else { rule.body.get_relations().len() as u8 });
        let get_form = |path: &Path| path.get_relations().len() - 1;
        Self::new(
            context,
            Predicate::Relation(relation),
            kinds,
            rules,
            budget,
            (get_form, lengths.collect()),
        )
    }

    pub fn from_class(context: &TrainingContext, id: usize, budget: SampleBudget) -> Self {
        let (class, rules) = (ClassId(id as u32), &context.task.class_rules[id]);
        let get_form = |feature: &Feature| match feature {
            Feature::Class(_) => 0,
            Feature::Relation(_) => 1,
            Feature::Classes(..) => 2,
            Feature::Neighbour(_, other) => 3 + usize::from(*other == class),
        };
        Self::new(
            context,
            Predicate::Class(class),
            vec![QueryKind::Members(class)],
            rules,
            budget,
            (get_form, vec![0; rules.len()]),
        )
    }

    fn new<B>(
        context: &TrainingContext,
        predicate: Predicate,
        query_kinds: Vec<QueryKind>,
        rules: &[CandidateRule<B>],
        budget: SampleBudget,
        (get_form, lengths): (impl Fn(&B) -> usize, Vec<u8>),
    ) -> Self {
        let (mut rng, mut layout) =
            (create_predicate_rng(context, predicate, 1), WeightLayout::new(context, &query_kinds));
        let confidences: Vec<_> = rules
            .iter()
            .map(|rule| rule.support / (rule.body_size + CONFIDENCE_SMOOTHING))
            .collect();
        let (batches, pca_counts): (_, Vec<_>) = query_kinds
            .iter()
            .map(|&kind| sample_batch(context, kind, &confidences, budget, &mut layout, &mut rng))
            .unzip();
        let (feature, index) = (query_kinds[0].get_answer_feature(), context.task.index);
        let fact_count = match query_kinds[0] {
            QueryKind::Targets(_) => context
                .get_holders(feature)
                .iter()
                .map(|&holder| feature.count_facts(index, holder))
                .sum(),
            members => context.get_given_answers(members, PLACEHOLDER_ENTITY).len(),
        };
        let rules = RuleStatistics::new(rules, &pca_counts, fact_count, get_form, lengths);
        Self { predicate, query_kinds, batches, layout, rules }
    }
}
