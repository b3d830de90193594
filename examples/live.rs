//! Feed facts to a reasoner, and print what is derived, predicted and withdrawn after each.

use rgr::{Options, Reasoner, Training, Transaction, parse_rules, read_graph};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let graph = read_graph([concat!(env!("CARGO_MANIFEST_DIR"), "/examples/europe.tsv")])?;
    let rules = parse_rules("upper_level(C, N) :- in_region(C, R), region_of(R, N).")?;
    let mut reasoner = Reasoner::new(&graph, &rules, &Default::default())?;
    reasoner.set_model(&Training::new(&graph, Options::default()).run()?.model)?;

    let (place, class) = (["Lucca", "in_region", "Tuscany"], ["Lucca", "rdf:type", "City"]);
    let mut feed = [(); 3].map(|()| Transaction::new());
    feed[0].insert(place);
    feed[1].insert(class);
    feed[2].remove(place).remove(class);
    for transaction in &feed {
        let update = reasoner.commit(transaction)?;
        println!("epoch {}, sound: {}", update.epoch, reasoner.is_sound() == Some(true));
        update.changes.added().for_each(|fact| println!("  derived    {fact}"));
        update.changes.removed().for_each(|fact| println!("  withdrawn  {fact}"));
        for (fact, score) in &update.predictions.predicted {
            println!("  predicted  {} ({score:.2})", fact.join(" "));
        }
        update
            .predictions
            .retracted
            .iter()
            .for_each(|fact| println!("  retracted  {}", fact.join(" ")));
    }
    Ok(())
}
