//! The meaning of the names in a header.

use super::fields::{is_measurement, parse_label, parse_number};
use super::source::SampleRow;
use crate::error::ReadErrorKind;

/// Names of a subject and an object column, in groups by priority. Two pairs of one group conflict.
const ENDPOINT_NAMES: [&[[&str; 2]]; 6] = [
    // Neo4j, Neptune and KGTK
    &[[":start", ":end"], ["~from", "~to"], ["node1", "node2"]],
    &[["subject", "object"], ["subj", "obj"], ["head", "tail"], ["entity1", "entity2"]],
    &[["s", "o"], ["h", "t"], ["e1", "e2"], ["sub", "obj"]],
    &[["source", "target"], ["src", "dst"], ["from", "to"], ["source", "destination"]],
    &[["src", "dest"], ["src", "tgt"], ["origin", "destination"], ["subject", "value"]],
    &[["start", "end"], ["entity", "value"]],
];

/// Names of a relation column, in groups by priority.
const RELATION_NAMES: [&[&str]; 5] = [
    &[":type", "~label"],
    &["predicate", "pred", "relation", "rel", "relationship", "metaedge", "interaction"],
    &["relationtype", "reltype", "relationshiptype", "edgetype", "edgelabel"],
    &["property", "attribute", "edge", "p", "r"],
    &["type", "label", "kind"],
];

/// Names of a column of truth labels.
const LABEL_NAMES: [&str; 8] =
    ["label", "truth", "y", "truthvalue", "truthlabel", "istrue", "true", "holds"];

/// Further names of a column of truth labels, in a file of labelled facts.
const FALLBACK_LABEL_NAMES: [&str; 5] = ["score", "class", "target", "correct", "gold"];

/// Words that occur in column names, besides those above.
const COLUMN_WORDS: [&str; 14] = [
    "id", "name", "node", "vertex", "column", "col", "field", "weight", "score", "date", "time",
    "verb", "uri", "iri",
];

/// Converts a header to lower case, and removes its punctuation and its type in Neo4j's notation.
fn normalize_name(header: &str) -> String {
    let name = header.to_lowercase().replace([' ', '_', '-', '?', '#', '.'], "");
    let name = name.split('(').next().unwrap_or_default();
    match name.split_once(':') {
        Some((_, role @ ("startid" | "endid" | "type" | "id"))) => format!(":{role}"),
        _ => name.into(),
    }
}

/// Whether `field` has a word that is usual in column names.
pub(super) fn has_column_word(field: &str) -> bool {
    let endpoints = ENDPOINT_NAMES.into_iter().flatten().flatten();
    let known = endpoints.chain(RELATION_NAMES.into_iter().flatten()).chain(&COLUMN_WORDS);
    let field = field.to_lowercase();
    let words = || field.split(|it: char| !it.is_alphabetic()).filter(|word| word.len() > 1);
    known
        .into_iter()
        .any(|known| words().any(|word| word.trim_end_matches("id") == *known || word == *known))
}

/// A row that is read as a header, with the rows below it.
pub(super) struct Header<'a> {
    pub row: &'a SampleRow,
    pub data: &'a [SampleRow],
    names: Vec<String>,
}

impl<'a> Header<'a> {
    pub fn new(row: &'a SampleRow, data: &'a [SampleRow]) -> Self {
        Self { row, data, names: row.fields.iter().map(|it| normalize_name(it)).collect() }
    }

    /// Returns the column called `name`, or else `name` with a suffix, as in `source_id`.
    pub fn find_name(&self, name: &str) -> Option<usize> {
        let suffixes: &[_] = match name {
            "edge" => &["", "name"],
            _ if name.len() == 1 => &["", "id"],
            _ => &["", "id", "nodeid", "node", "entity", "uri", "iri", "name"],
        };
        let find_suffix =
            |&suffix| self.names.iter().position(|it| it.strip_prefix(name) == Some(suffix));
        suffixes.iter().find_map(find_suffix)
    }

    /// Returns the column that `selector`, a name in `--columns`, selects.
    pub fn find_selected(&self, selector: &str) -> Option<usize> {
        let fields = || self.row.fields.iter().map(|field| field.trim_start_matches('#'));
        let exact = self.row.fields.iter().position(|field| field == selector);
        exact.or_else(|| fields().position(|field| field.eq_ignore_ascii_case(selector)))
    }

    fn iter_values(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.data.iter().map(move |row| row.get_field(column)).filter(|field| !field.is_empty())
    }

    /// Whether `column` has values, and `accepts` holds for all of them.
    fn has_only(&self, column: usize, accepts: impl Fn(&str) -> bool) -> bool {
        self.iter_values(column).next().is_some() && self.iter_values(column).all(accepts)
    }

    pub fn has_only_labels(&self, column: usize) -> bool {
        self.has_only(column, |field| parse_label(field).is_some())
    }

