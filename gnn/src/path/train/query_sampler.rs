//! Sampling the negatives of a query.
//!
//! A query has too many negatives to store. Each is sampled with a probability that follows its
//! estimated score, and weighted by the inverse of that probability, so that sums are unbiased.

use foldhash::HashMap;
use rgr_graph::{EdgeMask, EntityId, Rows};
use rgr_tensor::SeededRng;

use super::batch::{Candidate, Cell, Query, QueryBatch};
use super::context::{QueryKind, TrainingContext};
use super::examples::Example;
use super::importance::sample_by_importance;
use super::matching::{PathMatcher, RuleMatches};
use crate::atom::{Atom, EntityFeature};
use crate::decomposition::Denial;

/// The importance of a negative without a path rule, in units of a rule's confidence.
const BASE_IMPORTANCE: f32 = 0.003;
/// A rule with constants multiplies the importance by 1 + this × its confidence.
const CONSTANT_IMPORTANCE: f32 = 25.0;
/// The factor on the importance of the source itself, which is a single, unusual negative.
const SOURCE_IMPORTANCE: f32 = 1000.0;

/// Builds a [`QueryBatch`].
pub(super) struct QuerySampler<'a> {
    context: &'a TrainingContext<'a>,
    kind: QueryKind,
    pub batch: QueryBatch,
    /// The matches of the last call of [`Self::match_rules`].
    pub matches: RuleMatches,
    paths: Option<PathMatcher>,
    /// The index of each entity's candidate, apart from those that are left out.
    candidate_indices: HashMap<EntityId, u32>,
    rule_importance: &'a [f32],
    entity_importance: &'a [f32],
    /// For each entity id, the summed importance of its path rules in the current query.
    sums: Vec<f32>,
    /// Maps an entity id to its cell index + 1 in the current query; 0 means not sampled.
    cell_numbers: Vec<u32>,
}

impl<'a> QuerySampler<'a> {
    pub fn new(
        context: &'a TrainingContext,
        kind: QueryKind,
        rule_importance: &'a [f32],
        entity_importance: &'a [f32],
        background_size: usize,
        rng: &mut SeededRng,
    ) -> Self {
        let (mut batch, mut matches) = (QueryBatch::default(), RuleMatches::default());
        let sample = sample_by_importance(entity_importance, background_size, rng).into_iter();
        (batch.candidates, batch.background) = sample
            .map(|(id, weight)| (Candidate::new(context, kind, EntityId(id as u32), false), weight))
            .unzip();
        let candidate_indices = batch.candidates.iter().map(|it| it.entity).zip(0..).collect();
        let entity_count = entity_importance.len();
        matches.constants.reset_values(entity_count);
        let paths = match kind {
            QueryKind::Targets(relation) => {
                let rules = &context.task.relation_rules[relation.get_relation().as_index()];
                Some(PathMatcher::new(rules, relation))
            }
            QueryKind::Members(class) => {
                let rules = &context.task.class_rules[class.as_index()];
                matches.rules.extend((0..rules.len()).map(|rule| rule as u16));
                matches.targets = rules
                    .iter()
                    .map(|rule| context.body_matches[&rule.body].iter().copied())
                    .collect();
                let head = Atom::Feature(EntityFeature::Class(class));
                if let Some((rules, head)) = context
                    .constant_rules
                    .and_then(|rules| Some((rules, rules.table.find_id(head)?)))
                {
                    matches.add_member_rules(rules, head);
                }
                None
            }
        };
        let (sums, cell_numbers) = (vec![0.0; entity_count], vec![0; entity_count]);
        Self {
            context,
            kind,
            batch,
            matches,
            paths,
            candidate_indices,
            rule_importance,
            entity_importance,
            sums,
            cell_numbers,
        }
    }

    /// Whether the answers of `example` are facts of the graph.
    fn is_left_out(&self, example: &Example) -> bool {
        example.answers.first().is_some_and(|&(answer, _)| {
            self.context.task.index.contains(self.kind.to_fact(example.source, answer))
        })
    }

