//! Any text gives rules or an error, and printed rules parse back to the same rules.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| match rgr::parse_rules(text) {
    Ok(rules) => rules.into_iter().for_each(|rule| assert_eq!(rule.to_string().parse(), Ok(rule))),
    Err(error) => drop(error.to_string()),
});
