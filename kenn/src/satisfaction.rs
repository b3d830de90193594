//! How often predictions satisfy each clause.

use ndarray::Array2;
use rayon::prelude::*;
use rgr_tensor::Entry;

use crate::context::{GraphContext, compute_edge_preactivation};
use crate::grounding::{ClauseGroup, ON_EDGE, ON_X, ON_Y, Scope};
use crate::model::Model;

/// The satisfaction of a clause, read as a rule: its negated atoms imply one of the others. If all
/// are negated, the others imply that the last is false.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Satisfaction {
    /// The number of groundings in which the predictions make the premise true.
    pub grounding_count: u64,
    /// The number of those in which they also make the conclusion true.
    pub satisfied_count: u64,
}

impl Satisfaction {
    /// Returns the fraction of the groundings that are satisfied, if there are any.
    pub fn get_ratio(self) -> Option<f64> {
        (self.grounding_count > 0)
            .then(|| self.satisfied_count as f64 / self.grounding_count as f64)
    }

    pub(crate) fn add_counts(&mut self, other: Self) {
        self.grounding_count += other.grounding_count;
        self.satisfied_count += other.satisfied_count;
    }
}

/// A bit for each class and node. One class's row stays in the cache during random access by edges.
pub(crate) struct ClassBitmap(Array2<u8>);

impl ClassBitmap {
    pub fn from_predictions(model: &Model, preactivations: &Array2<f32>) -> Self {
        let (node_count, class_count) = preactivations.dim();
        let mut bitmap = Self(Array2::zeros((class_count, node_count.div_ceil(8))));
        for (node, row) in preactivations.outer_iter().enumerate() {
            let predicted = model.decide_classes(row).enumerate().filter(|&(_, is_set)| is_set);
            predicted.for_each(|(class, _)| bitmap.set_bit(node, class, true));
        }
        bitmap
    }

    pub fn set_bit(&mut self, node: usize, class: usize, value: bool) {
        let byte = &mut self.0[[class, node / 8]];
        *byte = *byte & !(1 << (node % 8)) | u8::from(value) << (node % 8);
    }

    fn get_bit(&self, node: usize, class: usize) -> bool {
        self.0[[class, node / 8]] >> (node % 8) & 1 == 1
    }
}

/// Grounding counts, indexed by the truth value of the premise and then of the conclusion.
pub(crate) type ContingencyTable = [[u64; 2]; 2];

/// Which groundings are counted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GroundingFilter {
    /// All whose premise is true, and possibly others.
    TruePremise,
    /// All whose `x` is a multiple of this stride.
    Stride(usize),
}

/// Measures the satisfaction of each clause of `context`.
pub(crate) fn measure_satisfaction(
    context: &GraphContext,
    bitmap: &ClassBitmap,
) -> Vec<Satisfaction> {
    let tables = count_groundings(context, bitmap, GroundingFilter::TruePremise).into_iter();
    Vec::from_iter(tables.map(|[_, [violated_count, satisfied_count]]| Satisfaction {
        grounding_count: violated_count + satisfied_count,
        satisfied_count,
    }))
}

/// Computes the contingency table of each clause of `context`.
pub(crate) fn count_groundings(
    context: &GraphContext,
    bitmap: &ClassBitmap,
    filter: GroundingFilter,
) -> Vec<ContingencyTable> {
    let mut tables = vec![ContingencyTable::default(); context.model.knowledge.clauses.len()];
    for group in context.groups.iter().chain(&context.disabled_groups) {
        let is_true = |on: usize, entry: Entry, row: usize| match group.get_uncertain_edges() {
            Some(uncertain) if on == ON_EDGE => uncertain.edges[[row, entry.column as usize]]
                .is_some_and(|edge| compute_edge_preactivation(context.graph, edge) > 0.0),
            _ => bitmap.get_bit(row, entry.column as usize),
        };
        let count = |index| count_clause(group, index, context.graph.nodes.len(), filter, is_true);
        let counts: Vec<_> = (0..group.clauses.len()).into_par_iter().map(count).collect();
        group.clauses.iter().zip(counts).for_each(|(&clause, table)| tables[clause] = table);
    }
    tables
}

/// `is_true` evaluates an atom, given its literal group, its entry and its node or pair id.
fn count_clause(
    group: &ClauseGroup,
    clause: usize,
    node_count: usize,
    filter: GroundingFilter,
    is_true: impl Fn(usize, Entry, usize) -> bool,
) -> ContingencyTable {
    let literals = [ON_EDGE, ON_X, ON_Y]
        .into_iter()
        .flat_map(|on| group.literals[on][clause].iter().map(move |&entry| (on, entry)));
    let (mut premise, mut conclusion): (Vec<_>, Vec<_>) = literals.partition(|(_, e)| e.slot == 1);
    if conclusion.is_empty() {
        conclusion.extend(premise.pop());
    }
    let premise_on_x: Vec<_> = premise.iter().copied().filter(|&(on, _)| on == ON_X).collect();
    // `rows` is indexed by literal group.
    let is_any_true = |literals: &[(usize, Entry)], rows: [usize; 3]| {
        literals.iter().any(|&(on, entry)| is_true(on, entry, rows[on]) == (entry.slot == 0))
    };
    let mut table = ContingencyTable::default();
    let mut add_grounding = |rows| {
        let counts = &mut table[usize::from(!is_any_true(&premise, rows))];
        counts[usize::from(is_any_true(&conclusion, rows))] += 1;
    };
    let stride = if let GroundingFilter::Stride(stride) = filter { stride } else { 1 };
    for x in (0..node_count).step_by(stride) {
        match &group.scope {
            _ if filter == GroundingFilter::TruePremise && is_any_true(&premise_on_x, [x; 3]) => {}
            Scope::Nodes(mask) if mask.as_ref().is_none_or(|mask| mask[x]) => add_grounding([x; 3]),
            Scope::Nodes(_) => {}
            Scope::Pairs([by_x, _], _) => by_x.neighbours.get_span(x).for_each(|index| {
                let (y, pair_id) = (by_x.neighbours.get_items()[index], by_x.get_pair_id(index));
                add_grounding([x, y as usize, pair_id as usize]);
            }),
        }
    }
    table
}
