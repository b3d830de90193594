//! The formats of files of facts.

use std::path::Path;
use std::str::FromStr;

/// A format of facts. When reading, the first two mean a table with any separator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    /// Tab-separated names.
    #[default]
    Tsv,
    /// Comma-separated names under a header.
    Csv,
    /// One JSON object per line.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// N-Triples.
    NTriples,
    /// N-Quads.
    NQuads,
    /// Turtle.
    Turtle,
    /// TriG.
    TriG,
    /// RDF/XML.
    RdfXml,
}

/// A name that is not that of a [`Format`].
#[derive(Debug, thiserror::Error)]
#[error("expected tsv, csv, jsonl, parquet, nt, nq, ttl, trig or rdf, found `{0}`")]
pub struct UnknownFormat(pub String);

impl FromStr for Format {
    type Err = UnknownFormat;

    /// Parses a format's name or file extension.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match &*name.to_ascii_lowercase() {
            "tsv" => Self::Tsv,
            "csv" => Self::Csv,
            "jsonl" | "ndjson" => Self::JsonLines,
            "parquet" | "pq" => Self::Parquet,
            "nt" | "ntriples" => Self::NTriples,
            "nq" | "nquads" => Self::NQuads,
            "ttl" | "turtle" | "n3" => Self::Turtle,
            "trig" => Self::TriG,
            "rdf" | "owl" | "xml" => Self::RdfXml,
            _ => return Err(UnknownFormat(name.into())),
        })
    }
}

impl Format {
    /// Returns the format that the extension of `path` names, ignoring `.gz`, `.zst` and `.bz2`.
    pub fn from_path(path: &Path) -> Option<Self> {
        get_extension(path)?.parse().ok()
    }

    /// Whether this is a syntax of RDF.
    pub fn is_rdf(self) -> bool {
        !matches!(self, Self::Tsv | Self::Csv | Self::JsonLines | Self::Parquet)
    }

    /// Whether each line is an RDF statement that can be parsed independently.
    pub(crate) fn is_line_based_rdf(self) -> bool {
        matches!(self, Self::NTriples | Self::NQuads)
    }
}

/// Returns the extension of `path` in lower case, ignoring that of a supported compression.
fn get_extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let name = [".gz", ".zst", ".bz2"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(&name);
    Some(name.rsplit_once('.')?.1.into())
}

/// Returns the name of the format that the extension of `path` names, if facts are neither read
/// from nor written to that format.
pub fn find_unsupported_format(path: &Path) -> Option<&'static str> {
    Some(match &*get_extension(path)? {
        "xlsx" | "xlsm" | "xlsb" | "xls" => "an Excel workbook",
        "ods" | "numbers" => "a workbook",
        "jsonld" => "JSON-LD",
        "yaml" | "yml" => "YAML",
        "toml" => "TOML",
        "html" | "htm" => "HTML",
        "md" => "Markdown",
        "graphml" => "GraphML",
        "gexf" => "GEXF",
        "gml" => "GML",
        "gdf" => "GDF",
        "dot" | "gv" => "Graphviz DOT",
        "mtx" => "Matrix Market",
        "cypher" | "cql" => "Cypher",
        "sql" => "SQL",
        "obo" => "OBO",
        "ofn" | "omn" | "owx" => "OWL in a syntax other than RDF",
        "hdt" => "HDT",
        "arrow" | "feather" => "an Arrow or Feather file",
        "avro" => "Avro",
        "orc" => "ORC",
        "pkl" | "pickle" => "a Python pickle",
        "zip" => "a ZIP archive",
        "tar" | "tgz" => "a tar archive",
        "7z" => "a 7z archive",
        "xz" => "xz data",
        "lz4" => "LZ4 data",
        _ => return None,
    })
}
