//! The path model as a [`MonotoneModel`].

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rgr_gnn::path::{
    CONFIDENCE_SMOOTHING, HeadWeights, KnownGraph, PathModel, PathOptions, PathTask, train_model,
};
use rgr_gnn::{ConstantRule, PredicateCounts, ScoredFact, Scorer};
use rgr_graph::{ClassId, Index, RelationId, Vocabulary};
use rgr_rules::Rule;
use rgr_rules::mining::{Pattern, RuleShape};
use rgr_tensor::EpochObserver;

use super::candidates::{Candidates, USER_RULE_OBSERVATIONS};
use super::denials::{add_user_denials, list_denial_rules};
use super::floors::add_floors;
use super::thresholds::choose_thresholds;
use crate::counting::{CountedRule, count_rule};
use crate::job::{TrainingJob, TrainingSummary, WeightedShape};
use crate::monotone::{MonotoneModel, TermFamily};
use crate::patterns::{ModelRule, convert_constant_rule};
use crate::soundness::SoundnessChecker;
use crate::user_rules::UserRule;
use crate::{Error, Guidance, Options, RuleRejection};

pub(crate) const PRESET_NAME: &str = "path";

/// The user's rules with constants, sorted. Each has the smoothed confidence of its counts and of
/// [`USER_RULE_OBSERVATIONS`] further observations.
fn list_stated_rules(job: &TrainingJob, index: &Index) -> Vec<(ConstantRule, f32)> {
    let rules = job.user_rules.iter().filter_map(|(rule, confidence)| {
        let UserRule::Constant(rule) = *rule else { return None };
        let counts = count_rule(index, CountedRule::Positive(ModelRule::Constant(rule)));
        let support =
            counts.support as f32 + confidence.unwrap_or(1.0) as f32 * USER_RULE_OBSERVATIONS;
        Some((
            rule,
            support / (counts.body_size as f32 + USER_RULE_OBSERVATIONS + CONFIDENCE_SMOOTHING),
        ))
    });
    BTreeMap::from_iter(rules).into_iter().filter(|&(_, confidence)| confidence > 0.0).collect()
}

/// The new facts of M(K) for the training graph.
fn derive_training_facts(
    model: &Arc<PathModel>,
    job: &TrainingJob,
    index: &Index,
) -> Vec<ScoredFact> {
    let mut scorer = model.bind_graph(index.clone());
    index
        .get_entities()
        .zip(job.graph.get_entities().iter())
        .for_each(|(entity, name)| scorer.name_entity(entity, Some(name)));
    scorer.derive_facts(&Vec::from_iter(index.get_entities()), job.options.delta)
}

impl MonotoneModel for Arc<PathModel> {
    fn check_rule(rule: &UserRule, options: &Options) -> Result<(), RuleRejection> {
        Err(match rule {
            UserRule::Shape(RuleShape::RelationPair(..)) => {
                RuleRejection::UnsupportedShape { preset: PRESET_NAME, shape: "the form R6" }
            }
            UserRule::Constant(_) if !options.constants => {
                RuleRejection::DisabledByOption { feature: "has a constant", option: "constants" }
            }
            UserRule::Denial(_) if !options.conflicts => {
                RuleRejection::DisabledByOption { feature: "is a constraint", option: "conflicts" }
            }
            _ => return Ok(()),
        })
    }

    fn train(
        job: &TrainingJob,
        initial_model: Option<&Self>,
        observer: EpochObserver,
    ) -> Result<(Self, TrainingSummary), Error> {
        let (facts, names) = (job.graph.get_facts(), job.graph.get_entities());
        let validation: Vec<_> =
            job.validation.iter().filter_map(|&(fact, label)| label.then_some(fact)).collect();
        let index = Index::new(facts);
        let (candidates, stated_rules) =
            (Candidates::new(&index, job), list_stated_rules(job, &index));
        let options = PathOptions {
            schedule: job.options.override_schedule(PathOptions::default().schedule),
            guided: job.options.guidance != Guidance::None,
            has_denials: job.options.conflicts,
            selects_length: job.options.max_length.is_none(),
            requires_constants: job
                .user_rules
                .iter()
                .any(|(rule, _)| matches!(rule, UserRule::Constant(_))),
        };
        let create_graph =
            || KnownGraph::new(names.clone(), facts.iter(), stated_rules).map(Arc::new);
        let known_graph = job.options.constants.then(create_graph).transpose()?;
        let task = PathTask {
            initial_model: initial_model.map(Arc::as_ref),
            index: &index,
            known_graph: known_graph.as_ref(),
            relation_rules: &candidates.relation_rules,
            class_rules: &candidates.class_rules,
            counted_subjects: &candidates.counted_subjects,
            validation: &validation,
            seed: job.options.seed,
        };
        let (mut parts, history) = train_model(job.device, task, &options, observer)?;
        add_user_denials(&mut parts, job);
        let derive_facts = |model: &Self| Ok(derive_training_facts(model, job, &index));
        let model = Arc::new(PathModel::new(add_floors(
            Arc::new(PathModel::new(parts)?),
            job,
            &index,
            &candidates,
            derive_facts,
        )?)?);
        let guiding_rules =
            if options.guided { candidates.confident } else { job.list_user_shapes() };
        let thresholds = choose_thresholds(&model, job, facts, &validation)?;
        Ok((model, TrainingSummary { history, guiding_rules, thresholds }))
    }

