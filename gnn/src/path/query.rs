//! The logits of the facts of one query. Inference never samples or caps: that would break
//! monotonicity.

use rgr_graph::{ClassId, DirectedRelation, Edge, EntityId, Fact, Path, TypeFact};

use super::accumulator::{Accumulator, Scratch};
use super::argument::EntityTerm;
use super::binding::PathScorer;
use super::constant_rules::{PooledConfidences, take_entries};
use super::head::{Head, HeadWeights, Logits, RuleSums, SparseTerms};
use super::model::{CompiledRule, compile_rule};
use crate::atom::{Atom, EntityFeature};
use crate::decomposition::Denial;

/// What the facts of one source and directed relation have in common.
pub(super) struct EdgeQuery<'a> {
    scorer: &'a PathScorer,
    head: &'a Head<Path>,
    pub source: EntityId,
    pub relation: DirectedRelation,
    pub is_source_known: bool,
    /// The term of the source with an unknown target, and with a known one.
    source_terms: [EntityTerm; 2],
}

impl<'a> EdgeQuery<'a> {
    pub fn new(scorer: &'a PathScorer, source: EntityId, relation: DirectedRelation) -> Self {
        let is_source_known = scorer.is_known(source);
        let get_term = |is_target_known| match scorer.find_source_terms(relation, is_target_known) {
            Some(terms) => terms[source.as_index()],
            None => scorer.compute_source_term(relation, source, is_target_known),
        };
        let source_terms = match is_source_known && !scorer.are_all_known() {
            true => [false, true].map(get_term),
            false => [get_term(is_source_known); 2],
        };
        Self {
            scorer,
            head: scorer.model.get_head(relation),
            source,
            relation,
            is_source_known,
            source_terms,
        }
    }

    /// The weights, and the term of the source, for a target that `is_target_known` or not.
    #[inline]
    pub fn get_weights(&self, is_target_known: bool) -> (&'a HeadWeights, EntityTerm) {
        (
            self.head.get_weights(self.is_source_known && is_target_known),
            self.source_terms[usize::from(is_target_known)],
        )
    }

    #[inline]
    pub fn compute_logits(
        &self,
        is_target_known: bool,
        (sums, sparse): (RuleSums, SparseTerms),
        target_term: EntityTerm,
    ) -> Logits {
        let (weights, source_term) = self.get_weights(is_target_known);
        let terms = if self.relation.is_forward() {
            [source_term, target_term]
        } else {
            [target_term, source_term]
        };
        weights.compute_logits(sums, &sparse, terms)
    }

    /// Sums all terms but those of the entities, for every target.
    pub fn match_rules<'s>(&self, scratch: &'s mut Scratch) -> &'s Accumulator {
        let Self { scorer, source, relation, .. } = *self;
        let accumulator = scorer.match_path_rules(scratch, source, relation);
        scorer.add_constant_rules(
            source,
            relation,
            &mut scorer.collect_source_rules(source),
            accumulator,
        );
        let mut add_conflict = |target: EntityId, denial: Denial| {
            let weight = get_pair_weight(self.get_weights(scorer.is_known(target)).0, denial);
            if weight > 0.0 {
                accumulator.sparse.get_or_insert(target).conflict += f64::from(weight);
            }
        };
        add_conflict(source, Denial::Irreflexive);
        for (other, target) in scorer.index.iter_links(source) {
            add_conflict(
                target,
                Denial::Disjoint(if relation.is_forward() { other } else { other.to_inverse() }),
            );
        }
        accumulator
    }
}

pub(super) fn get_pair_weight(weights: &HeadWeights, denial: Denial) -> f32 {
    match denial {
        Denial::Irreflexive => weights.irreflexive,
        Denial::Disjoint(other) => weights.get_disjoint_weight(other),
        Denial::Feature { .. } => 0.0,
    }
}

impl PathScorer {
    #[inline]
    pub fn add_path_rule(
        &self,
        accumulator: &mut Accumulator,
        source: EntityId,
        rule: &CompiledRule,
        targets: &[EntityId],
    ) {
        if self.is_known(source) && !self.are_all_known() {
            accumulator
                .add_path_rule(targets, |target| rule.sums[usize::from(self.is_known(target))]);
        } else {
            let sums = rule.sums[usize::from(self.is_known(source))];
            accumulator.add_path_rule(targets, |_| sums);
        }
        if rule.floor > 0.0 {
            targets.iter().for_each(|&target| accumulator.raise_floor(target, rule.floor));
        }
    }

