//! RDFS and OWL axioms as rules.

use rgr_graph::{Graph, TYPE, Triple};

use crate::syntax::{Atom, Rule};

const NAMESPACES: [&str; 4] =
    ["rdfs:", "http://www.w3.org/2000/01/rdf-schema#", "owl:", "http://www.w3.org/2002/07/owl#"];

/// Returns the local name of an RDFS or OWL term, given as a prefixed name or an IRI.
fn get_local_name(name: &str) -> Option<&str> {
    let name = name.strip_prefix('<').and_then(|name| name.strip_suffix('>')).unwrap_or(name);
    NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace))
}

fn is_datatype(name: &str) -> bool {
    let is_xsd_type = name.starts_with("xsd:") || name.contains("/XMLSchema#");
    is_xsd_type || get_local_name(name) == Some("Literal")
}

/// Translates a triple into rules, or returns `None` if it is not an axiom.
pub fn translate_axiom([subject, relation, object]: Triple) -> Option<Vec<Rule>> {
    let make_atom = |predicate: &str, names: &str| Atom::from_variables(predicate, names.chars());
    let make_rule = |head, head_variables, body, body_variables| {
        Rule::new(make_atom(head, head_variables), [make_atom(body, body_variables)])
    };
    let make_equivalence = |left, right| {
        vec![make_rule(object, left, subject, right), make_rule(subject, left, object, right)]
    };
    let is_type_fact = relation == TYPE;
    Some(match (is_type_fact, get_local_name(if is_type_fact { object } else { relation })?) {
        (false, "subClassOf") => vec![make_rule(object, "X", subject, "X")],
        (false, "subPropertyOf") => vec![make_rule(object, "XY", subject, "XY")],
        (false, "equivalentClass") => make_equivalence("X", "X"),
        (false, "equivalentProperty") => make_equivalence("XY", "XY"),
        (false, "inverseOf") => make_equivalence("XY", "YX"),
        (false, "domain") => vec![make_rule(object, "X", subject, "XY")],
        // A datatype range constrains literals, so it implies no type fact.
        (false, "range") if is_datatype(object) => vec![],
        (false, "range") => vec![make_rule(object, "X", subject, "YX")],
        (true, "SymmetricProperty") => vec![make_rule(subject, "XY", subject, "YX")],
        (true, "TransitiveProperty") => {
            let body = [make_atom(subject, "XZ"), make_atom(subject, "ZY")];
            vec![Rule::new(make_atom(subject, "XY"), body)]
        }
        _ => return None,
    })
}

/// Translates the subclass, subproperty, equivalence, inverse, domain, range, symmetry and
/// transitivity axioms of `graph` into rules.
pub fn extract_axiom_rules(graph: &Graph) -> Vec<Rule> {
    graph.iter_triples().filter_map(translate_axiom).flatten().collect()
}

/// Returns a copy of `graph` without the triples that [`extract_axiom_rules`] translates.
pub fn remove_axioms(graph: &Graph) -> Graph {
    graph.filter_facts(|fact| translate_axiom(graph.get_triple(fact)).is_none())
}
