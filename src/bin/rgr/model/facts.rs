//! Printing scored facts, in any output format.

use std::borrow::Cow;

use anyhow::Result;
use rgr::graph::Record;
use rgr::{Graph, Prediction, Triple};
use serde::Serialize;

use crate::names::NameMapper;
use crate::output::{FormatArgs, Output};

/// A fact as a JSON object. Scores are exact in single precision, which has a shorter decimal form.
#[derive(Serialize)]
pub struct JsonFact<'a> {
    subject: Cow<'a, str>,
    relation: Cow<'a, str>,
    object: Cow<'a, str>,
    score: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence_score: Option<f32>,
}

impl<'a> JsonFact<'a> {
    pub fn new(names: &NameMapper, triple: Triple<'a>, score: f64) -> Self {
        let [subject, relation, object] = triple.map(|name| names.format_for_json(name));
        Self { subject, relation, object, score: score as f32, evidence_score: None }
    }

    pub fn from_prediction(names: &NameMapper, prediction: &Prediction<'a>) -> Self {
        let evidence_score = Some(prediction.evidence_score as f32);
        Self { evidence_score, ..Self::new(names, prediction.triple, prediction.score) }
    }
}

#[derive(Serialize)]
pub struct FactList<T> {
    pub facts: Vec<T>,
}

/// Prints facts of `graph` as the options request.
pub struct FactPrinter<'a> {
    pub output: &'a Output,
    pub format: &'a FormatArgs,
    pub names: &'a NameMapper,
    pub graph: &'a Graph,
}

impl FactPrinter<'_> {
    /// Whether the output is RDF, which has neither labels nor prefixed names.
    pub fn is_rdf(&self) -> bool {
        !self.output.json && self.format.create_writer(self.output).format.is_rdf()
    }

    /// Prints `json()` under `--json`, and otherwise the fact and fourth column of each of `rows`.
    pub fn print_rows<'r, T: Sync, J: Serialize>(
        &'r self,
        rows: &'r [T],
        get_fact: impl Fn(&'r T) -> (Triple<'r>, f64) + Sync,
        json: impl FnOnce() -> J,
    ) -> Result<()> {
        let names = Some(self.names).filter(|names| names.is_requested() && !self.is_rdf());
        let get_record = |index: usize| {
            let (triple, score) = get_fact(rows.get(index)?);
            Some(match names {
                Some(names) => {
                    Record::new(triple.map(|it| names.format_for_table(it)), Some(score))
                }
                None => Record::new(triple, Some(score)),
            })
        };
        let writer = self.format.create_writer(self.output);
        self.output.print_result(json, |out| {
            writer.write_indexed_records(out, self.graph, rows.len(), get_record)
        })
    }

    pub fn print_predictions(&self, predictions: &[Prediction]) -> Result<()> {
        let json = || {
            let facts = predictions.iter().map(|it| JsonFact::from_prediction(self.names, it));
            let names = predictions.iter().flat_map(|prediction| prediction.triple);
            self.names.annotate_json(FactList { facts: facts.collect() }, names)
        };
        self.print_rows(predictions, |prediction| (prediction.triple, prediction.score), json)
    }
}
