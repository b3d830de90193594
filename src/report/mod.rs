//! Renders an HTML report about a model on a graph, and explanations in Graphviz's DOT language.

mod accuracy;
mod audit;
mod card;
mod chart;
mod curves;
mod dot;
mod drawing;
mod evidence;
mod page;
mod predictions;
mod rules;
mod selection;
mod settings;

pub use dot::render_dot;
pub use settings::{DEFAULT_AUDIT_LIMIT, DEFAULT_PREDICTION_COUNT, Report};
