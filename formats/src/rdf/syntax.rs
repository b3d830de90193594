//! Parsing and serialising RDF. All named graphs are merged.

use std::io::{self, BufRead, Read, Write};

use foldhash::HashMap;
use oxrdf::{BlankNode, Term};
use oxrdfio::{RdfFormat, RdfParseError, RdfParser, RdfSerializer};
use rgr_graph::Graph;

use super::document::{AnonymousTriple, Document, Node, visit_anonymous_triples};
use super::term::{format_iri, format_literal, to_rdf_triple};
use crate::error::{ParseError, ReadErrorKind};
use crate::format::Format;
use crate::row::{Record, Row};

/// The maximum size of an XML entity's expansion.
const MAX_ENTITY_BYTES: usize = 4096;

/// Rejects XML entities with large expansions. The parser has no limit, and ten nested
/// declarations can exhaust the memory.
fn check_xml_entities(xml: &str) -> Result<(), ReadErrorKind> {
    let mut sizes = HashMap::<&str, usize>::default();
    for declaration in xml.split("<!ENTITY").skip(1) {
        let Some((name, rest)) = declaration.split_once(['"', '\'']) else { continue };
        let quote = char::from(declaration.as_bytes()[name.len()]);
        let value = rest.split(quote).next().unwrap_or(rest);
        let references = value.split('&').skip(1).filter_map(|it| sizes.get(it.split_once(';')?.0));
        let size = value.len() + references.sum::<usize>();
        let (name, max_bytes) = (name.trim().trim_start_matches('%').trim(), MAX_ENTITY_BYTES);
        if size > max_bytes {
            return Err(ReadErrorKind::XmlEntityTooLarge { name: name.into(), max_bytes });
        }
        sizes.insert(name, size);
    }
    Ok(())
}

/// Removes the location from the parser's message, because it may be relative to a block.
fn convert_error(error: RdfParseError) -> ParseError {
    let RdfParseError::Syntax(error) = error else { return io::Error::from(error).into() };
    let Some(location) = error.location() else { return io::Error::other(error).into() };
    let (text, column) = (error.to_string(), location.start.column + 1);
    let message = text.strip_prefix("Parser error").and_then(|rest| rest.split_once(": "));
    let message = message.map_or(&*text, |(_, message)| message).into();
    ReadErrorKind::RdfSyntax { column, message }.with_line(location.start.line as usize + 1)
}

/// Converts a format for which [`Format::is_rdf`] holds.
fn to_rdf_format(format: Format) -> RdfFormat {
    match format {
        Format::NTriples => RdfFormat::NTriples,
        Format::NQuads => RdfFormat::NQuads,
        Format::TriG => RdfFormat::TriG,
        Format::RdfXml => RdfFormat::RdfXml,
        _ => RdfFormat::Turtle,
    }
}

/// Passes each statement of `text` to `visit`, those with an anonymous node last. Returns the
/// declared prefixes with their IRIs.
pub(crate) fn visit_rows(
    text: &mut dyn BufRead,
    format: Format,
    document: &Document,
    mut visit: impl FnMut(Row) -> Result<(), ReadErrorKind>,
) -> Result<Vec<(String, String)>, ParseError> {
    let parser = RdfParser::from_format(to_rdf_format(format)).with_base_iri(&document.base_iri);
    let (mut anonymous_nodes, mut anonymous_triples) = (HashMap::default(), Vec::new());
    // The parser gives an anonymous node a random label.
    let is_random = |id: &u128| *id > u128::from(u64::MAX) && !format.is_line_based_rdf();
    let mut convert_blank_node = |node: BlankNode| match node.as_ref().unique_id().filter(is_random)
    {
        None => Node::Named([&document.node_prefix, "_", node.as_str()].concat()),
        Some(id) => {
            let next = anonymous_nodes.len();
            Node::Anonymous(*anonymous_nodes.entry(id).or_insert(next))
        }
    };
    let mut xml = String::new();
    if format == Format::RdfXml {
        text.read_to_string(&mut xml)?;
        check_xml_entities(&xml)?;
    }
    let mut quads = parser.map_err(io::Error::other)?.for_reader(xml.as_bytes().chain(text));
    for quad in &mut quads {
        let quad = quad.map_err(convert_error)?;
        let is_literal = quad.object.is_literal();
        let nodes = [quad.subject.into(), quad.object].map(|term| match term {
            Term::NamedNode(node) => Node::Named(format_iri(node)),
            Term::BlankNode(node) => convert_blank_node(node),
            Term::Literal(literal) => Node::Named(format_literal(&literal)),
        });
        let predicate = format_iri(quad.predicate);
        match &nodes {
            [Node::Named(subject), Node::Named(object)] => {
                visit(Row::new([subject, &predicate, object], is_literal))?;
            }
            _ => anonymous_triples.push(AnonymousTriple { nodes, predicate, is_literal }),
        }
    }
    visit_anonymous_triples(document, &anonymous_triples, anonymous_nodes.len(), visit)?;
    let mut prefixes =
        Vec::from_iter(quads.prefixes().map(|(name, iri)| (name.into(), iri.into())));
    prefixes.sort();
    Ok(prefixes)
}

/// Writes `records` without their scores. `graph` determines which names are literals.
pub(crate) fn write_records<'a>(
    output: &mut dyn Write,
    format: Format,
    base_iri: Option<&str>,
    graph: &Graph,
    records: impl Iterator<Item = Record<'a>>,
) -> io::Result<()> {
    let mut serializer = RdfSerializer::from_format(to_rdf_format(format)).for_writer(output);
    for Record { subject, relation, object, has_literal_object, .. } in records {
        let triple =
            to_rdf_triple([&subject, &relation, &object], has_literal_object, graph, base_iri);
        serializer.serialize_triple(&triple.map_err(io::Error::other)?)?;
    }
    serializer.finish().map(drop)
}
