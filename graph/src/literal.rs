//! The names of RDF literals. Two literals have one name exactly when RDF 1.1 defines them as equal.
//!
//! A string, an integer or a decimal is its lexical form where that is unambiguous, so that it
//! equals the same name in a table or a rule. Any other literal is written as in N-Triples.

/// The namespace of the XML Schema datatypes.
pub const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// Whether `name` is an absolute IRI or a blank node, and therefore never a literal.
pub fn is_resource(name: &str) -> bool {
    name.starts_with("_:") || oxiri::Iri::parse(name).is_ok()
}

/// Returns the local name of the XSD datatype of the literal that the unquoted `name` denotes, or
/// `None` if no literal has that name.
pub fn infer_datatype(name: &str) -> Option<&'static str> {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = name.strip_prefix(['-', '+']).unwrap_or(name);
    let is_ambiguous = || {
        name.is_empty()
            || name.trim() != name
            || name.starts_with('"')
            || name.contains(char::is_control)
            || is_resource(name)
    };
    match unsigned.split_once('.') {
        None if is_digits(unsigned) => Some("integer"),
        Some((whole, fraction)) if is_digits(whole) && is_digits(fraction) => Some("decimal"),
        _ => (!is_ambiguous()).then_some("string"),
    }
}

/// Returns the name of the literal with `lexical_form` and the IRI `datatype`.
pub fn format_literal(lexical_form: &str, datatype: &str) -> String {
    match datatype.strip_prefix(XSD) {
        local @ Some(_) if local == infer_datatype(lexical_form) => lexical_form.into(),
        Some("string") => quote_string(lexical_form, &[]),
        _ => quote_string(lexical_form, &["^^<", datatype, ">"]),
    }
}

/// Returns the name of the string `text` with the tag `language`, whose case does not matter.
pub fn format_tagged_literal(text: &str, language: &str) -> String {
    quote_string(text, &["@", &language.to_ascii_lowercase()])
}

/// Returns `text` as a string of canonical N-Triples, followed by the parts of `suffix`.
fn quote_string(text: &str, suffix: &[&str]) -> String {
    let suffix_length: usize = suffix.iter().map(|part| part.len()).sum();
    let mut name = String::with_capacity(text.len() + 2 + suffix_length);
    name.push('"');
    for character in text.chars() {
        match character {
            '\u{8}' => name.push_str("\\b"),
            '\u{C}' => name.push_str("\\f"),
            '\t' | '\n' | '\r' | '"' | '\\' => name.extend(character.escape_default()),
            '\0'..='\u{1F}' | '\u{7F}' | '\u{FFFE}' | '\u{FFFF}' => {
                name.push_str(&format!("\\u{:04X}", u32::from(character)));
            }
            _ => name.push(character),
        }
    }
    name.push('"');
    name.extend(suffix.iter().copied());
    name
}

/// The suffix of a quoted literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotation<'a> {
    /// The datatype's IRI, without brackets.
    Datatype(&'a str),
    /// The language tag, without the `@`.
    Language(&'a str),
}

/// Returns the text between the quotes, still escaped, and the annotation, if `name` is a literal
/// with a datatype or a language tag. Such a name is a literal wherever it occurs.
#[inline]
pub fn split_literal(name: &str) -> Option<(&str, Annotation<'_>)> {
    let (text, suffix) = name.strip_prefix('"')?.rsplit_once('"')?;
    if let Some(language) = suffix.strip_prefix('@') {
        let is_tag = language.starts_with(|c: char| c.is_ascii_alphabetic())
            && language.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        return is_tag.then_some((text, Annotation::Language(language)));
    }
    Some((text, Annotation::Datatype(suffix.strip_prefix("^^<")?.strip_suffix('>')?)))
}
