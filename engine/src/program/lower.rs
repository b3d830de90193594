//! Lowering of a rule to a clause, with the safety and size checks.

use rgr_rules::{Aggregate, Atom, Comparison, Literal, Rule, Term};

use super::aggregate::{Fold, Folds};
use super::clause::{
    BodyAtom, Clause, Condition, Expression, Head, HeadKind, Operand, Purpose, VariableSet, to_mask,
};
use super::storage::StoredAtom;
use crate::error::{RuleErrorKind, RuleResult, check_limit};
use crate::symbols::Symbols;
use crate::value::MAX_ARITY;

const MAX_BODY_ATOMS: usize = 64;
const MAX_COMPARISONS: usize = 1024;
/// Each `_` and each computed argument counts as a variable.
const MAX_VARIABLES: usize = 120;

/// The head's arguments, if `rule` has no body and its head is ground.
pub fn get_ground_arguments(rule: &Rule) -> Option<Vec<&str>> {
    rule.body.is_empty().then(|| rule.head.terms.iter().map(Term::as_constant).collect())?
}

pub fn lower_rule(rule: &Rule, symbols: &mut Symbols) -> RuleResult<Clause> {
    let atom_count = rule.body.iter().filter_map(Literal::as_atom).count();
    check_limit(atom_count, MAX_BODY_ATOMS, "atoms in a rule's body")?;
    check_limit(rule.body.len() - atom_count, MAX_COMPARISONS, "comparisons in a rule")?;
    let conditions = Vec::with_capacity(rule.body.len() - atom_count);
    let mut lowering = Lowering { symbols, variables: Vec::new(), conditions };
    let mut folds = Folds::default();
    let head = lowering.lower_atom(&rule.head, false, Some(&mut folds))?;
    let mut body = Vec::with_capacity(atom_count);
    for literal in &rule.body {
        match literal {
            Literal::Positive(atom) => body.push(lowering.lower_atom(atom, false, None)?),
            Literal::Negative(atom) => body.push(lowering.lower_atom(atom, true, None)?),
            Literal::Compare(left, comparison, right) => {
                let left = lowering.lower_expression(left)?;
                let right = lowering.lower_expression(right)?;
                lowering.conditions.push(Condition::new(left, *comparison, right));
            }
        }
    }
    let Lowering { variables, conditions, .. } = lowering;
    let numbered = || variables.iter().zip(0..);
    let wildcards = numbered().filter(|(term, _)| is_wildcard(term, rule));
    let has_aggregate = folds.iter().any(Option::is_some);
    let kind = if has_aggregate { HeadKind::Aggregate(folds) } else { HeadKind::Derive };
    let mut clause = Clause {
        head: Head { predicate: head.predicate, terms: head.terms, kind },
        body,
        conditions,
        variable_count: variables.len() as u8,
        wildcards: wildcards.fold(0, |all, (_, variable)| all | to_mask(variable)),
    };
    let summed = clause.head.terms.iter().zip(folds).filter(|&(_, fold)| fold == Some(Fold::Sum));
    let summed = summed.fold(0, |all, (term, _)| all | term.get_variables());
    let joined = clause.get_positive_variables();
    mark_equations(&mut clause.conditions, summed, Purpose::SumTerm);
    mark_equations(&mut clause.conditions, joined, Purpose::Lookup);
    let safe = find_safe_variables(&clause);
    // A computed argument is unsafe only through one of its variables, so the error names that.
    let mut plain = numbered().filter(|(term, _)| !matches!(term, Term::Arithmetic(..)));
    match plain.find(|&(_, variable)| safe & to_mask(variable) == 0) {
        Some((term, _)) => Err(RuleErrorKind::UnsafeVariable(term.to_string())),
        None => Ok(clause),
    }
}

/// Whether `term` is `_`, or a variable `_Name` that occurs once in `rule`.
fn is_wildcard(term: &Term, rule: &Rule) -> bool {
    if !matches!(term, Term::Variable(name) if name.starts_with('_')) {
        return *term == Term::Wildcard;
    }
    let mut occurrence_count = 0;
    for argument in rule.head.terms.iter().chain(rule.body.iter().flat_map(Literal::iter_terms)) {
        argument.visit_terms(&mut |subterm| occurrence_count += usize::from(subterm == term));
    }
    occurrence_count == 1
}

