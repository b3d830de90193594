//! Any text gives KENN's clauses or an error.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(rgr::kenn::parse_knowledge("fuzz", text).map_err(|error| error.to_string()));
});
