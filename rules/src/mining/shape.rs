//! The rule shapes that mining finds and that a model can represent.

use rgr_graph::{ClassId, DirectedRelation, EntityId, Fact, Feature, Path, RelationId, TypeFact};
use serde::{Deserialize, Serialize};

use super::pattern::Pattern;

/// A rule over ids: a head predicate and a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RuleShape {
    /// `p(X, Y)` from a path from X to Y. Length 1 is R1 or R2; otherwise all variables differ.
    Path(RelationId, Path),
    /// R6: `p(X, Y) :- q(X, Y), r(X, Y)` with `q < r`.
    RelationPair(RelationId, [RelationId; 2]),
    /// `c(X)` from a feature of X: R3 to R5 and R7 to R9.
    Type(ClassId, Feature),
}

const X: EntityId = EntityId(0);
const Y: EntityId = EntityId(1);

impl RuleShape {
    /// Returns the number of body atoms.
    pub fn get_body_length(self) -> usize {
        match self {
            Self::Path(_, path) => path.get_relations().len(),
            Self::Type(_, Feature::Class(_) | Feature::Relation(_)) => 1,
            Self::RelationPair(..) | Self::Type(..) => 2,
        }
    }

    /// Builds the rule's atoms and inequalities.
    pub fn to_pattern(self) -> Pattern {
        let make_edge = |step: DirectedRelation, from, to| Fact::Edge(step.to_edge(from, to));
        let make_direct_edge = |relation: RelationId| make_edge(relation.to_forward(), X, Y);
        let make_type = |class, entity| Fact::Type(TypeFact { entity, class });
        match self {
            Self::Path(head, path) => {
                let length = path.get_relations().len() as u32;
                let get_variable = |index| match index {
                    0 => X,
                    _ if index == length => Y,
                    _ => EntityId(index + 1),
                };
                let body = path.get_relations().iter().zip(0..).map(|(&step, index)| {
                    make_edge(step, get_variable(index), get_variable(index + 1))
                });
                let pattern = Pattern::new(make_direct_edge(head), body.collect());
                if length > 1 { pattern.with_distinct_variables() } else { pattern }
            }
            Self::RelationPair(head, body) => {
                Pattern::new(make_direct_edge(head), body.map(make_direct_edge).into())
            }
            Self::Type(head, feature) => {
                let body = match feature {
                    Feature::Class(class) => vec![make_type(class, X)],
                    Feature::Relation(step) => vec![make_edge(step, X, Y)],
                    Feature::Classes(left, right) => vec![make_type(left, X), make_type(right, X)],
                    Feature::Neighbour(step, class) => {
                        vec![make_edge(step, X, Y), make_type(class, Y)]
                    }
                };
                Pattern::new(make_type(head, X), body)
            }
        }
    }

    /// Recognises the shape of `pattern`, ignoring atom order, variable names and inequalities.
    /// Returns `None` for any other form, and if the body contains the head.
    pub fn from_pattern(pattern: &Pattern) -> Option<Self> {
        let mut body = pattern.body.clone();
        body.sort_unstable();
        body.dedup();
        if !pattern.constants.is_empty() || body.contains(&pattern.head) {
            return None;
        }
        let [x, y] = pattern.head.get_entities();
        match (pattern.head, &body[..]) {
            (Fact::Edge(_), _) if x == y => None,
            (Fact::Edge(head), [Fact::Edge(first), Fact::Edge(second)])
                if body.iter().all(|atom| atom.get_entities() == [x, y]) =>
            {
                Some(Self::RelationPair(head.relation, [first.relation, second.relation]))
            }
            (Fact::Edge(head), _) => Some(Self::Path(head.relation, match_path(body, x, y)?)),
            (Fact::Type(head), body) => Some(Self::Type(head.class, match_feature(body, x)?)),
        }
    }
}

/// Returns the simple path from `source` to `target` that consists of all atoms of `body`.
fn match_path(mut body: Vec<Fact>, source: EntityId, target: EntityId) -> Option<Path> {
    let (mut path, mut visited) = (Path::default(), vec![source]);
    while !body.is_empty() {
        let current = *visited.last()?;
        let index = body.iter().position(|&atom| traverse_atom(atom, current).is_some())?;
        let (step, next) = traverse_atom(body.swap_remove(index), current)?;
        path = path.with_step(step).filter(|_| !visited.contains(&next))?;
        visited.push(next);
    }
    (visited.last() == Some(&target)).then_some(path)
}

/// Returns the feature of `x` that the sorted `body` expresses.
fn match_feature(body: &[Fact], x: EntityId) -> Option<Feature> {
    match *body {
        [Fact::Type(atom)] if atom.entity == x => Some(Feature::Class(atom.class)),
        [atom] => traverse_atom(atom, x).map(|(step, _)| Feature::Relation(step)),
        [Fact::Type(a), Fact::Type(b)] if [a.entity, b.entity] == [x, x] => {
            Some(Feature::Classes(a.class, b.class))
        }
        [edge, Fact::Type(neighbour)] => {
            let (step, target) = traverse_atom(edge, x)?;
            (target == neighbour.entity).then_some(Feature::Neighbour(step, neighbour.class))
        }
        _ => None,
    }
}

/// Returns the directed relation and target of `atom`, if it joins `source` to another variable.
fn traverse_atom(atom: Fact, source: EntityId) -> Option<(DirectedRelation, EntityId)> {
    let Fact::Edge(edge) = atom else { return None };
    match (edge.subject == source, edge.object == source) {
        (true, false) => Some((edge.relation.to_forward(), edge.object)),
        (false, true) => Some((edge.relation.to_backward(), edge.subject)),
        _ => None,
    }
}
