//! Reading and writing graphs as text.

use rgr_formats::{Format, Reader, Record, Writer};
use rgr_graph::Graph;

pub fn read_files(reader: &Reader, files: &[(&str, &[u8])]) -> Result<Graph, String> {
    let directory = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, bytes)| std::fs::write(directory.path().join(name), bytes).unwrap());
    reader
        .read_graph(files.iter().map(|file| directory.path().join(file.0)))
        .map_err(|error| error.to_string())
}

pub fn read_text(name: &str, text: &str) -> Result<Graph, String> {
    read_files(&Reader::default(), &[(name, text.as_bytes())])
}

pub fn write_to_string(
    graph: &Graph,
    format: Format,
    base_iri: Option<&str>,
) -> std::io::Result<String> {
    let mut output = Vec::new();
    let writer = Writer { format, base_iri: base_iri.map(String::from) };
    writer
        .write_records(
            &mut output,
            graph,
            graph.iter_triples().map(|triple| Record::new(triple, None)),
        )
        .map(|()| String::from_utf8(output).unwrap())
}
