//! Prefixed names such as `wd:Q42`, and the prefixes that the inputs declare.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-')
}

/// Whether the rule parser reads `prefix:` as a prefix in every position.
fn is_valid_prefix(prefix: &str) -> bool {
    prefix.is_empty()
        || (prefix.starts_with(char::is_alphabetic) && prefix.chars().all(is_name_char))
}

/// Whether the rule parser reads all of `local` after a prefix.
fn is_valid_local_name(local: &str) -> bool {
    local.starts_with(|c| is_name_char(c) && c != '-')
        && !local.ends_with('.')
        && local.chars().all(|c| is_name_char(c) || c == '.')
}

/// Parses the `NAME=IRI` of `--prefix`.
pub(super) fn parse_prefix_option(text: &str) -> Result<(String, String), &'static str> {
    let (prefix, iri) = text.split_once('=').ok_or("expected NAME=IRI")?;
    let prefix = prefix.strip_suffix(':').unwrap_or(prefix);
    let iri = iri.strip_prefix('<').and_then(|iri| iri.strip_suffix('>')).unwrap_or(iri);
    if !is_valid_prefix(prefix) {
        return Err("NAME must start with a letter, and have only letters, digits, `_` and `-`");
    }
    if iri.is_empty() {
        return Err("the IRI is empty");
    }
    Ok((prefix.into(), iri.into()))
}

/// Maps each prefix to the IRIs that were declared for it. One with several is ambiguous.
#[derive(Default)]
pub(super) struct Prefixes(BTreeMap<String, Vec<String>>);

impl Prefixes {
    /// The prefixes of `declared`, with `overrides` in place of those of the same prefix.
    pub fn new(
        mut declared: Vec<(String, String)>,
        overrides: &[(String, String)],
    ) -> Result<Self> {
        declared.sort_unstable();
        declared.dedup();
        let mut prefixes = BTreeMap::<String, Vec<String>>::new();
        declared
            .into_iter()
            .for_each(|(prefix, iri)| prefixes.entry(prefix).or_default().push(iri));
        for (prefix, iri) in overrides {
            if let Some((_, other)) = overrides.iter().find(|it| it.0 == *prefix && it.1 != *iri) {
                bail!("--prefix {prefix} is given twice, as <{iri}> and as <{other}>");
            }
            prefixes.insert(prefix.clone(), vec![iri.clone()]);
        }
        Ok(Self(prefixes))
    }

    /// The prefixes that output may use, with their IRIs.
    pub fn iter_usable(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(prefix, iris)| match &iris[..] {
            [iri] if is_valid_prefix(prefix) => Some((prefix.as_str(), iri.as_str())),
            _ => None,
        })
    }

    /// The IRI of `name`, if it starts with a declared prefix.
    pub fn expand_name(&self, name: &str) -> Result<Option<String>> {
        let Some((prefix, local)) = name.split_once(':') else { return Ok(None) };
        match self.0.get(prefix).map(Vec::as_slice) {
            None => Ok(None),
            Some(_) if local.starts_with("//") => Ok(None),
            Some([iri]) => Ok(Some(format!("{iri}{local}"))),
            Some(iris) => bail!(
                "`{name}` is ambiguous: the inputs declare `{prefix}:` as <{}>; choose one with --prefix {prefix}=IRI",
                iris.join("> and as <")
            ),
        }
    }

    /// The prefixed name of `name` with the shortest local part, if it has one.
    pub fn abbreviate_name(&self, name: &str) -> Option<String> {
        let matches = self.iter_usable().filter_map(|(prefix, iri)| {
            Some((prefix, name.strip_prefix(iri).filter(|local| is_valid_local_name(local))?))
        });
        let (prefix, local) = matches.min_by_key(|(_, local)| local.len())?;
        Some(format!("{prefix}:{local}"))
    }
}
