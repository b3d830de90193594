//! The key and the value of a fact's record.

use rgr_graph::{Triple, is_type};

use super::error::StoreErrorKind;

/// Identifies an input that facts are loaded from.
pub(super) type SourceId = u32;

/// The source of the facts among the startup rules.
pub(super) const RULES_SOURCE: SourceId = 0;
/// The source of the facts of all graphs that have no file.
pub(super) const UNNAMED_SOURCE: SourceId = 1;
/// The source of the first graph file. Further files have the following ids.
pub(super) const FIRST_FILE_SOURCE: SourceId = 2;

/// Returns a JSON list of the predicate and the arguments. A type fact is unary.
pub(super) fn encode_key(predicate: &str, arguments: &[&str]) -> String {
    let names = match *arguments {
        [member, class] if is_type(predicate) => vec![class, member],
        _ => [&[predicate], arguments].concat(),
    };
    serde_json::to_string(&names).expect("a list of strings is valid JSON")
}

pub(super) fn encode_triple_key([subject, relation, object]: Triple) -> String {
    encode_key(relation, &[subject, object])
}

/// Returns the predicate and the arguments.
pub(super) fn decode_key(key: &str) -> Result<(String, Vec<String>), StoreErrorKind> {
    let mut names: Vec<String> = serde_json::from_str(key).unwrap_or_default();
    if names.is_empty() {
        return Err(StoreErrorKind::from_invalid_part("a fact key", key));
    }
    Ok((names.remove(0), names))
}

/// What decides whether a fact is given. A transaction takes precedence over all sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// It is given while a source has it.
    #[default]
    Loaded,
    /// It is given, and comes from a store of format 1, which recorded no origin.
    Migrated,
    /// A transaction removed it. The record is a tombstone.
    Removed,
    /// A transaction inserted it.
    Inserted,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct FactRecord {
    pub origin: Origin,
    pub has_literal_object: bool,
    /// The sources whose last version has the fact.
    pub sources: Vec<SourceId>,
}

impl FactRecord {
    pub fn is_given(&self) -> bool {
        self.origin != Origin::Removed
    }

    pub fn add_source(&mut self, source: SourceId) {
        if !self.sources.contains(&source) {
            self.sources.push(source);
        }
    }

    /// Returns a byte each for the origin and the literal flag, then the little-endian sources.
    pub fn encode_value(&self) -> Vec<u8> {
        let sources = self.sources.iter().flat_map(|source| source.to_le_bytes());
        [self.origin as u8, self.has_literal_object.into()].into_iter().chain(sources).collect()
    }

    pub fn decode_value(value: &[u8]) -> Result<Self, StoreErrorKind> {
        const ORIGINS: [Origin; 4] =
            [Origin::Loaded, Origin::Migrated, Origin::Removed, Origin::Inserted];
        match value {
            [origin @ 0..4, flag @ 0..2, sources @ ..] if sources.len() % 4 == 0 => Ok(Self {
                origin: ORIGINS[usize::from(*origin)],
                has_literal_object: *flag == 1,
                sources: sources.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(),
            }),
            _ => Err(StoreErrorKind::from_invalid_part("a fact record", format!("{value:?}"))),
        }
    }
}
