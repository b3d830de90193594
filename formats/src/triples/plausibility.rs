//! Evidence that a table without a recognised header has one, or has its columns in another order.

use foldhash::HashSet;
use rgr_graph::{Fact, Graph, Names, Triple, as_triple, is_type};

use super::fields::{is_measurement, parse_label, parse_number, strip_iri_brackets};
use super::header::has_column_word;
use super::source::SampleRow;
use crate::error::ReadErrorKind;

/// The minimum size of a graph in which an isolated first row is evidence of a header.
const MIN_FACTS_FOR_ISOLATION: usize = 10;

/// Column orders, each with the options that select it.
type Order = (&'static str, &'static str);
const RELATION_LAST: Order = ("subject, object, relation", "1,3,2");
const RELATION_FIRST: Order = ("relation, subject, object", "2,1,3");
const WEIGHTED_EDGES: Order = ("subject, object, weight", "1,2 --relation NAME");
const INDEX_FIRST: Order = ("row number, subject, relation, object", "2,3,4");

/// Whether most of `names` are among the `known` relations.
pub(super) fn are_mostly_known<'a>(names: impl Iterator<Item = &'a str>, known: &Names) -> bool {
    let is_known = |name| {
        is_type(name)
            || [name, strip_iri_brackets(name)].iter().any(|it| known.find_id(it).is_some())
    };
    names.map(|name| if is_known(name) { 1 } else { -1 }).sum::<i64>() > 0
}

/// Whether the field of `row` at `column` occurs again in `columns` of a different row of `data`.
pub(super) fn is_repeated_in(
    row: &SampleRow,
    column: usize,
    data: &[SampleRow],
    columns: &[usize],
) -> bool {
    let has_name =
        |other: &SampleRow| columns.iter().any(|&it| other.get_field(it) == row.get_field(column));
    data.iter().any(|other| has_name(other) && other.fields != row.fields)
}

/// How strongly a first row suggests that it is a header.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HeaderEvidence {
    None,
    /// Its names do not occur again in the sample. [`is_isolated_fact`] decides.
    Weak,
    Strong,
}

/// Assesses `row`, which is followed by `data` and would be read by the given columns.
pub(super) fn assess_header(
    row: &SampleRow,
    data: &[SampleRow],
    (endpoints, relation): ([usize; 2], Option<usize>),
    known_relations: Option<&Names>,
) -> HeaderEvidence {
    let is_word = |field: &String| {
        field.chars().any(char::is_alphabetic)
            && !field.starts_with(|it: char| it.is_ascii_digit() || "/<\"".contains(it))
            && !field.contains("://")
            && !is_type(field)
            && parse_label(field).is_none()
    };
    let is_known = |column| {
        known_relations
            .is_some_and(|known| are_mostly_known([row.get_field(column)].into_iter(), known))
    };
    if data.is_empty()
        || !row.fields.iter().all(is_word)
        || relation.is_some_and(|it| is_known(it) || is_repeated_in(row, it, data, &[it]))
    {
        return HeaderEvidence::None;
    }
    let get_values = |column| data.iter().map(move |it| it.get_field(column));
    let has_own_shape = |column, is_typical: fn(&str) -> bool| {
        !is_typical(row.get_field(column)) && get_values(column).all(is_typical)
    };
    let is_id: fn(&str) -> bool =
        |it| it.contains("://") || it.bytes().any(|byte| byte.is_ascii_digit());
    let has_known_data =
        |column| known_relations.is_some_and(|known| are_mostly_known(get_values(column), known));
    let repeated_count =
        endpoints.iter().filter(|&&it| is_repeated_in(row, it, data, &endpoints)).count();
    let is_strong = (3..row.fields.len()).any(|column| has_own_shape(column, is_measurement))
        || (repeated_count == 0
            && (row.fields.iter().filter(|field| has_column_word(field)).count() >= 2
                || (data.len() >= 3 && endpoints.iter().all(|&it| has_own_shape(it, is_id)))
                || relation.is_some_and(has_known_data)));
    match is_strong {
        true => HeaderEvidence::Strong,
        false if repeated_count == 0 && known_relations.is_none() => HeaderEvidence::Weak,
        false => HeaderEvidence::None,
    }
}

/// Whether no other fact of `graph` has an entity of `row`, and that is unusual for `graph`. With
/// `has_relation_column`, no other fact has its relation either.
pub(super) fn is_isolated_fact(
    graph: &Graph,
    row: &[String; 3],
    has_relation_column: bool,
) -> bool {
    let (Some(row), facts) = (graph.find_fact(as_triple(row)), graph.get_facts()) else {
        return false;
    };
    let shares_name = |fact: Fact| {
        (has_relation_column && fact.get_predicate() == row.get_predicate())
            || fact.get_entities().iter().any(|entity| row.get_entities().contains(entity))
    };
    let is_unusual = match has_relation_column {
        true => 2 * graph.get_vocabulary().relations.len() <= facts.len(),
        false => 2 * graph.get_entities().len() <= 3 * facts.len(),
    };
    facts.len() >= MIN_FACTS_FOR_ISOLATION
        && is_unusual
        && !facts.iter().any(|fact| fact != row && shares_name(fact))
}

