//! The JSON object that a parser writes, with its fields in the order in which they are added.

use std::borrow::Cow;
use std::collections::HashMap;

use restante_formats::fields::{self, Kind};
use serde_json::{Number, Value};

/// The types that the schema allows for each field that may not be a string. Formats such as CSV have no types of
/// their own, and none is guessed.
pub(super) type Types = HashMap<String, Vec<String>>;

pub(crate) struct Object<'a> {
    json: String,
    types: &'a Types,
}

impl<'a> Object<'a> {
    pub(super) fn new(types: &'a Types) -> Self {
        Self { json: String::new(), types }
    }

    /// A string, unless the schema asks for something else that the text spells.
    pub(super) fn text(&mut self, name: &str, text: &str) {
        let allows =
            |r#type: &str| self.types.get(name).is_some_and(|types| types.iter().any(|one| one == r#type));
        match text {
            "" if allows("null") => self.json(name, "null"),
            "true" | "false" if allows("boolean") => self.json(name, text),
            _ if allows("number") || allows("integer") => self.number(name, text),
            _ => self.json(name, &quoted(text)),
        }
    }

    /// A number with the digits that it has, or a string if it is none.
    pub(super) fn number(&mut self, name: &str, text: &str) {
        match text.parse::<Number>() {
            Ok(_) => self.json(name, text),
            Err(_) => self.json(name, &quoted(text)),
        }
    }

    pub(super) fn json(&mut self, name: &str, json: &str) {
        let lead = if self.json.is_empty() { "{" } else { "," };
        self.json.extend([lead, &quoted(name), ":", json]);
    }

    /// Valid JSON, with its strings typed as a parser's would be.
    pub(super) fn retyped(mut self, json: Cow<'_, str>) -> Cow<'_, str> {
        if self.types.is_empty() || !json.starts_with('{') {
            return json;
        }
        for (name, field) in fields::members(json.as_bytes()) {
            let name = String::from_utf8_lossy(name.as_deref().unwrap_or_default());
            match field.kind {
                Kind::String => self.text(&name, &String::from_utf8_lossy(&field.text())),
                _ => self.json(&name, &String::from_utf8_lossy(field.raw)),
            }
        }
        self.finish().into()
    }

    pub(super) fn finish(self) -> String {
        if self.json.is_empty() { "{}".into() } else { self.json + "}" }
    }
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_else(|_| Value::Null.to_string())
}
