//! Reading the union of files as a graph, on all threads.

use std::borrow::Cow;
use std::path::Path;

use rgr_graph::{Graph, GraphBuilder, TYPE, TripleBatch};

use super::fields::LabelSummary;
use super::inference::Inference;
use super::plausibility::{check_graph_order, is_isolated_fact};
use super::reader::Reader;
use crate::detection::detect_format;
use crate::error::{ParseError, ReadError, ReadErrorKind};
use crate::format::Format;
use crate::input::{Text, parse_file};
use crate::rdf::{self, Document};
use crate::row::Row;
use crate::table::{Block, Line, map_blocks_in_parallel, read_blocks};

/// The maximum length of a line of N-Triples or N-Quads, which is the parser's limit for a term.
const MAX_RDF_LINE_BYTES: usize = 1 << 24;

/// Reads the union of the files at `paths` with the default [`Reader`].
pub fn read_graph(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Graph, ReadError> {
    Reader::default().read_graph(paths)
}

/// Fails if the first row of `table` shares no name with the other facts of `graph`.
fn check_first_row(graph: &Graph, table: &Inference) -> Result<(), ParseError> {
    let has_relation = table.layout.columns.relation.is_some();
    let suspect =
        table.suspect_row.as_ref().filter(|(_, row)| is_isolated_fact(graph, row, has_relation));
    suspect.map_or(Ok(()), |(line_number, row)| {
        let row = if has_relation { row.join(", ") } else { format!("{}, {}", row[0], row[2]) };
        Err(ReadErrorKind::AmbiguousHeader { row }.with_line(*line_number))
    })
}

/// Prefixes, each with its IRI.
type Prefixes = Vec<(String, String)>;

/// Consecutive rows of a table.
#[derive(Default)]
struct Part {
    facts: TripleBatch,
    /// The rows labelled 0. They are facts if the column turns out to hold scores.
    negatives: Option<TripleBatch>,
    labels: LabelSummary,
}

impl Reader {
    /// Reads the union of the files at `paths`. Rows that are labelled 0 are skipped.
    pub fn read_graph(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Graph, ReadError> {
        self.read_graph_with_prefixes(paths).map(|(graph, _)| graph)
    }

    /// Also returns the prefixes that the files declare, with their IRIs, in the order of `paths`.
    pub fn read_graph_with_prefixes(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<(Graph, Vec<(String, String)>), ReadError> {
        let paths = Vec::from_iter(paths);
        let paths = Vec::from_iter(paths.iter().map(AsRef::as_ref));
        let (mut graphs, prefixes) = self.read_groups(&paths, paths.len().max(1))?;
        Ok((graphs.pop().unwrap_or_default(), prefixes))
    }

    /// Reads a graph from each file. Their union is the result of [`Self::read_graph`].
    pub fn read_separate_graphs(
        &self,
        paths: &[impl AsRef<Path>],
    ) -> Result<Vec<Graph>, ReadError> {
        Ok(self.read_groups(&Vec::from_iter(paths.iter().map(AsRef::as_ref)), 1)?.0)
    }

    /// Reads a graph from each `group_size` of the `paths`.
    fn read_groups(
        &self,
        paths: &[&Path],
        group_size: usize,
    ) -> Result<(Vec<Graph>, Prefixes), ReadError> {
        let is_rdf = |path: &&Path| Format::from_path(path).is_some_and(Format::is_rdf);
        let strips_brackets = paths.iter().any(is_rdf) || self.refers_to_rdf();
        let (mut graphs, mut prefixes, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for group in paths.chunks(group_size) {
            let (mut builder, first_table) = (GraphBuilder::default(), tables.len());
            for &path in group {
                parse_file(path, |mut text| {
                    let format = detect_format(path, &mut text, self.format)?;
                    let file = (path, text, format);
                    if format.is_rdf() {
                        prefixes.extend(self.add_rdf(&mut builder, file)?);
                    } else {
                        tables.push((
                            path,
                            self.add_table(&mut builder, file, paths.len(), strips_brackets)?,
                        ));
                    }
                    Ok(())
                })?;
            }
            let (graph, group_tables) = (builder.build(), &tables[first_table..]);
            group_tables.iter().try_for_each(|(path, table)| {
                check_first_row(&graph, table).map_err(|error| error.with_path(path))
            })?;
            let default_count =
                group_tables.iter().filter(|(_, it)| it.layout.has_default_order).count();
            if default_count == group.len() && self.known_relations.is_none() {
                check_graph_order(&graph).map_err(|kind| kind.with_path(group[0]))?;
            }
            graphs.push(graph);
        }
        self.check_table_options(&mut tables, paths.len())?;
        Ok((graphs, prefixes))
    }

    /// Fails if the options of all tables apply to none of `tables`, or skip different headers.
    fn check_table_options(
        &self,
        tables: &mut [(&Path, Inference)],
        file_count: usize,
    ) -> Result<(), ReadError> {
        let is_shared = |path| self.build_context(path, file_count).is_header_shared;
        let forced =
            tables.iter().filter_map(|(path, it)| Some((*path, it.forced_header.as_ref()?)));
        let mut forced = forced.filter(|&(path, _)| is_shared(path));
        if let Some((other_path, other_row)) = forced.next()
            && let Some((path, row)) = forced.find(|(_, row)| *row != other_row)
        {
            let (row, other_row, other_file) =
                (row.clone(), other_row.clone(), other_path.display().to_string());
            return Err(
                ReadErrorKind::ConflictingHeaders { row, other_row, other_file }.with_path(path)
            );
        }
        if self.is_table_shared || self.known_relations.is_some() {
            return Ok(());
        }
        let has_unused_columns = tables.iter().all(|(_, it)| it.unmatched_columns.is_some());
        let has_unused_relation = !tables.iter().any(|(_, it)| it.uses_relation_option);
        let Some((path, first)) = tables.first_mut() else { return Ok(()) };
        let relation = self.table.relation.clone().filter(|_| has_unused_relation);
        let error = first.unmatched_columns.take().filter(|_| has_unused_columns);
        let error = error.or(relation.map(|relation| ReadErrorKind::UnusedRelation { relation }));
        error.map_or(Ok(()), |kind| Err(kind.with_path(path)))
    }

    #[inline]
    fn add_row(&self, facts: &mut TripleBatch, row: Row, strips_brackets: bool) {
        let triple @ [subject, relation, object] =
            self.normalize_triple(row.triple, strips_brackets);
        let is_excluded = |name: &String| {
            self.normalize_relation(name) == relation || (relation == TYPE && name == object)
        };
        if !self.excluded.iter().any(is_excluded) {
            facts.push(triple, row.is_literal);
            if row.is_undirected {
                facts.push([object, relation, subject], false);
            }
        }
    }

    fn add_table(
        &self,
        builder: &mut GraphBuilder,
        file @ (path, ..): (&Path, Text, Format),
        file_count: usize,
        strips_brackets: bool,
    ) -> Result<Inference, ParseError> {
        let (source, inference) = self.open_table(file, &self.build_context(path, file_count))?;
        let layout = &inference.layout;
        let visit = |part: &mut Part, line: Line, fields: &[Cow<str>]| {
            if let Some(row) = layout.parse_row(line, fields)? {
                let is_negative =
                    row.label.is_some_and(|it| part.labels.add_field(line.number, it));
                let facts = if is_negative {
                    part.negatives.get_or_insert_default()
                } else {
                    &mut part.facts
                };
                self.add_row(facts, row, strips_brackets);
            }
            Ok(())
        };
        let (mut labels, mut negatives) = (LabelSummary::default(), Vec::new());
        source.fold_rows(&layout.columns.collect_indices(), visit, |parts| {
            let take_facts = |part: Part| {
                labels.merge_summary(part.labels);
                negatives.extend(part.negatives);
                part.facts
            };
            builder.add_batches(parts.into_iter().map(take_facts).collect());
        })?;
        let Some(column) = layout.columns.label else { return Ok(inference) };
        if !labels.has_labels(column, layout.is_label_named)? {
            builder.add_batches(negatives);
            self.emit_warning(
                path,
                format!("column {} holds no truth labels, and is ignored", column + 1),
            );
        } else if labels.false_count > 0 {
            self.emit_warning(path, format!("{} rows labelled 0 are skipped", labels.false_count));
        }
        Ok(inference)
    }

    /// Adds the statements of an RDF file, and returns its prefixes.
    fn add_rdf(
        &self,
        builder: &mut GraphBuilder,
        (path, mut text, format): (&Path, Text, Format),
    ) -> Result<Prefixes, ParseError> {
        let document = Document::new(path, &mut text, self.input_base.as_deref())?;
        if cfg!(feature = "rdf") && format.is_line_based_rdf() {
            let parse = |facts: &mut TripleBatch, block: &Block| {
                block.split_lines()?;
                let result = rdf::visit_rows(&mut &block.bytes[..], format, &document, |row| {
                    self.add_row(facts, row, false);
                    Ok(())
                });
                let shift_line = |error: ParseError| ParseError {
                    line: error.line.map(|line| block.line_offset + line),
                    ..error
                };
                result.map(drop).map_err(shift_line)
            };
            let blocks = read_blocks(text, MAX_RDF_LINE_BYTES, false);
            map_blocks_in_parallel(blocks, parse, |batches| builder.add_batches(batches))?;
            return Ok(Vec::new());
        }
        let mut facts = TripleBatch::default();
        let prefixes = rdf::visit_rows(&mut text, format, &document, |row| {
            if facts.is_full() {
                builder.add_batches(vec![std::mem::take(&mut facts)]);
            }
            self.add_row(&mut facts, row, false);
            Ok(())
        })?;
        builder.add_batches(vec![facts]);
        Ok(prefixes)
    }
}
