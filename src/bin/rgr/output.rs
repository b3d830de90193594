//! Writes results, notes and progress.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use rgr::graph::{Format, Writer, find_unsupported_format};
use serde::Serialize;

/// The extensions of compressed files, and the programs that write them.
const COMPRESSORS: [(&str, &str); 4] =
    [("gz", "gzip"), ("zst", "zstd"), ("bz2", "bzip2"), ("xz", "xz")];

/// Extensions that hold no facts, but suit a report, a drawing or a table for people.
const TEXT_EXTENSIONS: [&str; 5] = ["html", "htm", "dot", "gv", "md"];

/// The options of every command that prints a result.
#[derive(clap::Args, Default)]
pub struct Output {
    /// Write the result to this file instead of standard output
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// Print one JSON object instead of a table
    #[arg(long)]
    pub json: bool,
}

impl Output {
    /// Fails if the result would replace one of `inputs`.
    pub fn check_destination<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        self.file.as_deref().map_or(Ok(()), |file| check_output_path(file, inputs))
    }

    /// Prints `json()` under `--json`, and otherwise what `text` writes.
    pub fn print_result<J: Serialize>(
        &self,
        json: impl FnOnce() -> J,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        if !self.json {
            return self.write_text(text);
        }
        self.write_text(|out| {
            serde_json::to_writer(&mut *out, &json())?;
            writeln!(out)
        })
    }

    /// Calls `write` on the output file, or on standard output.
    pub fn write_text(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if let Some(file) = self.file.as_deref().filter(|&file| file != Path::new("-")) {
            let written = rgr::graph::write_atomically(file, write);
            return written.with_context(|| format!("cannot write {}", file.display()));
        }
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            // The reader closed the pipe, as with `| head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }
}

/// The options of the commands that print facts.
#[derive(clap::Args)]
pub struct FormatArgs {
    /// Write facts as tsv, csv, jsonl, parquet, nt or ttl [default: by the extension of -o, else tsv]
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    format: Option<Format>,
    /// For RDF, the prefix of each name that is not an IRI
    #[arg(long, value_name = "IRI")]
    base_iri: Option<String>,
}

impl FormatArgs {
    pub fn create_writer(&self, output: &Output) -> Writer {
        let format = self.format.or(output.file.as_deref().and_then(Format::from_path));
        Writer { format: format.unwrap_or_default(), base_iri: self.base_iri.clone() }
    }
}

/// Fails if `output` is one of `inputs`, is in a missing directory, or has the extension of a
/// format that no command writes.
pub fn check_output_path<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    if std::path::absolute(output)?.parent().is_some_and(|directory| !directory.is_dir()) {
        bail!("cannot write {}: its directory does not exist", output.display());
    }
    let extension = output.extension().unwrap_or_default().to_ascii_lowercase();
    if let Some((_, program)) = COMPRESSORS.iter().find(|(it, _)| extension == *it) {
        bail!(
            "cannot write {}: rgr does not compress; pipe its output through {program}",
            output.display()
        );
    }
    if let Some(format) = find_unsupported_format(output)
        && !TEXT_EXTENSIONS.iter().any(|it| extension == *it)
    {
        bail!("cannot write {}: rgr does not write {format}; write .csv instead", output.display());
    }
    if let Ok(target) = output.canonicalize()
        && inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        bail!("{} is an input of this command; choose another output file", output.display());
    }
    Ok(())
}

/// Prints a diagnostic that is not part of the result to standard error.
pub fn print_note(message: impl std::fmt::Display) {
    // A closed standard error must not fail the command.
    let _ = writeln!(io::stderr(), "note: {message}");
}

/// Creates a progress bar on standard error, drawn only on a terminal.
pub fn create_progress_bar(length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left");
    ProgressBar::new(length as u64).with_style(style.expect("the template is valid"))
}

/// Parses a number from 0 to 1.
pub fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("expected a number from 0 to 1")
}
