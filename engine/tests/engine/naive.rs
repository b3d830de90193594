//! A naive Datalog evaluator on strings. It shares only the syntax tree with the engine.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use rgr_engine::Measures;
use rgr_rules::{Aggregate, Atom, Comparison, Literal, Rule, Term};

use crate::naive_values::{FAULT, apply_operator, compare_totally, compare_values, sum_names};

/// A predicate and its arguments. A type is `("rdf:type", [member, class])`.
pub type Fact = (String, Vec<String>);
pub type Facts = BTreeSet<Fact>;
pub type Assignment = BTreeMap<String, String>;

/// The values of the variables, and the facts that the positive atoms match.
pub type Match = (Assignment, Vec<Fact>);

fn normalize_atom(atom: &Atom) -> Atom {
    match &atom.terms[..] {
        [member] => Atom::new("rdf:type", [member.clone(), Term::new_constant(&atom.predicate)]),
        _ => atom.clone(),
    }
}

pub fn to_fact(atom: &Atom) -> Fact {
    ground_atom(atom, &Assignment::new()).unwrap()
}

fn ground_atom(atom: &Atom, assignment: &Assignment) -> Option<Fact> {
    let Atom { predicate, terms } = normalize_atom(atom);
    Some((
        predicate,
        terms.iter().map(|term| evaluate_term(term, assignment)).collect::<Option<_>>()?,
    ))
}

fn evaluate_term(term: &Term, assignment: &Assignment) -> Option<String> {
    match term {
        Term::Constant(name) => Some(name.clone()),
        Term::Variable(name) => assignment.get(name).cloned(),
        Term::Arithmetic(left, operator, right) => {
            let [left, right] = [left, right].map(|side| evaluate_term(side, assignment));
            apply_operator(&left?, *operator, &right?)
        }
        Term::Aggregate(_, argument) if **argument != Term::Wildcard => {
            evaluate_term(argument, assignment)
        }
        Term::Aggregate(..) => Some(String::new()),
        Term::Wildcard => None,
    }
}

/// The fact that replaces the conclusion of a match or a group with a fault.
pub fn create_fault() -> Fact {
    (FAULT.into(), Vec::new())
}

fn test_comparison(left: &str, comparison: Comparison, right: &str) -> bool {
    match comparison {
        _ if left == FAULT || right == FAULT => true,
        Comparison::Equal => left == right,
        Comparison::NotEqual => left != right,
        Comparison::Less => compare_values(left, right).is_some_and(Ordering::is_lt),
        Comparison::LessOrEqual => compare_values(left, right).is_some_and(Ordering::is_le),
        Comparison::Greater => compare_values(left, right).is_some_and(Ordering::is_gt),
        Comparison::GreaterOrEqual => compare_values(left, right).is_some_and(Ordering::is_ge),
        Comparison::Precedes => compare_totally(left, right).is_lt(),
        Comparison::PrecedesOrEqual => compare_totally(left, right).is_le(),
        Comparison::Follows => compare_totally(left, right).is_gt(),
        Comparison::FollowsOrEqual => compare_totally(left, right).is_ge(),
    }
}

fn unify_atom(atom: &Atom, fact: &Fact, assignment: &Assignment) -> Option<Assignment> {
    if atom.predicate != fact.0 || atom.terms.len() != fact.1.len() {
        return None;
    }
    let mut assignment = assignment.clone();
    let unifies = atom.terms.iter().zip(&fact.1).all(|(term, name)| match term {
        Term::Wildcard => true,
        Term::Variable(v) => assignment.entry(v.clone()).or_insert_with(|| name.clone()) == name,
        _ => evaluate_term(term, &assignment).as_ref() == Some(name),
    });
    unifies.then_some(assignment)
}

/// All matches of a body that can be evaluated left to right. Negated atoms read `closure`.
pub fn find_matches(rule: &Rule, facts: &Facts, closure: &Facts) -> Vec<Match> {
    let mut found = vec![Match::default()];
    for literal in &rule.body {
        match literal {
            Literal::Positive(atom) => {
                let atom = &normalize_atom(atom);
                let extended = found.iter().flat_map(|(assignment, premises)| {
                    facts.iter().filter_map(move |fact| {
                        let assignment = unify_atom(atom, fact, assignment)?;
                        Some((assignment, [&premises[..], std::slice::from_ref(fact)].concat()))
                    })
                });
                found = extended.collect();
            }
            Literal::Negative(atom) => {
                let atom = normalize_atom(atom);
                found.retain(|(bound, _)| {
                    closure.iter().all(|f| unify_atom(&atom, f, bound).is_none())
                });
            }
            Literal::Compare(left, comparison, right) => found.retain_mut(|(assignment, _)| {
                let Some(right) = evaluate_term(right, assignment) else { return false };
                if let (Term::Variable(name), Comparison::Equal) = (left, comparison) {
                    assignment.entry(name.clone()).or_insert_with(|| right.clone());
                }
                evaluate_term(left, assignment)
                    .is_some_and(|left| test_comparison(&left, *comparison, &right))
            }),
        }
    }
    found
}

pub fn has_aggregate(rule: &Rule) -> bool {
    rule.head.terms.iter().any(|term| matches!(term, Term::Aggregate(..)))
}