/// Sets `purpose` on each equation whose result reaches one of the variables `targets`.
fn mark_equations(conditions: &mut [Condition], mut targets: VariableSet, purpose: Purpose) {
    let mut previous = 0;
    while std::mem::replace(&mut previous, targets) != targets {
        for condition in &mut *conditions {
            let sides = [&condition.left, &condition.right].map(Expression::as_variable);
            let has_target = sides.into_iter().flatten().any(|it| targets & to_mask(it) != 0);
            if condition.comparison == Comparison::Equal && has_target {
                condition.purpose = purpose;
                targets |= condition.get_variables();
            }
        }
    }
}

fn find_safe_variables(clause: &Clause) -> VariableSet {
    let mut safe = clause.body.iter().fold(0, |safe, atom| {
        safe | atom.get_variables() & if atom.negated { clause.wildcards } else { !0 }
    });
    while let Some((variable, _)) = clause.conditions.iter().find_map(|c| c.find_assignment(safe)) {
        safe |= to_mask(variable);
    }
    safe
}

struct Lowering<'a> {
    symbols: &'a mut Symbols,
    /// The source term of each variable.
    variables: Vec<&'a Term>,
    conditions: Vec<Condition>,
}

impl<'a> Lowering<'a> {
    /// Only a head has `folds`.
    fn lower_atom(
        &mut self,
        atom: &'a Atom,
        negated: bool,
        mut folds: Option<&mut Folds>,
    ) -> RuleResult<BodyAtom> {
        check_limit(atom.terms.len(), MAX_ARITY, "arguments in an atom")?;
        let object = atom.terms.get(1).and_then(Term::as_constant);
        let StoredAtom { predicate: name, kept_count, class } =
            StoredAtom::new(self.symbols.encoding, &atom.predicate, atom.terms.len(), object);
        let mut terms = Vec::with_capacity(kept_count + class.iter().len());
        for (column, term) in atom.terms[..kept_count].iter().enumerate() {
            terms.push(match (term, &mut folds) {
                (Term::Aggregate(Aggregate::Count, inner), Some(folds))
                    if **inner == Term::Wildcard =>
                {
                    folds[column] = Some(Fold::CountMatches);
                    Operand::Constant(self.symbols.intern_name("1"))
                }
                (Term::Aggregate(aggregate, inner), Some(folds)) => {
                    folds[column] = Some(match aggregate {
                        Aggregate::Count => Fold::CountDistinct,
                        Aggregate::Sum => Fold::Sum,
                        Aggregate::Min => Fold::Min,
                        Aggregate::Max => Fold::Max,
                    });
                    self.lower_operand(inner)?
                }
                _ => self.lower_operand(term)?,
            });
        }
        terms.extend(class.map(|class| Operand::Constant(self.symbols.intern_name(class))));
        let predicate = self.symbols.intern_predicate(name, terms.len());
        Ok(BodyAtom { predicate, terms, negated, given: false })
    }

    fn lower_operand(&mut self, term: &'a Term) -> RuleResult<Operand> {
        match term {
            Term::Constant(name) => Ok(Operand::Constant(self.symbols.intern_name(name))),
            Term::Aggregate(aggregate, _) => {
                Err(RuleErrorKind::InvalidAggregate(aggregate.as_str()))
            }
            Term::Variable(_) => match self.variables.iter().position(|&other| other == term) {
                Some(variable) => Ok(Operand::Variable(variable as u8)),
                None => self.add_variable(term),
            },
            Term::Wildcard => self.add_variable(term),
            Term::Arithmetic(..) => {
                let (right, result) = (self.lower_expression(term)?, self.add_variable(term)?);
                let left = Expression::Operand(result);
                self.conditions.push(Condition::new(left, Comparison::Equal, right));
                Ok(result)
            }
        }
    }

    fn add_variable(&mut self, term: &'a Term) -> RuleResult<Operand> {
        self.variables.push(term);
        check_limit(self.variables.len(), MAX_VARIABLES, "variables in a rule")?;
        Ok(Operand::Variable(self.variables.len() as u8 - 1))
    }

    fn lower_expression(&mut self, term: &'a Term) -> RuleResult<Expression> {
        match term {
            Term::Arithmetic(left, operator, right) => {
                let (left, right) = (self.lower_expression(left)?, self.lower_expression(right)?);
                Ok(Expression::Binary(left.into(), *operator, right.into()))
            }
            Term::Wildcard => Err(RuleErrorKind::UnsafeVariable(term.to_string())),
            _ => self.lower_operand(term).map(Expression::Operand),
        }
    }
}
