//! The rules and facts that contribute to a score of the path model.

use foldhash::HashMap;
use rgr_graph::{Edge, Fact, Feature, TypeFact};

use super::argument::{MAX_FEATURE_COUNT, encode_count};
use super::binding::PathScorer;
use super::constant_rules::PooledConfidences;
use super::head::{HeadWeights, RuleSums, SparseTerms, apply_floor};
use super::query::get_pair_weight;
use crate::decomposition::{Conflict, Decomposition, Denial, Reason, ReasonBody};
use crate::fixed_point::FIXED_POINT_STEP;

/// A matching rule, with what it adds to the sums of a logit.
struct MatchedRule {
    reason: Reason,
    sums: RuleSums,
    pooled: PooledConfidences,
}

impl MatchedRule {
    fn new(body: ReasonBody, facts: Vec<Fact>, floor: f32) -> Self {
        let (sums, pooled) = Default::default();
        Self { reason: Reason { body, facts, contribution: 0.0, floor }, sums, pooled }
    }

    fn get_argument(&self) -> usize {
        if let ReasonBody::Constant { argument, .. } = self.reason.body { argument } else { 0 }
    }
}

/// Gives each rule its part of each pooled term, in proportion to what it adds to the pool.
fn share_pooled_terms(
    rules: &mut [MatchedRule],
    weights: &HeadWeights,
    sums: RuleSums,
    sparse: &SparseTerms,
) {
    let path_term = f64::from(weights.scale) * (sums.weight as f64 * FIXED_POINT_STEP).ln_1p();
    let (values, mut is_max_taken) =
        (sparse.constants.map(|it| it.to_values(f64::ln_1p)), [false; 2]);
    for rule in rules {
        let argument = rule.get_argument();
        let (pool, [norm_weight, max_weight]) =
            (sparse.constants[argument], weights.arguments[argument].constants.map(f64::from));
        let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        rule.reason.contribution = path_term * share(rule.sums.weight, sums.weight)
            + rule.sums.boost as f64 * FIXED_POINT_STEP
            + norm_weight * values[argument][0] * share(rule.pooled.power_sum, pool.power_sum);
        if pool.max > 0.0
            && rule.pooled.max == pool.max
            && !std::mem::replace(&mut is_max_taken[argument], true)
        {
            rule.reason.contribution += max_weight * values[argument][1];
        }
    }
}

impl PathScorer {
    /// The indices of the path rules that match `edge`, each repeated as often as it counts.
    pub fn find_path_rules(&self, edge: Edge) -> Vec<usize> {
        let (mut rules, mut guard) = (Vec::new(), self.pool.acquire_scratch());
        let trie = self.model.get_trie(edge.relation.to_forward());
        trie.match_rules(
            &mut guard.scratch.walker,
            &self.index,
            edge.subject,
            None,
            |rule, targets| {
                rules.extend(targets.contains(&edge.object).then_some(rule as usize));
            },
        );
        rules
    }

    /// The facts by which `body` holds for the entity of `fact`. With a loop, the entity is its own
    /// neighbour, but `fact` is no reason for itself.
    fn find_type_witness(&self, fact: TypeFact, body: Feature) -> Option<Vec<Fact>> {
        match body {
            Feature::Neighbour(relation, class) if class == fact.class => {
                let is_member =
                    |&it: &_| it != fact.entity && self.index.get_classes(it).contains(&class);
                let entity = self
                    .index
                    .get_neighbours(fact.entity, relation)
                    .iter()
                    .copied()
                    .find(is_member)?;
                let edge = relation.to_edge(fact.entity, entity);
                Some(vec![Fact::Edge(edge), Fact::Type(TypeFact { entity, class })])
            }
            _ => self.index.find_witness(fact.entity, body),
        }
    }

    /// The rules without constants that match `fact` by other facts.
    fn ground_rules(&self, fact: Fact) -> Vec<MatchedRule> {
        let (weights, mut matched) = (&self.get_weights(fact).rules, Vec::new());
        match fact {
            Fact::Edge(edge) => {
                let rules = &self.model.get_head(edge.relation.to_forward()).rules;
                for repeats in self.find_path_rules(edge).chunk_by(usize::eq) {
                    // Each repetition doubles the path count that the rule needs.
                    let (rule, path_count) = (rules[repeats[0]], 1 << (repeats.len() - 1));
                    let facts =
                        self.index.find_path_instances(fact.get_entities(), rule.body, path_count);
                    let mut rule =
                        MatchedRule::new(ReasonBody::Path(rule.body), facts.concat(), rule.floor);
                    repeats.iter().for_each(|&index| rule.sums += weights[index].into());
                    matched.push(rule);
                }
            }
            Fact::Type(it) => {
                for (rule, &weight) in
                    self.model.parts.classes[it.class.as_index()].rules.iter().zip(weights)
                {
                    if let Some(facts) = self.find_type_witness(it, rule.body) {
                        let rule = MatchedRule::new(ReasonBody::Type(rule.body), facts, rule.floor);
                        matched.push(MatchedRule { sums: weight.into(), ..rule });
                    }
                }
            }
        }
        // A loop is its own inverse.
        matched.retain(|rule| !rule.reason.facts.contains(&fact));
        matched
    }

