//! The soundness check for any positive rule.
//!
//! A rule is sound if the model derives its head from its body alone, for every partition of the
//! variables into equal ones. Every match of the body contains such a merged body, and the model is
//! monotone. Partitions matter because evidence is summed: two merged neighbours contribute once.

use foldhash::HashMap;
use rayon::prelude::*;
use rgr_graph::{EntityId, Fact, Facts, Vocabulary};
use rgr_rules::Rule;
use rgr_rules::mining::{Pattern, RuleShape};

use crate::job::WeightedShape;
use crate::monotone::MonotoneModel;
use crate::{Error, RuleRejection};

/// The maximum number of variable partitions of a checked rule. Nine free variables fit.
const MAX_PARTITION_COUNT: usize = 25_000;

/// An explanation with more variables and constants than this keeps all its inequalities.
const MAX_GENERALIZED_TERMS: usize = 6;

/// Maps each entity of a pattern to the index of its block.
type Partition = Vec<u32>;

/// Every partition that the inequalities and constants allow; `None` above the limit.
fn enumerate_partitions(pattern: &Pattern) -> Option<Vec<Partition>> {
    // For each entity, the lower-numbered entities that it must differ from.
    let mut conflicts = vec![Vec::new(); pattern.count_entities()];
    let constants = || pattern.constants.iter().map(|&(entity, _)| entity);
    let distinct =
        constants().flat_map(|a| constants().filter(move |&b| a < b).map(move |b| [a, b]));
    for [a, b] in pattern.inequalities.iter().copied().chain(distinct) {
        if a == b {
            return Some(Vec::new());
        }
        conflicts[a.max(b).as_index()].push(a.min(b).as_index());
    }
    conflicts.iter().try_fold(vec![Partition::new()], |prefixes, conflicts| {
        let mut extended = Vec::new();
        for prefix in prefixes {
            let mut allowed = vec![true; prefix.iter().max().map_or(1, |&last| last as usize + 2)];
            conflicts.iter().for_each(|&other| allowed[prefix[other] as usize] = false);
            let blocks = (0..allowed.len() as u32).filter(|&block| allowed[block as usize]);
            extended.extend(blocks.map(|block| [&prefix[..], &[block]].concat()));
            if extended.len() > MAX_PARTITION_COUNT {
                return None;
            }
        }
        Some(extended)
    })
}

/// Converts a rule, and adds its unknown predicates to `vocabulary`.
pub(crate) fn convert_to_pattern(
    rule: &Rule,
    vocabulary: &mut Vocabulary,
) -> Result<Pattern, Error> {
    Pattern::from_rule(rule, vocabulary)
        .map_err(|cause| Error::UncheckableRule { rule: rule.to_string(), cause: cause.into() })
}

/// Replaces the entities of `fact` by consecutive ids in order of first occurrence.
pub(crate) fn renumber_entities(fact: Fact, ids: &mut HashMap<EntityId, EntityId>) -> Fact {
    fact.map_entities(|entity| {
        let next_id = EntityId(ids.len() as u32);
        *ids.entry(entity).or_insert(next_id)
    })
}

/// Evaluates a model on rule bodies.
pub(crate) struct SoundnessChecker<'a> {
    pub model: &'a dyn MonotoneModel,
    pub vocabulary: &'a Vocabulary,
}

