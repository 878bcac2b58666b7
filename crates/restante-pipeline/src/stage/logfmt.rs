//! `level=warn msg="disk full" retry`

use std::borrow::Cow;
use std::collections::HashMap;

use super::object::Object;

/// A key with no value is `true`, and one that is repeated has an array.
pub(super) fn parse(text: &str, object: &mut Object<'_>) -> Result<(), String> {
    let (mut keys, mut values) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (key, after) =
            rest.split_at(rest.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(rest.len()));
        if key.is_empty() || key.contains('"') {
            return Err(format!("expected a key at column {}", text.len() - rest.len() + 1));
        }
        let (value, after) = match after.strip_prefix('=') {
            Some(after) => value(after).map(|(value, after)| (Some(value), after))?,
            None => (None, after),
        };
        let known = values.entry(key).or_default();
        keys.extend(known.is_empty().then_some(key));
        known.push(value);
        rest = after.trim_start();
    }
    if values.values().flatten().all(Option::is_none) {
        return Err("it has no pair of key and value".into());
    }
    for key in keys {
        match values[key].as_slice() {
            [Some(value)] => object.text(key, value),
            [None] => object.json(key, "true"),
            several => object.json(key, &serde_json::json!(several).to_string()),
        }
    }
    Ok(())
}

/// The value that `text` begins with, and the rest.
fn value(text: &str) -> Result<(Cow<'_, str>, &str), String> {
    let Some(inside) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
        return Ok((value.into(), rest));
    };
    let mut escaped = false;
    let end = inside.find(|c| {
        let closes = c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    });
    let (quoted, rest) = text.split_at(end.ok_or("a quote is not closed")? + 2);
    if !rest.is_empty() && !rest.starts_with(char::is_whitespace) {
        return Err("a value has text after its closing quote".into());
    }
    // Writers escape as JSON does, or only the quotes, as in a Windows path.
    let value = serde_json::from_str::<String>(quoted);
    Ok((value.unwrap_or_else(|_| quoted[1..quoted.len() - 1].replace("\\\"", "\"")).into(), rest))
}
