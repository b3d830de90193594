//! The reversible escape of CSV fields that a spreadsheet would evaluate as formulas.

use std::borrow::Cow;

/// Whether `name` is a formula after any apostrophes, which makes the escape reversible.
fn needs_escape(name: &str) -> bool {
    let text = name.trim_start_matches('\'');
    text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !text.parse().is_ok_and(f64::is_finite)
}

/// Prefixes an apostrophe if a spreadsheet would evaluate `name` as a formula.
pub(crate) fn escape_formula(name: Cow<str>) -> String {
    if needs_escape(&name) { format!("'{name}") } else { name.into() }
}

/// Inverts [`escape_formula`].
pub(crate) fn unescape_formula(field: &str) -> &str {
    field.strip_prefix('\'').filter(|name| needs_escape(name)).unwrap_or(field)
}
