//! The graphs of the suite, each in a directory with the input files of the jobs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use rgr::graph::{Format, Record, Writer, write_atomically};
use serde_json::json;

use crate::generate;

/// The number of facts that `watch` inserts and then removes.
pub const UPDATE_COUNT: usize = 10;

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
pub enum Dataset {
    /// The example graph
    Example,
    /// The training graph of inductive fb237_v4; for KENN, Citeseer
    Small,
    /// FB15k-237
    Fb,
    /// A million generated facts
    #[value(name = "1m")]
    Million,
    /// The same, with a hub of 100,000 neighbours
    Hub,
    /// Ten million generated facts
    #[value(name = "10m")]
    TenMillion,
}

/// Copies the files `names` from the subdirectory `source` of `RGR_DATA` to `destination`.
fn copy_data_files(source: &str, destination: &Path, names: &[&str]) -> Result<()> {
    let root = PathBuf::from(std::env::var_os("RGR_DATA").context("RGR_DATA is not set")?);
    fs::create_dir_all(destination)?;
    names.iter().try_for_each(|name| {
        let path = root.join(source).join(name);
        let content = fs::read(&path).with_context(|| path.display().to_string())?;
        Ok(fs::write(destination.join(name), content)?)
    })
}

impl Dataset {
    pub fn get_name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn get_directory(self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("suite").join(self.get_name())
    }

    /// Writes the dataset's files, unless they exist.
    pub fn write_files(self) -> Result<()> {
        let directory = self.get_directory();
        if directory.join("closure.rules").exists() {
            return Ok(());
        }
        let split_files = ["train.txt", "test.txt"];
        let hierarchy = match self {
            Self::Example => {
                let example = include_str!("../../examples/europe.tsv");
                fs::create_dir_all(&directory)?;
                fs::write(directory.join("train.txt"), example)?;
                fs::write(directory.join("test.txt"), "Porto\tin_country\tPortugal\n")?;
                "borders"
            }
            Self::Small => {
                let tables = ["edges.tsv", "features.tsv", "labels.tsv"];
                copy_data_files("nodes/citeseer", &directory.join("nodes"), &tables)?;
                copy_data_files("inductive/fb237_v4", &directory, &split_files)?;
                "/location/location/contains"
            }
            Self::Fb => {
                copy_data_files("transductive/FB15k-237", &directory, &split_files)?;
                "/location/location/contains"
            }
            Self::Million | Self::Hub | Self::TenMillion => {
                let fact_count = if self == Self::TenMillion { 10_000_000 } else { 1_000_000 };
                let hub_degree = if self == Self::Hub { 100_000 } else { 0 };
                generate::write_dataset(&directory, fact_count, hub_degree)?;
                generate::HIERARCHY
            }
        };
        let graph = rgr::read_graph([directory.join("train.txt")])?;
        let writer =
            Writer { format: Format::NTriples, base_iri: Some("http://example.org/".into()) };
        write_atomically(&directory.join("train.nt"), |out| {
            writer.write_records(
                out,
                &graph,
                graph.iter_triples().map(|triple| Record::new(triple, None)),
            )
        })?;
        let test = fs::read_to_string(directory.join("test.txt"))?;
        let facts: Vec<Vec<_>> = test.lines().map(|line| line.split('\t').collect()).collect();
        let updates = facts.iter().take(UPDATE_COUNT).map(|fact| {
            format!("{}\n{}\n", json!({ "insert": [fact] }), json!({ "remove": [fact] }))
        });
        fs::write(directory.join("updates.jsonl"), updates.collect::<String>())?;
        let rules = format!(
            "within(X, Y) :- <{hierarchy}>(X, Y).\nwithin(X, Z) :- within(X, Y), <{hierarchy}>(Y, Z).\n"
        );
        Ok(fs::write(directory.join("closure.rules"), rules)?)
    }
}

/// Reads the first test fact of the dataset in `directory`.
pub fn read_first_test_fact(directory: &Path) -> Result<Vec<String>> {
    let test = fs::read_to_string(directory.join("test.txt"))?;
    Ok(test.lines().take(1).flat_map(|line| line.split('\t')).map(String::from).collect())
}
