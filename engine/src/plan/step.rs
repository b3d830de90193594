//! One step of a join.

use super::check::{Check, Registers, run_checks};
use crate::program::{BodyAtom, Operand};
use crate::row::Row;
use crate::symbols::Symbols;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Action {
    /// Only runs the checks.
    #[default]
    Filter,
    /// Extends a match with each matching fact.
    Join,
    /// Keeps a match if no fact matches.
    AntiJoin,
    /// Binds the number of entries that a join would scan.
    Count,
}

/// The facts that are visible to a lookup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct View {
    /// Whether they include the dataflow's arrangement, which is sharded among the workers.
    pub sharded: bool,
    /// Whether they are restricted to given facts.
    pub given: bool,
    /// Whether they exclude this round's changes, so that each pair of changes is joined once.
    pub earlier: bool,
}

impl View {
    /// The view of `atom` in a session, where all facts are in the arrangement.
    pub fn from_atom(atom: &BodyAtom, earlier: bool) -> Self {
        Self { sharded: true, given: atom.given, earlier }
    }
}

/// The properties that steps must share to be served by one lookup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EdgeGroup {
    pub key: Option<Operand>,
    pub sharded: bool,
    /// Whether the steps also run for a match whose lookup is empty.
    pub is_antijoin: bool,
}

/// How a step merges its results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Merge {
    /// The results are already distinct.
    #[default]
    Disabled,
    Deduplicate,
    /// Merges duplicates and sums their weights.
    Sum,
    /// Keeps at most this many results that differ only in the last column. That column is read
    /// only by fewer inequalities than this, so one result passes. It bounds paths through hubs.
    Limit(usize),
}

/// A step without its predicate, which is stored on the incoming trie edge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    pub view: View,
    /// The lookup key. A filter has none.
    pub key: Option<Operand>,
    /// Whether the key is the predicate itself, because no argument is bound.
    pub scan: bool,
    /// For each argument except the key: its expected value, or `None` to bind the next register.
    pub pattern: Vec<Option<Operand>>,
    /// The length of the prefix of `pattern` that is bound before the step, and can be searched.
    pub bound_count: usize,
    pub checks: Vec<Check>,
    /// The pairs of registers that must differ.
    pub inequalities: Vec<[u8; 2]>,
    /// The registers that become the result's columns.
    pub keep: Vec<u8>,
    /// Whether the step can stop at the first matching fact.
    pub stops_at_first: bool,
    pub merge: Merge,
}

impl Step {
    /// The maximum number of inequalities of a simple step.
    pub const SIMPLE_INEQUALITIES: usize = 6;

    /// Whether the step, on matches of `width` columns, binds and keeps one register, and only
    /// checks that it differs from input columns.
    pub fn is_simple(&self, width: u8) -> bool {
        self.pattern[self.bound_count..] == [None]
            && self.checks.is_empty()
            && self.keep.contains(&width)
            && self.inequalities.len() <= Self::SIMPLE_INEQUALITIES
            && self.inequalities.iter().all(|&[other, output]| other < width && output == width)
    }

    pub fn get_group(&self) -> EdgeGroup {
        let is_antijoin = self.action == Action::AntiJoin;
        EdgeGroup { key: self.key, sharded: self.view.sharded, is_antijoin }
    }

    /// The index of the cell of an index entry at which `pattern` starts.
    pub fn get_offset(&self) -> usize {
        if self.scan { 1 } else { 2 }
    }

    /// Matches `entry`, binding registers from `next` on. Returns the first unused register.
    #[inline]
    pub fn bind_entry(
        &self,
        entry: &impl Row,
        registers: &mut Registers,
        mut next: u8,
    ) -> Option<u8> {
        for (cell, expected) in self.pattern.iter().enumerate().skip(self.bound_count) {
            let actual = entry.get(self.get_offset() + cell);
            match expected {
                Some(expected) if expected.get_value(registers) != actual => return None,
                Some(_) => {}
                None => {
                    registers[usize::from(next)] = actual;
                    next += 1;
                }
            }
        }
        Some(next)
    }

    /// Runs the checks, binding registers from `next` on.
    #[inline]
    pub fn passes_checks(&self, registers: &mut Registers, next: u8, symbols: &Symbols) -> bool {
        let pairs = &self.inequalities;
        (self.checks.is_empty() || run_checks(&self.checks, registers, next, symbols))
            && pairs.iter().all(|&[a, b]| registers[a as usize] != registers[b as usize])
    }
}