    /// Matches all rules on the graph without the answers of `example`.
    pub fn match_rules(&mut self, example: &Example) {
        let hidden = Vec::from_iter(
            example.answers.iter().map(|&(answer, _)| answer).filter(|_| self.is_left_out(example)),
        );
        let (
            Self {
                context, kind: QueryKind::Targets(relation), matches, paths: Some(paths), ..
            },
            source,
        ) = (self, example.source)
        else {
            return;
        };
        let index = context.task.index;
        let given = index.get_neighbours(source, *relation).iter().copied();
        let mask = EdgeMask {
            relation: *relation,
            visible: &Vec::from_iter(given.filter(|it| hidden.binary_search(it).is_err())),
        };
        matches.constants.reset_values(index.get_entity_count());
        paths.match_paths(index, source, mask, matches);
        if let Some(rules) = context.constant_rules {
            matches.add_edge_rules(context, rules, source, mask, &hidden);
        }
    }

    /// Samples about `budget` of the entities outside `known` that a rule or a denial rule matches.
    fn sample_negatives(
        &mut self,
        source: EntityId,
        known: &[EntityId],
        budget: usize,
        rng: &mut SeededRng,
    ) -> Vec<(EntityId, f32)> {
        let (matches, sums, mut negatives) = (&self.matches, &mut self.sums, Vec::new());
        known.iter().for_each(|entity| sums[entity.as_index()] = 1.0);
        let mut add_importance = |targets: &[EntityId], importance: f32| {
            for &target in targets {
                if sums[target.as_index()] == 0.0 {
                    negatives.push(target);
                }
                sums[target.as_index()] += importance.max(1e-9);
            }
        };
        matches.iter().for_each(|(rule, targets)| {
            add_importance(targets, self.rule_importance[usize::from(rule)])
        });
        matches
            .constants
            .get_entries()
            .iter()
            .for_each(|&(target, _)| add_importance(&[target], 0.0));
        let is_edge = matches!(self.kind, QueryKind::Targets(_));
        if is_edge {
            add_importance(&[source], 0.0);
            add_importance(self.context.task.index.get_targets(source), 0.0);
        }
        let importance = Vec::from_iter(negatives.iter().map(|&entity| {
            let pools = matches.constants.get(entity).into_iter().flatten();
            let factor: f32 = pools.map(|pooled| 1.0 + CONSTANT_IMPORTANCE * pooled.max).product();
            let factor =
                if is_edge && entity == source { factor * SOURCE_IMPORTANCE } else { factor };
            (BASE_IMPORTANCE + sums[entity.as_index()])
                * self.entity_importance[entity.as_index()]
                * factor
        }));
        negatives.iter().chain(known).for_each(|entity| sums[entity.as_index()] = 0.0);
        sample_by_importance(&importance, budget, rng)
            .into_iter()
            .map(|(index, weight)| (negatives[index], weight))
            .collect()
    }

    fn find_cell(&self, entity: EntityId) -> Option<usize> {
        Some(self.cell_numbers[entity.as_index()].checked_sub(1)? as usize)
    }

    /// For each of `cell_count` cells, the rows of its rules. The first cells are `left_out`.
    fn group_rules(
        &self,
        source: EntityId,
        cell_count: usize,
        left_out: &[(EntityId, f32)],
    ) -> Rows<u16> {
        let is_counted = |answer| match self.kind {
            QueryKind::Targets(_) => {
                self.context.task.counted_subjects
                    [self.kind.to_fact(source, answer).get_entities()[0].as_index()]
            }
            QueryKind::Members(_) => true,
        };
        let first_rows: Vec<_> = left_out
            .iter()
            .map(
                |&(answer, _)| {
                    if is_counted(answer) { self.rule_importance.len() as u16 } else { 0 }
                },
            )
            .collect();
        let mut entries = Vec::new();
        for (rule, targets) in self.matches.iter() {
            let cells = targets.iter().filter_map(|&target| self.find_cell(target));
            entries.extend(cells.map(|cell| (cell, rule + first_rows.get(cell).unwrap_or(&0))));
        }
        Rows::from_entries(cell_count, entries.into_iter())
    }