    /// Returns the subject and object columns of each pair of names of the highest priority.
    pub fn find_endpoints(&self) -> Vec<[usize; 2]> {
        let find_pair = |[subject, object]: [&str; 2]| {
            Some([self.find_name(subject)?, self.find_name(object)?])
        };
        let find_group =
            |group: &[[&str; 2]]| Vec::from_iter(group.iter().copied().filter_map(find_pair));
        let mut pairs =
            ENDPOINT_NAMES.into_iter().map(find_group).find(|it| !it.is_empty()).unwrap_or_else(
                || {
                    if self.find_relations().is_empty() {
                        return Vec::new();
                    }
                    // Names from different pairs, such as `head` and `object`.
                    let names = || ENDPOINT_NAMES.into_iter().flatten();
                    let mixed = names()
                        .flat_map(|[subject, _]| names().map(|[_, object]| [*subject, *object]));
                    mixed.filter_map(find_pair).collect()
                },
            );
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }

    /// Returns Gephi's column that says whether an edge is directed.
    pub fn find_direction(&self) -> Option<usize> {
        let is_direction =
            |it: &str| matches!(&*it.to_lowercase(), "directed" | "undirected" | "mutual");
        self.find_name("type").filter(|&column| self.has_only(column, is_direction))
    }

    /// Returns the relation columns of the highest priority.
    pub fn find_relations(&self) -> Vec<usize> {
        let holds_relations = |&column: &usize| {
            let is_empty = !self.data.is_empty() && self.iter_values(column).next().is_none();
            let is_label = self.names[column].ends_with("label") && self.has_only_labels(column);
            let is_weight = self.has_only(column, |it| parse_number(it).is_some())
                && self.iter_values(column).any(|it| it.contains(['.', ',']));
            !is_empty && !is_label && !is_weight && Some(column) != self.find_direction()
        };
        let find_group = |group: &[&str]| {
            Vec::from_iter(
                group.iter().filter_map(|name| self.find_name(name)).filter(holds_relations),
            )
        };
        RELATION_NAMES.into_iter().map(find_group).find(|it| !it.is_empty()).unwrap_or_default()
    }

    /// Returns the column of truth labels, which is none of `used`.
    pub fn find_label(&self, used: &[usize], expects_labels: bool) -> Option<usize> {
        let find_unused = |name: &&str| {
            self.names.iter().position(|it| it == name).filter(|column| !used.contains(column))
        };
        let named = || LABEL_NAMES.iter().filter_map(find_unused);
        let fallback =
            FALLBACK_LABEL_NAMES.iter().filter_map(find_unused).filter(|_| expects_labels);
        named().chain(fallback).find(|&column| self.has_only_labels(column)).or(named().next())
    }

    /// Fails if the header does not determine `endpoints` and `relations`, as found above.
    pub fn check_roles(
        &self,
        endpoints: &[[usize; 2]],
        relations: &[usize],
    ) -> Result<(), ReadErrorKind> {
        let join_names = |columns: &[usize]| {
            Vec::from_iter(columns.iter().map(|&it| format!("`{}`", self.row.fields[it])))
                .join(", ")
        };
        let is_repeated = |&&column: &&usize| {
            self.names.iter().filter(|it| **it == self.names[column]).count() > 1
        };
        let cause = if endpoints.len() > 1 {
            format!(
                "any of {} may be the subject and object;",
                join_names(endpoints.as_flattened())
            )
        } else if relations.len() > 1 {
            format!("any of {} may be the relation;", join_names(relations))
        } else if let Some(&column) =
            endpoints.as_flattened().iter().chain(relations).find(is_repeated)
        {
            format!("two columns are called {};", join_names(&[column]))
        } else if endpoints.first().is_some_and(|&pair| self.may_be_interval(pair, relations)) {
            format!("{} may be a time interval;", join_names(&endpoints[0]))
        } else if let Some(id) = endpoints.first().and_then(|&pair| self.find_shared_id(pair)) {
            format!(
                "`{id}` is in two ID spaces, {}; make the IDs unique, or to merge the nodes",
                join_names(&endpoints[0])
            )
        } else {
            return Ok(());
        };
        Err(ReadErrorKind::AmbiguousColumns { cause })
    }

    /// Whether columns such as `from` and `to` hold numbers or dates, and two others hold names.
    fn may_be_interval(&self, endpoints: [usize; 2], relations: &[usize]) -> bool {
        let has_names = |column: &usize| !self.iter_values(*column).all(is_measurement);
        let others = (0..self.names.len()).filter(|column| !relations.contains(column));
        matches!(&*self.names[endpoints[0]], "from" | "start")
            && !endpoints.iter().any(has_names)
            && others.filter(has_names).count() >= 2
    }

    /// Returns an ID that occurs in both columns, if Neo4j's headers give them different ID spaces.
    fn find_shared_id(&self, [subject, object]: [usize; 2]) -> Option<&str> {
        let get_space = |column: usize| self.row.fields[column].split_once("_ID(").map(|it| it.1);
        let mut ids =
            (get_space(subject) != get_space(object)).then(|| self.iter_values(subject))?;
        ids.find(|&id| self.iter_values(object).any(|other| other == id))
    }
}
