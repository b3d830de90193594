//! The path model's formula, written out naively over names. The matches of rules without constants
//! come from the Datalog engine.

use std::collections::BTreeMap;

use rgr::rules::mining::RuleShape;
use rgr::{Graph, Model, Triple};
use rgr_bridge::Network;
use rgr_gnn::path::{ArgumentWeights, Head, HeadWeights, ModelParts};
use rgr_gnn::{Atom, ConstantRule, EntityFeature, Scores};
use rgr_graph::{ClassId, DirectedRelation, EntityId, RelationId, TYPE};

use crate::random::{CLASSES, RELATIONS};
use crate::random_path::{KNOWN_ENTITIES, TrainingInputs, list_entity_features};

/// The pseudo-count in the denominator of a confidence.
const SMOOTHING: f64 = 5.0;

/// The other entities of the facts that give `entity` this `feature`. A class gives itself.
fn list_neighbours<'a>(facts: &[Triple<'a>], entity: &str, feature: EntityFeature) -> Vec<&'a str> {
    let neighbours = facts.iter().filter_map(|&[subject, relation, object]| match feature {
        EntityFeature::Class(class) => ([subject, relation, object]
            == [entity, TYPE, CLASSES[class.as_index()]])
        .then_some(object),
        EntityFeature::Relation(step) if relation != RELATIONS[step.get_relation().as_index()] => {
            None
        }
        EntityFeature::Relation(step) if step.is_forward() => (subject == entity).then_some(object),
        EntityFeature::Relation(_) => (object == entity).then_some(subject),
    });
    neighbours.collect()
}

fn has_atom(facts: &[Triple], entity: &str, atom: Atom) -> bool {
    match atom {
        Atom::Feature(feature) => !list_neighbours(facts, entity, feature).is_empty(),
        Atom::Neighbour(relation, constant) => {
            list_neighbours(facts, entity, EntityFeature::Relation(relation))
                .contains(&KNOWN_ENTITIES[constant.as_index()])
        }
    }
}

fn list_atoms() -> impl Iterator<Item = Atom> {
    let neighbours = (0..36).map(|id| Atom::Neighbour(DirectedRelation(id / 6), EntityId(id % 6)));
    neighbours.chain(list_entity_features().map(Atom::Feature))
}

fn encode_count(count: usize) -> [f64; 2] {
    [f64::from(count > 0), (count.min(16) as f64).ln_1p()]
}

/// How often a rule counts for each fact that it concludes.
fn count_matches(model: &Model, graph: &Graph, shape: RuleShape) -> BTreeMap<[String; 3], f64> {
    let options = rgr::datalog::Options { once: true, threads: 1, ..Default::default() };
    let mut rule = shape.to_pattern().to_rule(model.get_vocabulary());
    let (head, arity) = (rule.head.predicate.clone(), rule.head.terms.len());
    if matches!(shape, RuleShape::Path(..)) && matches!(shape.get_body_length(), 2 | 3) {
        // With the inner variables in the head, each path is a fact.
        let inner: Vec<_> = rule.iter_positive_atoms().flat_map(|it| it.terms.clone()).collect();
        rule.head.terms.extend(inner);
    }
    let mut path_counts = BTreeMap::<[String; 3], usize>::new();
    for fact in rgr::datalog::derive(&[rule], graph, &options).unwrap().iter() {
        let names: Vec<_> = fact.to_tuple().iter_arguments().collect();
        let triple =
            if arity == 1 { [&names[0], TYPE, &head] } else { [&names[0], &*head, &names[1]] };
        *path_counts.entry(triple.map(String::from)).or_default() += 1;
    }
    path_counts.into_iter().map(|(fact, count)| (fact, (1 + count.min(8).ilog2()).into())).collect()
}

pub struct Evaluation {
    pub scores: Scores,
    /// Whether a rule concludes the fact. An edge then has a pair node.
    pub is_matched: bool,
}

/// A model of `random_path` on a graph that is related to its training graph.
pub struct PathFormula<'a> {
    parts: &'a ModelParts,
    inputs: TrainingInputs,
    facts: &'a [Triple<'a>],
    /// For each fact, the index of each matching rule of its head, and how often it counts.
    matches: BTreeMap<[String; 3], Vec<(usize, f64)>>,
}

