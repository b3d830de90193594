//! Puts clause enhancers on the outputs of an outside model, and learns their weights.

use rgr::kenn::ndarray::array;
use rgr::kenn::{Cpu, Enhancer, Preactivations, Prediction, parse_knowledge};

const KNOWLEDGE: &str = "\
Smoker,Cancer
Friends

_:nSmoker(x),Cancer(x)
>
_:nFriends(x.y),nSmoker(x),Smoker(y)
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let knowledge = parse_knowledge("smokers", KNOWLEDGE)?;
    let mut enhancer = Enhancer::new(Cpu, knowledge, 3, &[[0, 1], [0, 2]], 2, None)?;
    // The outside model is sure that 0 smokes and is a friend of 1, and doubts all the rest.
    let outside = Preactivations {
        unary: array![[6.0, -0.5], [-0.5, -0.5], [-2.0, -2.0]],
        binary: array![[6.0], [-3.0]],
    };
    let truth = array![[1.0, 1.0], [1.0, 1.0], [0.0, 0.0]];
    for _ in 0..100 {
        let enhanced = enhancer.forward(&outside)?;
        // The gradient of the binary cross-entropy. `gradients.input` would train the outside model.
        let unary = enhanced.unary.mapv(Prediction::probability) - &truth;
        let gradients =
            enhancer.backward(&Preactivations { unary, binary: enhanced.binary * 0.0 })?;
        enhancer.step(&gradients, 0.05)?;
    }
    let enhanced = enhancer.forward(&outside)?;
    println!("weights by layer and clause\n{:.2}", enhancer.weights());
    println!("Smoker and Cancer\n{:.2}", enhanced.unary.mapv(Prediction::probability));
    println!("Friends\n{:.2}", enhanced.binary.mapv(Prediction::probability));
    Ok(())
}