    /// Resets the accumulator to the path rules of `relation` that match from `source`.
    pub fn match_path_rules<'s>(
        &self,
        scratch: &'s mut Scratch,
        source: EntityId,
        relation: DirectedRelation,
    ) -> &'s mut Accumulator {
        let (Scratch { walker, accumulator, .. }, head) = (scratch, self.model.get_head(relation));
        accumulator.reset_terms(self.index.get_entity_count());
        self.model.get_trie(relation).match_rules(
            walker,
            &self.index,
            source,
            None,
            |rule, targets| {
                self.add_path_rule(
                    accumulator,
                    source,
                    &compile_rule(head, rule as usize),
                    targets,
                );
            },
        );
        accumulator
    }

    /// The denial rules over pairs that `edge` violates, whatever their weight.
    pub fn iter_pair_denials(
        &self,
        Edge { subject, relation, object }: Edge,
    ) -> impl Iterator<Item = Denial> {
        let others = self.index.get_relations(subject).filter(move |&(other, targets)| {
            other != relation.to_forward()
                && (subject != object || other != relation.to_backward())
                && targets.binary_search(&object).is_ok()
        });
        others
            .map(|(other, _)| Denial::Disjoint(other))
            .chain((subject == object).then_some(Denial::Irreflexive))
    }

    pub fn compute_pair_conflict(&self, edge: Edge) -> f64 {
        let weights = self.get_weights(Fact::Edge(edge));
        self.iter_pair_denials(edge).map(|denial| f64::from(get_pair_weight(weights, denial))).sum()
    }

    /// Completes the terms of the rules without constants of `fact`, which is treated as absent.
    pub fn complete_terms(&self, fact: Fact, mut sparse: SparseTerms) -> SparseTerms {
        self.match_constant_rules(fact, |rule| rule.add_to(&mut sparse));
        if let Fact::Edge(edge) = fact {
            sparse.conflict = self.compute_pair_conflict(edge);
        }
        sparse
    }

    /// The logits of `fact`, treated as absent, from the terms of its rules without constants.
    pub fn compute_fact_logits(
        &self,
        fact: Fact,
        (sums, sparse): (RuleSums, SparseTerms),
    ) -> Logits {
        self.get_weights(fact).compute_logits(
            sums,
            &self.complete_terms(fact, sparse),
            self.compute_fact_terms(fact),
        )
    }

    /// For each class, the terms of the rules without constants that match `entity`.
    pub fn match_type_rules(&self, entity: EntityId) -> Vec<(RuleSums, SparseTerms)> {
        let mut terms = vec![<(RuleSums, SparseTerms)>::default(); self.model.parts.classes.len()];
        for body in self.index.collect_features(entity) {
            for &(class, rule) in self.model.find_class_rules(body) {
                let (sums, sparse) = &mut terms[class];
                *sums += rule.sums[usize::from(self.is_known(entity))];
                sparse.floor = sparse.floor.max(rule.floor);
            }
        }
        terms
    }

    /// The type facts of `entity` that are not in K, with their logits.
    pub fn score_new_types(&self, entity: EntityId) -> impl Iterator<Item = (Fact, Logits)> {
        let (mut terms, mut source_rules) =
            (self.match_type_rules(entity), self.collect_source_rules(entity));
        let get_class = |atom| match atom {
            Atom::Feature(EntityFeature::Class(class)) => Some(class.as_index()),
            _ => None,
        };
        for (class, floor) in
            source_rules.floors.iter().filter_map(|&(head, floor)| Some((get_class(head)?, floor)))
        {
            terms[class].1.floor = terms[class].1.floor.max(floor);
        }
        if let Some(rules) = self.get_constant_rules() {
            for (body, row) in &mut source_rules.rows {
                for entry in take_entries(row, &rules.table.get_feature_range()) {
                    let Some(class) = get_class(rules.table.get_atom(entry.atom)) else { continue };
                    let pooled = PooledConfidences::from_confidence(
                        rules.get_confidence(*body, entry.support),
                    );
                    terms[class].1.constants[0].add_rules(pooled);
                }
            }
        }
        let facts = (0..).map(move |id| Fact::Type(TypeFact { entity, class: ClassId(id) }));
        facts.zip(terms).filter(|&(fact, _)| !self.index.contains(fact)).map(
            |(fact, (sums, sparse))| {
                (
                    fact,
                    self.get_weights(fact).compute_logits(
                        sums,
                        &sparse,
                        self.compute_fact_terms(fact),
                    ),
                )
            },
        )
    }
}
