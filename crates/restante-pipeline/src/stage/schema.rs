//! Validation by JSON Schema.

use std::path::Path;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use restante_formats::schema::json_schema::{check, in_words};
use serde_json::Value;

use super::object::Types;

pub(super) struct Schema(Validator);

impl Schema {
    pub(super) fn load(path: &Path) -> Result<(Self, Types), String> {
        let unusable = |reason: String| format!("cannot use the schema {}: {reason}", path.display());
        let text = std::fs::read(path)
            .and_then(|bytes| restante_formats::text::read(&bytes))
            .map_err(|error| unusable(error.to_string()))?;
        let schema: Value =
            serde_json::from_str(&text).map_err(|error| unusable(format!("it is not JSON: {error}")))?;
        let validator = jsonschema::options().offline().should_validate_formats(true).build(&schema);
        let validator = validator.map_err(|error| match error.kind() {
            ValidationErrorKind::Referencing(_) => {
                unusable(format!("a $ref must stay inside the file: {error}"))
            }
            _ => unusable(in_words(&error)),
        })?;
        Ok((Self(validator), types(&schema)))
    }

    pub(super) fn check(&self, json: &str) -> Result<(), String> {
        check(&self.0, json)
    }
}

fn types(schema: &Value) -> Types {
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
        let types = field["type"].as_array().map_or(std::slice::from_ref(&field["type"]), Vec::as_slice);
        (name.clone(), types.iter().filter_map(Value::as_str).map(String::from).collect::<Vec<_>>())
    });
    fields.filter(|(_, types)| types.iter().all(|r#type| r#type != "string")).collect()
}
