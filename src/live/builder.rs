//! The inputs that a reasoner starts with.

use std::path::PathBuf;

#[cfg(feature = "neural")]
use rgr_bridge::Model;
use rgr_engine::{Options, Transaction};
use rgr_formats::Reader;
use rgr_graph::{Graph, PredicateMapping};
use rgr_rules::{Rule, restore_iri_brackets};

use super::error::ReasonerError;
use super::mapping::map_transaction;
use super::reasoner::Reasoner;

/// Configures a [`Reasoner`]. On a store, each setting that is not given keeps its stored value.
///
/// ```
/// use rgr::{Graph, ReasonerBuilder, Transaction};
///
/// let schema: Graph = [["City", "rdfs:subClassOf", "Place"]].into_iter().collect();
/// let mut reasoner = ReasonerBuilder::default().with_graph(&schema).with_axioms(true).build()?;
/// let update = reasoner.commit(Transaction::new().insert(["Porto", "rdf:type", "City"]))?;
/// assert_eq!(update.changes.added().count(), 1);
/// # Ok::<(), rgr::ReasonerError>(())
/// ```
#[derive(Clone, Default)]
pub struct ReasonerBuilder<'a> {
    pub(super) options: Options,
    pub(super) graphs: Vec<&'a Graph>,
    pub(super) files: Option<(&'a Reader, &'a [PathBuf])>,
    pub(super) rules: Option<&'a [Rule]>,
    pub(super) reads_axioms: Option<bool>,
    pub(super) mapping: PredicateMapping,
    /// `Some(None)` removes a stored model.
    #[cfg(feature = "neural")]
    pub(super) model: Option<Option<&'a Model>>,
}

/// Returns `rules`, with each IRI in angle brackets if one of `graphs` has it only in that form.
pub(super) fn adapt_rules<'a>(
    rules: &[Rule],
    graphs: impl Iterator<Item = &'a Graph>,
) -> Vec<Rule> {
    let mut rules = rules.to_vec();
    graphs.for_each(|graph| restore_iri_brackets(&mut rules, graph));
    rules
}

impl<'a> ReasonerBuilder<'a> {
    /// Sets the options of Datalog evaluation.
    pub fn with_options(self, options: &Options) -> Self {
        Self { options: options.clone(), ..self }
    }

    /// Adds the facts of `graph`. In a store they stay until a transaction removes them.
    pub fn with_graph(mut self, graph: &'a Graph) -> Self {
        self.graphs.push(graph);
        self
    }

    /// Sets the files whose facts `reader` adds. In a store, the facts of each file replace those
    /// of its previous version.
    pub fn with_graph_files(self, reader: &'a Reader, paths: &'a [PathBuf]) -> Self {
        Self { files: Some((reader, paths)), ..self }
    }

    /// Sets the rules. In a store they replace those that it was last opened with.
    pub fn with_rules(self, rules: &'a [Rule]) -> Self {
        Self { rules: Some(rules), ..self }
    }

    /// Sets whether each given RDFS or OWL axiom is also a rule, for as long as it is given.
    pub fn with_axioms(self, reads_axioms: bool) -> Self {
        Self { reads_axioms: Some(reads_axioms), ..self }
    }

    /// Sets the type predicates and the exclusions of the initial facts and of all transactions.
    /// In a store, type predicates add to the stored ones, and any exclusions replace them.
    pub fn with_predicate_mapping(self, mapping: PredicateMapping) -> Self {
        Self { mapping, ..self }
    }

    /// Sets the model, whose predicate mapping applies too.
    #[cfg(feature = "neural")]
    pub fn with_model(self, model: &'a Model) -> Self {
        Self { model: Some(Some(model)), ..self }
    }

    /// Removes the model of a store.
    #[cfg(feature = "neural")]
    pub fn without_model(self) -> Self {
        Self { model: Some(None), ..self }
    }

    /// Creates an in-memory reasoner at epoch 0.
    pub fn build(self) -> Result<Reasoner, ReasonerError> {
        let mapping = self.mapping;
        #[cfg(feature = "neural")]
        let mapping = match self.model.flatten() {
            Some(model) => mapping.merge(model.get_predicate_mapping()),
            None => mapping,
        };
        let file_graph = self.files.map(|(reader, paths)| reader.read_graph(paths)).transpose()?;
        let graphs = self.graphs.into_iter().chain(&file_graph);
        let mut rules = Transaction::new();
        rules.insert_rules(adapt_rules(self.rules.unwrap_or_default(), graphs.clone()));
        let mut initial = map_transaction(&rules, &mapping).into_owned();
        for graph in graphs {
            initial.insert_graph(&mapping.map_graph(graph));
        }
        let reads_axioms = self.reads_axioms.unwrap_or(false);
        #[cfg_attr(not(feature = "neural"), expect(unused_mut))]
        let mut reasoner =
            Reasoner::from_transaction(&initial, mapping, reads_axioms, &self.options)?;
        #[cfg(feature = "neural")]
        if let Some(model) = self.model.flatten() {
            reasoner.set_model(model)?;
        }
        Ok(reasoner)
    }
}

impl Reasoner {
    /// Creates an in-memory reasoner with these facts and rules at epoch 0. [`ReasonerBuilder`]
    /// has further settings.
    pub fn new(graph: &Graph, rules: &[Rule], options: &Options) -> Result<Self, ReasonerError> {
        ReasonerBuilder::default().with_options(options).with_graph(graph).with_rules(rules).build()
    }
}
