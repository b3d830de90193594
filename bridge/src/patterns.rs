//! The rules of reasons, as patterns.

use rgr_gnn::{Atom, ConstantRule, EntityFeature, ReasonBody};
use rgr_graph::{EntityId, Fact, Names};
use rgr_rules::mining::{Pattern, RuleShape};

/// The pattern of `rule`, whose constants are ids of `names`.
pub(crate) fn convert_constant_rule(
    ConstantRule { head, body }: ConstantRule,
    names: &Names,
) -> Pattern {
    let is_existential = matches!(body, Atom::Feature(EntityFeature::Relation(_)));
    let (variable, other, mut constants) =
        (EntityId(0), EntityId(1), Vec::<(EntityId, String)>::new());
    let mut convert_atom = |atom: Atom| {
        let renumbered = atom.map_constant(|constant| {
            let name = names.get_name(constant.0);
            let index =
                constants.iter().position(|(_, other)| other == name).unwrap_or(constants.len());
            let entity = EntityId(1 + u32::from(is_existential) + index as u32);
            constants.extend((index == constants.len()).then(|| (entity, name.into())));
            Some(entity)
        });
        renumbered.unwrap_or(atom).to_fact(variable, other)
    };
    let pattern = Pattern::new(convert_atom(head), vec![convert_atom(body)]);
    Pattern { constants, ..pattern }
}

/// A rule of the path model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ModelRule {
    Shape(RuleShape),
    Constant(ConstantRule),
}

impl ModelRule {
    /// The rule with this `body` that concludes `fact`.
    pub fn from_reason(fact: Fact, body: ReasonBody) -> Option<Self> {
        Some(match (fact, body) {
            (Fact::Edge(edge), ReasonBody::Path(path)) => {
                Self::Shape(RuleShape::Path(edge.relation, path))
            }
            (Fact::Type(fact), ReasonBody::Type(feature)) => {
                Self::Shape(RuleShape::Type(fact.class, feature))
            }
            (_, ReasonBody::Constant { argument, body }) => {
                Self::Constant(ConstantRule { head: Atom::from_fact(fact, argument), body })
            }
            _ => return None,
        })
    }

    pub fn to_pattern(self, names: &Names) -> Pattern {
        match self {
            Self::Shape(shape) => shape.to_pattern(),
            Self::Constant(rule) => convert_constant_rule(rule, names),
        }
    }
}
