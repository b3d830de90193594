//! Datalog alone: give facts and rules, change them, and ask why.

use rgr::datalog::{Options, Session, Transaction};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rules = rgr::rules::parse_rules(
        "ancestor(X, Y) :- parent(X, Y).
         ancestor(X, Z) :- ancestor(X, Y), parent(Y, Z).",
    )?;
    let mut session = Session::new(&Options::default())?;
    session.commit(Transaction::new().insert_rules(rules).insert(["ann", "parent", "bob"]))?;

    let changes = session.commit(Transaction::new().insert(["bob", "parent", "cy"]))?;
    changes.added().for_each(|fact| println!("+ {fact}"));
    print!("{}", session.why("ancestor", &["ann", "cy"]).ok_or("no proof")?);

    let changes = session.commit(Transaction::new().remove(["ann", "parent", "bob"]))?;
    changes.removed().for_each(|fact| println!("- {fact}"));
    Ok(())
}
