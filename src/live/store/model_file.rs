//! The model of a store. Its file is written before the commit that refers to it.

use rgr_bridge::Model;
use rgr_graph::PredicateMapping;

use super::commit_marker::sync_directory;
use super::error::{StoreError, StoreErrorKind};
use super::settings::{Settings, StoredModel};
use super::writer::Store;

impl Settings {
    /// Refers to `model`, whose file [`Store::save_model`] must write before `commit_number`.
    pub(in crate::live) fn set_model(&mut self, model: Option<&Model>, commit_number: u64) {
        self.model = model.map(|model| {
            let PredicateMapping { type_predicates, excluded } =
                model.get_predicate_mapping().clone();
            self.mapping =
                self.mapping.merge(&PredicateMapping { type_predicates, excluded: Vec::new() });
            StoredModel { commit_number, trusts_names: model.has_trusted_names(), excluded }
        });
    }
}

impl Store {
    pub(in crate::live) fn get_next_commit_number(&self) -> u64 {
        self.database.get_next_commit_number()
    }

    /// Reads the model that `settings` refers to.
    pub(in crate::live) fn load_model(
        &self,
        settings: &Settings,
    ) -> Result<Option<Model>, StoreError> {
        let (Some(stored), directory) = (&settings.model, &self.database.directory) else {
            return Ok(None);
        };
        let model = Model::load(directory.join(stored.get_file_name())).map_err(|cause| {
            StoreErrorKind::from_invalid_part("its model", cause).locate(directory)
        })?;
        Ok(Some(if stored.trusts_names { model.with_trusted_names() } else { model }))
    }

    /// Writes `model` durably to the file that `settings` refers to.
    pub(in crate::live) fn save_model(
        &self,
        model: &Model,
        settings: &Settings,
    ) -> Result<(), StoreError> {
        let directory = &self.database.directory;
        let write_file = |stored: &StoredModel| -> Result<(), StoreErrorKind> {
            let result = model.save(directory.join(stored.get_file_name()));
            result.map_err(|cause| StoreErrorKind::Database(cause.into()))?;
            Ok(sync_directory(directory)?)
        };
        settings.model.iter().try_for_each(write_file).map_err(|kind| kind.locate(directory))
    }

    /// Replaces the stored model atomically.
    pub(in crate::live) fn replace_model(&mut self, model: &Model) -> Result<(), StoreError> {
        let mut settings = self.settings.clone();
        settings.set_model(Some(model), self.get_next_commit_number());
        self.save_model(model, &settings)?;
        self.commit_settings(settings, |_| Ok(()))
    }
}