    fn count_predicates(&self) -> PredicateCounts {
        self.get_predicate_counts()
    }

    /// The weight of a rule is its guaranteed score. With constants, only a floor can guarantee one.
    fn extract_rules(
        &self,
        vocabulary: &Vocabulary,
        options: &Options,
    ) -> Result<Vec<WeightedShape>, Error> {
        let (parts, mut shapes) = (self.get_parts(), Vec::new());
        let may_be_sound = |floor: f32| floor > 0.0 || parts.known_graph.is_none();
        for (head, id) in parts.relations.iter().zip(0..) {
            shapes.extend(
                head.rules
                    .iter()
                    .filter(|rule| may_be_sound(rule.floor))
                    .map(|rule| RuleShape::Path(RelationId(id), rule.body)),
            );
        }
        for (head, id) in parts.classes.iter().zip(0..) {
            shapes.extend(
                head.rules
                    .iter()
                    .filter(|rule| may_be_sound(rule.floor))
                    .map(|rule| RuleShape::Type(ClassId(id), rule.body)),
            );
        }
        let mut rules =
            SoundnessChecker { model: self, vocabulary }.compute_guaranteed_scores(&shapes)?;
        rules.retain(|&(shape, score)| score >= options.get_xi(shape.get_body_length()));
        Ok(rules)
    }

    fn extract_constant_rules(
        &self,
        vocabulary: &Vocabulary,
        options: &Options,
    ) -> Result<Vec<(Pattern, f64)>, Error> {
        let Some(graph) = self.get_known_graph() else { return Ok(Vec::new()) };
        let rules = self.get_parts().constant_floors.par_iter().map(|&(rule, _)| {
            let pattern = convert_constant_rule(rule, graph.get_names());
            let score = SoundnessChecker { model: self, vocabulary }
                .compute_guaranteed_score(&pattern, vocabulary)?;
            Ok((pattern, score))
        });
        let mut rules = rules.collect::<Result<Vec<_>, Error>>()?;
        rules.retain(|&(_, score)| score >= options.get_xi(1));
        Ok(rules)
    }

    fn extract_denial_rules(&self, vocabulary: &Vocabulary) -> Vec<Rule> {
        list_denial_rules(self.get_parts(), vocabulary)
    }

    fn get_known_graph(&self) -> Option<&KnownGraph> {
        self.get_parts().known_graph.as_deref()
    }

    fn is_head_constant(&self, name: &str) -> bool {
        let entity = self.get_known_graph().and_then(|graph| graph.find_entity(name));
        entity.is_some_and(|entity| self.get_head_constants().contains(entity.0))
    }

    fn list_head_constants(&self) -> Vec<&str> {
        let names = self.get_known_graph().map(KnownGraph::get_names);
        self.get_head_constants().iter().filter_map(|id| Some(names?.get_name(id))).collect()
    }

    fn remove_terms(&self, family: TermFamily) -> Result<Self, Error> {
        let mut parts = self.get_parts().clone();
        match family {
            TermFamily::Conflicts => {
                let relations = parts.relations.iter_mut().flat_map(|head| head.iter_weights_mut());
                relations
                    .chain(parts.classes.iter_mut().flat_map(|head| head.iter_weights_mut()))
                    .for_each(HeadWeights::remove_denials);
            }
            TermFamily::Constants => {
                parts.relations.iter_mut().for_each(|head| head.known = None);
                parts.classes.iter_mut().for_each(|head| head.known = None);
                (parts.known_graph, parts.constant_floors) = Default::default();
            }
        }
        Ok(Arc::new(PathModel::new(parts)?))
    }

    fn bind_index(&self, index: Index) -> Result<Box<dyn Scorer>, Error> {
        Ok(Box::new(self.bind_graph(index)))
    }
}
