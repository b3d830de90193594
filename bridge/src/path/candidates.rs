//! Selects the rules that the path model has weights for.

use std::collections::BTreeMap;

use rand::Rng;
use rgr_gnn::path::{CONFIDENCE_SMOOTHING, CandidateRule, MAX_RULES_PER_HEAD};
use rgr_graph::{EntityId, Feature, Index, Path};
use rgr_rules::mining::{
    MinedRule, MiningLimits, RuleCounts, RuleShape, count_path_rules, count_walks, mine_path_rules,
    mine_type_rules,
};
use rgr_tensor::create_rng;

use crate::Options;
use crate::job::{TrainingJob, WeightedShape};

/// The default path length is the longest at which an entity has at most this mean walk count.
const MAX_FAN_OUT: f64 = 50_000.0;
/// Paths may have this many steps whatever the fan-out.
const MIN_LENGTH_LIMIT: usize = 3;
/// Paths of two steps or more are extended only while a pair of entities has at most this mean
/// walk count. Beyond it nearly every path joins nearly every pair.
const MAX_WALKS_PER_PAIR: f64 = 8.0;
/// From this walk count on, mining prunes a path that costs more than [`STEPS_PER_SUPPORT`], which
/// avoids quadratic time at hubs. Below it the budget grows, since sparse graphs need weak rules.
const LARGE_WALK_COUNT: f64 = 1e10;
const STEPS_PER_SUPPORT: f64 = 400.0;
/// If mining would take more steps than this, rules are counted on a sample of the subjects.
const MAX_MINING_STEPS: f64 = 2e10;
/// Below this walk count, the minimum support of a path rule is 1.
const SMALL_WALK_COUNT: f64 = 1e9;
const MIN_PATH_CONFIDENCE: f64 = 0.002;
const TYPE_RULE_LIMITS: MiningLimits =
    MiningLimits { max_length: 2, max_path_length: 0, min_support: 2, min_confidence: 0.02 };
/// On average, at most this many rules of one relation match a pair of entities.
const MAX_RULES_PER_PAIR: f64 = 128.0;
/// A user rule counts as this many observations at its stated confidence.
pub(super) const USER_RULE_OBSERVATIONS: f32 = 20.0;

/// The candidate rules of each predicate.
pub(super) struct Candidates {
    pub relation_rules: Vec<Vec<CandidateRule<Path>>>,
    pub class_rules: Vec<Vec<CandidateRule<Feature>>>,
    /// For each entity, whether it is in the sample of subjects.
    pub counted_subjects: Vec<bool>,
    /// The rules whose confidence reaches δ.
    pub confident: Vec<WeightedShape>,
}

struct MinedPaths {
    rules: Vec<MinedRule>,
    counted_subjects: Vec<bool>,
    min_support: u64,
}

fn count_pairs(index: &Index) -> f64 {
    (index.get_entity_count() as f64).powi(2)
}

fn mine_within_budget(index: &Index, options: &Options) -> MinedPaths {
    let max_walk_count = MAX_FAN_OUT * index.get_entity_count() as f64;
    let (mut total_walks, mut max_path_length) = (0.0, 0);
    for (walk_count, length) in count_walks(index).zip(1..) {
        let is_saturated = length > 2 && total_walks > MAX_WALKS_PER_PAIR * count_pairs(index);
        let is_in_budget =
            !is_saturated && (length <= MIN_LENGTH_LIMIT || walk_count <= max_walk_count);
        if !options.max_length.map_or(is_in_budget, |max_length| length <= max_length) {
            break;
        }
        (total_walks, max_path_length) = (total_walks + walk_count, length);
    }
    let min_support = if total_walks < SMALL_WALK_COUNT { 1 } else { 2 };
    let limits = MiningLimits {
        max_length: 0,
        max_path_length,
        min_support,
        min_confidence: MIN_PATH_CONFIDENCE,
    };
    let mut rng = create_rng(options.seed, u64::MAX);
    let draws: Vec<f64> = index.get_entities().map(|_| rng.random()).collect();
    let budget_factor = (LARGE_WALK_COUNT / total_walks).max(1.0).powi(2);
    let steps_per_support = (STEPS_PER_SUPPORT * budget_factor).min(SMALL_WALK_COUNT) as u64;
    // Pruning may skip most walks. Start with a sample that fits the budget without pruning, and
    // scale it by the measured step count.
    let mut sample_rate = MAX_MINING_STEPS / total_walks;
    loop {
        let is_sampled = |entity: EntityId| draws[entity.as_index()] < sample_rate;
        let mined = mine_path_rules(index, is_sampled, limits, Some(steps_per_support));
        let growth_factor = MAX_MINING_STEPS / mined.step_count as f64;
        if sample_rate >= 1.0 || growth_factor < 4.0 {
            let counted_subjects = index.get_entities().map(is_sampled).collect();
            return MinedPaths { rules: mined.rules, counted_subjects, min_support };
        }
        sample_rate *= growth_factor;
    }
}

