//! Any model file is rejected, or gives a model that runs.
#![no_main]

use rgr::graph::TYPE;
use rgr::{Graph, Model};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The length and the checksum are corrected, so that a mutation reaches the decoder.
    let mut bytes = bytes.to_vec();
    if let Some((header, payload)) = bytes.split_at_mut_checked(28) {
        header[16..24].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        header[24..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    }
    let file = std::env::temp_dir().join(format!("rgr-fuzz-{}", std::process::id()));
    std::fs::write(&file, bytes).unwrap();
    drop(rgr::kenn::Model::load(&file));
    let Ok(model) = Model::load(&file) else { return };
    // With the model's own names, its constants apply.
    let known = match model.get_network() {
        rgr_bridge::Network::Path(network) => network.get_parts().known_graph.as_deref(),
        rgr_bridge::Network::Paper(_) => None,
    };
    let names = known.into_iter().flat_map(|graph| graph.get_names().iter().take(2));
    let names: Vec<_> = names.chain(["a", "b", "c"]).collect();
    let [a, b, c] = [names[0], names[1], names[2]];
    let vocabulary = model.get_vocabulary();
    let edges = vocabulary.relations.iter().flat_map(|name| [[a, name, b], [b, name, c]]);
    let graph: Graph = edges.chain(vocabulary.classes.iter().map(|name| [a, TYPE, name])).collect();
    drop((model.rules(), model.get_injected_rules(), model.list_denial_rules()));
    let model = model.clone().with_trusted_names();
    let Ok(predictor) = model.on(&graph) else { return };
    drop(predictor.audit(2));
    for prediction in predictor.infer(0.0, Some(2)).unwrap_or_default() {
        drop(predictor.explain(prediction.triple));
    }
});
