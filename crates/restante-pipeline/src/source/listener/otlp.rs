//! OpenTelemetry's logs, in Protobuf or in JSON, as JSON Lines. Each message has only the fields that a record gets.

use std::fmt::Display;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use data_encoding::{HEXLOWER, HEXLOWER_PERMISSIVE};
use jiff::Timestamp;
use prost::Message;
use serde::de::Error;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::refusal::Refusal;

/// Each record repeats its resource, so the lines can be much larger than the request.
const MOST_BYTES: usize = 64 << 20;
const SEVERITIES: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];

pub(crate) fn records(body: &[u8], is_json: bool) -> Result<Vec<u8>, Refusal> {
    let refusal = |error: &dyn Display| Refusal::bad(format_args!("the body is not OTLP logs: {error}"));
    let request: Request = match is_json {
        true => serde_json::from_slice(body).map_err(|error| refusal(&error))?,
        false => Request::decode(body).map_err(|error| refusal(&error))?,
    };
    // Other JSON would pass for a request with no logs, and be dropped.
    if is_json && request.resource_logs.is_empty() && serde_json::from_slice::<Empty>(body).is_err() {
        return Err(refusal(&"it has no resourceLogs; other JSON goes to any other path"));
    }
    let mut lines = Vec::new();
    for ResourceLogs { resource, scope_logs } in &request.resource_logs {
        for ScopeLogs { scope, log_records } in scope_logs {
            for record in log_records {
                serde_json::to_writer(&mut lines, &Line::of(record, resource.as_ref(), scope.as_ref()))
                    .map_err(|error| refusal(&error))?;
                lines.push(b'\n');
                if lines.len() > MOST_BYTES {
                    return Err(Refusal::too_large(format_args!(
                        "{} MiB of records as JSON",
                        MOST_BYTES >> 20
                    )));
                }
            }
        }
    }
    Ok(lines)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Empty {
    #[serde(default, rename = "resourceLogs")]
    _logs: [(); 0],
}

#[derive(Serialize)]
struct Line<'a> {
    time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    level: Option<&'a str>,
    message: Option<&'a AnyValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'a str>,
    attributes: Attributes<'a>,
    resource: Attributes<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    span_id: Option<String>,
}

impl<'a> Line<'a> {
    fn of(record: &'a LogRecord, resource: Option<&'a Resource>, scope: Option<&'a Scope>) -> Self {
        let nanoseconds =
            [record.time_unix_nano, record.observed_time_unix_nano].into_iter().find(|time| *time > 0);
        let given = |text: &'a String| Some(text.as_str()).filter(|text| !text.is_empty());
        let id = |bytes: &[u8]| bytes.iter().any(|byte| *byte != 0).then(|| HEXLOWER.encode(bytes));
        let numbered =
            || SEVERITIES.get(usize::try_from(record.severity_number).ok()?.checked_sub(1)? / 4).copied();
        Self {
            time: nanoseconds.and_then(|time| Timestamp::from_nanosecond(time.into()).ok()),
            level: given(&record.severity_text).or_else(numbered),
            message: record.body.as_deref(),
            event: given(&record.event_name),
            attributes: Attributes(&record.attributes),
            resource: Attributes(resource.map_or(&[], |resource| &resource.attributes)),
            scope: scope.and_then(|scope| given(&scope.name)),
            trace_id: id(&record.trace_id),
            span_id: id(&record.span_id),
        }
    }
}

struct Attributes<'a>(&'a [KeyValue]);

impl Serialize for Attributes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.iter().try_for_each(|pair| map.serialize_entry(&pair.key, &pair.value))?;
        map.end()
    }
}

/// As plain JSON, which is not how OTLP writes it.
impl Serialize for AnyValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self { string_value: Some(text), .. } => text.serialize(serializer),
            Self { bool_value: Some(flag), .. } => flag.serialize(serializer),
            Self { int_value: Some(number), .. } => number.serialize(serializer),
            Self { double_value: Some(number), .. } if number.is_finite() => number.serialize(serializer),
            Self { double_value: Some(number), .. } => serializer.collect_str(number),
            Self { array_value: Some(array), .. } => array.values.serialize(serializer),
            Self { kvlist_value: Some(list), .. } => Attributes(&list.values).serialize(serializer),
            Self { bytes_value, .. } => {
                bytes_value.as_ref().map(|bytes| STANDARD.encode(bytes)).serialize(serializer)
            }
        }
    }
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    #[prost(message, repeated, tag = "1")]
    resource_logs: Vec<ResourceLogs>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceLogs {
    #[prost(message, optional, tag = "1")]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    scope_logs: Vec<ScopeLogs>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<KeyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeLogs {
    #[prost(message, optional, tag = "1")]
    scope: Option<Scope>,
    #[prost(message, repeated, tag = "2")]
    log_records: Vec<LogRecord>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Scope {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LogRecord {
    #[prost(fixed64, tag = "1")]
    #[serde(deserialize_with = "time")]
    time_unix_nano: u64,
    #[prost(fixed64, tag = "11")]
    #[serde(deserialize_with = "time")]
    observed_time_unix_nano: u64,
    #[prost(int32, tag = "2")]
    severity_number: i32,
    #[prost(string, tag = "3")]
    severity_text: String,
    #[prost(message, optional, boxed, tag = "5")]
    body: Option<Box<AnyValue>>,
    #[prost(message, repeated, tag = "6")]
    attributes: Vec<KeyValue>,
    #[prost(bytes = "vec", tag = "9")]
    #[serde(deserialize_with = "hex")]
    trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "10")]
    #[serde(deserialize_with = "hex")]
    span_id: Vec<u8>,
    #[prost(string, tag = "12")]
    event_name: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, boxed, tag = "2")]
    value: Option<Box<AnyValue>>,
}

/// At most one is there.
#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AnyValue {
    #[prost(string, optional, tag = "1")]
    string_value: Option<String>,
    #[prost(bool, optional, tag = "2")]
    bool_value: Option<bool>,
    #[prost(int64, optional, tag = "3")]
    #[serde(deserialize_with = "number")]
    int_value: Option<i64>,
    #[prost(double, optional, tag = "4")]
    #[serde(deserialize_with = "number")]
    double_value: Option<f64>,
    #[prost(message, optional, tag = "5")]
    array_value: Option<ArrayValue>,
    #[prost(message, optional, tag = "6")]
    kvlist_value: Option<KeyValueList>,
    #[prost(bytes = "vec", optional, tag = "7")]
    #[serde(deserialize_with = "base64")]
    bytes_value: Option<Vec<u8>>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct ArrayValue {
    #[prost(message, repeated, tag = "1")]
    values: Vec<AnyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct KeyValueList {
    #[prost(message, repeated, tag = "1")]
    values: Vec<KeyValue>,
}

/// In JSON a number may be written as a string.
fn number<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => text.parse().map(Some).map_err(Error::custom),
        other => other.to_string().parse().map(Some).map_err(Error::custom),
    }
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    number(deserializer).map(Option::unwrap_or_default)
}

fn hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    HEXLOWER_PERMISSIVE
        .decode(Option::<String>::deserialize(deserializer)?.unwrap_or_default().as_bytes())
        .map_err(Error::custom)
}

fn base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<u8>>, D::Error> {
    Option::<String>::deserialize(deserializer)?
        .map(|text| STANDARD.decode(text))
        .transpose()
        .map_err(Error::custom)
}
