//! Certificates: a minimal set of facts that gives a fact its evidence, and the rule that they match.

use std::iter::{Chain, Copied};
use std::slice::Iter;

use foldhash::{HashMap, HashSet};
use rgr_graph::{EntityId, Fact};
use rgr_rules::Rule;
use rgr_rules::mining::Pattern;

use crate::soundness::renumber_entities;
use crate::{Error, Predictor};

impl Predictor {
    /// A rule whose head always has an evidence score of `min_score`, weighted with its guaranteed
    /// score, and the facts of K by which it concludes `fact`. None of them is redundant.
    pub(crate) fn certify_fact(
        &self,
        fact: Fact,
        min_score: f64,
        needs_pair_node: bool,
    ) -> Result<(Rule, Vec<Fact>), Error> {
        let checker = self.model.as_checker();
        // Only the name of a known entity can matter.
        let known = self.model.network.as_model().get_known_graph();
        let get_name = |entity: EntityId| {
            Some(self.graph.get_entities().get_name(entity.0)).filter(|_| known.is_some())
        };
        let facts = match self.graph.get_facts().contains(fact) {
            true => vec![fact],
            false => find_minimal_subset(self.collect_evidence(fact), |subset| {
                Ok(checker.score_head(subset, fact, get_name, needs_pair_node)? >= Some(min_score))
            })?,
        };

        let mut ids = HashMap::default();
        let head = renumber_entities(fact, &mut ids);
        let body = facts.iter().map(|&fact| renumber_entities(fact, &mut ids)).collect();
        let mut constants: Vec<_> = ids
            .iter()
            .filter_map(|(&entity, &id)| Some((id, get_name(entity)?.to_owned())))
            .collect();
        constants.sort_unstable();
        let mut pattern = Pattern { constants, ..Pattern::new(head, body) };
        // A constant stays only if the rule needs it. Those of the head are tried first.
        let (distinct, mut index) = (Vec::from_iter(0..ids.len() as u32), 0);
        while index < pattern.constants.len() {
            let constant = pattern.constants.remove(index);
            if checker.score_partition(&pattern, &distinct, needs_pair_node)? < min_score {
                pattern.constants.insert(index, constant);
                index += 1;
            }
        }
        let mut pattern = renumber_variables_first(pattern).with_distinct_variables();
        let is_constant =
            |entity: &EntityId| pattern.constants.iter().any(|(other, _)| other == entity);
        pattern.inequalities = pattern
            .inequalities
            .iter()
            .copied()
            .filter(|pair| !pair.iter().all(is_constant))
            .collect();
        let guaranteed_score =
            checker.drop_inequalities(&mut pattern, min_score, needs_pair_node)?;
        Ok((pattern.to_rule(self.graph.get_vocabulary()).with_weight(guaranteed_score), facts))
    }

    /// Distinct facts that give `fact` its score and contain its entities, by descending weight.
    fn collect_evidence(&self, fact: Fact) -> Vec<Fact> {
        let mut facts = self.scorer.collect_evidence(fact);
        for entity in fact.get_entities() {
            // The index lacks the facts whose predicate the model does not know.
            let scan_graph =
                || self.graph.get_facts().iter().find(|it| it.get_entities().contains(&entity));
            facts.extend(
                self.scorer.get_index().iter_incident_facts(entity).next().or_else(scan_graph),
            );
        }
        let mut seen = HashSet::default();
        facts.retain(|&fact| seen.insert(fact));
        facts
    }
}

/// Gives the variables the lowest ids, in order, so that they are named X, Y, Z.
fn renumber_variables_first(pattern: Pattern) -> Pattern {
    let mut order = Vec::from_iter((0..pattern.count_entities() as u32).map(EntityId));
    order.sort_by_key(|entity| pattern.constants.iter().any(|(other, _)| other == entity));
    let renumber =
        |entity| EntityId(order.iter().take_while(|&&other| other != entity).count() as u32);
    let body = pattern.body.iter().map(|atom| atom.map_entities(renumber)).collect();
    let constants =
        pattern.constants.into_iter().map(|(entity, name)| (renumber(entity), name)).collect();
    Pattern { constants, ..Pattern::new(pattern.head.map_entities(renumber), body) }
}

/// A minimal subset that passes the monotone test `suffices`. Facts are removed from the end,
/// in chunks whose size doubles after a success and halves after a failure.
fn find_minimal_subset(
    mut facts: Vec<Fact>,
    suffices: impl for<'a> Fn(Copied<Chain<Iter<'a, Fact>, Iter<'a, Fact>>>) -> Result<bool, Error>,
) -> Result<Vec<Fact>, Error> {
    let (mut untested_count, mut chunk_size) = (facts.len(), facts.len() / 2);
    while untested_count > 0 {
        chunk_size = chunk_size.clamp(1, untested_count);
        let chunk = untested_count - chunk_size..untested_count;
        if suffices(facts[..chunk.start].iter().chain(&facts[chunk.end..]).copied())? {
            facts.drain(chunk);
            untested_count -= chunk_size;
            chunk_size = (2 * chunk_size).min(untested_count.div_ceil(2));
        } else if chunk_size == 1 {
            untested_count -= 1;
        } else {
            chunk_size /= 2;
        }
    }
    Ok(facts)
}