impl<'a> PathFormula<'a> {
    pub fn new(model: &'a Model, inputs: &TrainingInputs, facts: &'a [Triple<'a>]) -> Self {
        let Network::Path(network) = model.get_network() else { panic!("expected a path model") };
        let (parts, graph) = (network.get_parts(), Graph::from_iter(facts.iter().copied()));
        let paths = parts.relations.iter().zip(0..).flat_map(|(head, id)| {
            head.rules.iter().map(move |it| RuleShape::Path(RelationId(id), it.body)).enumerate()
        });
        let types = parts.classes.iter().zip(0..).flat_map(|(head, id)| {
            head.rules.iter().map(move |it| RuleShape::Type(ClassId(id), it.body)).enumerate()
        });
        let mut matches = BTreeMap::<_, Vec<_>>::new();
        for (index, shape) in paths.chain(types) {
            for (fact, multiplicity) in count_matches(model, &graph, shape) {
                matches.entry(fact).or_default().push((index, multiplicity));
            }
        }
        Self { parts, inputs: inputs.clone(), facts, matches }
    }

    fn find_known_id(&self, name: &str) -> Option<EntityId> {
        let index = KNOWN_ENTITIES.iter().position(|&known| known == name)?;
        self.parts.known_graph.as_ref().map(|_| EntityId(index as u32))
    }

    /// The stated confidence of `rule`, or the one that mining gives it.
    fn compute_confidence(&self, rule: ConstantRule) -> Option<f64> {
        if let Some(stated) = self.inputs.stated_rules.iter().find(|it| it.0 == rule) {
            return Some(stated.1.into());
        }
        let count_holders = |atoms: &[Atom]| {
            let has_all = |entity| atoms.iter().all(|&it| has_atom(&self.inputs.facts, entity, it));
            KNOWN_ENTITIES.into_iter().filter(|&entity| has_all(entity)).count() as f64
        };
        let support = count_holders(&[rule.head, rule.body]);
        // A body such as `q(X, _)` is mined only if a stated rule has it.
        let is_mined = !matches!(rule.body, Atom::Feature(EntityFeature::Relation(_)))
            || self.inputs.stated_rules.iter().any(|(stated, _)| stated.body == rule.body);
        (support >= 2.0 && rule.is_well_formed() && is_mined)
            .then(|| support / (count_holders(&[rule.body]) + SMOOTHING))
    }

    /// The confidences of the rules with constants that conclude `head` for `entity`.
    fn list_confidences(&self, entity: &str, head: Atom) -> Vec<f64> {
        let bodies = list_atoms().filter(|&body| has_atom(self.facts, entity, body));
        bodies.filter_map(|body| self.compute_confidence(ConstantRule { head, body })).collect()
    }

    fn pool_confidences(weights: &ArgumentWeights, confidences: Vec<f64>) -> f64 {
        let norm = confidences.iter().map(|it| it.powi(4)).sum::<f64>().powf(0.25);
        let max = confidences.into_iter().fold(0.0, f64::max);
        let [norm_weight, max_weight] = weights.constants.map(f64::from);
        norm_weight * (50.0 * norm).ln_1p() + max_weight * 4.0 * max
    }

    /// The bias that a known `entity` has by its degrees in the training graph.
    fn compute_degree_term(
        &self,
        weights: &ArgumentWeights,
        entity: &str,
        own: EntityFeature,
    ) -> f64 {
        let count_edges = |feature| match feature {
            EntityFeature::Relation(_) => {
                list_neighbours(&self.inputs.facts, entity, feature).len()
            }
            EntityFeature::Class(_) => 0,
        };
        let counts = || list_entity_features().map(count_edges);
        let values = [
            (count_edges(own) as f64).ln_1p(),
            f64::from(count_edges(own) > 1),
            (counts().sum::<usize>() as f64).ln_1p(),
            (counts().filter(|&count| count > 0).count() as f64).ln_1p(),
        ];
        values
            .into_iter()
            .zip(weights.degrees)
            .map(|(value, weight)| value * f64::from(weight))
            .sum()
    }

    /// The evidence and the conflict of the features of `entity`.
    fn sum_features(&self, weights: &ArgumentWeights, entity: &str, is_known: bool) -> (f64, f64) {
        let (mut evidence, mut conflict) = (0.0, 0.0);
        for feature in &weights.features {
            let [current, trained] = [self.facts, if is_known { &self.inputs.facts } else { &[] }]
                .map(|facts| encode_count(list_neighbours(facts, entity, feature.feature).len()));
            for (lane, weight) in feature.weights.map(f64::from).into_iter().enumerate() {
                evidence += weight.max(0.0) * current[lane].max(trained[lane]);
                conflict -= weight.min(0.0) * current[lane];
            }
        }
        (evidence, conflict)
    }

    fn sum_pair_conflicts(&self, weights: &HeadWeights, [subject, _, object]: Triple) -> f64 {
        let irreflexive = if subject == object { weights.irreflexive.into() } else { 0.0 };
        let parallel = (0..6).map(DirectedRelation).filter(|&other| {
            list_neighbours(self.facts, subject, EntityFeature::Relation(other)).contains(&object)
        });
        let get_weight = |other| weights.disjoint.iter().find(|it| it.0 == other).map(|it| it.1);
        let disjoint = parallel.map(|other| get_weight(other).unwrap_or(weights.disjoint_default));
        irreflexive + disjoint.map(f64::from).sum::<f64>()
    }

    /// `arguments` has each entity of `fact`, with the feature that `fact` gives it.
    fn evaluate_head<B>(
        &self,
        head: &Head<B>,
        fact: Triple,
        arguments: &[(&str, EntityFeature)],
    ) -> Evaluation {
        let is_known = arguments.iter().all(|(entity, _)| self.find_known_id(entity).is_some());
        let weights = if is_known { head.known.as_ref().unwrap() } else { &head.general };
        let (mut evidence, mut mass, mut floor) = (f64::from(weights.bias), 0.0, 0.0_f32);
        for &(index, multiplicity) in
            self.matches.get(&fact.map(String::from)).into_iter().flatten()
        {
            mass += multiplicity * f64::from(weights.rules[index].weight);
            evidence += multiplicity * f64::from(weights.rules[index].boost);
            floor = floor.max(head.rules[index].floor);
        }
        let mut is_matched = mass > 0.0;
        evidence += f64::from(weights.scale) * mass.ln_1p();
        let mut conflict =
            if fact[1] == TYPE { 0.0 } else { self.sum_pair_conflicts(weights, fact) };
        for (index, (&(entity, own), weights)) in
            arguments.iter().zip(&weights.arguments).enumerate()
        {
            let sums = self.sum_features(weights, entity, is_known);
            (evidence, conflict) = (evidence + sums.0, conflict + sums.1);
            let head = match own {
                EntityFeature::Relation(relation) => self
                    .find_known_id(arguments[1 - index].0)
                    .map(|it| Atom::Neighbour(relation, it)),
                class => Some(Atom::Feature(class)),
            };
            let floors = self.parts.constant_floors.iter().filter(|(rule, _)| {
                Some(rule.head) == head && has_atom(self.facts, entity, rule.body)
            });
            floor = floors.fold(floor, |max, &(_, floor)| max.max(floor));
            if let Some(head) = head.filter(|_| is_known) {
                let confidences = self.list_confidences(entity, head);
                is_matched |= !confidences.is_empty();
                evidence += self.compute_degree_term(weights, entity, own)
                    + Self::pool_confidences(weights, confidences);
            }
        }
        let evidence_odds = evidence.exp() + f64::from(floor) / (1.0 - f64::from(floor));
        let [score, evidence_score] =
            [evidence_odds / conflict.exp(), evidence_odds].map(|odds| odds / (1.0 + odds));
        Evaluation {
            scores: Scores { score, evidence_score },
            is_matched: is_matched || floor > 0.0,
        }
    }

    pub fn evaluate_fact(&self, fact @ [subject, relation, object]: Triple) -> Evaluation {
        if self.facts.contains(&fact) {
            return Evaluation { scores: 1.0.into(), is_matched: true };
        }
        if let Some(id) = RELATIONS.iter().position(|&name| name == relation) {
            let forward = RelationId(id as u32).to_forward();
            let [first, second] = [forward, forward.to_inverse()].map(EntityFeature::Relation);
            return self.evaluate_head(
                &self.parts.relations[id],
                fact,
                &[(subject, first), (object, second)],
            );
        }
        let id = CLASSES.iter().position(|&name| name == object).unwrap();
        let own = EntityFeature::Class(ClassId(id as u32));
        self.evaluate_head(&self.parts.classes[id], fact, &[(subject, own)])
    }
}
