//! Merges the graphs and the rules that a store is opened with into its records.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use rgr_engine::Transaction;
use rgr_graph::{Graph, PredicateMapping};
use rgr_rules::Rule;

use super::error::StoreErrorKind;
use super::fact::{
    FIRST_FILE_SOURCE, Origin, RULES_SOURCE, SourceId, UNNAMED_SOURCE, decode_key, encode_key,
    encode_triple_key,
};
use super::settings::{GraphFile, compute_checksum};
use super::state::{State, split_rules};

const BLANK_NODE_PREFIX: &str = "_:";
const FILE_IRI_PREFIX: &str = "file:";

/// Maps the key of each fact of a source to whether its object is a literal.
type SourceFacts = BTreeMap<String, bool>;

fn collect_graph_facts(graph: &Graph) -> SourceFacts {
    let convert_fact =
        |fact| (encode_triple_key(graph.get_triple(fact)), graph.has_literal_object(fact));
    graph.get_facts().iter().map(convert_fact).collect()
}

/// Returns the facts of `transaction` that `mapping` does not exclude.
fn collect_transaction_facts(transaction: &Transaction, mapping: &PredicateMapping) -> SourceFacts {
    let mut facts = SourceFacts::new();
    transaction.for_each_fact_edit(|edit| {
        let key = match edit.to_triple() {
            Some(triple) => mapping.map_triple(triple).map(encode_triple_key),
            None => Some(encode_key(edit.predicate, edit.arguments)),
        };
        facts.extend(key.map(|key| (key, edit.has_literal_object)));
    });
    facts
}

/// Collects the names with `prefix` in the facts with these `keys`.
fn collect_names<'a>(
    keys: impl IntoIterator<Item = &'a String>,
    prefix: &str,
) -> Result<HashSet<String>, StoreErrorKind> {
    let mut names = HashSet::new();
    for key in keys.into_iter().filter(|key| key.contains(prefix)) {
        let (predicate, arguments) = decode_key(key)?;
        names.extend(arguments.into_iter().chain([predicate]).filter(|it| it.starts_with(prefix)));
    }
    Ok(names)
}

impl State {
    /// Merges `graphs`, each with its file if it has one, and replaces the startup rules by `rules`.
    /// `old_names` maps the names of `graphs` to those that they had under format 1.
    pub fn merge_inputs(
        &mut self,
        directory: &Path,
        graphs: &[(Option<&Path>, &Graph)],
        rules: Option<&[Rule]>,
        old_names: &HashMap<String, String>,
    ) -> Result<(), StoreErrorKind> {
        let mapping = self.settings.get_effective_mapping();
        self.apply_type_predicates(&mapping)?;
        if let Some(rules) = rules {
            let (text, transaction) = split_rules(rules);
            self.settings.startup_rules = text;
            self.replace_source(RULES_SOURCE, collect_transaction_facts(&transaction, &mapping));
        }
        let mut old_graphs = Vec::new().into_iter();
        if self.settings.expects_version1_graph() {
            let graphs = Vec::from_iter(graphs.iter().map(|&(_, graph)| graph));
            old_graphs =
                self.match_version1_graphs(&graphs, old_names).unwrap_or_default().into_iter();
        }
        for &(path, graph) in graphs {
            let graph = mapping.map_graph(graph);
            self.check_version1_overlap(&graph)?;
            let (source, is_changed) = match path {
                Some(path) => {
                    let checksum = compute_checksum(&graph, graph.iter_literals());
                    self.register_file(GraphFile::new(path, directory, checksum)?)
                }
                None => (UNNAMED_SOURCE, true),
            };
            match (old_graphs.next(), path) {
                (Some(old_graph), _) => {
                    let old_graph = mapping.map_graph(&old_graph);
                    let keys = old_graph.iter_triples().map(encode_triple_key);
                    keys.for_each(|key| self.adopt_migrated_fact(source, key));
                }
                _ if !is_changed => {}
                (None, None) => self.extend_source(source, collect_graph_facts(&graph)),
                (None, Some(path)) => {
                    let facts = collect_graph_facts(&graph);
                    if let Some(name) = self.find_ambiguous_name(source, &facts)? {
                        return Err(StoreErrorKind::AmbiguousName { path: path.into(), name });
                    }
                    self.replace_source(source, facts);
                }
            }
        }
        Ok(())
    }

