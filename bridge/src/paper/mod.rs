//! The monotone graph neural network of the paper. Tables are numbered as there.

mod extract;
mod inject;
mod model;
mod weights;

pub(crate) use model::PRESET_NAME;
