//! A store that is open for writing.

use std::collections::HashMap;
use std::path::Path;

use rgr_engine::{Changes, FactEdit, Status, Transaction};
use rgr_graph::as_triple;

use super::database::{Database, Records};
use super::error::{StoreError, StoreErrorKind};
use super::fact::{FactRecord, Origin, encode_key, encode_triple_key};
use super::settings::{MODEL_FILE_PREFIX, Settings};
use super::state::{EPOCH_KEY, RuleEdit, SETTINGS_KEY, State, encode_json};
use super::version1::read_any_version;

pub(in crate::live) struct Store {
    pub(super) database: Database,
    /// The settings of the last commit.
    pub(super) settings: Settings,
}

impl Store {
    /// Opens or creates the store in `directory`, and reads its records. The first commit must be
    /// [`write_state`](Self::write_state), which completes a migration.
    pub fn open_directory(directory: &Path) -> Result<(Self, State), StoreError> {
        let opened = Database::open_directory(directory, read_any_version);
        let (database, state) = opened.map_err(|kind| kind.locate(directory))?;
        Ok((Self { database, settings: state.settings.clone() }, state))
    }

    /// Commits what has changed in `state` since it was read.
    pub fn write_state(&mut self, state: State) -> Result<(), StoreError> {
        self.commit_settings(state.settings.clone(), |records| state.write_records(records))
    }

    /// Commits `settings` together with the edits of `write`.
    pub(super) fn commit_settings(
        &mut self,
        settings: Settings,
        write: impl FnOnce(&mut Records) -> Result<(), StoreErrorKind>,
    ) -> Result<(), StoreError> {
        let result = self.database.commit_records(|records| {
            records.write_value(SETTINGS_KEY, &encode_json(&settings))?;
            write(records)
        });
        result.map_err(|kind| kind.locate(&self.database.directory))?;
        self.settings = settings;
        self.delete_obsolete_models();
        Ok(())
    }

    /// A file that cannot be deleted only takes space, and the next opening tries again.
    fn delete_obsolete_models(&self) {
        let current_name = self.settings.model.as_ref().map(|model| model.get_file_name());
        for entry in self.database.directory.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let number =
                name.strip_prefix(MODEL_FILE_PREFIX).and_then(|it| it.strip_suffix(".rgr"));
            if number.is_some_and(|it| it.parse::<u64>().is_ok()) && Some(name) != current_name {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    /// Commits `transaction`, which has caused `changes`, as the one of `epoch`.
    pub fn write_transaction(
        &mut self,
        epoch: u64,
        transaction: &Transaction,
        changes: &Changes,
    ) -> Result<(), StoreError> {
        // The session decides which of the inserted objects are literals.
        let literal_flags: HashMap<_, _> = changes
            .iter()
            .filter(|change| change.after == Status::Given)
            .filter_map(|change| {
                let key = encode_triple_key(as_triple(&change.fact.to_triple()?));
                Some((key, change.fact.has_literal_object()))
            })
            .collect();
        let result = self.database.commit_records(|records| {
            records.write_value(EPOCH_KEY, &encode_json(&epoch))?;
            for (index, (is_insert, rule)) in transaction.iter_rule_edits().enumerate() {
                RuleEdit { epoch, index, is_insert }.write_record(&rule.to_string(), records)?;
            }
            let mut result = Ok(());
            transaction.for_each_fact_edit(|edit| {
                if result.is_ok() {
                    result = write_fact_edit(records, edit, &literal_flags);
                }
            });
            result
        });
        result.map_err(|kind| kind.locate(&self.database.directory))
    }
}

fn write_fact_edit(
    records: &mut Records,
    edit: FactEdit,
    literal_flags: &HashMap<String, bool>,
) -> Result<(), StoreErrorKind> {
    let key = encode_key(edit.predicate, edit.arguments);
    let record = records.read_value(&key)?.map(|it| FactRecord::decode_value(&it)).transpose()?;
    if record.is_none() && !edit.is_insert {
        return Ok(());
    }
    let mut record = record.unwrap_or_default();
    record.origin = if edit.is_insert { Origin::Inserted } else { Origin::Removed };
    if let Some(&is_literal) = literal_flags.get(&key) {
        record.has_literal_object = is_literal;
    }
    records.write_value(&key, &record.encode_value())
}