    /// Turns the records of each type predicate into type facts, tombstones included.
    fn apply_type_predicates(&mut self, mapping: &PredicateMapping) -> Result<(), StoreErrorKind> {
        for predicate in &mapping.type_predicates {
            let prefix = format!("{},", encode_key(predicate, &[]).trim_end_matches(']'));
            let records =
                self.facts.range(prefix.clone()..).take_while(|it| it.0.starts_with(&prefix));
            for (key, record) in Vec::from_iter(records.map(|(key, it)| (key.clone(), it.clone())))
            {
                let [member, class] = &decode_key(&key)?.1[..] else { continue };
                self.update_fact(key, |_| None);
                self.update_fact(encode_key(class, &[member]), |existing| {
                    let mut merged = existing.unwrap_or_else(|| record.clone());
                    merged.origin = merged.origin.max(record.origin);
                    record.sources.iter().for_each(|&source| merged.add_source(source));
                    Some(merged)
                });
            }
        }
        Ok(())
    }

    /// Records this version of `file`. Returns its source, and whether its facts have changed.
    fn register_file(&mut self, file: GraphFile) -> (SourceId, bool) {
        let files = &mut self.settings.graph_files;
        let is_renamed = |old: &GraphFile| {
            old.checksum == file.checksum && !Path::new(&old.absolute_path).exists()
        };
        let index = (files.iter().position(|old| old.absolute_path == file.absolute_path))
            .or_else(|| files.iter().position(|old| old.relative_path == file.relative_path))
            .or_else(|| files.iter().position(is_renamed))
            .unwrap_or(files.len());
        let is_changed = files.get(index).is_none_or(|old| old.checksum != file.checksum);
        files.splice(index..files.len().min(index + 1), [file]);
        (FIRST_FILE_SOURCE + index as SourceId, is_changed)
    }

    fn iter_source_keys(&self, source: SourceId) -> impl Iterator<Item = &String> + Clone {
        self.facts.iter().filter(move |(_, it)| it.sources.contains(&source)).map(|(key, _)| key)
    }

    /// Finds a name that a transaction has used, and whose node may have another name once `source`
    /// has these `facts`: a blank node that has lost a fact, or a relative IRI that is gone.
    fn find_ambiguous_name(
        &self,
        source: SourceId,
        facts: &SourceFacts,
    ) -> Result<Option<String>, StoreErrorKind> {
        let deleted_keys = self.iter_source_keys(source).filter(|key| !facts.contains_key(*key));
        let is_added =
            |key: &&String| self.facts.get(*key).is_none_or(|it| !it.sources.contains(&source));
        let committed = self.facts.iter().filter(|(_, record)| record.origin != Origin::Loaded);
        for prefix in [BLANK_NODE_PREFIX, FILE_IRI_PREFIX] {
            let mut names = collect_names(deleted_keys.clone(), prefix)?;
            if names.is_empty() || collect_names(facts.keys().filter(is_added), prefix)?.is_empty()
            {
                continue;
            }
            if prefix == FILE_IRI_PREFIX {
                names = &names - &collect_names(facts.keys(), prefix)?;
            }
            let used_names = collect_names(committed.clone().map(|(key, _)| key), prefix)?;
            if let Some(name) = used_names.intersection(&names).min() {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    fn extend_source(&mut self, source: SourceId, facts: SourceFacts) {
        for (key, has_literal_object) in facts {
            self.update_fact(key, |record| {
                let mut record = record.unwrap_or_default();
                record.add_source(source);
                if record.origin == Origin::Loaded && record.sources.len() == 1 {
                    record.has_literal_object = has_literal_object;
                }
                Some(record)
            });
        }
    }

    fn replace_source(&mut self, source: SourceId, facts: SourceFacts) {
        let deleted_keys = self.iter_source_keys(source).filter(|key| !facts.contains_key(*key));
        for key in Vec::from_iter(deleted_keys.cloned()) {
            self.update_fact(key, |record| {
                let mut record = record?;
                record.sources.retain(|&other| other != source);
                Some(record).filter(|it| it.origin != Origin::Loaded || !it.sources.is_empty())
            });
        }
        self.extend_source(source, facts);
    }
}
