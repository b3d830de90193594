//! Fact lookup and pattern queries.

use rgr_graph::is_type;
use rgr_rules::{Atom, Term};

use super::changes::Status;
use super::edits::find_fact;
use super::state::Session;
use crate::instances::BackwardPlan;
use crate::program::{BodyAtom, Clause, Head, HeadKind, Operand, StoredAtom};
use crate::symbols::Symbols;
use crate::tuple::Tuple;
use crate::value::{MAX_ARITY, Value};

impl Session {
    /// The status of a fact of any arity.
    pub fn status(&self, predicate: &str, arguments: &[&str]) -> Status {
        let fact = find_fact(&self.program.read().symbols, self.storage, predicate, arguments);
        Status::from_round(fact.and_then(|fact| self.backend.find_round(&fact)))
    }

    /// The sorted facts, given or derived, that match an atom of constants, variables and `_`. If
    /// `pattern` has a constant, only the index entries of that constant are read.
    pub fn query(&self, pattern: &Atom) -> Vec<Atom> {
        let symbols = &self.program.read().symbols;
        let mut found = match &pattern.terms[..] {
            [member, class @ (Term::Variable(_) | Term::Wildcard)]
                if is_type(&pattern.predicate) && !symbols.encoding.reified_types =>
            {
                let is_class = |&&id: &&Value| symbols.get_arity(id) == 1 && !symbols.is_hidden(id);
                let match_class = |&predicate: &Value| {
                    let name = symbols.get_predicate_name(predicate);
                    let repeated = member == class && *class != Term::Wildcard;
                    let member = if repeated { Term::new_constant(name) } else { member.clone() };
                    self.find_matches(&Atom::new(name, [member]), symbols)
                };
                self.counts.keys().filter(is_class).filter_map(match_class).flatten().collect()
            }
            _ => self.find_matches(pattern, symbols).unwrap_or_default(),
        };
        found.sort();
        found
    }

    fn find_matches(&self, pattern: &Atom, symbols: &Symbols) -> Option<Vec<Atom>> {
        let Atom { predicate, terms } = pattern;
        let object = terms.get(1).and_then(Term::as_constant);
        let StoredAtom { predicate: name, kept_count, class } =
            StoredAtom::new(symbols.encoding, predicate, terms.len(), object);
        let mut variables = Vec::new();
        let operands = terms[..kept_count].iter().map(|term| match term {
            Term::Constant(name) => symbols.find_name(name).map(Operand::Constant),
            Term::Variable(_) | Term::Wildcard => {
                let number =
                    variables.iter().position(|&other| other == term && *term != Term::Wildcard);
                variables.extend(number.is_none().then_some(term));
                Some(Operand::Variable(number.unwrap_or(variables.len() - 1) as u8))
            }
            _ => None,
        });
        let class = class.map(|class| symbols.find_name(class).map(Operand::Constant));
        let terms: Vec<Operand> =
            (kept_count <= MAX_ARITY).then(|| operands.chain(class).collect::<Option<_>>())??;
        let predicate =
            symbols.find_predicate(name, terms.len()).filter(|&p| self.get_count(p) > 0)?;
        let clause = Clause {
            head: Head { predicate, terms: Vec::new(), kind: HeadKind::Derive },
            body: vec![BodyAtom { predicate, terms, negated: false, given: false }],
            conditions: Vec::new(),
            variable_count: variables.len() as u8,
            wildcards: 0,
        };
        let instances =
            self.backend.find_instances(&BackwardPlan::new(&clause, &|_| 0), &[], symbols);
        let facts = instances.iter().map(|instance| clause.body[0].to_fact(&instance.values));
        Some(facts.map(|fact| Tuple::new(symbols, &fact).to_atom()).collect())
    }
}
