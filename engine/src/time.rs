//! The timestamps of the dataflow.

use differential_dataflow::lattice::Lattice;
use serde::{Deserialize, Serialize};
use timely::PartialOrder;
use timely::progress::timestamp::Refines;
use timely::progress::{PathSummary, Timestamp};

/// From the most significant bits: the level of the rules that started last, the iteration within
/// that level, and the hop count (transfers of a partial match between workers) in that iteration.
///
/// Timely skips unused rounds, so one loop serves all strata. Round 0 has the given facts.
pub type Round = u64;

/// The round increment of one iteration.
pub const ITERATION: Round = 1 << 16;

const LEVEL: Round = 1 << 48;

pub const MAX_LEVEL: usize = u16::MAX as usize - 1;

pub fn get_first_round(level: usize) -> Round {
    level as Round * LEVEL
}

/// A round of a transaction. The dataflow uses the product order; `Ord` compares the epoch first.
/// Unlike timely's `Product`, it needs no nested scope, which would double the progress tracking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time {
    pub epoch: u64,
    pub round: Round,
}

impl Time {
    pub fn new(epoch: u64, round: Round) -> Self {
        Self { epoch, round }
    }

    pub fn get_iteration(self) -> u64 {
        self.round % LEVEL / ITERATION
    }

    pub fn strip_hops(self) -> Self {
        Self { round: self.round - self.round % ITERATION, ..self }
    }
}

impl PartialOrder for Time {
    #[inline]
    fn less_equal(&self, other: &Self) -> bool {
        self.epoch <= other.epoch && self.round <= other.round
    }
}

impl Lattice for Time {
    #[inline]
    fn join(&self, other: &Self) -> Self {
        Self::new(self.epoch.max(other.epoch), self.round.max(other.round))
    }

    #[inline]
    fn meet(&self, other: &Self) -> Self {
        Self::new(self.epoch.min(other.epoch), self.round.min(other.round))
    }
}

impl Timestamp for Time {
    type Summary = Advance;

    fn minimum() -> Self {
        Self::default()
    }
}

impl Refines<()> for Time {
    fn to_inner((): ()) -> Self {
        Self::default()
    }

    fn to_outer(self) {}

    fn summarize(_: Advance) {}
}

/// The round increment of a feedback edge. A new iteration resets the hop count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Advance(Round);

impl Advance {
    pub const HOP: Self = Self(1);
    pub const ITERATION: Self = Self(ITERATION);

    fn apply_to(self, round: Round) -> Option<Round> {
        let hop_count = if self.0 < ITERATION { 0 } else { round % ITERATION };
        (round - hop_count).checked_add(self.0)
    }
}

impl PartialOrder for Advance {
    fn less_equal(&self, other: &Self) -> bool {
        self.0 <= other.0
    }
}

impl PathSummary<Time> for Advance {
    #[inline]
    fn results_in(&self, time: &Time) -> Option<Time> {
        Some(Time::new(time.epoch, self.apply_to(time.round)?))
    }

    fn followed_by(&self, other: &Self) -> Option<Self> {
        other.apply_to(self.0).map(Self)
    }
}
