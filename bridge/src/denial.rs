//! Converting between the denial rules of a model and constraints.

use rgr_gnn::{Atom, Denial, EntityFeature};
use rgr_graph::{EntityId, Fact, Predicate, TypeFact, Vocabulary};
use rgr_rules::mining::Pattern;
use rgr_rules::{Literal, Rule};

const X: EntityId = EntityId(0);
const Y: EntityId = EntityId(1);

/// The fact `predicate(X, Y)` or `predicate(X)`.
pub(crate) fn create_head(predicate: Predicate) -> Fact {
    match predicate {
        Predicate::Relation(relation) => Fact::Edge(relation.to_forward().to_edge(X, Y)),
        Predicate::Class(class) => Fact::Type(TypeFact { entity: X, class }),
    }
}

/// Whether `denial` limits the number of facts of `predicate` that an entity has.
pub(crate) fn is_cardinality(predicate: Predicate, denial: Denial) -> bool {
    matches!(denial, Denial::Feature { argument, feature } if feature == EntityFeature::from_fact(create_head(predicate), argument))
}

/// The constraint that `denial` puts on `predicate`, whose atom comes first.
pub(crate) fn convert_to_constraint(
    predicate: Predicate,
    denial: Denial,
    vocabulary: &Vocabulary,
) -> Rule {
    let head = create_head(predicate);
    let pattern = match denial {
        Denial::Irreflexive => Pattern::new(head.map_entities(|_| X), Vec::new()),
        Denial::Disjoint(other) => Pattern::new(head, vec![Fact::Edge(other.to_edge(X, Y))]),
        Denial::Feature { argument, feature } => {
            let (entities, fresh) = (head.get_entities(), EntityId(head.get_entities()[1].0 + 1));
            let pattern =
                Pattern::new(head, vec![Atom::Feature(feature).to_fact(entities[argument], fresh)]);
            let inequalities =
                is_cardinality(predicate, denial).then(|| [entities[1 - argument], fresh]);
            Pattern { inequalities: Vec::from_iter(inequalities), ..pattern }
        }
    };
    let Rule { head, body, .. } = pattern.to_rule(vocabulary);
    Rule::new_constraint(std::iter::once(Literal::from(head)).chain(body))
}

/// What the atom `other` denies for `fact`.
fn find_denial(fact: Fact, other: Fact, pattern: &Pattern) -> Option<(Predicate, Denial)> {
    let (entities, others) = (fact.get_entities(), other.get_entities());
    let is_loop = |atom| matches!(atom, Fact::Edge(edge) if edge.subject == edge.object);
    let denial = match (fact, other) {
        _ if is_loop(fact) || is_loop(other) => return None,
        (Fact::Edge(_), Fact::Edge(edge)) if others == entities => {
            Denial::Disjoint(edge.relation.to_forward())
        }
        (Fact::Edge(_), Fact::Edge(edge)) if others == [entities[1], entities[0]] => {
            Denial::Disjoint(edge.relation.to_backward())
        }
        _ => {
            let argument = entities.iter().position(|entity| others.contains(entity))?;
            let other_argument = others.iter().position(|&entity| entity == entities[argument])?;
            Denial::Feature { argument, feature: EntityFeature::from_fact(other, other_argument) }
        }
    };
    // A cardinality constraint needs an inequality of its two values. Any other inequality allows
    // facts that the denial rule would deny.
    let is_value = |it: &EntityId| entities.contains(it) != others.contains(it);
    let has_expected_inequalities = is_cardinality(fact.get_predicate(), denial)
        != pattern.inequalities.is_empty()
        && pattern.inequalities.iter().all(|[a, b]| a != b && is_value(a) && is_value(b));
    (fact != other && has_expected_inequalities).then_some((fact.get_predicate(), denial))
}

/// The denial rules that the body of `pattern` expresses as a constraint, for each of its atoms.
pub(crate) fn recognise_denial(pattern: &Pattern) -> Option<Vec<(Predicate, Denial)>> {
    match pattern.body[..] {
        _ if !pattern.constants.is_empty() => None,
        [Fact::Edge(edge)] if edge.subject == edge.object && pattern.inequalities.is_empty() => {
            Some(vec![(Predicate::Relation(edge.relation), Denial::Irreflexive)])
        }
        [first, second] => {
            Some(vec![find_denial(first, second, pattern)?, find_denial(second, first, pattern)?])
        }
        _ => None,
    }
}
