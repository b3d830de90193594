//! The input and the result of one run of an engine.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

/// Maps a predicate to its fact count and the sum of its facts' hashes.
#[derive(Default)]
pub struct Digest(pub BTreeMap<String, (u64, u64)>);

impl Digest {
    pub fn add_facts<const N: usize>(
        &mut self,
        predicate: &str,
        facts: impl Iterator<Item = [u32; N]>,
    ) {
        let (count, total) = self.0.entry(predicate.into()).or_default();
        for fact in facts {
            let term = fact.iter().fold(1, |term, &field| term * 1_000_003 + u128::from(field));
            *total += (term % 1_000_000_007 * (term % 998_244_353) % 1_000_000_007) as u64;
            *count += 1;
        }
    }
}

/// The start and end of reasoning, and the digest of the derived facts.
pub struct RunResult {
    pub loaded: Instant,
    pub finished: Instant,
    pub digest: Digest,
}

pub fn read_facts<const N: usize, T: From<[u32; N]>>(directory: &Path, predicate: &str) -> Vec<T> {
    let text = std::fs::read_to_string(directory.join(format!("facts/{predicate}.tsv")));
    let text = text.expect("the predicate's file in facts/ must be readable");
    let fields =
        text.split_ascii_whitespace().map(|field| field.parse().expect("a field must be a u32"));
    fields.collect::<Vec<u32>>().as_chunks().0.iter().map(|&row| row.into()).collect()
}
