//! The full evaluations that are scheduled for one epoch.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::trie::{Emit, NodeId, Plan, Root, Route};
use crate::time::Time;

/// Routes from [`Root::Unit`] are hashed to this many roots, which are divided among the workers.
const STRIPE_COUNT: u64 = 256;

#[derive(Clone, Copy)]
pub struct ScheduledRoot {
    pub root: Root,
    pub time: Time,
}

/// The roots at which full evaluations start.
#[derive(Clone, Default)]
pub struct Schedule(pub BTreeMap<NodeId, ScheduledRoot>);

impl Schedule {
    /// Adds `route` to `plan` and, unless it is a delta plan, schedules it. Returns its last node.
    pub fn insert(&mut self, plan: &mut Plan, route: Route, time: Time, emit: Emit) -> NodeId {
        let root = route.root;
        let first_key = route.steps.iter().find_map(|(_, step)| step.key);
        // The low bits of a level's first round are zero, so they can hold the stripe.
        let tag = match root {
            Root::Change { .. } => return plan.insert(route, 0, emit),
            Root::Entities => time.round,
            Root::Unit => time.round + FixedState::default().hash_one(first_key) % STRIPE_COUNT,
        };
        let last = plan.insert(route, tag, emit);
        self.0.extend(plan.find_root(root, tag).map(|id| (id, ScheduledRoot { root, time })));
        last
    }
}
