//! The forms in which a user's rule can guide training.

use rgr_gnn::{Atom, ConstantRule, Denial, EntityFeature};
use rgr_graph::{EntityId, Fact, Graph, Predicate, Vocabulary};
use rgr_rules::Rule;
use rgr_rules::mining::{Pattern, RuleShape};

use crate::RuleRejection;
use crate::denial::recognise_denial;

/// A rule over the ids of the training graph.
#[derive(Clone, Debug)]
pub(crate) enum UserRule {
    Shape(RuleShape),
    Constant(ConstantRule),
    /// What the constraint denies for the predicate of each of its atoms.
    Denial(Vec<(Predicate, Denial)>),
}

/// Recognises a rule of one body atom whose head has one variable. `ids` maps its constants.
fn recognise_constant_rule(
    pattern: &Pattern,
    ids: &[(EntityId, EntityId)],
) -> Option<ConstantRule> {
    let find_id = |entity| ids.iter().find(|&&(other, _)| other == entity).map(|&(_, id)| id);
    let (&[body], mut head_entities) = (&pattern.body[..], pattern.head.get_entities().into_iter())
    else {
        return None;
    };
    let variable = head_entities.find(|&entity| find_id(entity).is_none())?;
    let to_atom = |fact: Fact| {
        let argument = fact.get_entities().iter().position(|&entity| entity == variable)?;
        let (atom, is_loop) = (
            Atom::from_fact(fact, argument),
            matches!(fact, Fact::Edge(edge) if edge.subject == edge.object),
        );
        (!is_loop).then(|| {
            atom.map_constant(find_id)
                .unwrap_or(Atom::Feature(EntityFeature::from_fact(fact, argument)))
        })
    };
    Some(ConstantRule { head: to_atom(pattern.head)?, body: to_atom(body)? })
        .filter(|rule| rule.is_well_formed())
}

impl UserRule {
    /// Converts `rule`. `vocabulary` starts as that of `graph`, and gains its unknown predicates.
    pub fn from_rule(
        rule: &Rule,
        graph: &Graph,
        vocabulary: &mut Vocabulary,
    ) -> Result<Self, RuleRejection> {
        // A constraint is read as a rule whose head is its first atom.
        let first_atom = rule.iter_positive_atoms().next().filter(|_| rule.is_constraint());
        let positive = first_atom.map(|atom| Rule { head: atom.clone(), ..rule.clone() });
        let pattern = Pattern::from_rule(positive.as_ref().unwrap_or(rule), vocabulary)?;
        let mut predicates =
            pattern.body.iter().chain([&pattern.head]).map(|atom| atom.get_predicate());
        if let Some(unknown) = predicates.find(|&it| !graph.get_vocabulary().contains_predicate(it))
        {
            return Err(RuleRejection::UnknownPredicate {
                name: vocabulary.get_name(unknown).into(),
            });
        }
        if rule.is_constraint() {
            return recognise_denial(&pattern)
                .map(Self::Denial)
                .ok_or(RuleRejection::UnknownConstraintShape);
        }
        if pattern.constants.is_empty() {
            return RuleShape::from_pattern(&pattern)
                .map(Self::Shape)
                .ok_or(RuleRejection::UnknownShape);
        }
        let ids = pattern.constants.iter().map(|(entity, name)| {
            match graph.get_entities().find_id(name) {
                Some(id) => Ok((*entity, EntityId(id))),
                None => Err(RuleRejection::UnknownConstant { name: name.clone() }),
            }
        });
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        recognise_constant_rule(&pattern, &ids)
            .map(Self::Constant)
            .ok_or(RuleRejection::UnknownConstantShape)
    }
}
