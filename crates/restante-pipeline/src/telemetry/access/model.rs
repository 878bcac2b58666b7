//! A model: where one kind of device puts what in its reports.

use std::collections::BTreeMap;

use jiff::Timestamp;
use restante_core::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::time::Format;
use crate::telemetry::{Rejection, Stage};

/// A `[model.NAME]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    pub(crate) schema: Option<String>,
    #[serde(default = "usual_id")]
    device_id: Path,
    time: Path,
    #[serde(default)]
    time_format: Format,
    pub(crate) fields: BTreeMap<String, Path>,
}

/// Steps with dots between them, or a JSON Pointer for keys that hold dots.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Path {
    text: String,
    pointer: String,
}

fn usual_id() -> Path {
    Path { text: "device_id".into(), pointer: "/device_id".into() }
}

impl TryFrom<String> for Path {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.starts_with('/') {
            return Ok(Self { pointer: text.clone(), text });
        }
        // Those of jq and JSONPath would be taken for keys, and find nothing.
        if text.split('.').any(|step| step.is_empty() || step == "$" || step.ends_with(']')) {
            return Err(
                "a path is written data.readings.0.value, or as the JSON Pointer /data/readings/0/value",
            );
        }
        let steps = text.split('.').map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1")));
        Ok(Self { pointer: steps.collect(), text })
    }
}

impl Path {
    fn find<'a>(&self, json: &'a Value) -> Option<&'a Value> {
        json.pointer(&self.pointer).filter(|value| !value.is_null())
    }
}

/// The report as text and as JSON.
pub(super) fn parse(payload: Bytes) -> Result<(String, Value), Rejection> {
    let refused = |r#type, message| Rejection::permanent(Stage::Parse, r#type, message);
    let json = serde_json::from_slice(&payload).map_err(|error| match error.is_eof() {
        // One message wherever the cut falls, so that these share a cause.
        true => refused("TruncatedReport", format!("the report is cut short after {} bytes", payload.len())),
        false => refused("InvalidJson", format!("the report is not JSON: {error}")),
    })?;
    // JSON is UTF-8, so nothing is replaced.
    Ok((String::from_utf8_lossy(&payload).into_owned(), json))
}

impl Model {
    /// A report need not name its device, but it must not name another.
    pub(super) fn check_id(&self, json: &Value, device_id: &str) -> Result<(), Rejection> {
        let Some(named) = self.device_id.find(json) else { return Ok(()) };
        let named = named.as_str().map_or_else(|| named.to_string(), String::from);
        if named == device_id {
            return Ok(());
        }
        let named = &named[..named.floor_char_boundary(200)];
        let message = format!("the report names the device {named:?}, and its topic {device_id:?}");
        Err(Rejection::permanent(Stage::Topic, "DeviceMismatch", message))
    }

    pub(super) fn time(&self, json: &Value) -> Result<Timestamp, Rejection> {
        let (r#type, reason) =
            match self.time.find(json).map(|time| self.time_format.read(time, Timestamp::now())) {
                Some(Ok(time)) => return Ok(time),
                Some(Err(fault)) => fault,
                None => ("MissingTime", "is missing".into()),
            };
        Err(Rejection::permanent(
            Stage::Parse,
            r#type,
            format!("the report time, {}, {reason}", self.time.text),
        ))
    }

    pub(super) fn fields(&self, json: &Value) -> BTreeMap<String, Value> {
        let field = |(name, path): (&String, &Path)| Some((name.clone(), path.find(json)?.clone()));
        self.fields.iter().filter_map(field).collect()
    }
}
