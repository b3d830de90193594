//! Makes reliable rules of the path model sound, by giving them a floor.
//!
//! Training distributes a fact's logit over many rules and over its entities. So even a rule with a
//! confidence near 1 may score below δ on its body alone, and be missing from R_M. A floor
//! overrules the weights, so a mined rule gets one only where they mostly agree with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rgr_gnn::path::{CONFIDENCE_SMOOTHING, CandidateRule, Head, KnownGraph, ModelParts, PathModel};
use rgr_gnn::{ConstantRule, ScoredFact};
use rgr_graph::{ClassId, Edge, Fact, Facts, Index, RelationId};
use rgr_rules::mining::{RuleShape, count_path_rules};

use super::candidates::Candidates;
use crate::job::TrainingJob;
use crate::user_rules::UserRule;
use crate::{Error, Guidance};

/// The share of a mined rule's new conclusions that the weights must infer.
const MIN_AGREEMENT: f32 = 0.5;
/// The smoothed confidence that a mined rule without new conclusions needs.
const MIN_UNTESTED_CONFIDENCE: f32 = 0.8;
/// The margin by which a floor exceeds ξ, so that rounding cannot take a score below it.
const FLOOR_MARGIN: f64 = 1e-4;

/// A rule's smoothed confidence, and what the weights make of its conclusions outside the graph.
#[derive(Clone, Copy)]
struct Reliability {
    confidence: f32,
    new_count: f32,
    /// The new conclusions that the weights infer, conflicts included.
    derived_count: f32,
}

impl Reliability {
    fn deserves_floor(self) -> bool {
        self.derived_count >= MIN_AGREEMENT * self.new_count
            && (self.derived_count > 0.0 || self.confidence >= MIN_UNTESTED_CONFIDENCE)
    }
}

/// The floors of one training run.
struct FloorBuilder<'a> {
    job: &'a TrainingJob<'a>,
    index: &'a Index,
    /// The facts outside the graph that the weights infer, conflicts included.
    derived: HashSet<Fact>,
    /// Mined rules with a lower smoothed confidence get no floor.
    min_confidence: f32,
}

fn smooth_confidence<B>(rule: &CandidateRule<B>) -> f32 {
    rule.support / (rule.body_size + CONFIDENCE_SMOOTHING)
}

fn raise_floor<B: Ord>(head: &mut Head<B>, body: B, floor: f32) {
    if let Ok(index) = head.rules.binary_search_by(|rule| rule.body.cmp(&body)) {
        head.rules[index].floor = head.rules[index].floor.max(floor);
    }
}

fn raise_shape_floor(parts: &mut ModelParts, shape: RuleShape, floor: f32) {
    match shape {
        RuleShape::Path(head, body) => {
            raise_floor(&mut parts.relations[head.as_index()], body, floor)
        }
        RuleShape::Type(head, body) => {
            raise_floor(&mut parts.classes[head.as_index()], body, floor)
        }
        RuleShape::RelationPair(..) => {}
    }
}

/// The lowest floor that makes a rule sound: just above ξ, and below 1.
fn compute_floor(job: &TrainingJob) -> f32 {
    let floor = job.options.get_xi(1).max(job.options.get_xi(2)) + FLOOR_MARGIN;
    (floor as f32).min(1.0_f32.next_down())
}