impl Candidates {
    /// Combines the rules mined from `index` with the user rules of `job`.
    pub fn new(index: &Index, job: &TrainingJob) -> Self {
        let MinedPaths { mut rules, counted_subjects, min_support } =
            mine_within_budget(index, &job.options);
        rules.extend(mine_type_rules(index, TYPE_RULE_LIMITS));
        let mut user_rules: BTreeMap<RuleShape, f64> = job.list_user_shapes().into_iter().collect();
        let (mut unmined_paths, mut unmined_types) = (Vec::new(), Vec::new());
        for &shape in user_rules.keys() {
            match shape {
                _ if rules.binary_search_by_key(&shape, |rule| rule.shape).is_ok() => {}
                RuleShape::Path(head, path) => unmined_paths.push((head, path)),
                _ => unmined_types.push((shape, RuleCounts::default())),
            }
        }
        let is_sampled = |entity: EntityId| counted_subjects[entity.as_index()];
        let path_counts = count_path_rules(index, is_sampled, &unmined_paths);
        let path_shapes = unmined_paths.iter().map(|&(head, path)| RuleShape::Path(head, path));
        let unmined = path_shapes.zip(path_counts).chain(unmined_types);
        rules.extend(unmined.map(|(shape, counts)| MinedRule { shape, counts }));

        let (vocabulary, delta) = (job.graph.get_vocabulary(), job.options.delta);
        let mut relation_rules = vec![Vec::new(); vocabulary.relations.len()];
        let mut class_rules = vec![Vec::new(); vocabulary.classes.len()];
        let mut confident = Vec::new();
        for MinedRule { shape, counts } in rules {
            let user_confidence = user_rules.remove(&shape);
            let (mut support, mut body_size) = (counts.support as f32, counts.body_size as f32);
            if let Some(confidence) = user_confidence {
                support += confidence as f32 * USER_RULE_OBSERVATIONS;
                body_size += USER_RULE_OBSERVATIONS;
            }
            let is_stated = user_confidence.is_some();
            let is_robust = |min_support| is_stated || counts.support > min_support;
            match shape {
                RuleShape::Path(head, body) => {
                    let robust = is_robust(min_support);
                    let rule = CandidateRule { body, support, body_size, robust, is_stated };
                    relation_rules[head.as_index()].push(rule);
                }
                RuleShape::Type(head, body) => {
                    let robust = is_robust(TYPE_RULE_LIMITS.min_support);
                    let rule = CandidateRule { body, support, body_size, robust, is_stated };
                    class_rules[head.as_index()].push(rule);
                }
                RuleShape::RelationPair(..) => {}
            }
            let confidence = user_confidence.unwrap_or(counts.get_confidence());
            confident.extend((confidence >= delta).then_some((shape, confidence)));
        }
        relation_rules
            .iter_mut()
            .for_each(|rules| keep_best_rules(rules, MAX_RULES_PER_PAIR * count_pairs(index)));
        class_rules.iter_mut().for_each(|rules| keep_best_rules(rules, f64::INFINITY));
        Self { relation_rules, class_rules, counted_subjects, confident }
    }
}

/// Keeps the stated rules, and the best others by support times smoothed confidence, up to
/// [`MAX_RULES_PER_HEAD`] and to body sizes that add up to `match_budget`. Sorts them by body.
fn keep_best_rules<B: Ord + Copy>(rules: &mut Vec<CandidateRule<B>>, mut match_budget: f64) {
    let priority = |rule: &CandidateRule<B>| {
        rule.support * rule.support / (rule.body_size + CONFIDENCE_SMOOTHING)
    };
    rules.sort_by(|a, b| b.is_stated.cmp(&a.is_stated).then(priority(b).total_cmp(&priority(a))));
    rules.truncate(MAX_RULES_PER_HEAD);
    rules.retain(|rule| {
        match_budget -= f64::from(rule.body_size);
        match_budget >= 0.0 || rule.is_stated
    });
    rules.sort_by_key(|rule| rule.body);
}