impl SoundnessChecker<'_> {
    /// The lowest evidence score of `head` on the graph that consists of `body`, over all names of
    /// the entities for which `get_name` has none. It is `None` if an entity of `head` does not
    /// exist in that graph, or if `head` needs a pair node and has none.
    pub fn score_head<'n>(
        &self,
        body: impl Iterator<Item = Fact>,
        head: Fact,
        get_name: impl Fn(EntityId) -> Option<&'n str>,
        needs_pair_node: bool,
    ) -> Result<Option<f64>, Error> {
        let mut ids = HashMap::default();
        let body: Vec<_> = body.map(|fact| renumber_entities(fact, &mut ids)).collect();
        let is_constant = |entity| {
            (matches!(head, Fact::Edge(_)) || !needs_pair_node)
                && get_name(entity).is_some_and(|name| self.model.is_head_constant(name))
        };
        if !head
            .get_entities()
            .into_iter()
            .all(|entity| ids.contains_key(&entity) || is_constant(entity))
        {
            return Ok(None);
        }
        let is_named = head.get_entities().map(|entity| get_name(entity).is_some());
        let head = renumber_entities(head, &mut ids);
        if body.contains(&head) || !self.vocabulary.contains_predicate(head.get_predicate()) {
            return Ok(body.contains(&head).then_some(1.0));
        }
        let mut scorer = self.model.bind_facts(&Facts::new(ids.len(), body), self.vocabulary)?;
        ids.iter().for_each(|(&entity, &id)| scorer.name_entity(id, get_name(entity)));
        Ok(match head {
            Fact::Edge(edge) if needs_pair_node && !scorer.is_on_pair_node(edge) => None,
            _ => Some(scorer.bound_evidence_score(head, is_named)),
        })
    }

    pub fn score_partition(
        &self,
        pattern: &Pattern,
        partition: &[u32],
        needs_pair_node: bool,
    ) -> Result<f64, Error> {
        let find_block = |entity: EntityId| EntityId(partition[entity.as_index()]);
        let get_name = |block| {
            pattern
                .constants
                .iter()
                .find(|(it, _)| find_block(*it) == block)
                .map(|(_, name)| &**name)
        };
        let body = pattern.body.iter().map(|atom| atom.map_entities(find_block));
        Ok(self
            .score_head(body, pattern.head.map_entities(find_block), get_name, needs_pair_node)?
            .unwrap_or(0.0))
    }

    /// The minimum score over all partitions. `names` has the pattern's predicates, for errors.
    pub fn compute_guaranteed_score(
        &self,
        pattern: &Pattern,
        names: &Vocabulary,
    ) -> Result<f64, Error> {
        let partitions = enumerate_partitions(pattern).ok_or_else(|| {
            let (variable_count, limit) = (pattern.count_entities(), MAX_PARTITION_COUNT);
            let cause = RuleRejection::TooManyPartitions { variable_count, limit };
            Error::UncheckableRule { rule: pattern.to_rule(names).to_string(), cause }
        })?;
        partitions.iter().try_fold(1.0, |minimum: f64, partition| {
            Ok(minimum.min(self.score_partition(pattern, partition, true)?))
        })
    }

    /// Pairs each shape with its guaranteed score.
    pub fn compute_guaranteed_scores(
        &self,
        shapes: &[RuleShape],
    ) -> Result<Vec<WeightedShape>, Error> {
        let score =
            |shape: RuleShape| self.compute_guaranteed_score(&shape.to_pattern(), self.vocabulary);
        shapes.par_iter().map(|&shape| Ok((shape, score(shape)?))).collect()
    }

    /// Drops each inequality without which the head still always reaches `min_score`. All entities
    /// of `pattern` must be distinct. Returns the minimum score over the partitions now allowed.
    pub fn drop_inequalities(
        &self,
        pattern: &mut Pattern,
        min_score: f64,
        needs_pair_node: bool,
    ) -> Result<f64, Error> {
        let mut cache = HashMap::default();
        let mut find_minimum = |pattern: &Pattern| -> Result<f64, Error> {
            // Nothing is guaranteed for partitions that are too many to check.
            let Some(partitions) = enumerate_partitions(pattern) else { return Ok(0.0) };
            let mut minimum = 1.0_f64;
            for partition in partitions {
                let score = match cache.get(&partition) {
                    Some(&cached) => cached,
                    None => self.score_partition(pattern, &partition, needs_pair_node)?,
                };
                cache.insert(partition, score);
                minimum = minimum.min(score);
                if minimum < min_score {
                    break;
                }
            }
            Ok(minimum)
        };
        if pattern.count_entities() <= MAX_GENERALIZED_TERMS {
            for index in (0..pattern.inequalities.len()).rev() {
                let inequality = pattern.inequalities.remove(index);
                if find_minimum(pattern)? < min_score {
                    pattern.inequalities.insert(index, inequality);
                }
            }
        }
        find_minimum(pattern)
    }
}