impl FloorBuilder<'_> {
    fn rate_path_rules(
        &self,
        candidates: &Candidates,
        parts: &ModelParts,
    ) -> Vec<(RuleShape, Reliability)> {
        let heads =
            candidates.relation_rules.iter().zip(&parts.relations).zip((0..).map(RelationId));
        let rules = Vec::from_iter(heads.flat_map(|((rules, head), id)| {
            let is_kept = |rule: &&CandidateRule<_>| {
                head.rules.binary_search_by_key(&rule.body, |it| it.body).is_ok()
            };
            rules
                .iter()
                .filter(|rule| smooth_confidence(rule) >= self.min_confidence)
                .filter(is_kept)
                .map(move |rule| (id, rule))
        }));
        // The derived edges get relations of their own, for which mining can count a support.
        let shift_relation =
            |relation: RelationId| RelationId(relation.0 + parts.relations.len() as u32);
        let derived = self.derived.iter().filter_map(|fact| match *fact {
            Fact::Edge(edge) => {
                Some(Fact::Edge(Edge { relation: shift_relation(edge.relation), ..edge }))
            }
            Fact::Type(_) => None,
        });
        let extended = Index::new(&Facts::new(
            self.index.get_entity_count(),
            self.job.graph.get_facts().iter().chain(derived),
        ));
        let paths: Vec<_> =
            rules.iter().map(|(head, rule)| (shift_relation(*head), rule.body)).collect();
        let counts = count_path_rules(
            &extended,
            |subject| candidates.counted_subjects[subject.as_index()],
            &paths,
        );
        Vec::from_iter(rules.into_iter().zip(counts).map(|((head, rule), counts)| {
            let (confidence, new_count) = (smooth_confidence(rule), rule.body_size - rule.support);
            (
                RuleShape::Path(head, rule.body),
                Reliability { confidence, new_count, derived_count: counts.support as f32 },
            )
        }))
    }

    fn rate_type_rules(&self, candidates: &Candidates) -> Vec<(RuleShape, Reliability)> {
        let mut derived_counts = HashMap::<_, f32>::default();
        for &fact in &self.derived {
            let Fact::Type(fact) = fact else { continue };
            for body in self.index.collect_features(fact.entity) {
                *derived_counts.entry(RuleShape::Type(fact.class, body)).or_default() += 1.0;
            }
        }
        let rules = candidates
            .class_rules
            .iter()
            .zip((0..).map(ClassId))
            .flat_map(|(rules, id)| rules.iter().map(move |it| (id, it)));
        Vec::from_iter(
            rules.filter(|(_, rule)| smooth_confidence(rule) >= self.min_confidence).map(
                |(class, rule)| {
                    let shape = RuleShape::Type(class, rule.body);
                    let derived_count = derived_counts.get(&shape).copied().unwrap_or(0.0);
                    (
                        shape,
                        Reliability {
                            confidence: smooth_confidence(rule),
                            new_count: rule.body_size - rule.support,
                            derived_count,
                        },
                    )
                },
            ),
        )
    }

    /// The most confident rules come first. A less confident one stays only if it adds a derived
    /// fact, since many rules with constants say nearly the same.
    fn select_constant_rules(&self, graph: &KnownGraph) -> Vec<ConstantRule> {
        let mut rules = graph.get_rules().list_rules(self.min_confidence);
        rules.sort_unstable_by(|(a, a_confidence), (b, b_confidence)| {
            b_confidence.total_cmp(a_confidence).then(a.cmp(b))
        });
        let mut covered = HashSet::default();
        rules.retain(|&(rule, confidence)| {
            let conclusions = graph
                .get_rules()
                .get_holders(rule)
                .iter()
                .map(|&holder| rule.head.to_fact(holder, holder));
            let new: Vec<_> = conclusions.filter(|&fact| !self.index.contains(fact)).collect();
            let derived: Vec<_> = new.iter().filter(|fact| self.derived.contains(fact)).collect();
            let reliability = Reliability {
                confidence,
                new_count: new.len() as f32,
                derived_count: derived.len() as f32,
            };
            let is_selected =
                reliability.deserves_floor() && derived.iter().any(|fact| !covered.contains(*fact));
            covered.extend(derived.into_iter().copied().filter(|_| is_selected));
            is_selected
        });
        rules.into_iter().map(|(rule, _)| rule).collect()
    }
}

/// Gives a floor to the reliable mined rules, and to the user's rules that are certain or that
/// name a constant and reach δ. `derive_facts` returns the new facts of M(K) for the training graph.
pub(super) fn add_floors(
    model: Arc<PathModel>,
    job: &TrainingJob,
    index: &Index,
    candidates: &Candidates,
    derive_facts: impl FnOnce(&Arc<PathModel>) -> Result<Vec<ScoredFact>, Error>,
) -> Result<ModelParts, Error> {
    let (mut parts, delta) = (model.get_parts().clone(), job.options.delta);
    let (floor, mut constant_rules) = (compute_floor(job), BTreeSet::new());
    if job.options.guidance != Guidance::None {
        let derived = derive_facts(&model)?
            .into_iter()
            .filter(|(_, scores)| scores.score >= delta)
            .map(|(fact, _)| fact)
            .collect();
        let builder = FloorBuilder { job, index, derived, min_confidence: delta as f32 };
        for (shape, reliability) in
            [builder.rate_path_rules(candidates, &parts), builder.rate_type_rules(candidates)]
                .concat()
        {
            if reliability.deserves_floor() {
                raise_shape_floor(&mut parts, shape, floor);
            }
        }
        let rules = parts.known_graph.iter().flat_map(|graph| builder.select_constant_rules(graph));
        constant_rules.extend(rules);
    }
    for (rule, confidence) in &job.user_rules {
        match (rule, *confidence) {
            (UserRule::Shape(shape), None) => raise_shape_floor(&mut parts, *shape, floor),
            (UserRule::Constant(rule), confidence) if confidence.is_none_or(|it| it >= delta) => {
                constant_rules.insert(*rule);
            }
            _ => {}
        }
    }
    parts.constant_floors = constant_rules.into_iter().map(|rule| (rule, floor)).collect();
    Ok(parts)
}
