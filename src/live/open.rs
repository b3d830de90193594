//! Opens a reasoner on a store.

use std::collections::HashMap;
use std::path::Path;

use rgr_engine::Options;
use rgr_graph::Graph;
use rgr_rules::Rule;

use super::builder::{ReasonerBuilder, adapt_rules};
use super::error::ReasonerError;
use super::reasoner::Reasoner;
use super::store::Store;

impl ReasonerBuilder<'_> {
    /// Opens a reasoner on the store in `directory`, creating it if needed, and merges these
    /// inputs into it. No input reverts a committed transaction. If the inputs are rejected, the
    /// store keeps its contents. Only one reasoner can have a store open.
    pub fn open(self, directory: impl AsRef<Path>) -> Result<Reasoner, ReasonerError> {
        let directory = directory.as_ref();
        let mut file_graphs = Vec::new();
        if let Some((reader, paths)) = self.files {
            // The name of a pipe does not identify its contents.
            let files = paths.iter().map(|path| path.is_file().then_some(&**path));
            file_graphs.extend(files.zip(reader.read_separate_graphs(paths)?));
        }
        let (mut store, mut state) = Store::open_directory(directory)?;
        let settings = &mut state.settings;
        settings.reads_axioms = self.reads_axioms.unwrap_or(settings.reads_axioms);
        if !self.mapping.excluded.is_empty() {
            settings.mapping.excluded.clear();
        }
        settings.mapping = settings.mapping.merge(&self.mapping);

        #[cfg(feature = "neural")]
        let stored_model = if self.model.is_none() { store.load_model(settings)? } else { None };
        #[cfg(feature = "neural")]
        let model = self.model.unwrap_or(stored_model.as_ref());
        #[cfg(feature = "neural")]
        if let Some(model) = self.model {
            settings.set_model(model, store.get_next_commit_number());
        }

        let mapping = settings.get_effective_mapping();
        let old_names = match self.files.filter(|_| settings.expects_version1_graph()) {
            Some((reader, paths)) => reader.read_version1_names(paths)?,
            None => HashMap::new(),
        };
        let files = file_graphs.iter().map(|(path, graph)| (*path, graph));
        let graphs = Vec::from_iter(files.chain(self.graphs.iter().map(|&graph| (None, graph))));
        let rules =
            self.rules.map(|rules| adapt_rules(rules, graphs.iter().map(|&(_, graph)| graph)));
        state
            .merge_inputs(directory, &graphs, rules.as_deref(), &old_names)
            .map_err(|kind| kind.locate(directory))?;
        drop(file_graphs);
        let initial = state.build_transaction().map_err(|kind| kind.locate(directory))?;
        let reads_axioms = state.settings.reads_axioms;
        let mut reasoner =
            Reasoner::from_transaction(&initial, mapping, reads_axioms, &self.options)?;
        #[cfg(feature = "neural")]
        if let Some(model) = model {
            reasoner.set_model(model)?;
            if self.model.is_some() {
                store.save_model(model, &state.settings)?;
            }
        }
        reasoner.epoch = state.epoch;
        store.write_state(state)?;
        reasoner.store = Some(store);
        Ok(reasoner)
    }
}

impl Reasoner {
    /// Opens a reasoner that stores its given facts, rules and model in `directory`, creating it
    /// if needed.
    ///
    /// The facts of `graph` are inserted, except those that a transaction has removed. `rules`
    /// replace those that the store was last opened with. [`ReasonerBuilder`] has further settings.
    pub fn open(
        directory: impl AsRef<Path>,
        graph: Option<&Graph>,
        rules: Option<&[Rule]>,
        options: &Options,
    ) -> Result<Self, ReasonerError> {
        let builder = ReasonerBuilder { rules, ..ReasonerBuilder::default().with_options(options) };
        graph.into_iter().fold(builder, ReasonerBuilder::with_graph).open(directory)
    }
}