/// Returns another order that the columns of `triples` are likely to have. The two columns of
/// entities share names, whereas the relations are few and are not entities.
fn suggest_order(triples: &[Triple]) -> Option<Order> {
    let [first, middle, last] =
        [0, 1, 2].map(|column| HashSet::from_iter(triples.iter().map(|it| it[column])));
    let is_schema = |name: &&str| {
        is_type(name) || ["rdfs:", "owl:", "www.w3.org/"].iter().any(|it| name.contains(it))
    };
    if middle.iter().any(is_schema) {
        return None;
    }
    let has_numbers = last.iter().all(|name| parse_number(name).is_some() || name.starts_with('{'));
    for (entities, column, relations, order) in
        [(&first, 0, &last, RELATION_LAST), (&last, 2, &first, RELATION_FIRST)]
    {
        let shared_count = middle.intersection(entities).count();
        let is_chained = |it: &&Triple| middle.contains(it[column]) && entities.contains(it[1]);
        let has_weights = has_numbers && column == 0;
        let is_likely = relations.iter().any(|name| is_type(name))
            || (10 * shared_count >= middle.len()
                && triples.iter().filter(is_chained).count() >= 2)
            || (2 * shared_count >= middle.len()
                && (has_weights || 2 * relations.len() <= middle.len()));
        if is_likely && !middle.is_empty() && relations.is_disjoint(entities) {
            return Some(if has_weights { WEIGHTED_EDGES } else { order });
        }
    }
    // A bipartite graph shares no names, and numeric ids share all.
    let has_few_last = middle.len() >= 20 && middle.len() >= 10 * last.len() && first.len() >= 5;
    let has_values = has_numbers || last.iter().all(|name| parse_label(name).is_some());
    let has_many_shared = 4 * middle.intersection(&first).count() >= middle.len();
    (has_few_last && (has_many_shared || (!has_values && last.is_disjoint(&first))))
        .then_some(RELATION_LAST)
}

/// Fails if the first three columns of `data` are unlikely to be subject, relation and object.
/// `has_relation_option` tells whether edge lists are expected.
pub(super) fn check_sample_order(
    data: &[SampleRow],
    known_relations: Option<&Names>,
    has_relation_option: bool,
) -> Result<(), ReadErrorKind> {
    let rows = Vec::from_iter(data.iter().filter(|row| row.fields.len() >= 3));
    let get_values = |column| rows.iter().map(move |row| row.get_field(column));
    let count_distinct = |column| HashSet::from_iter(get_values(column)).len();
    let has_index = || {
        let is_counter = |start| {
            get_values(0).zip(start..).all(|(it, number): (_, u64)| it.parse() == Ok(number))
        };
        rows.len() >= 2
            && rows.iter().all(|row| row.fields.len() >= 4)
            && (is_counter(0) || is_counter(1))
            && count_distinct(2) < count_distinct(1)
    };
    let has_weights = || {
        let is_weight =
            |it: &str| it.starts_with('{') || (has_relation_option && parse_number(it).is_some());
        !rows.is_empty() && get_values(2).all(is_weight)
    };
    let order = match known_relations {
        Some(known) if are_mostly_known(get_values(1), known) => None,
        _ if has_index() => Some(INDEX_FIRST),
        _ if has_weights() => Some(WEIGHTED_EDGES),
        Some(known) if are_mostly_known(get_values(2), known) => Some(RELATION_LAST),
        Some(known) => are_mostly_known(get_values(0), known).then_some(RELATION_FIRST),
        None => suggest_order(&Vec::from_iter(
            rows.iter().map(|row| [0, 1, 2].map(|it| row.get_field(it))),
        )),
    };
    order.map_or(Ok(()), |order| Err(ReadErrorKind::AmbiguousOrder { order }))
}

/// Repeats the check on all of `graph` if it has unusually many relations, because a sample of a
/// large graph has few shared names.
pub(super) fn check_graph_order(graph: &Graph) -> Result<(), ReadErrorKind> {
    let relation_count = graph.get_vocabulary().relations.len();
    let is_unusual = relation_count >= 100 && 4 * relation_count >= graph.get_entities().len();
    let order = is_unusual.then(|| suggest_order(&Vec::from_iter(graph.iter_triples()))).flatten();
    order.map_or(Ok(()), |order| Err(ReadErrorKind::AmbiguousOrder { order }))
}
