//! All records of a store in memory, while it is opened or exported.

use std::collections::{BTreeMap, BTreeSet};

use rgr_engine::{FactEdit, Options, Session, Transaction};
use rgr_rules::{Rule, parse_rules};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::database::{Records, Snapshot};
use super::error::StoreErrorKind;
use super::fact::{FactRecord, decode_key};
use super::settings::Settings;

pub(super) const EPOCH_KEY: &str = "epoch";
pub(super) const SETTINGS_KEY: &str = "settings";
/// Precedes the text of a rule in the key of its [`RuleEdit`]. The key of a fact starts with `[`.
const RULE_KEY_PREFIX: &str = "rule ";

pub(super) fn encode_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("records have only string keys")
}

fn decode_json<T: DeserializeOwned>(key: &str, value: &[u8]) -> Result<T, StoreErrorKind> {
    serde_json::from_slice(value).map_err(|cause| StoreErrorKind::from_invalid_part(key, cause))
}

/// Returns the text of `rules` without their ground facts, and a transaction that inserts all.
pub(super) fn split_rules(rules: &[Rule]) -> (String, Transaction) {
    let mut transaction = Transaction::new();
    transaction.insert_rules(rules.iter().cloned());
    (transaction.iter_rule_edits().map(|(_, rule)| format!("{rule}\n")).collect(), transaction)
}

/// Returns the rules that remain after the rule edits of `transaction`. It takes a session, which
/// has no facts, to tell which rules are equal.
pub(super) fn resolve_rules(transaction: &Transaction) -> Result<Vec<Rule>, StoreErrorKind> {
    let session = Session::new(&Options { threads: 1, ..Options::default() });
    let rules = session.and_then(|mut session| {
        session.commit(transaction).map(|_| session.iter_rules().cloned().collect())
    });
    rules.map_err(|cause| StoreErrorKind::Database(cause.into()))
}

/// The last insertion or removal of a rule by a transaction. The field order is the commit order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct RuleEdit {
    pub epoch: u64,
    /// The index among the rule edits of its transaction.
    pub index: usize,
    pub is_insert: bool,
}

impl RuleEdit {
    pub fn write_record(&self, text: &str, records: &mut Records) -> Result<(), StoreErrorKind> {
        records.write_value(&format!("{RULE_KEY_PREFIX}{text}"), &encode_json(self))
    }
}

#[derive(Default)]
pub(in crate::live) struct State {
    pub epoch: u64,
    pub settings: Settings,
    pub(super) facts: BTreeMap<String, FactRecord>,
    /// Each edit with the text of its rule.
    pub(super) rule_edits: Vec<(RuleEdit, String)>,
    /// The keys of the facts whose record differs from the database, or is deleted.
    pub(super) modified_keys: BTreeSet<String>,
    /// Whether the database has none of the records, because it is new or of an earlier format.
    pub(super) is_unsaved: bool,
}

impl State {
    /// Reads a snapshot of the current format.
    pub(super) fn from_snapshot(snapshot: &Snapshot) -> Result<Self, StoreErrorKind> {
        let (mut state, mut facts) = (Self::default(), Vec::new());
        snapshot.visit_records(|key, value| {
            match (key, key.strip_prefix(RULE_KEY_PREFIX)) {
                (EPOCH_KEY, _) => state.epoch = decode_json(key, value)?,
                (SETTINGS_KEY, _) => state.settings = decode_json(key, value)?,
                (_, Some(text)) => state.rule_edits.push((decode_json(key, value)?, text.into())),
                (_, None) => facts.push((key.into(), FactRecord::decode_value(value)?)),
            }
            Ok(())
        })?;
        state.rule_edits.sort_unstable();
        Ok(Self { facts: facts.into_iter().collect(), ..state })
    }

    /// Writes the records that differ from the database, except the settings.
    pub(super) fn write_records(&self, records: &mut Records) -> Result<(), StoreErrorKind> {
        if self.is_unsaved {
            records.write_value(EPOCH_KEY, &encode_json(&self.epoch))?;
            self.rule_edits.iter().try_for_each(|(edit, text)| edit.write_record(text, records))?;
            return self
                .facts
                .iter()
                .try_for_each(|(key, it)| records.write_value(key, &it.encode_value()));
        }
        self.modified_keys.iter().try_for_each(|key| match self.facts.get(key) {
            Some(record) => records.write_value(key, &record.encode_value()),
            None => records.delete_value(key),
        })
    }

    /// Replaces the record of `key` by what `update` returns for it.
    pub(super) fn update_fact(
        &mut self,
        key: String,
        update: impl FnOnce(Option<FactRecord>) -> Option<FactRecord>,
    ) {
        let old_record = self.facts.get(&key);
        let new_record = update(old_record.cloned());
        if old_record == new_record.as_ref() {
            return;
        }
        if !self.is_unsaved {
            self.modified_keys.insert(key.clone());
        }
        match new_record {
            Some(record) => self.facts.insert(key, record),
            None => self.facts.remove(&key),
        };
    }

    /// Calls `visit` with the insertion of each given fact, including the excluded ones.
    pub(super) fn visit_given_facts(
        &self,
        mut visit: impl FnMut(FactEdit),
    ) -> Result<(), StoreErrorKind> {
        for (key, record) in self.facts.iter().filter(|(_, record)| record.is_given()) {
            let (predicate, arguments) = decode_key(key)?;
            visit(FactEdit {
                is_insert: true,
                predicate: &predicate,
                arguments: &Vec::from_iter(arguments.iter().map(String::as_str)),
                has_literal_object: record.has_literal_object,
            });
        }
        Ok(())
    }

    /// Returns a transaction that inserts the startup rules, and repeats the committed rule edits.
    pub(super) fn build_rule_transaction(&self) -> Result<Transaction, StoreErrorKind> {
        let mut transaction = Transaction::new();
        let committed = self.rule_edits.iter().map(|(edit, text)| (edit.is_insert, text));
        for (is_insert, text) in [(true, &self.settings.startup_rules)].into_iter().chain(committed)
        {
            let rules =
                parse_rules(text).map_err(|it| StoreErrorKind::from_invalid_part("a rule", it))?;
            rules.into_iter().for_each(|rule| transaction.push_rule_edit(is_insert, rule));
        }
        Ok(transaction)
    }

    /// Returns a transaction that inserts the rules, and the given facts that are not excluded.
    pub fn build_transaction(&self) -> Result<Transaction, StoreErrorKind> {
        let mut transaction = self.build_rule_transaction()?;
        let mapping = self.settings.get_effective_mapping();
        self.visit_given_facts(|edit| {
            if edit.to_triple().is_none_or(|triple| mapping.map_triple(triple).is_some()) {
                transaction.push_fact_edit(edit);
            }
        })?;
        Ok(transaction)
    }
}
