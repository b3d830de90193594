//! Converting between RDF terms and names. Two terms have one name exactly when RDF 1.1 defines
//! them as equal. An IRI is its own name, and `rgr_graph` defines the names of literals.

use oxrdf::vocab::rdf;
use oxrdf::{BlankNode, Literal, NamedNode, NamedOrBlankNode, Term};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use rgr_graph::{Graph, TYPE, Triple, XSD, infer_datatype, is_type, split_literal};

use crate::error::WriteError;

#[rustfmt::skip]
const NOT_IN_IRI: &AsciiSet = &CONTROLS
    .add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'[')
    .add(b'\\').add(b']').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

pub(super) fn escape_for_iri(name: &str) -> String {
    utf8_percent_encode(name, NOT_IN_IRI).to_string()
}

/// Returns the name of `node`. The IRI `rdf:type`, whose scheme is `rdf`, keeps its brackets, so
/// that it differs from the prefixed name.
pub(super) fn format_iri(node: NamedNode) -> String {
    if node.as_str().eq_ignore_ascii_case(TYPE) { node.to_string() } else { node.into_string() }
}

/// Returns the name of `literal`.
pub(super) fn format_literal(literal: &Literal) -> String {
    match literal.language() {
        Some(language) => rgr_graph::format_tagged_literal(literal.value(), language),
        None => rgr_graph::format_literal(literal.value(), literal.datatype().as_str()),
    }
}

/// Returns the lexical form and language tag of `name`, if it is a quoted literal.
pub(crate) fn parse_literal(name: &str) -> Option<(String, Option<String>)> {
    let literal = name.parse::<Literal>().ok().filter(|_| name.starts_with('"'))?;
    Some((literal.value().into(), literal.language().map(String::from)))
}

/// Returns the term called `name`. A name that is no term is appended to `base_iri`.
fn parse_term(name: &str, is_literal: bool, base_iri: Option<&str>) -> Result<Term, WriteError> {
    let iri = name.strip_prefix('<').and_then(|name| name.strip_suffix('>')).unwrap_or(name);
    let term: Option<Term> = match (infer_datatype(name), name.strip_prefix("_:")) {
        (Some(datatype), _) if is_literal => {
            let datatype = NamedNode::new_unchecked([XSD, datatype].concat());
            Some(Literal::new_typed_literal(name, datatype).into())
        }
        _ if name.starts_with('"') && is_literal => name.parse::<Literal>().ok().map(Into::into),
        (_, Some(label)) => BlankNode::new(label).ok().map(Into::into),
        _ => NamedNode::new(iri).ok().map(Into::into),
    };
    if let Some(term) = term {
        return Ok(term);
    }
    let base_iri = base_iri.ok_or_else(|| WriteError::MissingBaseIri { name: name.into() })?;
    let format_iri = || format!("{base_iri}{}", escape_for_iri(name));
    let node = NamedNode::new(format_iri()).map(Term::from);
    node.map_err(|cause| WriteError::InvalidIri { iri: format_iri(), cause: cause.into() })
}

pub(super) fn to_rdf_triple(
    [subject, relation, object]: Triple,
    has_literal_object: bool,
    graph: &Graph,
    base_iri: Option<&str>,
) -> Result<oxrdf::Triple, WriteError> {
    let parse_entity = |name, is_literal: bool| {
        let is_literal = is_literal || split_literal(name).is_some() || graph.is_literal(name);
        parse_term(name, is_literal, base_iri)
    };
    let reject_term =
        |name: &str, position| WriteError::InvalidTerm { name: name.into(), position };
    let predicate =
        if is_type(relation) { rdf::TYPE.into() } else { parse_term(relation, false, base_iri)? };
    let predicate =
        NamedNode::try_from(predicate).map_err(|_| reject_term(relation, "relation"))?;
    let node = NamedOrBlankNode::try_from(parse_entity(subject, false)?);
    let node = node.map_err(|_| reject_term(subject, "subject"))?;
    Ok(oxrdf::Triple::new(node, predicate, parse_entity(object, has_literal_object)?))
}
