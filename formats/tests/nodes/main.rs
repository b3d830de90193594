//! Reading node datasets.

#[cfg(feature = "ogb")]
mod ogb;
mod support;
mod tsv;
