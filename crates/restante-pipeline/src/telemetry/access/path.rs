//! A place in a report.

use serde::Deserialize;
use serde_json::Value;

/// Steps with dots between them, or a JSON Pointer for keys that hold dots. A dot alone is the whole report.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Path {
    pub(super) text: String,
    pub(super) steps: Vec<String>,
    pointer: String,
}

impl TryFrom<String> for Path {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let steps = match text.strip_prefix('/') {
            Some(pointer) => {
                pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
            }
            None if text == "." => Vec::new(),
            // Those of jq and JSONPath would be taken for keys, and find nothing.
            None if text.split('.').any(|step| step.is_empty() || step == "$" || step.ends_with(']')) => {
                return Err(
                    "a path is written data.readings.0.value, or as the JSON Pointer /data/readings/0/value",
                );
            }
            None => text.split('.').map(String::from).collect(),
        };
        Ok(Self::new(text, steps))
    }
}

impl Path {
    fn new(text: String, steps: Vec<String>) -> Self {
        let pointer =
            steps.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect();
        Self { text, steps, pointer }
    }

    pub(super) fn of_key(key: &str) -> Self {
        Self::new(key.into(), vec![key.into()])
    }

    pub(super) fn find<'a>(&self, json: &'a Value) -> Option<&'a Value> {
        json.pointer(&self.pointer).filter(|value| !value.is_null())
    }

    pub(super) fn find_mut<'a>(&self, json: &'a mut Value) -> Option<&'a mut Value> {
        json.pointer_mut(&self.pointer)
    }
}
