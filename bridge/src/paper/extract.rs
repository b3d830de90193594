//! Rule extraction: the rules R1 to R9 that hold by Tables 1 and 2.

use rgr_gnn::paper::{PaperNetwork, WeightBlock};
use rgr_graph::{ClassId, DirectedRelation, Feature, Path, RelationId};
use rgr_rules::mining::RuleShape;

use super::weights::{WeightKey, get_layer_index, locate_weights};
use crate::job::WeightedShape;

pub(super) struct RuleExtractor<'a> {
    pub network: &'a PaperNetwork,
    pub xi1: f64,
    pub xi2: f64,
}

impl RuleExtractor<'_> {
    /// Returns the rules that hold, except those that a shorter one implies.
    pub fn extract_rules(&self) -> Vec<WeightedShape> {
        let counts = self.network.get_predicate_counts();
        let relations = Vec::from_iter((0..counts.relations as u32).map(RelationId));
        let classes = Vec::from_iter((0..counts.classes as u32).map(ClassId));
        let steps = Vec::from_iter((0..2 * counts.relations as u32).map(DirectedRelation));
        let mut rules = Vec::new();
        let mut add_rule = |shape| rules.extend(self.get_rule_weight(shape).map(|it| (shape, it)));
        for &head in &relations {
            let paths = steps.iter().filter_map(|&step| Path::default().with_step(step));
            paths.for_each(|path| add_rule(RuleShape::Path(head, path)));
            for &body in &relations {
                if self.is_large(WeightBlock::PairFromSelf, body.as_index(), head.as_index()) {
                    for &other in relations.iter().filter(|&&other| other != body) {
                        add_rule(RuleShape::RelationPair(head, [body.min(other), body.max(other)]));
                    }
                }
            }
        }
        for &head in &classes {
            let bodies = self.list_class_bodies(head, &classes, &steps);
            bodies.into_iter().for_each(|body| add_rule(RuleShape::Type(head, body)));
        }
        rules.sort_by_key(|&(shape, _)| shape);
        rules.dedup_by_key(|&mut (shape, _)| shape);
        rules
    }

    /// The candidate bodies for `head`: all of one atom, and those of two with a large weight.
    fn list_class_bodies(
        &self,
        head: ClassId,
        classes: &[ClassId],
        steps: &[DirectedRelation],
    ) -> Vec<Feature> {
        let mut bodies = Vec::new();
        for &class in classes {
            bodies.push(Feature::Class(class));
            if self.is_large(WeightBlock::EntityFromSelf, class.as_index(), head.as_index()) {
                let others = classes.iter().filter(|&&other| other != class);
                bodies.extend(others.map(|&it| Feature::Classes(class.min(it), class.max(it))));
            }
            if self.is_large(WeightBlock::EntityFromNeighbours, class.as_index(), head.as_index()) {
                bodies.extend(steps.iter().map(|&step| Feature::Neighbour(step, class)));
            }
        }
        for &step in steps {
            bodies.push(Feature::Relation(step));
            let keys = locate_weights(RuleShape::Type(head, Feature::Relation(step)));
            if keys.iter().any(|key| self.is_large(key.block, key.body, key.head)) {
                bodies.extend(classes.iter().map(|&class| Feature::Neighbour(step, class)));
            }
        }
        bodies
    }

    /// The weight of a rule, if it holds and is neither a tautology nor implied by a shorter rule.
    fn get_rule_weight(&self, shape: RuleShape) -> Option<f64> {
        match locate_weights(shape)[..] {
            [key] if key.block.is_self_loop() && key.body == key.head => None,
            [key] => Some(self.get_weight(1, key)).filter(|&weight| weight >= self.xi1),
            [first, second] => {
                let is_addend = |key: WeightKey| {
                    let is_rule = key.block != WeightBlock::EntityFromNeighbours
                        && self.get_weight(1, key) >= self.xi1;
                    self.get_weight(2, key) < self.xi1 && !is_rule
                };
                let sum = self.get_weight(2, first) + self.get_weight(2, second);
                (is_addend(first) && is_addend(second) && sum >= self.xi2).then_some(sum)
            }
            _ => None,
        }
    }

    /// Whether a weight reaches ξ2 / 2, as one of any two that sum to ξ2 does.
    fn is_large(&self, block: WeightBlock, body: usize, head: usize) -> bool {
        2.0 * self.get_weight(2, WeightKey { block, body, head }) >= self.xi2
    }

    /// The value of `key` in the layer that encodes rules with `atom_count` body atoms.
    fn get_weight(&self, atom_count: usize, key: WeightKey) -> f64 {
        let layers = self.network.get_layers();
        let layer = &layers[get_layer_index(atom_count, layers.len())];
        layer.blocks[key.block as usize][(key.body, key.head)]
    }
}
