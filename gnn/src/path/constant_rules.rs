//! The rules with constants of a graph, and how those that match a fact are pooled.
//!
//! The supports of all rules are the product FᵀF, where F is the [`AtomTable`]. That product is far
//! larger than F, so each of its rows is computed when it is first needed.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;
use rgr_graph::{EntityId, Index};

use super::atom_table::AtomTable;
use crate::atom::ConstantRule;

/// The pseudo-count that is added to a rule's body size to smooth its confidence.
pub const CONFIDENCE_SMOOTHING: f32 = 5.0;
const MIN_SUPPORT: f32 = 2.0;
const MIN_CONFIDENCE: f32 = 0.02;
/// The factor on the 4-norm of the confidences inside the logarithm.
const NORM_SCALE: f32 = 50.0;
/// The factor on the highest confidence, which gives both pooled values a similar range.
const MAX_SCALE: f32 = 4.0;
/// The fourth powers of the confidences are summed in units of 2⁻⁴⁰.
const POWER_UNITS: f32 = (1_u64 << 40) as f32;

/// The pooled confidences of a set of rules. The order of the rules does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct PooledConfidences {
    pub power_sum: u64,
    /// The highest confidence, or 0 if there is no rule.
    pub max: f32,
}

impl PooledConfidences {
    #[inline]
    pub fn from_confidence(confidence: f32) -> Self {
        Self {
            power_sum: ((confidence * confidence).powi(2) * POWER_UNITS) as u64,
            max: confidence,
        }
    }

    #[inline]
    pub fn add_rules(&mut self, other: Self) {
        self.power_sum = self.power_sum.saturating_add(other.power_sum);
        self.max = if other.max > self.max { other.max } else { self.max };
    }

    /// `ln(1 + 50 · ‖confidences‖₄)` and `4 · max`, with `ln_1p` as the logarithm.
    #[inline]
    pub fn to_values(self, ln_1p: impl Fn(f64) -> f64) -> [f64; 2] {
        let norm = (self.power_sum as f32 / POWER_UNITS).sqrt().sqrt();
        [ln_1p((NORM_SCALE * norm).into()), (MAX_SCALE * self.max).into()]
    }
}

/// One rule in the row of its head or of its body.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowEntry {
    /// The rule's other atom.
    pub atom: u32,
    pub support: f32,
}

/// The rules of each atom, sorted by their other atom.
type LazyRows = Vec<OnceLock<Box<[RowEntry]>>>;

/// All rules with constants whose support is at least 2 and whose smoothed confidence is at least
/// 0.02, and the rules that the user stated.
#[derive(Debug)]
pub struct ConstantRules {
    pub(super) table: AtomTable,
    /// For each atom, its number of holders plus [`CONFIDENCE_SMOOTHING`].
    smoothed_sizes: Vec<f32>,
    /// The stated rules of each atom as a body (`false`) and as a head (`true`).
    stated: HashMap<(u32, bool), Vec<RowEntry>>,
    by_body: LazyRows,
    by_head: LazyRows,
}