    /// The rules with constants that match `fact`, in the order of the model's ids.
    fn ground_constant_rules(&self, fact: Fact) -> Vec<MatchedRule> {
        let mut merged = HashMap::<_, (f32, f32)>::default();
        self.match_constant_rules(fact, |rule| {
            let (confidence, floor) = merged.entry((rule.argument, rule.body)).or_default();
            (*confidence, *floor) = (confidence.max(rule.confidence), floor.max(rule.floor));
        });
        let mut merged = Vec::from_iter(merged);
        merged.sort_unstable_by_key(|&(key, _)| key);
        Vec::from_iter(merged.into_iter().filter_map(|((argument, body), (confidence, floor))| {
            let witness = self.find_atom_witness(body, fact, argument)?;
            let body = ReasonBody::Constant {
                argument,
                body: body.map_constant(|id| self.to_graph_id(id))?,
            };
            let rule = MatchedRule::new(body, vec![witness], floor);
            Some(MatchedRule { pooled: PooledConfidences::from_confidence(confidence), ..rule })
        }))
    }

    fn list_conflicts(&self, fact: Fact) -> Vec<Conflict> {
        let (weights, mut conflicts) = (self.get_weights(fact), Vec::new());
        if let Fact::Edge(edge) = fact {
            conflicts.extend(self.iter_pair_denials(edge).map(|denial| {
                let facts = match denial {
                    Denial::Disjoint(other) => {
                        vec![Fact::Edge(other.to_edge(edge.subject, edge.object))]
                    }
                    _ => Vec::new(),
                };
                Conflict {
                    denial,
                    facts,
                    contribution: -f64::from(get_pair_weight(weights, denial)),
                }
            }));
        }
        for (argument, weights) in weights.arguments.iter().enumerate() {
            let view = self.view_argument(fact, argument);
            for (feature, count) in view.iter_features() {
                let lanes = weights.find_weights(feature).into_iter().zip(encode_count(count));
                let contribution = lanes
                    .map(|(weight, value)| f64::from(weight.min(0.0)) * f64::from(value))
                    .sum();
                let facts =
                    feature.list_facts(&self.index, view.entity).filter(|&other| other != fact);
                let facts =
                    facts.take(if contribution < 0.0 { MAX_FEATURE_COUNT } else { 0 }).collect();
                conflicts.push(Conflict {
                    denial: Denial::Feature { argument, feature },
                    facts,
                    contribution,
                });
            }
        }
        conflicts.retain(|conflict| conflict.contribution < 0.0);
        conflicts.sort_by(|a, b| a.contribution.total_cmp(&b.contribution));
        conflicts
    }

    pub fn decompose_fact(&self, fact: Fact) -> Decomposition {
        let (weights, terms) = (self.get_weights(fact), self.compute_fact_terms(fact));
        let mut rules = self.ground_rules(fact);
        rules.extend(self.ground_constant_rules(fact));
        let (mut sums, mut sparse) = <(RuleSums, SparseTerms)>::default();
        for rule in &rules {
            sums += rule.sums;
            sparse.constants[rule.get_argument()].add_rules(rule.pooled);
            sparse.floor = sparse.floor.max(rule.reason.floor);
        }
        share_pooled_terms(&mut rules, weights, sums, &sparse);
        let mut reasons: Vec<_> = rules.into_iter().map(|rule| rule.reason).collect();
        if let Some(reason) =
            reasons.iter_mut().find(|reason| reason.floor > 0.0 && reason.floor == sparse.floor)
        {
            let evidence =
                weights.compute_logits(sums, &SparseTerms { floor: 0.0, ..sparse }, terms).evidence;
            reason.contribution += apply_floor(evidence, sparse.floor) - evidence;
        }
        reasons.sort_by(|a, b| b.contribution.total_cmp(&a.contribution));
        if let Fact::Edge(edge) = fact {
            sparse.conflict = self.compute_pair_conflict(edge);
        }
        Decomposition {
            reasons,
            conflicts: self.list_conflicts(fact),
            predicate_prior: weights.bias.into(),
            entity_priors: terms.map(|term| term.evidence),
            logit: weights.compute_logits(sums, &sparse, terms).net,
        }
    }

    /// The facts that contribute to the evidence of `fact`, sorted by descending contribution.
    /// Those of the rule with the highest floor come first.
    pub fn rank_evidence(&self, fact: Fact) -> Vec<Fact> {
        let (reasons, mut ranked) = (self.decompose_fact(fact).reasons, Vec::new());
        let get_length = |reason: &Reason| match reason.body {
            ReasonBody::Path(path) => path.get_relations().len(),
            _ => reason.facts.len(),
        };
        let first = reasons.iter().rev().max_by(|a, b| a.floor.total_cmp(&b.floor));
        ranked.extend(
            first
                .iter()
                .flat_map(|reason| reason.facts.iter().take(get_length(reason)))
                .map(|&it| (f64::MAX, it)),
        );
        for reason in &reasons {
            // Further matches of a path are worth less than the first.
            let matches = reason.facts.chunks(get_length(reason)).zip(1..);
            let gain = reason.contribution / reason.facts.len() as f64;
            ranked.extend(matches.flat_map(|(facts, rank)| {
                facts.iter().map(move |&it| (gain / f64::from(rank), it))
            }));
        }
        for (argument, weights) in self.get_weights(fact).arguments.iter().enumerate() {
            let view = self.view_argument(fact, argument);
            for (feature, _) in view.iter_features() {
                let [presence, log_count] =
                    weights.find_weights(feature).map(|weight| f64::from(weight.max(0.0)));
                let facts =
                    feature.list_facts(&self.index, view.entity).take(MAX_FEATURE_COUNT).zip(0..);
                let gains = facts.map(|(it, rank)| {
                    (
                        if rank == 0 { presence } else { 0.0 }
                            + log_count / (f64::from(rank) + 1.5),
                        it,
                    )
                });
                // The features of a known entity are mostly in its bias, which needs no facts.
                let factor = if self.is_fact_known(fact) { 1e-9 } else { 1.0 };
                ranked.extend(
                    gains.filter(|&(gain, _)| gain > 0.0).map(|(gain, it)| (gain * factor, it)),
                );
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, fact)| fact).collect()
    }
}
