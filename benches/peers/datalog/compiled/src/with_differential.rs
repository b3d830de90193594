//! The small workloads in hand-written differential-dataflow, with `Present` differences.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use differential_dataflow::VecCollection;
use differential_dataflow::difference::Present;
use differential_dataflow::input::Input;
use differential_dataflow::lattice::Lattice;
use differential_dataflow::operators::ThresholdTotal;
use differential_dataflow::operators::iterate::Variable;
use timely::order::{Product, TotalOrder};
use timely::progress::Timestamp;

use crate::run::{Digest, RunResult, read_facts};

type Pairs<'scope, T = ()> = VecCollection<'scope, T, (u32, u32), Present>;

fn deduplicate_pairs<T: Timestamp + Lattice + TotalOrder>(pairs: Pairs<T>) -> Pairs<T> {
    pairs.threshold_semigroup(|_, _, previous| previous.is_none().then_some(Present))
}

fn compute_closure(edges: Pairs) -> Pairs {
    let outer = edges.scope();
    outer.iterative::<u32, _, _>(|scope| {
        let (variable, reachable) = Variable::new(scope, Product::new((), 1));
        let edges = edges.enter(scope);
        let extended =
            Pairs::map(reachable, |(x, y)| (y, x)).join_map(edges.clone(), |_, &x, &z| (x, z));
        let all = deduplicate_pairs(extended.concat(edges));
        variable.set(all.clone());
        all.leave(outer)
    })
}

pub fn run_workload(workload: &str, directory: &Path) -> Option<RunResult> {
    let predicates: &[&str] = match workload {
        "closure" => &["above"],
        "triangles" => &["triangle"],
        "generations" => &["sibling", "cousin", "second_cousin"],
        _ => return None,
    };
    let pairs = read_facts::<2, (u32, u32)>(directory, "edge");
    let loaded = Instant::now();
    let results = timely::execute_directly(move |worker| {
        let results = Rc::new(RefCell::new(vec![Vec::new(); predicates.len()]));
        let collect_facts = |index: usize, facts: VecCollection<(), [u32; 3], Present>| {
            let results = results.clone();
            facts.inspect(move |&(fact, ..)| results.borrow_mut()[index].push(fact));
        };
        let mut input = worker.dataflow::<(), _, _>(|scope| {
            let (input, edges): (_, Pairs) = scope.new_collection();
            let children = || edges.clone().map(|(x, y)| (y, x));
            match predicates[0] {
                "above" => collect_facts(0, compute_closure(edges).map(|(x, y)| [x, y, 0])),
                "triangle" => {
                    let paths = children().join_map(edges.clone(), |&y, &x, &z| ((x, z), y));
                    collect_facts(0, paths.semijoin(edges).map(|((x, z), y)| [x, y, z]));
                }
                _ => {
                    let children = children().arrange_by_key();
                    let pair_if_distinct = |_: &u32, &x: &u32, &y: &u32| (x != y).then_some((x, y));
                    let mut pairs = deduplicate_pairs(
                        children.clone().join_core(children.clone(), pair_if_distinct),
                    );
                    for index in 0..predicates.len() {
                        collect_facts(index, pairs.clone().map(|(x, y)| [x, y, 0]));
                        if index + 1 < predicates.len() {
                            let partial =
                                pairs.join_core(children.clone(), |_, &q, &x| Some((q, x)));
                            pairs = deduplicate_pairs(
                                partial.join_core(children.clone(), |_, &x, &y| Some((x, y))),
                            );
                        }
                    }
                }
            }
            input
        });
        pairs.into_iter().for_each(|pair| input.update(pair, Present));
        drop(input);
        while worker.step() {}
        results.take()
    });
    let (finished, mut digest) = (Instant::now(), Digest::default());
    for (predicate, facts) in predicates.iter().zip(results) {
        match workload {
            "triangles" => digest.add_facts(predicate, facts.into_iter()),
            _ => digest.add_facts(predicate, facts.into_iter().map(|[x, y, _]| [x, y])),
        }
    }
    Some(RunResult { loaded, finished, digest })
}
