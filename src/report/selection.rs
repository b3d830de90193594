//! Selects facts that differ in their relation, their entities and the shape of their rule.

use std::collections::HashMap;

use rayon::prelude::*;
use rgr_bridge::{Error, Explanation, Prediction, Predictor};
use rgr_rules::Rule;

/// The number of candidates that are explained in addition to the number of selected facts.
const EXTRA_CANDIDATE_COUNT: usize = 36;

/// Distinguishes symmetric and inverse rules, paths by length, rules with constants, and type rules.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RuleKind {
    atom_count: usize,
    variable_count: usize,
    has_constant: bool,
    has_class: bool,
}

impl RuleKind {
    /// Larger counts are capped, so that long rules are of one kind.
    const MAX_COUNT: usize = 4;

    fn from_rule(rule: &Rule) -> Self {
        let atoms = || rule.iter_positive_atoms().chain([&rule.head]);
        Self {
            atom_count: atoms().count().min(Self::MAX_COUNT),
            variable_count: rule.collect_variables().len().min(Self::MAX_COUNT),
            has_constant: atoms().flat_map(|atom| &atom.terms).any(|it| it.as_constant().is_some()),
            has_class: atoms().any(|atom| atom.terms.len() == 1),
        }
    }
}

/// Takes up to `count` of the sorted `predictions`, from each relation in turn. Adjacent facts of a
/// relation tend to share a rule, so those of the ranks 1, 2, 4, 8 and so on are taken first.
fn interleave_relations<'a>(predictions: &[Prediction<'a>], count: usize) -> Vec<Prediction<'a>> {
    let mut fact_counts = HashMap::<&str, usize>::new();
    let mut keys = Vec::from_iter(predictions.iter().enumerate().map(|(index, prediction)| {
        let fact_count = fact_counts.entry(prediction.triple[1]).or_default();
        *fact_count += 1;
        ((!fact_count.is_power_of_two(), *fact_count), index)
    }));
    if count < keys.len() {
        keys.select_nth_unstable(count);
        keys.truncate(count);
    }
    keys.sort_unstable_by_key(|&(_, index)| index);
    keys.into_iter().map(|(_, index)| predictions[index]).collect()
}

/// Explains `count` of the sorted `predictions`, and returns them in the same order.
///
/// Each step selects a fact of a least selected relation. Ties go to the fact whose entities and
/// whose kind of rule, by `get_rule`, were selected least often, and then to the earliest.
pub(super) fn explain_varied<'p>(
    predictor: &'p Predictor,
    predictions: &[Prediction],
    count: usize,
    get_rule: for<'e> fn(&'e Explanation) -> &'e Rule,
) -> Result<Vec<Explanation<'p>>, Error> {
    let candidate_count = count.saturating_add(count.min(1) * EXTRA_CANDIDATE_COUNT);
    let candidates = interleave_relations(predictions, candidate_count);
    let explanations = candidates.par_iter().map(|candidate| predictor.explain(candidate.triple));
    let explanations = explanations.collect::<Result<Vec<_>, _>>()?;
    let kinds = Vec::from_iter(explanations.iter().map(|it| RuleKind::from_rule(get_rule(it))));

    let mut is_selected = vec![count >= explanations.len(); explanations.len()];
    let mut name_counts = HashMap::<&str, usize>::new();
    let mut kind_counts = HashMap::<RuleKind, usize>::new();
    for _ in 0..count {
        let unselected = (0..explanations.len()).filter(|&index| !is_selected[index]);
        let Some(best) = unselected.min_by_key(|&index| {
            let [subject, relation, object] =
                explanations[index].triple.map(|name| *name_counts.get(name).unwrap_or(&0));
            (relation, subject + object + kind_counts.get(&kinds[index]).unwrap_or(&0))
        }) else {
            break;
        };
        is_selected[best] = true;
        *kind_counts.entry(kinds[best]).or_default() += 1;
        for name in explanations[best].triple {
            *name_counts.entry(name).or_default() += 1;
        }
    }
    let selected = explanations.into_iter().zip(is_selected);
    Ok(selected
        .filter_map(|(explanation, is_selected)| is_selected.then_some(explanation))
        .collect())
}
