//! Rules as clauses: `head :- body` is the disjunction of the head and the negated body literals.

use rgr_graph::Names;
use rgr_rules::{Atom, Literal, Rule, RuleFile, SourceError, Term};

use super::clause::{Arguments, Clause, ClauseError, ClauseLiteral, ClauseWeight, Knowledge};

pub(super) fn convert_rules(file: &RuleFile) -> Result<Knowledge, SourceError> {
    let clauses = file.get_rules().iter().enumerate().map(|(index, rule)| {
        convert_rule(rule).map_err(|cause| {
            let token =
                if let ClauseError::InvalidTerms(name) = &cause { Some(&**name) } else { None };
            file.error_at(index, token, format!("as a clause, this rule {cause}"))
        })
    });
    let clauses = clauses.collect::<Result<Vec<_>, _>>()?;
    let [unary, binary] = [false, true].map(|is_binary| {
        let literals = clauses.iter().flat_map(|clause| &clause.literals);
        let literals = literals.filter(|literal| literal.arguments.is_binary() == is_binary);
        Names::from_iter(literals.map(|l| &l.predicate)).iter().map(String::from).collect()
    });
    Ok(Knowledge { unary, binary, clauses })
}

fn convert_rule(rule: &Rule) -> Result<Clause, ClauseError> {
    let body = rule.body.iter().map(|literal| match literal {
        Literal::Positive(atom) => Ok((atom, true)),
        Literal::Negative(atom) => Ok((atom, false)),
        Literal::Compare(..) => Err(ClauseError::Comparison),
    });
    let atoms: Vec<_> = body.chain([Ok((&rule.head, false))]).collect::<Result<_, _>>()?;
    // The terms of the first binary atom are x and y.
    let binary_atom = atoms.iter().map(|&(atom, _)| atom).find(|atom| atom.terms.len() == 2);
    let variables = &binary_atom.unwrap_or(&rule.head).terms;
    let find_variable = |term: &Term| {
        variables.iter().position(|other| other == term && matches!(term, Term::Variable(_)))
    };
    let literals = atoms.iter().map(|&(Atom { predicate, terms }, negated)| {
        let arguments = match terms.iter().map(find_variable).collect::<Vec<_>>()[..] {
            [Some(0)] => Arguments::X,
            [Some(1)] => Arguments::Y,
            [Some(0), Some(1)] => Arguments::XY,
            [Some(1), Some(0)] => Arguments::YX,
            _ => return Err(ClauseError::InvalidTerms(predicate.clone())),
        };
        Ok(ClauseLiteral { negated, predicate: predicate.clone(), arguments })
    });
    let weight =
        rule.weight.map_or(ClauseWeight::Learned, |value| ClauseWeight::Fixed(value as f32));
    let clause = Clause { weight, literals: literals.collect::<Result<_, _>>()? };
    clause.validate().map(|()| clause)
}
