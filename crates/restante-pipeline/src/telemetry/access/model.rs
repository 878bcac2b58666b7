//! A model: where one kind of device puts what in its reports.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use restante_core::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::path::Path;
use super::time::Format;
use crate::telemetry::command::Reported;
use crate::telemetry::{Rejection, Stage};

/// Each reading is stored with all else of its report, and that much of those together.
const MOST_STORED: usize = 16 << 20;

/// A `[model.NAME]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    pub(crate) schema: Option<String>,
    #[serde(default = "usual_id")]
    device_id: Path,
    #[serde(default = "usual_firmware")]
    pub(super) firmware: Path,
    /// With none, the device has no clock.
    time: Option<Path>,
    #[serde(default)]
    time_format: Format,
    /// An array, in whose items the time and the fields are looked for first.
    readings: Option<Path>,
    pub(crate) fields: BTreeMap<String, Path>,
}

fn usual_id() -> Path {
    Path::of_key("device_id")
}

fn usual_firmware() -> Path {
    Path::of_key("firmware")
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

    /// One for the report, or one for each item of its array.
    pub(super) fn readings(
        &self,
        raw: String,
        mut json: Value,
        arrived_at: Timestamp,
    ) -> Result<Vec<Reported>, Rejection> {
        let Some(path) = &self.readings else { return Ok(vec![self.reading(raw, &json, None, arrived_at)?]) };
        let refused = |r#type, what| {
            Rejection::permanent(Stage::Parse, r#type, format!("the readings, {}, {what}", path.text))
        };
        let items =
            path.find_mut(&mut json).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        if items.is_empty() {
            return Err(refused("MissingReadings", "are missing, empty or no array"));
        }
        if items.len().saturating_mul(json.to_string().len() + size_of::<Reported>()) > MOST_STORED {
            return Err(refused("TooManyReadings", "are too many for the size of the report"));
        }
        let one = |(index, item): (usize, Value)| {
            path.find_mut(&mut json).into_iter().for_each(|array| *array = Value::Array(vec![item.clone()]));
            self.reading(json.to_string(), &json, Some((index, &item)), arrived_at)
        };
        items.into_iter().enumerate().map(one).collect()
    }

    fn reading(
        &self,
        raw: String,
        json: &Value,
        item: Option<(usize, &Value)>,
        arrived_at: Timestamp,
    ) -> Result<Reported, Rejection> {
        let find = |path: &Path| item.and_then(|(_, item)| path.find(item)).or_else(|| path.find(json));
        let fields =
            self.fields.iter().filter_map(|(name, path)| Some((name.clone(), find(path)?.clone()))).collect();
        // Equal readings that have no time of their own are still several.
        let has_own_time = |item| self.time.as_ref().is_some_and(|time| time.find(item).is_some());
        let mut occurrence = item
            .filter(|(_, item)| !has_own_time(item))
            .map(|(index, _)| format!("\0{index}"))
            .unwrap_or_default();
        let Some(path) = &self.time else {
            occurrence += &format!("\0{arrived_at}");
            let at = Timestamp::from_millisecond(arrived_at.min(Timestamp::now()).as_millisecond())
                .unwrap_or(arrived_at);
            return Ok(Reported { at, fields, raw, occurrence });
        };
        let (r#type, reason) = match find(path).map(|time| self.time_format.read(time, Timestamp::now())) {
            Some(Ok(at)) => return Ok(Reported { at, fields, raw, occurrence }),
            Some(Err(fault)) => fault,
            None => ("MissingTime", "is missing".into()),
        };
        Err(Rejection::permanent(Stage::Parse, r#type, format!("the report time, {}, {reason}", path.text)))
    }

    /// The paths of a report's values that the model does not read, with `*` for any index.
    pub(crate) fn unread(&self, json: &Value) -> BTreeSet<String> {
        let mut unread = BTreeSet::new();
        self.add_unread(json, &mut Vec::new(), &mut Vec::new(), &mut unread);
        unread
    }

    fn add_unread<'a>(
        &self,
        json: &'a Value,
        steps: &mut Vec<String>,
        shown: &mut Vec<&'a str>,
        unread: &mut BTreeSet<String>,
    ) {
        let in_reading =
            self.readings.as_ref().and_then(|path| steps.strip_prefix(&path.steps[..])?.get(1..));
        let mut paths = self.fields.values().chain(&self.time).chain([&self.device_id, &self.firmware]);
        if *steps == ["model"]
            || paths.any(|path| path.steps == *steps || Some(&path.steps[..]) == in_reading)
        {
            return;
        }
        let inner = match json {
            Value::Object(members) => {
                Vec::from_iter(members.iter().map(|(key, value)| (key.clone(), key.as_str(), value)))
            }
            Value::Array(items) => {
                Vec::from_iter(items.iter().enumerate().map(|(index, item)| (index.to_string(), "*", item)))
            }
            _ => return unread.extend((!shown.is_empty()).then(|| shown.join("."))),
        };
        for (step, name, value) in inner {
            steps.push(step);
            shown.push(name);
            self.add_unread(value, steps, shown, unread);
            (_, _) = (steps.pop(), shown.pop());
        }
    }
}
