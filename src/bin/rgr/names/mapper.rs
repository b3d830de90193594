//! Converting names to labels and prefixed names, and back.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use rgr::graph::{Labels, Names, TYPE};
use rgr::{Graph, Triple};
use serde::Serialize;

use super::prefixes::Prefixes;
use crate::input::get_reader;

/// The labels and prefixes of one command.
///
/// Text for people always uses them. Tables, JSON and rule files do only if the user requests it.
#[derive(Default)]
pub struct NameMapper {
    pub(super) labels: Labels,
    pub(super) prefixes: Prefixes,
    pub(super) are_labels_requested: bool,
    pub(super) are_prefixes_requested: bool,
    /// Maps a label to the sorted names that have it.
    pub(super) names_by_label: OnceLock<HashMap<String, Vec<String>>>,
}

/// A JSON object, extended by the requested labels and prefixes of its names.
#[derive(Serialize)]
pub struct AnnotatedJson<'a, T> {
    #[serde(flatten)]
    object: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<BTreeMap<Cow<'a, str>, Cow<'a, str>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prefixes: Option<BTreeMap<&'a str, &'a str>>,
}

impl NameMapper {
    /// Whether the user has requested labels or prefixed names.
    pub fn is_requested(&self) -> bool {
        self.are_labels_requested || self.are_prefixes_requested
    }

    /// The label of `name` on one line, unless it has none.
    pub(super) fn find_label(&self, name: &str) -> Option<Cow<'_, str>> {
        let label = self.labels.find_label(name).filter(|label| !label.trim().is_empty())?;
        Some(match label.contains(char::is_control) {
            true => label.replace(char::is_control, " ").into(),
            false => label.into(),
        })
    }

    /// `name` in text for people: its label, or else its prefixed name.
    pub fn format_for_text<'a>(&'a self, name: &'a str) -> Cow<'a, str> {
        let abbreviate_name = || self.prefixes.abbreviate_name(name).map(Cow::Owned);
        self.find_label(name).or_else(abbreviate_name).unwrap_or(name.into())
    }

    /// `name` in JSON. Labels are not unique, so they never replace a name there.
    pub fn format_for_json<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let prefixed = self.are_prefixes_requested.then(|| self.prefixes.abbreviate_name(name));
        prefixed.flatten().map_or(name.into(), Cow::Owned)
    }

    /// `name` in a table of facts.
    pub fn format_for_table<'a>(&'a self, name: &'a str) -> Cow<'a, str> {
        let label = self.are_labels_requested.then(|| self.find_label(name));
        label.flatten().unwrap_or_else(|| self.format_for_json(name))
    }

    /// A fact in text for people. If a name has a space, dots separate the names.
    pub fn format_fact(&self, triple: Triple) -> String {
        let names = triple.map(|name| self.format_for_text(name));
        names.join(if names.iter().any(|name| name.contains(' ')) { " · " } else { " " })
    }

    /// The labels, with the prefixed name of each of `names` that has none, for the functions of [`rgr::report`].
    pub fn collect_labels<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Labels {
        let mut labels = self.labels.clone();
        let unlabelled = names.into_iter().filter(|name| self.find_label(name).is_none());
        labels.extend(
            unlabelled.filter_map(|name| Some([name.into(), self.prefixes.abbreviate_name(name)?])),
        );
        labels
    }

    /// Adds to `object` the keys `labels`, for its `names`, and `prefixes`, if they are requested.
    pub fn annotate_json<'a, T>(
        &'a self,
        object: T,
        names: impl IntoIterator<Item = &'a str>,
    ) -> AnnotatedJson<'a, T> {
        let create_entry = |name| Some((self.format_for_json(name), self.find_label(name)?));
        let labels =
            self.are_labels_requested.then(|| names.into_iter().filter_map(create_entry).collect());
        let prefixes = self.are_prefixes_requested.then(|| self.prefixes.iter_usable().collect());
        AnnotatedJson { object, labels, prefixes }
    }

    fn find_labelled_names(&self, label: &str) -> &[String] {
        let names_by_label = self.names_by_label.get_or_init(|| {
            let mut names_by_label = HashMap::<String, Vec<String>>::new();
            for (name, label) in self.labels.iter_pairs() {
                names_by_label.entry(label.into()).or_default().push(name.into());
            }
            names_by_label.values_mut().for_each(|names| names.sort_unstable());
            names_by_label
        });
        names_by_label.get(label).map_or(&[], Vec::as_slice)
    }

    /// Converts input to a name. In order: a name in `known`, a prefixed name, a requested label.
    fn resolve_name(&self, text: &str, known: &Names) -> Result<String> {
        if text == "?" || known.find_id(text).is_some() {
            return Ok(text.into());
        }
        let expanded = self.prefixes.expand_name(text)?;
        let is_expanded_known = expanded.as_ref().is_some_and(|it| known.find_id(it).is_some());
        if is_expanded_known || !self.are_labels_requested {
            return Ok(expanded.unwrap_or_else(|| text.into()));
        }
        let names = self.find_labelled_names(text).iter().map(String::as_str);
        match &Vec::from_iter(names.filter(|name| known.find_id(name).is_some()))[..] {
            [] => Ok(expanded.unwrap_or_else(|| text.into())),
            [name] => Ok(name.to_string()),
            [first, second, ..] => {
                bail!(
                    "`{text}` is the label of both `{first}` and `{second}`; give the name instead"
                )
            }
        }
    }

    /// Converts a fact or a query from the user to the names of `graph`. Unknown names are kept.
    pub fn resolve_triple(
        &self,
        [subject, relation, object]: Triple,
        graph: &Graph,
    ) -> Result<[String; 3]> {
        let (entities, vocabulary) = (graph.get_entities(), graph.get_vocabulary());
        let normalize_relation = |name: &str| get_reader().normalize_relation(name).to_string();
        let relation = match normalize_relation(relation) {
            relation if relation == TYPE => relation,
            relation => normalize_relation(&self.resolve_name(&relation, &vocabulary.relations)?),
        };
        let objects = if relation == TYPE { &vocabulary.classes } else { entities };
        Ok([self.resolve_name(subject, entities)?, relation, self.resolve_name(object, objects)?])
    }
}
