//! The premises of one application of a rule.

use rgr_graph::{Graph, Triple};
use rgr_rules::{Atom, Rule};

use super::input::{BatchInput, GivenFacts};
use crate::error::Result;
use crate::instances::{BackwardPlan, Instance};
use crate::join::{GivenIndex, Indexes};
use crate::program::BodyAtom;
use crate::row::{Row, with_row_type};
use crate::tuple::Tuple;
use crate::value::{Value, get_predicate_index};

/// Facts of the graph that match the positive atoms of the rule's body, in their order, such that
/// the head is `fact`. `None` if one application of the rule does not derive it.
///
/// Each call scans the graph. A rule with an aggregate has no single witness.
pub fn witness(rule: &Rule, graph: &Graph, fact: Triple) -> Result<Option<Vec<[String; 3]>>> {
    let [subject, relation, object] = fact;
    let goal = Rule::new(Atom::from_constants(relation, [subject, object]), [] as [Atom; 0]);
    let rules = [rule.clone(), goal];
    let mut input = BatchInput::new(&rules, graph)?;
    let goal = input.clauses.swap_remove(1).head;
    let clause = &input.clauses[0];
    if goal.predicate != clause.head.predicate || clause.is_aggregate() {
        return Ok(None);
    }
    let arguments: Vec<Value> = goal.terms.iter().filter_map(|term| term.as_constant()).collect();
    let instances = with_row_type!(input.width, R => find_instances::<R>(&input, &arguments));
    Ok(instances.first().map(|instance| {
        let triple = |atom: &BodyAtom| {
            let values = atom.to_fact(&instance.values);
            Tuple::new(&input.symbols, &values).to_triple().map(|names| names.map(String::from))
        };
        clause.iter_positive().filter_map(triple).collect()
    }))
}

fn find_instances<R: Row>(input: &BatchInput, arguments: &[Value]) -> Vec<Instance> {
    let GivenFacts { facts, sizes } = input.collect_given::<R>();
    let get_size = |predicate| sizes[get_predicate_index(predicate)];
    let backward = BackwardPlan::new(&input.clauses[0], &get_size);
    let columns = backward.plan.collect_indexed_columns(sizes.len(), false);
    let given = GivenIndex::new(&facts, &columns, input.symbols.get_name_count());
    backward.find_instances(arguments, &input.symbols, Indexes { given: &given, batches: &[] })
}
