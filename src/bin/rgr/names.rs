//! Labels and prefixed names, wherever a command reads or prints names.

mod mapper;
mod prefixes;
mod rule_text;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rgr::graph::{Format, LabelledTriples, Labels, Reader, as_triple};
use rgr::rules::RuleFile;
use rgr::{Graph, Rule};

pub use self::mapper::NameMapper;
use self::prefixes::{Prefixes, parse_prefix_option};
pub use self::rule_text::convert_rule_to_json;
use crate::input::{create_table_reader, get_declared_prefixes};

#[derive(clap::Args, Default)]
pub struct NameArgs {
    /// Show and accept labels: a table of names and labels, or RDF with rdfs:label
    #[arg(long, value_name = "FILE", help_heading = "Names")]
    pub labels: Option<PathBuf>,
    /// Show and accept NAME:local for the IRIs that start with IRI. Implies --prefixed
    #[arg(long = "prefix", value_name = "NAME=IRI", value_parser = parse_prefix_option, help_heading = "Names")]
    prefixes: Vec<(String, String)>,
    /// Show prefixed names in tables, JSON and rule files, with the prefixes that the inputs declare
    #[arg(long, help_heading = "Names")]
    prefixed: bool,
    /// The prefixes that the rule files declare.
    #[arg(skip)]
    rule_prefixes: Vec<(String, String)>,
}

impl NameArgs {
    /// Makes the prefixes of `file` available to the mappers that are created afterwards.
    pub fn add_rule_prefixes(&mut self, file: &RuleFile) {
        self.rule_prefixes
            .extend(file.iter_prefixes().map(|(name, iri)| (name.into(), iri.into())));
    }

    /// Reads a rule file, and adds its prefixes.
    pub fn read_rules(&mut self, path: &Path) -> Result<Vec<Rule>> {
        let file = RuleFile::from_path(path)?;
        self.add_rule_prefixes(&file);
        Ok(file.get_rules().to_vec())
    }

    /// Reads the labels, and collects the prefixes of all files that have been read so far.
    pub fn create_mapper(&self, graph: &Graph) -> Result<NameMapper> {
        let mut mapper = NameMapper {
            are_labels_requested: self.labels.is_some(),
            are_prefixes_requested: self.prefixed || !self.prefixes.is_empty(),
            ..NameMapper::default()
        };
        let reader = Reader::default();
        match &self.labels {
            Some(file) if Format::from_path(file).is_some_and(Format::is_rdf) => {
                mapper.labels = Labels::from_graph(&reader.read_graph([file])?);
            }
            Some(file) => mapper.labels.extend(reader.read_pairs(file)?),
            None => {}
        }
        self.add_graph(&mut mapper, graph)?;
        Ok(mapper)
    }

    /// Adds the prefixes that were declared since, and the labels of `graph` for names without one.
    pub fn add_graph(&self, mapper: &mut NameMapper, graph: &Graph) -> Result<()> {
        let declared = [get_declared_prefixes(), self.rule_prefixes.clone()].concat();
        mapper.prefixes = Prefixes::new(declared, &self.prefixes)?;
        // A table of labels may have prefixed names.
        let expanded = mapper.labels.iter_pairs().filter_map(|(name, label)| {
            Some([mapper.prefixes.expand_name(name).ok()??, label.into()])
        });
        let mut labels = Labels::from_graph(graph);
        labels.extend(expanded);
        labels.extend(mapper.labels.iter_pairs().map(|(name, label)| [name.into(), label.into()]));
        (mapper.labels, mapper.names_by_label) = (labels, Default::default());
        Ok(())
    }
}

impl NameMapper {
    /// Reads the rows of `file` in order, as names of `graph`.
    pub fn read_triples(&self, file: &Path, graph: &Graph) -> Result<Vec<[String; 3]>> {
        let mut rows = Vec::new();
        create_table_reader().visit_triples(file, |triple| {
            rows.push(self.resolve_triple(triple, graph)?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Reads labelled facts as names of `graph`. A row without a label gets `default`.
    pub fn read_labelled(
        &self,
        file: &Path,
        default: Option<bool>,
        graph: &Graph,
    ) -> Result<LabelledTriples> {
        let mut labelled = create_table_reader().read_labelled(file, default)?;
        for (names, _) in &mut labelled.0 {
            *names = self
                .resolve_triple(as_triple(names), graph)
                .with_context(|| file.display().to_string())?;
        }
        Ok(labelled)
    }

    /// Reads the union of the facts of `files`, as names of `graph`.
    pub fn read_fact_set(&self, files: &[PathBuf], graph: &Graph) -> Result<Graph> {
        let facts = create_table_reader().read_graph(files)?;
        facts.iter_triples().map(|triple| self.resolve_triple(triple, graph)).collect()
    }
}