    /// For each of `cell_count` cells, the indices that `index_denial` gives its denial rules.
    fn group_denials(
        &self,
        source: EntityId,
        cell_count: usize,
        mut index_denial: impl FnMut(Denial) -> Option<u16>,
    ) -> Rows<u16> {
        let mut entries = Vec::new();
        if let QueryKind::Targets(relation) = self.kind {
            let links = self.context.task.index.iter_links(source).filter(|&(other, target)| {
                other != relation && (target != source || other != relation.to_inverse())
            });
            let denials = links.map(|(other, target)| {
                (
                    target,
                    Denial::Disjoint(if relation.is_forward() {
                        other
                    } else {
                        other.to_inverse()
                    }),
                )
            });
            let denials = denials.chain([(source, Denial::Irreflexive)]);
            entries.extend(denials.filter_map(|(target, denial)| {
                Some((self.find_cell(target)?, index_denial(denial)?))
            }));
        }
        Rows::from_entries(cell_count, entries.into_iter())
    }

    /// Adds the query whose rules were matched last, with about `budget` negatives.
    pub fn add_query(
        &mut self,
        example: &Example,
        budget: usize,
        index_denial: impl FnMut(Denial) -> Option<u16>,
        rng: &mut SeededRng,
    ) {
        let &Example { source, weight, ref answers, is_validation } = example;
        let (context, kind) = (self.context, self.kind);
        // In training, a validation fact is a negative like any other missing fact. Otherwise the
        // validation loss would not show that the weights memorise the negatives.
        let held_out =
            if is_validation { context.get_validation_answers(kind, source) } else { &[] };
        let known = [context.get_given_answers(kind, source), held_out].concat();
        let sampled = [&answers[..], &self.sample_negatives(source, &known, budget, rng)].concat();
        sampled
            .iter()
            .zip(1..)
            .for_each(|((entity, _), number)| self.cell_numbers[entity.as_index()] = number);
        let is_left_out = self.is_left_out(example);
        let left_out = if is_left_out { &answers[..] } else { &[] };
        let rules = self.group_rules(source, sampled.len(), left_out);
        let denials = self.group_denials(source, sampled.len(), index_denial);

        let Self { batch, candidate_indices, .. } = self;
        let cells = batch.cells.len()..batch.cells.len() + sampled.len();
        for (cell, &(entity, weight)) in sampled.iter().enumerate() {
            self.cell_numbers[entity.as_index()] = 0;
            let mut add_candidate = |is_left_out| {
                batch.candidates.push(Candidate::new(context, kind, entity, is_left_out));
                batch.candidates.len() as u32 - 1
            };
            let candidate = match cell < left_out.len() {
                true => add_candidate(true),
                false => *candidate_indices.entry(entity).or_insert_with(|| add_candidate(false)),
            };
            let pools = self
                .matches
                .constants
                .get(entity)
                .map_or([[0.0; 2]; 2], |pools| pools.map(|it| it.to_values(f64::ln_1p)));
            batch.cells.push(Cell {
                candidate,
                weight,
                constants: std::array::from_fn(|lane| pools.as_flattened()[lane] as f32),
            });
            batch.rules.push(rules[cell].iter().copied());
            batch.denials.push(denials[cell].iter().copied());
        }
        let indices = known.iter().filter_map(|entity| candidate_indices.get(entity).copied());
        let mut excluded: Vec<_> =
            indices.filter(|&index| (index as usize) < batch.background.len()).collect();
        excluded.sort_unstable();
        excluded.dedup();
        batch.queries.push(Query {
            source,
            weight,
            is_validation,
            is_left_out,
            answer_count: answers.len(),
            cells,
            excluded,
        });
    }
}
