//! The sampled queries of one directed relation or class.

use std::ops::Range;

use rgr_graph::{EntityId, Rows};

use super::context::{QueryKind, TrainingContext};
use crate::atom::EntityFeature;
use crate::path::argument::{DEGREE_COUNT, EntityView, encode_count};

/// The number of values of a [`Candidate`].
pub(super) const DENSE_COUNT: usize = 2 + DEGREE_COUNT;

/// An entity as an answer. An answer that is left out of the graph is a candidate of its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub entity: EntityId,
    /// The values that leaving out an answer changes: the two of the answer feature, then the degrees.
    pub values: [f32; DENSE_COUNT],
}

impl Candidate {
    pub fn new(
        context: &TrainingContext,
        kind: QueryKind,
        entity: EntityId,
        is_left_out: bool,
    ) -> Self {
        let view = EntityView {
            index: context.task.index,
            entity,
            own_feature: kind.get_answer_feature(),
            is_left_out,
            is_loop: false,
        };
        let mut values = [0.0; DENSE_COUNT];
        if let EntityFeature::Relation(_) = view.own_feature {
            values[..2].copy_from_slice(&encode_count(view.count_facts(view.own_feature)));
        }
        if context.constant_rules.is_some() {
            values[2..].copy_from_slice(&view.compute_degrees());
        }
        Self { entity, values }
    }
}

/// A sampled pair of a query and a candidate: a true answer or a negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    /// An index into [`QueryBatch::candidates`].
    pub candidate: u32,
    /// The importance weight.
    pub weight: f32,
    /// The two pooled confidences of the rules with constants, for the subject and for the object.
    pub constants: [f32; 4],
}

pub(super) struct Query {
    pub source: EntityId,
    /// The importance weight.
    pub weight: f32,
    pub is_validation: bool,
    /// Whether the answers are facts of the graph.
    pub is_left_out: bool,
    pub answer_count: usize,
    /// The cells of the answers, then those of the negatives that some rule matches.
    pub cells: Range<usize>,
    /// The indices of the background candidates that are true answers.
    pub excluded: Vec<u32>,
}

#[derive(Default)]
pub(super) struct QueryBatch {
    /// Those of the background come first.
    pub candidates: Vec<Candidate>,
    /// The weights of a sample of all entities, which estimates the partition function without rules.
    pub background: Vec<f32>,
    pub queries: Vec<Query>,
    pub cells: Vec<Cell>,
    /// For each cell, the rows of the matching rules, each repeated as often as it counts. An
    /// answer that the rules' counts include has their leave-one-out rows.
    pub rules: Rows<u16>,
    /// For each cell, the indices of the violated denial rules over pairs.
    pub denials: Rows<u16>,
}
