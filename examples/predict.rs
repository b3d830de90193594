//! Train a model, print its best predictions, and give the reason for each.

use rgr::{Options, Training, read_graph};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let graph = read_graph([concat!(env!("CARGO_MANIFEST_DIR"), "/examples/europe.tsv")])?;
    let model = Training::new(&graph, Options::default()).run()?.model;
    let predictor = model.on(&graph)?;
    for prediction in predictor.infer(model.options().delta, Some(3))? {
        let why = predictor.explain(prediction.triple)?;
        println!("{} ({:.2})\n  {}", prediction.triple.join(" "), prediction.score, why.rule);
        why.facts.iter().for_each(|fact| println!("    {}", fact.join(" ")));
    }
    Ok(())
}
