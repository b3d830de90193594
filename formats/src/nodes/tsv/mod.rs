//! A directory of `edges.tsv`, and optionally `features.tsv`, `labels.tsv` and `split.tsv`.

mod entries;
mod read;
mod schema;

pub(super) use read::read_dataset;
