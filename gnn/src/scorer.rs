//! The inference interface of the monotone models.

use rayon::prelude::*;
use rgr_graph::{DirectedRelation, Edge, EntityId, Fact, Index};

use crate::decomposition::{Comparison, Decomposition};

/// The two scores of a fact, each from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scores {
    /// The score after conflicts. It is at most `evidence_score`.
    pub score: f64,
    /// The score before conflicts, which is monotone in K and defines M(K).
    pub evidence_score: f64,
}

impl From<f64> for Scores {
    /// The scores of a fact without conflicts.
    fn from(score: f64) -> Self {
        Self { score, evidence_score: score }
    }
}

/// A fact with its scores.
pub type ScoredFact = (Fact, Scores);

/// A subset of the facts about one entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    /// Its type facts.
    Types(EntityId),
    /// Its edges, in either direction.
    Edges(EntityId),
    /// Its edges of one directed relation.
    Relation(EntityId, DirectedRelation),
    /// Its edges with one other entity.
    Pair(EntityId, EntityId),
}

/// A link-prediction query whose answers are ranked among all entities.
#[derive(Clone, Debug)]
pub struct RankingQuery {
    /// The bound entity of the query.
    pub source: EntityId,
    /// The entities to rank.
    pub answers: Vec<EntityId>,
    /// The sorted, distinct entities to filter out. Includes `answers` and the targets in K.
    pub excluded: Vec<EntityId>,
}

/// The position of an answer among the candidates that are not filtered out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankCounts {
    /// The number of candidates with a higher score.
    pub higher: usize,
    /// The number of candidates with an equal score.
    pub tied: usize,
}

impl RankCounts {
    /// The counts of each answer. `answers` and `excluded` are indices into `scores`.
    pub fn from_scores(
        mut scores: Vec<f64>,
        answers: impl Iterator<Item = usize>,
        excluded: impl Iterator<Item = usize>,
    ) -> Vec<Self> {
        let answer_scores: Vec<_> = answers.map(|answer| scores[answer]).collect();
        excluded.for_each(|index| scores[index] = -1.0);
        let count_candidates = |answer_score: f64| Self {
            higher: scores.iter().filter(|&&score| score > answer_score).count(),
            tied: scores.iter().filter(|&&score| score == answer_score).count(),
        };
        answer_scores.into_iter().map(count_candidates).collect()
    }
}

/// A model bound to a graph K.
///
/// Scores depend only on K, the names of its entities and the fact, and are 1 for a fact of K. An
/// evidence score never decreases when K grows.
/// All ids must be those of K's entities and of the model's predicates.
pub trait Scorer: Send + Sync {
    /// Returns K.
    fn get_index(&self) -> &Index;

    /// Scores each fact.
    fn score_facts(&self, facts: &[Fact]) -> Vec<Scores>;

    /// Scores the edge of `relation` from `source` to every entity.
    fn score_all_targets(&self, source: EntityId, relation: DirectedRelation) -> Vec<Scores>;

    /// Ranks each answer of each query of `relation`, in order.
    fn count_ranks(&self, relation: DirectedRelation, queries: &[RankingQuery]) -> Vec<RankCounts> {
        let counts = queries.par_iter().flat_map_iter(|query| {
            RankCounts::from_scores(
                self.score_all_targets(query.source, relation).iter().map(|it| it.score).collect(),
                query.answers.iter().map(|entity| entity.as_index()),
                query.excluded.iter().map(|entity| entity.as_index()),
            )
        });
        counts.collect()
    }

    /// Whether `edge` lies on a pair node. If not, it has a score but is never derived.
    fn is_on_pair_node(&self, edge: Edge) -> bool;

    /// Returns the facts about `subjects` that are not in K, lie on an entity or a pair node, and
    /// have an evidence score of at least `threshold`.
    fn derive_facts(&self, subjects: &[EntityId], threshold: f64) -> Vec<ScoredFact>;

    /// As [`Self::derive_facts`], for a superset of `regions`. The result may have duplicates.
    fn derive_in_regions(&self, regions: &[Region], threshold: f64) -> Vec<ScoredFact>;

    /// Adds entities without facts until there are at least `entity_count`.
    fn grow_entities(&mut self, entity_count: usize);

    /// Sets the name of `entity`, by which a model with constants recognises it. Entities start
    /// without a name. No fact of K may contain `entity` unless nothing has been scored yet.
    fn name_entity(&mut self, _entity: EntityId, _name: Option<&str>) {}

    /// The lowest evidence score of `fact` over all names of its entities, except for the
    /// arguments that `is_named` fixes.
    fn bound_evidence_score(&self, fact: Fact, _is_named: [bool; 2]) -> f64 {
        self.score_facts(&[fact])[0].evidence_score
    }

    /// Splits the logit of `fact` into reasons, conflicts and priors, if the model is additive.
    /// A fact of K is treated as absent.
    fn decompose_logit(&self, _fact: Fact) -> Option<Decomposition> {
        None
    }

    /// Compares each fact of K with its alternatives, if the model can score it as absent.
    fn compare_given_facts(&self) -> Option<Vec<Comparison>> {
        None
    }

    /// Estimates how many neighbours [`Self::derive_facts`] visits for all subjects, if that can
    /// grow faster than the graph.
    fn estimate_step_count(&self) -> f64 {
        0.0
    }

    /// Inserts `fact` into K or removes it. Returns regions that cover every resulting change of
    /// [`Self::derive_facts`].
    fn update_fact(&mut self, fact: Fact, is_present: bool) -> Vec<Region>;

    /// Returns facts of K that suffice for the score and the pair node of `fact`, sorted by
    /// descending contribution.
    fn collect_evidence(&self, fact: Fact) -> Vec<Fact>;
}
