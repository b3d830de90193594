//! Join plans for all rules, as one trie.
//!
//! A rule has one plan for its full evaluation, and one delta plan for each atom of its body. A
//! plan is a sequence of steps, each a lookup in an index of facts. No partial match is stored, so
//! a rule costs nothing until a fact matches it. Rules of the same shape share their steps and
//! differ in the predicates on the edges, and plans with a common prefix share its nodes.

mod check;
mod planner;
mod schedule;
mod step;
mod trie;

pub use check::Registers;
pub use planner::{Planner, Start};
pub use schedule::{Schedule, ScheduledRoot};
pub use step::{Action, Merge, Step, View};
pub use trie::{EdgeId, Emit, NodeId, Plan, Root, Route, RouteEnd, TrieEdge};
