//! Validation by JSON Schema.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{Draft, Retrieve, Uri, ValidationError, Validator};
use serde_json::Value;

/// How much of a value an error repeats.
const LONGEST_VALUE: usize = 100;

/// A registry's schema. Reading needs nothing of it, so it is compiled only when a fix is checked.
#[derive(Debug)]
pub(crate) struct Schema {
    text: String,
    references: References,
    validator: OnceLock<Result<Validator, String>>,
}

/// By name. A `$ref` leads nowhere else.
#[derive(Clone, Debug)]
struct References(BTreeMap<String, String>);

impl Schema {
    pub(crate) fn new(text: String, references: BTreeMap<String, String>) -> Self {
        Self { text, references: References(references), validator: OnceLock::new() }
    }

    pub(crate) fn check(&self, json: &str) -> Result<(), String> {
        let validator = self.validator.get_or_init(|| {
            let schema: Value = serde_json::from_str(&self.text).map_err(|error| error.to_string())?;
            let options = jsonschema::options().with_retriever(self.references.clone());
            // A registry takes this draft for a schema that names none.
            let options =
                if schema["$schema"].is_null() { options.with_draft(Draft::Draft7) } else { options };
            options.build(&schema).map_err(|error| in_words(&error))
        });
        check(validator.as_ref().map_err(|reason| format!("the schema cannot be used: {reason}"))?, json)
    }
}

impl Retrieve for References {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        let is_named = |name: &str| {
            let before = uri.as_str().strip_suffix(name.trim_start_matches(['.', '/']));
            before.is_some_and(|before| before.is_empty() || before.ends_with('/'))
        };
        let found = self.0.iter().filter(|(name, _)| is_named(name)).max_by_key(|(name, _)| name.len());
        Ok(serde_json::from_str(found.ok_or("it is not one of the schema's references")?.1)?)
    }
}

pub fn check(validator: &Validator, json: &str) -> Result<(), String> {
    let value: Value =
        serde_json::from_str(json).map_err(|error| format!("it cannot be checked: {error}"))?;
    if validator.is_valid(&value) {
        return Ok(());
    }
    validator.validate(&value).map_err(|error| in_words(&error))
}

/// The field is not quoted, since a cause masks what is, and each field is a cause of its own.
pub fn in_words(error: &ValidationError<'_>) -> String {
    let mut field = String::new();
    for segment in error.instance_path().segments() {
        let _ = match segment {
            LocationSegment::Property(name) => write!(field, ".{name}"),
            LocationSegment::Index(index) => write!(field, "[{index}]"),
        };
    }
    if let ValidationErrorKind::Required { property: Value::String(name) } = error.kind() {
        return format!("{field}.{name} is required");
    }
    let value = Some(error.instance().to_string()).filter(|value| value.len() <= LONGEST_VALUE);
    let reason = error.masked_with(value.unwrap_or_else(|| "the value".into())).to_string();
    if field.is_empty() { reason } else { format!("{field}: {reason}") }
}
