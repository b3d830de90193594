//! The migration of format 1.
//!
//! Format 1 has the tables `facts` and `literals`; `numbers` with `epoch` and `graph`, the checksum
//! of the last graph; and `texts` with `rules` and `opened_with`, the last startup rules. Reading
//! converts them in memory. One redb transaction then replaces them, so a crash leaves either format.

use std::collections::{HashMap, HashSet};

use redb::{ReadableTable, TableDefinition};
use rgr_graph::{Graph, Triple};
use rgr_rules::{Atom, Rule, parse_version1_rules, translate_axiom};

use super::database::{NUMBERS, Snapshot};
use super::error::StoreErrorKind;
use super::fact::{
    FactRecord, Origin, RULES_SOURCE, SourceId, decode_key, encode_key, encode_triple_key,
};
use super::settings::compute_checksum;
use super::state::{RuleEdit, State, resolve_rules, split_rules};

const FACTS: TableDefinition<&str, ()> = TableDefinition::new("facts");
const LITERALS: TableDefinition<&str, ()> = TableDefinition::new("literals");
const TEXTS: TableDefinition<&str, &str> = TableDefinition::new("texts");

/// Reads a snapshot of any supported format.
pub(super) fn read_any_version(snapshot: &Snapshot) -> Result<State, StoreErrorKind> {
    let mut state = State { is_unsaved: true, ..State::default() };
    match snapshot.get_version() {
        0 => {}
        1 => state.migrate_tables(snapshot)?,
        _ => return State::from_snapshot(snapshot),
    }
    Ok(state)
}

fn collect_texts(rules: &[Rule]) -> HashSet<String> {
    rules.iter().map(Rule::to_string).collect()
}

impl State {
    fn migrate_tables(&mut self, snapshot: &Snapshot) -> Result<(), StoreErrorKind> {
        let numbers = snapshot.transaction.open_table(NUMBERS)?;
        self.epoch = numbers.get("epoch")?.map_or(0, |epoch| epoch.value());
        self.settings.version1_checksum = numbers.get("graph")?.map(|checksum| checksum.value());
        let literals = snapshot.transaction.open_table(LITERALS)?;
        for entry in snapshot.transaction.open_table(FACTS)?.iter()? {
            let key = entry?.0.value().to_owned();
            let has_literal_object = match &decode_key(&key)?.1[..] {
                [_, object] => literals.get(object.as_str())?.is_some(),
                _ => false,
            };
            let record =
                FactRecord { origin: Origin::Migrated, has_literal_object, sources: Vec::new() };
            self.facts.insert(key, record);
        }
        let texts = snapshot.transaction.open_table(TEXTS)?;
        let read_rules = |key| {
            let Some(text) = texts.get(key)? else { return Ok(Vec::new()) };
            parse_version1_rules(text.value())
                .map_err(|it| StoreErrorKind::from_invalid_part(key, it))
        };
        self.migrate_rules(read_rules("opened_with")?, read_rules("rules")?)
    }

    /// Derives the settings and the rule edits that turn `startup` into `current`.
    fn migrate_rules(
        &mut self,
        mut startup: Vec<Rule>,
        current: Vec<Rule>,
    ) -> Result<(), StoreErrorKind> {
        // `--axioms` appended the rules of the axioms to the startup rules.
        let mut axiom_rules = Vec::new();
        self.visit_given_facts(|edit| {
            axiom_rules.extend(edit.to_triple().and_then(translate_axiom).into_iter().flatten());
        })?;
        let (mut axiom_texts, current_texts) =
            (collect_texts(&axiom_rules), collect_texts(&current));
        self.settings.reads_axioms = !axiom_texts.is_empty()
            && axiom_texts.is_subset(&current_texts)
            && axiom_texts.is_subset(&collect_texts(&startup));
        if !self.settings.reads_axioms {
            axiom_texts.clear();
        }
        startup.retain(|rule| !axiom_texts.contains(&rule.to_string()));

        let (text, transaction) = split_rules(&startup);
        self.settings.startup_rules = text;
        transaction.for_each_fact_edit(|edit| {
            self.adopt_migrated_fact(RULES_SOURCE, encode_key(edit.predicate, edit.arguments));
        });
        let startup_texts = transaction.iter_rule_edits().map(|(_, rule)| rule.to_string());
        for text in startup_texts.filter(|text| !current_texts.contains(text)) {
            self.push_migrated_edit(false, text);
        }
        let present_texts =
            &collect_texts(&resolve_rules(&self.build_rule_transaction()?)?) | &axiom_texts;
        for text in current.iter().map(Rule::to_string).filter(|text| !present_texts.contains(text))
        {
            self.push_migrated_edit(true, text);
        }
        Ok(())
    }

    fn push_migrated_edit(&mut self, is_insert: bool, text: String) {
        let edit = RuleEdit { epoch: self.epoch, index: self.rule_edits.len(), is_insert };
        self.rule_edits.push((edit, text));
    }

    /// Records that format 1 loaded this fact from `source`. If it is absent, it was removed.
    pub(super) fn adopt_migrated_fact(&mut self, source: SourceId, key: String) {
        self.update_fact(key, |record| {
            let tombstone = FactRecord { origin: Origin::Removed, ..Default::default() };
            let mut record = record.unwrap_or(tombstone);
            if record.origin == Origin::Migrated {
                record.origin = Origin::Loaded;
            }
            record.add_source(source);
            Some(record)
        });
    }

    /// If the union of `graphs` is the last graph under format 1, returns each of them with the
    /// names that it had then. `old_names` maps the names that differ.
    pub(super) fn match_version1_graphs(
        &mut self,
        graphs: &[&Graph],
        old_names: &HashMap<String, String>,
    ) -> Option<Vec<Graph>> {
        let rename_triple = |triple: Triple| {
            triple.map(|name| old_names.get(name).map_or(name, String::as_str).to_owned())
        };
        let rename_graph = |graph: &&Graph| graph.iter_triples().map(rename_triple).collect();
        let old_graphs: Vec<Graph> = graphs.iter().map(rename_graph).collect();
        let union: Graph = old_graphs.iter().flat_map(Graph::iter_triples).collect();
        let checksum = compute_checksum(&union, std::iter::empty());
        self.settings.version1_checksum.take_if(|stored| *stored == checksum).map(|_| old_graphs)
    }

    /// Fails if `graph` may be another version of the last graph under format 1.
    pub(super) fn check_version1_overlap(&self, graph: &Graph) -> Result<(), StoreErrorKind> {
        let is_migrated = |&triple: &Triple| {
            self.facts
                .get(&encode_triple_key(triple))
                .is_some_and(|it| it.origin == Origin::Migrated)
        };
        match self.settings.version1_checksum.and_then(|_| graph.iter_triples().find(is_migrated)) {
            None => Ok(()),
            Some([subject, relation, object]) => {
                let fact = Atom::from_constants(relation, [subject, object]).to_string();
                Err(StoreErrorKind::UnknownGraph { fact })
            }
        }
    }
}