thread_local! {
    /// A counter for each atom. All are 0 between two rows.
    static COUNTERS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

impl ConstantRules {
    /// The rules of `index`. Those in `stated` have the given confidence instead of their own.
    pub(super) fn new(index: &Index, stated: &[(ConstantRule, f32)]) -> Self {
        let table =
            AtomTable::new(index, stated.iter().flat_map(|(rule, _)| [rule.head, rule.body]));
        let smoothed_sizes: Vec<_> =
            table.holders.iter().map(|it| it.len() as f32 + CONFIDENCE_SMOOTHING).collect();
        let mut rows = HashMap::<_, Vec<_>>::default();
        for &(rule, confidence) in stated {
            let (Some(head), Some(body)) = (table.find_id(rule.head), table.find_id(rule.body))
            else {
                continue;
            };
            let support = confidence * smoothed_sizes[body as usize];
            rows.entry((body, false)).or_default().push(RowEntry { atom: head, support });
            rows.entry((head, true)).or_default().push(RowEntry { atom: body, support });
        }
        let [by_body, by_head] = [(); 2].map(|()| vec![OnceLock::new(); table.len()]);
        Self { table, smoothed_sizes, stated: rows, by_body, by_head }
    }

    /// The smoothed confidence of a rule with this `body` and `support`.
    #[inline]
    pub(super) fn get_confidence(&self, body: u32, support: f32) -> f32 {
        support / self.smoothed_sizes[body as usize]
    }

    /// The confidence of the rule without `removed` of its supporting entities, unless it would
    /// then not have been mined.
    #[inline]
    pub(super) fn reduce_confidence(&self, body: u32, support: f32, removed: f32) -> Option<f32> {
        let confidence = self.get_confidence(body, support - removed);
        (removed == 0.0 || (support - removed >= MIN_SUPPORT && confidence >= MIN_CONFIDENCE))
            .then_some(confidence)
    }

    /// The rules whose head, or else whose body, is `atom`, with at least `min_confidence`.
    fn count_rules(&self, atom: u32, is_head: bool, min_confidence: f32) -> Vec<RowEntry> {
        let Self { table, .. } = self;
        let mut row = COUNTERS.with_borrow_mut(|counters| {
            counters.resize(counters.len().max(table.len()), 0);
            let mut others = Vec::new();
            for holder in &table.holders[atom as usize] {
                for &other in &table.entity_atoms[holder.as_index()] {
                    if counters[other as usize] == 0 {
                        others.push(other);
                    }
                    counters[other as usize] += 1;
                }
            }
            let take_count = |atom: u32| RowEntry {
                atom,
                support: std::mem::take(&mut counters[atom as usize]) as f32,
            };
            Vec::from_iter(others.into_iter().map(take_count).filter(|entry| {
                let [head, body] = if is_head { [atom, entry.atom] } else { [entry.atom, atom] };
                entry.support >= MIN_SUPPORT
                    && self.get_confidence(body, entry.support) >= min_confidence
                    && self.get_rule(head, body).is_well_formed()
            }))
        });
        if let Some(stated) = self.stated.get(&(atom, is_head)) {
            row.retain(|entry| stated.iter().all(|other| other.atom != entry.atom));
            row.extend(stated);
        }
        row.sort_unstable_by_key(|entry| entry.atom);
        row
    }

    pub(super) fn get_rule(&self, head: u32, body: u32) -> ConstantRule {
        ConstantRule { head: self.table.get_atom(head), body: self.table.get_atom(body) }
    }

    /// The heads of the rules with this `body`.
    pub(super) fn get_heads(&self, body: u32) -> &[RowEntry] {
        self.by_body[body as usize]
            .get_or_init(|| self.count_rules(body, false, MIN_CONFIDENCE).into())
    }

    /// The bodies of the rules with this `head`.
    pub(super) fn get_bodies(&self, head: u32) -> &[RowEntry] {
        self.by_head[head as usize]
            .get_or_init(|| self.count_rules(head, true, MIN_CONFIDENCE).into())
    }

    /// The entities for which the body of `rule` holds in the training graph.
    pub fn get_holders(&self, rule: ConstantRule) -> &[EntityId] {
        self.table.find_id(rule.body).map_or(&[], |body| &self.table.holders[body as usize])
    }

    /// The mined rules with a smoothed confidence of at least `min_confidence` that conclude a fact
    /// outside the graph. Each comes with that confidence.
    pub fn list_rules(&self, min_confidence: f32) -> Vec<(ConstantRule, f32)> {
        let bodies = (0..self.table.len() as u32).into_par_iter().filter(|&body| {
            self.get_confidence(body, self.table.holders[body as usize].len() as f32)
                >= min_confidence
        });
        let rules = bodies.flat_map_iter(|body| {
            let size = self.table.holders[body as usize].len() as f32;
            let entries = self.count_rules(body, false, min_confidence).into_iter();
            entries.filter(move |entry| entry.support < size).map(move |entry| {
                (self.get_rule(entry.atom, body), self.get_confidence(body, entry.support))
            })
        });
        rules.filter(|&(_, confidence)| confidence >= min_confidence).collect()
    }
}

/// Removes from the sorted `row` all entries before the end of `atoms`, and returns those in `atoms`.
#[inline]
pub(super) fn take_entries<'a>(row: &mut &'a [RowEntry], atoms: &Range<u32>) -> &'a [RowEntry] {
    if row.first().is_none_or(|first| first.atom >= atoms.end) {
        return &[];
    }
    let rest = if row[0].atom < atoms.start {
        &row[row.partition_point(|it| it.atom < atoms.start)..]
    } else {
        *row
    };
    let (taken, rest) =
        rest.split_at(rest.iter().position(|it| it.atom >= atoms.end).unwrap_or(rest.len()));
    *row = rest;
    taken
}
