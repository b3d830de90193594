//! Reading knowledge in either file format.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rgr_rules::{RuleFile, SourceError};

use super::clause::Knowledge;
use super::kenn_file::{self, KnowledgeSyntaxError};
use super::rule_file;

const MAX_KNOWLEDGE_BYTES: u64 = 1 << 24;

/// Why a knowledge file could not be read.
#[derive(Debug, thiserror::Error)]
pub enum KnowledgeError {
    /// The named file is unreadable or not UTF-8.
    #[error("{0}: {1}")]
    Io(String, io::Error),
    /// The named file exceeds 16 MiB.
    #[error("{0}: larger than {MAX_KNOWLEDGE_BYTES} bytes")]
    TooLarge(String),
    /// The named file contains no clause.
    #[error("{0}: there is no clause")]
    Empty(String),
    /// A line in KENN's format is malformed.
    #[error("{file}:{line}: {cause}")]
    Syntax {
        /// The file name.
        file: String,
        /// The line number, counted from 1.
        line: usize,
        /// The defect.
        cause: KnowledgeSyntaxError,
    },
    /// A rule is malformed, or is not a clause over one or two nodes.
    #[error(transparent)]
    Rule(#[from] SourceError),
}

/// Reads a file in KENN's format, or a rule file.
pub fn read_knowledge(path: impl AsRef<Path>) -> Result<Knowledge, KnowledgeError> {
    let name = path.as_ref().display().to_string();
    match File::open(path).and_then(|file| io::read_to_string(file.take(MAX_KNOWLEDGE_BYTES + 1))) {
        Ok(text) if text.len() as u64 > MAX_KNOWLEDGE_BYTES => Err(KnowledgeError::TooLarge(name)),
        Ok(text) => parse_knowledge(&name, &text),
        Err(cause) => Err(KnowledgeError::Io(name, cause)),
    }
}

/// Parses `text` in KENN's format, or as rules. `name` is the file name in error messages.
pub fn parse_knowledge(name: &str, text: &str) -> Result<Knowledge, KnowledgeError> {
    let text = text.trim_start_matches('\u{feff}');
    let knowledge = if kenn_file::is_kenn_format(text) {
        let add_location =
            |(line, cause)| KnowledgeError::Syntax { file: name.into(), line, cause };
        kenn_file::parse_file(text).map_err(add_location)?
    } else {
        rule_file::convert_rules(&RuleFile::from_text(name, text)?)?
    };
    if knowledge.clauses.is_empty() {
        return Err(KnowledgeError::Empty(name.into()));
    }
    Ok(knowledge)
}