/// Each conclusion with its premises. Those of an aggregate are all the facts of its group.
pub fn find_inferences(rule: &Rule, facts: &Facts, closure: &Facts) -> Vec<(Fact, Vec<Fact>)> {
    let found = find_matches(rule, facts, closure);
    if found.iter().any(|(assignment, _)| assignment.values().any(|name| name == FAULT)) {
        return vec![(create_fault(), Vec::new())];
    }
    let found = found.into_iter().filter_map(|(assignment, premises)| {
        Some((ground_atom(&rule.head, &assignment)?, premises))
    });
    if !has_aggregate(rule) {
        return found.collect();
    }
    let terms = normalize_atom(&rule.head).terms;
    let mut groups = BTreeMap::<Vec<String>, Vec<_>>::new();
    for (head, premises) in found {
        let plain = terms.iter().zip(&head.1).filter(|(t, _)| !matches!(t, Term::Aggregate(..)));
        let key = plain.map(|(_, name)| name.clone()).collect();
        groups.entry(key).or_default().push((head, premises));
    }
    let aggregate_group = |group: Vec<(Fact, Vec<Fact>)>| {
        let mut head = group[0].0.clone();
        for (column, term) in terms.iter().enumerate() {
            let Term::Aggregate(aggregate, argument) = term else { continue };
            let mut values: Vec<&String> = group.iter().map(|(head, _)| &head.1[column]).collect();
            values.sort_by(|a, b| compare_totally(a, b));
            head.1[column] = match aggregate {
                Aggregate::Count if **argument == Term::Wildcard => values.len().to_string(),
                Aggregate::Count => BTreeSet::from_iter(values).len().to_string(),
                Aggregate::Sum => sum_names(&values),
                Aggregate::Min => values[0].clone(),
                Aggregate::Max => values[values.len() - 1].clone(),
            };
        }
        let premises: Facts = group.into_iter().flat_map(|(_, premises)| premises).collect();
        let has_fault = head.1.iter().any(|name| name == FAULT);
        (if has_fault { create_fault() } else { head }, premises.into_iter().collect())
    };
    groups.into_values().map(aggregate_group).collect()
}

pub fn apply_rule(rule: &Rule, facts: &Facts) -> Facts {
    find_inferences(rule, facts, facts).into_iter().map(|(head, _)| head).collect()
}

/// Whether one application of `rule` to `facts` has a fault.
pub fn has_fault(rule: &Rule, facts: &Facts) -> bool {
    apply_rule(rule, facts).contains(&create_fault())
}

/// Stratifies by raising each head above the predicates that it negates, up to a fixpoint.
fn assign_strata(rules: &[Rule]) -> Option<Vec<usize>> {
    let mut strata = BTreeMap::<&str, usize>::new();
    for _ in 0..(rules.len() + 1).pow(2) {
        let before = strata.clone();
        for rule in rules {
            for literal in &rule.body {
                let (atom, strict) = match literal {
                    Literal::Positive(atom) => (atom, has_aggregate(rule)),
                    Literal::Negative(atom) => (atom, true),
                    Literal::Compare(..) => continue,
                };
                let minimum = *strata.entry(&atom.predicate).or_default() + usize::from(strict);
                let head = strata.entry(&rule.head.predicate).or_default();
                *head = minimum.max(*head);
            }
        }
        if strata == before {
            return Some(
                rules.iter().map(|r| *strata.get(&*r.head.predicate).unwrap_or(&0)).collect(),
            );
        }
    }
    None
}

/// The given and derived facts, or `None` if the rules cannot be stratified.
pub fn compute_closure(rules: &[Rule], given: &Facts) -> Option<Facts> {
    let (strata, mut facts) = (assign_strata(rules)?, given.clone());
    for stratum in BTreeSet::from_iter(&strata) {
        let iter_stratum =
            || rules.iter().zip(&strata).filter(|&(_, s)| s == stratum).map(|(rule, _)| rule);
        let mut size = None;
        while size.replace(facts.len()) != Some(facts.len()) {
            iter_stratum().for_each(|rule| facts.extend(apply_rule(rule, &facts)));
        }
    }
    Some(facts)
}

pub fn compute_measures(rule: &Rule, given: &Facts) -> Measures {
    let pattern = Atom::new(&rule.head.predicate, rule.head.terms.iter().map(|_| Term::Wildcard));
    let heads = given
        .iter()
        .filter(|f| unify_atom(&normalize_atom(&pattern), f, &Assignment::new()).is_some());
    let heads: Vec<&Fact> = heads.collect();
    let derived = apply_rule(rule, given);
    let mut pca_body_size = derived.len();
    let Atom { predicate, terms } = normalize_atom(&rule.head);
    if let [subject, object] = &terms[..] {
        let relation = || given.iter().filter(|fact| fact.0 == predicate);
        let [subjects, objects] = [0, 1].map(|c| BTreeSet::from_iter(relation().map(|f| &f.1[c])));
        let is_by_subject = match [subject, object].map(|term| term.as_constant().is_some()) {
            _ if rule.head.terms.len() == 1 => true,
            [false, true] => true,
            [true, false] => false,
            _ => subjects.len() >= objects.len(),
        };
        let (column, bound) = if is_by_subject { (0, subjects) } else { (1, objects) };
        pca_body_size = derived.iter().filter(|fact| bound.contains(&fact.1[column])).count();
    }
    Measures {
        body_size: derived.len() as u64,
        support: derived.intersection(given).count() as u64,
        pca_body_size: pca_body_size as u64,
        head_size: heads.len() as u64,
    }
}
