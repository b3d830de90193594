//! A session's memory use under continuous updates. It is the only test of its binary, so that no
//! other test's allocations are counted.

use std::alloc::System;

use rgr_engine::{Options, Session, Transaction};
use rgr_rules::parse_rules;

#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, usize::MAX);

#[test]
fn memory_is_bounded_while_names_predicates_and_rules_change() {
    let options = Options { threads: 2, measure: true, ..Options::default() };
    let mut session = Session::new(&options).unwrap();
    let program = "above(X, Y) :- edge(X, Y). above(X, Z) :- above(X, Y), edge(Y, Z).
        top(Y) :- edge(_, Y), not edge(Y, _). below(Y, count(X)) :- above(X, Y).";
    session.commit(Transaction::new().insert_rules(parse_rules(program).unwrap())).unwrap();
    let edge = |n: u32| [format!("entity {n}"), format!("entity {}", n / 4 * 4 + 4)];
    let rule = |n: u32| {
        format!("seen{n}(X) :- above(X, \"entity {n}\"), not gone{n}(X, _).").parse().unwrap()
    };
    let medians = [0..1000, 1000..4000].map(|steps| {
        let sizes = steps.map(|n| {
            let mut transaction = Transaction::new();
            transaction.insert_fact("edge", edge(n + 16)).remove_fact("edge", edge(n));
            session.commit(transaction.insert_rule(rule(n + 4)).remove_rule(rule(n))).unwrap();
            ALLOCATOR.allocated()
        });
        let mut sizes: Vec<usize> = sizes.collect();
        sizes.sort_unstable();
        sizes[sizes.len() / 2]
    });
    assert_eq!((session.get_given_count(), session.iter_rules().len()), (16, 8));
    // The medians are about 2,000 steps apart, so a leak of 25 bytes per step fails the test.
    assert!(medians[1] < medians[0] + 50_000, "{medians:?}");
    check_computed_names_are_freed();
}

/// Each transaction replaces 100 prices, and so computes 100 new decimals.
fn check_computed_names_are_freed() {
    let mut session = Session::new(&Options { threads: 1, ..Options::default() }).unwrap();
    let rules = parse_rules("gross(P * 1.19) :- price(P).").unwrap();
    session.commit(Transaction::new().insert_rules(rules)).unwrap();
    let peaks = [0..150, 150..600].map(|steps| {
        let sizes = steps.map(|step| {
            let mut transaction = Transaction::new();
            for price in 100 * step..100 * (step + 1) {
                transaction.remove_fact("price", [price.to_string()]);
                transaction.insert_fact("price", [(price + 100).to_string()]);
            }
            assert_eq!(session.commit(&transaction).unwrap().added().count(), 100);
            ALLOCATOR.allocated()
        });
        sizes.max().unwrap()
    });
    assert_eq!(session.get_derived_count(), 100);
    // Keeping all 45,000 later names would take more than 1 MB.
    assert!(peaks[1] < peaks[0] + 400_000, "{peaks:?}");
}
