//! JSON Lines as a table, whose columns are the keys of the objects.

use std::borrow::Cow;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::blocks::Line;
use crate::error::{ParseError, ReadErrorKind};

/// A JSON string, borrowed unless it has an escape.
#[derive(Deserialize, PartialEq, Eq, Hash)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

fn parse_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, ReadErrorKind> {
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string().replace(" at line 1 column ", " at column ");
        ReadErrorKind::JsonSyntax { message }
    })
}

/// Returns the keys of the objects in `lines`, in order of first occurrence.
pub(crate) fn collect_json_keys(lines: &[Line]) -> Result<Vec<String>, ParseError> {
    let mut keys = Map::new();
    for line in lines {
        let object = parse_json::<Map<String, Value>>(line.text);
        keys.extend(object.map_err(|kind| kind.with_line(line.number))?);
    }
    Ok(keys.into_iter().map(|(key, _)| key).collect())
}

/// Returns the values of `keys` in the object on `line`. A number keeps its spelling. A missing
/// value, `null`, an array and an object are empty.
pub(crate) fn split_json_line<'a>(
    line: &'a str,
    keys: &[String],
) -> Result<Vec<Cow<'a, str>>, ReadErrorKind> {
    let object: HashMap<JsonString, &RawValue> = parse_json(line)?;
    let mut fields = vec![Cow::from(""); keys.len()];
    for (JsonString(key), value) in object {
        let Some(index) = keys.iter().position(|it| *it == key) else { continue };
        match value.get() {
            text if text.starts_with('"') => fields[index] = parse_json::<JsonString>(text)?.0,
            text if text.starts_with('[') && key == "arguments" => {
                return Err(ReadErrorKind::InvalidValue {
                    expected: "a triple",
                    found: line.into(),
                });
            }
            text if text == "null" || text.starts_with(['[', '{']) => {}
            text => fields[index] = text.into(),
        }
    }
    Ok(fields)
}
