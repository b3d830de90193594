//! `compiled ascent|differential DIRECTORY` runs the workload with the directory's name, and prints
//! its times and a digest of its results. It prints nothing for an unsupported workload.

mod run;
mod with_ascent;
mod with_differential;

use std::path::PathBuf;
use std::time::Instant;

use crate::run::RunResult;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let [_, engine, directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        return eprintln!("usage: compiled ascent|differential DIRECTORY");
    };
    let directory = PathBuf::from(directory);
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let workload = name.split('-').next().unwrap_or_default();
    let start = Instant::now();
    let run = if engine == "ascent" {
        with_ascent::run_workload
    } else {
        with_differential::run_workload
    };
    if let Some(RunResult { loaded, finished, digest }) = run(workload, &directory) {
        let [seconds, reasoning] = [start, loaded].map(|since| (finished - since).as_secs_f64());
        let report =
            serde_json::json!({ "seconds": seconds, "reasoning": reasoning, "digest": digest.0 });
        println!("{report}");
    }
}
