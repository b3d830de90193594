//! Parses a line of `rgr watch` into a transaction.

use anyhow::{Context, Result, bail, ensure};
use rgr::graph::{XSD, format_literal, format_tagged_literal};
use rgr::{Transaction, parse_rules};
use serde::Deserialize;
use serde_json::value::RawValue;

/// The object stays JSON text, so that a number keeps its digits.
type RequestTriple<'a> = (String, String, &'a RawValue);

/// One line of input. Removals come before insertions.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Request<'a> {
    #[serde(borrow)]
    insert: Vec<RequestTriple<'a>>,
    #[serde(borrow)]
    remove: Vec<RequestTriple<'a>>,
    insert_rules: Vec<String>,
    remove_rules: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LiteralObject {
    value: String,
    datatype: Option<String>,
    language: Option<String>,
}

impl LiteralObject {
    fn format_name(self) -> Result<String> {
        match (self.datatype, self.language) {
            (Some(_), Some(_)) => bail!("a literal has `datatype` or `language`, but not both"),
            (None, Some(language)) => {
                let is_subtag = |part: &str| {
                    (1..=8).contains(&part.len())
                        && part.bytes().all(|it| it.is_ascii_alphanumeric())
                };
                let is_tag =
                    language.starts_with(char::is_alphabetic) && language.split('-').all(is_subtag);
                ensure!(is_tag, "`language` is {language:?}; expected a tag such as en or pt-BR");
                Ok(format_tagged_literal(&self.value, &language))
            }
            (datatype, None) => {
                let datatype = datatype.as_deref().unwrap_or("xsd:string");
                let is_invalid = |it: char| it <= ' ' || "<>\"{}|^`\\".contains(it);
                let is_iri = datatype.contains(':') && !datatype.contains(is_invalid);
                ensure!(
                    is_iri,
                    "`datatype` is {datatype:?}; expected an IRI, or a name such as xsd:date"
                );
                let iri = datatype.strip_prefix("xsd:").map(|name| format!("{XSD}{name}"));
                Ok(format_literal(&self.value, iri.as_deref().unwrap_or(datatype)))
            }
        }
    }
}

/// Returns the name of an object, and whether the request declares it to be a literal.
fn parse_object(object: &RawValue) -> Result<(String, bool)> {
    let text = object.get();
    let datatype = match text.as_bytes()[0] {
        b'"' => return Ok((serde_json::from_str(text)?, false)),
        b'{' => {
            let literal = serde_json::from_str::<LiteralObject>(text);
            return Ok((
                literal.with_context(|| format!("{text} is not a literal"))?.format_name()?,
                true,
            ));
        }
        b'[' | b'n' => bail!("the object {text} is not a string, a number, a boolean or a literal"),
        b't' | b'f' => "boolean",
        _ if text.contains(['e', 'E']) => "double",
        _ if text.contains('.') => "decimal",
        _ => "integer",
    };
    Ok((format_literal(text, &format!("{XSD}{datatype}")), true))
}

pub fn parse_transaction(line: &[u8]) -> Result<Transaction> {
    ensure!(
        line.trim_ascii_start().starts_with(b"{"),
        "expected a JSON object such as {{\"insert\":[[\"a\",\"p\",\"b\"]]}}"
    );
    let Request { insert, remove, insert_rules, remove_rules } = serde_json::from_slice(line)?;
    let mut transaction = Transaction::new();
    for text in &remove_rules {
        for rule in parse_rules(text)? {
            transaction.remove_rule(rule);
        }
    }
    for (subject, relation, object) in &remove {
        transaction.remove([subject, relation, &parse_object(object)?.0]);
    }
    for text in &insert_rules {
        transaction.insert_rules(parse_rules(text)?);
    }
    for (subject, relation, object) in &insert {
        let (object, is_literal) = parse_object(object)?;
        let triple = [subject.as_str(), relation, &object];
        ensure!(
            !triple.contains(&""),
            "`insert` has the fact {triple:?}, in which a name is empty"
        );
        match is_literal {
            true => transaction.insert_literal(triple),
            false => transaction.insert(triple),
        };
    }
    Ok(transaction)
}
