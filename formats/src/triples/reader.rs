//! The options of reading triples, and opening a file with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rgr_graph::{Names, TYPE, Triple, is_type};

use super::fields::strip_iri_brackets;
use super::inference::{Inference, infer_layout};
use super::options::{TableContext, TableOptions};
use super::source::Source;
use crate::error::ParseError;
use crate::format::Format;
use crate::input::Text;

/// Options for reading triples. The default detects the format from a file's name and first lines,
/// and fails where a table's header or the order of its columns is in doubt.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    /// The format of all files, regardless of their names. A table's separator is always detected.
    pub format: Option<Format>,
    /// The options of all tables.
    pub table: TableOptions,
    /// The options of single files. Each one that is set overrides that of `table`.
    pub file_tables: Vec<(PathBuf, TableOptions)>,
    /// Whether `table` also describes files that are read in other calls. Otherwise it is an error
    /// if its columns or its relation apply to no file of a graph.
    pub is_table_shared: bool,
    /// For queries and labelled facts, the relations of the graph that they refer to. They reveal
    /// a header or another order of the columns even in a short table.
    pub known_relations: Option<Arc<Names>>,
    /// The IRI against which relative IRIs resolve, instead of the file's own location. If it ends
    /// in `/`, the file's name is appended.
    pub input_base: Option<String>,
    /// Relations that mean `rdf:type`, besides its own spellings.
    pub type_predicates: Vec<String>,
    /// Relations and classes whose facts are omitted from a graph.
    pub excluded: Vec<String>,
    /// Called with a message about skipped or ignored input.
    pub on_warning: Option<fn(String)>,
}

impl Reader {
    /// Returns [`TYPE`] if the relation `name` denotes a type fact, and otherwise `name`.
    #[inline]
    pub fn normalize_relation<'a>(&self, name: &'a str) -> &'a str {
        if is_type(name) || self.type_predicates.iter().any(|it| it == name) { TYPE } else { name }
    }

    /// With `strips_brackets`, an IRI in angle brackets gets the name that it has in RDF.
    #[inline]
    pub(super) fn normalize_triple<'a>(
        &self,
        triple: Triple<'a>,
        strips_brackets: bool,
    ) -> Triple<'a> {
        let [subject, relation, object] =
            if strips_brackets { triple.map(strip_iri_brackets) } else { triple };
        [subject, self.normalize_relation(relation), object]
    }

    /// Whether the graph that a table refers to has IRIs without brackets, as RDF gives them.
    pub(super) fn refers_to_rdf(&self) -> bool {
        let is_iri = |name: &str| !name.starts_with('<') && name.contains("://");
        self.known_relations.as_ref().is_some_and(|known| known.iter().any(is_iri))
    }

    /// Returns the context of the table at `path`, which is one of `file_count` files of a call.
    pub(super) fn build_context(&self, path: &Path, file_count: usize) -> TableContext<'_> {
        let is_same_file = |other: &Path| {
            other == path
                || other.canonicalize().is_ok_and(|it| path.canonicalize().ok() == Some(it))
        };
        let is_auxiliary = self.known_relations.is_some();
        let mut context = TableContext {
            options: self.table.clone(),
            is_header_shared: file_count > 1 || is_auxiliary,
            are_columns_shared: file_count > 1
                || is_auxiliary
                || (self.is_table_shared
                    && self.table.columns.iter().any(|it| it.parse::<usize>().is_err())),
            known_relations: self.known_relations.as_deref(),
            expects_labels: false,
        };
        for (_, own) in self.file_tables.iter().filter(|(file, _)| is_same_file(file)) {
            if own.header.is_some() {
                (context.options.header, context.is_header_shared) = (own.header, false);
            }
            if !own.columns.is_empty() {
                (context.options.columns, context.are_columns_shared) =
                    (own.columns.clone(), false);
            }
            context.options.relation = own.relation.clone().or(context.options.relation);
        }
        context
    }

    pub(super) fn open_table(
        &self,
        (path, text, format): (&Path, Text, Format),
        context: &TableContext,
    ) -> Result<(Source, Inference), ParseError> {
        let (source, sample) = Source::open_table(text, format, 3)?;
        let inference = infer_layout(&sample, context)?;
        for name in &inference.ignored_columns {
            self.emit_warning(path, format!("the column `{name}` is ignored"));
        }
        Ok((source, inference))
    }

    pub(super) fn emit_warning(&self, path: &Path, message: String) {
        self.on_warning.inspect(|warn| warn(format!("{}: {message}", path.display())));
    }
}
