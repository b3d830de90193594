//! Rule extraction: R_M, and the guaranteed score of any rule.

use rayon::prelude::*;
use rgr_rules::Rule;
use rgr_rules::mining::RuleShape;

use crate::job::WeightedShape;
use crate::soundness::convert_to_pattern;
use crate::{Error, Model};

fn sort_by_weight(rules: &mut [Rule]) {
    rules.sort_by(|a, b| b.weight.unwrap_or(0.0).total_cmp(&a.weight.unwrap_or(0.0)));
}

impl Model {
    /// R_M: the sound rules that the weights encode, sorted by descending weight.
    ///
    /// For the paper's model a rule's weight is defined by its Tables 1 and 2. For the path model
    /// it is the rule's guaranteed score.
    pub fn rules(&self) -> Result<Vec<Rule>, Error> {
        let (model, Self { vocabulary, options, .. }) = (self.network.as_model(), self);
        let mut rules = self.convert_to_rules(model.extract_rules(vocabulary, options)?);
        let patterns = model.extract_constant_rules(vocabulary, options)?.into_par_iter();
        rules.par_extend(
            patterns.map(|(pattern, weight)| pattern.to_rule(vocabulary).with_weight(weight)),
        );
        sort_by_weight(&mut rules);
        Ok(rules)
    }

    /// The denial rules as constraints, sorted by descending weight. A weight is the share by which
    /// one violation lowers the odds of a fact that matches the constraint's first atom.
    pub fn list_denial_rules(&self) -> Vec<Rule> {
        let mut rules = self.network.as_model().extract_denial_rules(&self.vocabulary);
        sort_by_weight(&mut rules);
        rules
    }

    /// The minimum evidence score of the rule's head wherever its body matches, in any graph. The rule is
    /// sound if this reaches δ. It is 0 if the head can be a read-only pair.
    pub fn guaranteed_score(&self, rule: &Rule) -> Result<f64, Error> {
        let mut vocabulary = self.vocabulary.clone();
        let pattern = convert_to_pattern(rule, &mut vocabulary)?;
        self.as_checker().compute_guaranteed_score(&pattern, &vocabulary)
    }

    /// Those of `shapes` that pass the soundness check, sorted by descending guaranteed score.
    pub fn select_sound_rules(&self, mut shapes: Vec<RuleShape>) -> Result<Vec<Rule>, Error> {
        shapes.retain(|&shape| self.has_predicates(shape));
        let mut scored = self.as_checker().compute_guaranteed_scores(&shapes)?;
        scored.retain(|&(_, score)| score >= self.options.delta);
        Ok(self.convert_to_rules(scored))
    }

    /// R_I: the guiding rules whose confidence reached δ, with that confidence as their weight.
    pub fn get_injected_rules(&self) -> Vec<Rule> {
        let shapes = self.injected.iter().map(|&(shape, confidence)| (shape, confidence.into()));
        self.convert_to_rules(shapes.collect())
    }

    fn convert_to_rules(&self, mut shapes: Vec<WeightedShape>) -> Vec<Rule> {
        shapes.sort_by(|(a, a_weight), (b, b_weight)| b_weight.total_cmp(a_weight).then(a.cmp(b)));
        shapes
            .into_par_iter()
            .map(|(shape, weight)| shape.to_pattern().to_rule(&self.vocabulary).with_weight(weight))
            .collect()
    }
}
