use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Decoded, Decoding, Failure, FoundAt, KafkaOrigin, LetterId, Origin, QueueOrigin, Record, State};

/// One record that one consumer gave up on, with its origin and failure.
///
/// Reading one needs only `record.value` and `failure.message`; the ledger fills in the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Letter {
    #[serde(default)]
    #[cfg_attr(feature = "_openapi", schema(value_type = u32, minimum = 1, maximum = 1))]
    format: Format,
    /// The id that a ledger knows it by; see [`Letter::identity`].
    #[serde(default)]
    pub id: Option<LetterId>,
    /// What has become of it.
    #[serde(default)]
    pub state: State,
    /// The id of its cause.
    #[serde(default)]
    pub cause: Option<String>,
    /// Who failed: the Kafka group, else the connector or pipeline, else the dead-letter topic.
    #[serde(default)]
    pub consumer: String,
    /// How many replays led to this letter.
    #[serde(default)]
    pub replays: u32,
    /// The letter whose replay bounced as this one.
    #[serde(default)]
    pub parent: Option<LetterId>,
    /// The record, with the application's headers only.
    pub record: Record,
    /// The record that the consumer read, if `record` differs from it and a ledger has kept it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<Box<Record>>,
    /// The key and the value as their schemas read them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decoded: Option<Box<Decoded>>,
    /// Set when `record` is not the whole of what the consumer read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Incomplete>,
    /// Where the consumer read the record.
    #[serde(default)]
    pub origin: Option<Origin>,
    /// The same for RabbitMQ and Redis. It is apart, since a reader refuses an origin of a kind that it does not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<Box<QueueOrigin>>,
    /// Where the letter was collected.
    #[serde(default)]
    pub found_at: Option<FoundAt>,
    /// The id of the replayed record that failed, if it was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_id: Option<String>,
    /// Why handling failed.
    pub failure: Failure,
    /// The program that failed.
    #[serde(default)]
    pub processor: Processor,
    /// Business fields taken from the record.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The distributed trace that the record belongs to.
    #[serde(default)]
    pub trace_id: Option<String>,
    /// The schema that the value was written with.
    #[serde(default)]
    pub schema: Option<String>,
    /// How often the same failure arrived again.
    #[serde(default)]
    pub repeats: u32,
    /// When a ledger first stored it.
    #[serde(default)]
    pub stored_at: Option<Timestamp>,
    /// What was done with it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Event>,
}

impl Letter {
    /// An open letter for a record that `consumer` gave up on.
    pub fn new(consumer: impl Into<String>, record: Record, failure: Failure) -> Self {
        Self { consumer: consumer.into(), record, failure, ..Self::default() }
    }

    /// The origin, if it is in Kafka.
    pub fn kafka_origin(&self) -> Option<&KafkaOrigin> {
        match &self.origin {
            Some(Origin::Kafka(origin)) => Some(origin),
            _ => None,
        }
    }

    /// The origin's topic, queue, stream or path.
    pub fn source(&self) -> Option<&str> {
        match &self.origin {
            Some(Origin::Kafka(origin)) => origin.topic.as_deref(),
            Some(Origin::File(origin)) => Some(&origin.path),
            Some(Origin::Mqtt(origin)) => Some(&origin.topic),
            None => self.queue.as_ref()?.name.as_deref(),
        }
    }

    /// The origin's Kafka topic, queue or stream.
    pub fn topic(&self) -> Option<&str> {
        self.source().filter(|_| matches!(self.origin, None | Some(Origin::Kafka(_))))
    }

    /// The id of the cluster that the letter belongs to. A table is none.
    pub fn cluster(&self) -> Option<&str> {
        let origin = self.kafka_origin().and_then(|origin| origin.cluster.as_deref());
        origin.or_else(|| self.found_at.as_ref().filter(|found| !found.is_row())?.cluster.as_deref())
    }

    /// The dialect that wrote the letter.
    pub fn dialect(&self) -> Option<&str> {
        self.found_at.as_ref()?.dialect.as_deref()
    }
}

/// Why a letter's record cannot stand in for the one that its consumer read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Incomplete {
    /// The writer left the payload out: the letter only points at the origin.
    Pointer,
    /// Parts were removed on purpose before the letter was stored.
    Redacted,
    /// It was past a size limit, and only its beginning is kept.
    Cut,
}

/// The program that gave up on a record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Processor {
    /// Its name.
    pub name: Option<String>,
    /// Its version.
    pub version: Option<String>,
    /// The machine that it ran on.
    pub host: Option<String>,
}

/// One step in a letter's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Event {
    /// When it happened.
    pub at: Timestamp,
    /// What happened, such as `discarded` or `replayed`.
    pub action: String,
    /// The person or rule that did it.
    #[serde(default)]
    pub actor: Option<String>,
    /// The replay that it was part of.
    #[serde(default)]
    pub replay: Option<String>,
    /// The reason, the place or the error, in words.
    #[serde(default)]
    pub detail: Option<String>,
}

impl Event {
    /// A step with no actor, replay or detail yet.
    pub fn new(at: Timestamp, action: impl Into<String>) -> Self {
        Self { at, action: action.into(), actor: None, replay: None, detail: None }
    }
}

/// The `format` field: always 1, and a refusal of any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
struct Format;

impl From<Format> for u32 {
    fn from(_: Format) -> Self {
        1
    }
}

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(format: u32) -> Result<Self, String> {
        match format {
            1 => Ok(Self),
            _ => Err(format!("this version of Restante reads letter format 1, not {format}")),
        }
    }
}

impl Letter {
    /// The record as people and rules read it: [decoded](Decoded::over), where a schema has done that.
    pub fn readable(&self) -> Cow<'_, Record> {
        self.decoded
            .as_ref()
            .map_or(Cow::Borrowed(&self.record), |decoded| Cow::Owned(decoded.over(&self.record)))
    }

    /// What a schema makes of the value.
    pub fn decoded_value(&self) -> Option<&Decoding> {
        self.decoded.as_ref()?.value.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use serde_json::json;

    use super::*;
    use crate::Header;

    #[test]
    fn a_value_and_a_message_are_enough() {
        let letter: Letter =
            serde_json::from_value(json!({"record": {"value": "v"}, "failure": {"message": "m"}})).unwrap();
        assert_eq!(letter, Letter::new("", Record::new("v"), Failure::new("m")));
    }

    #[test]
    fn json_keeps_null_empty_and_binary_apart() {
        let mut record = Record::new("").with_header(&b"\xff"[..], &b"\xff\xfe"[..]).with_header("a", "\0");
        record.headers.push(Header::nullable("b", None));
        let letter = Letter::new("billing", record, Failure::new("m"));
        let json = serde_json::to_value(&letter).unwrap();
        let headers = json!([
            {"name": {"base64": "/w=="}, "value": {"base64": "//4="}},
            {"name": "a", "value": "\0"},
            {"name": "b", "value": null}
        ]);
        assert_eq!(json["record"], json!({"key": null, "value": "", "timestamp": null, "headers": headers}));
        assert_eq!(json["format"], 1);
        let back: Letter = serde_json::from_value(json).unwrap();
        assert_eq!(back, letter);
        assert_eq!(back.record.value, Some(Bytes::new()));
    }

    #[test]
    fn what_cannot_be_read_exactly_is_refused() {
        for (json, reason) in [
            (json!({"format": 2, "record": {"value": "v"}, "failure": {"message": "m"}}), "format 1, not 2"),
            (json!({"record": {}, "failure": {"message": "m"}}), "missing field `value`"),
            (json!({"record": {"value": {"id": 1}}, "failure": {"message": "m"}}), "quote JSON"),
            (json!({"record": {"value": {"base64": "*"}}, "failure": {"message": "m"}}), "bad base64"),
        ] {
            let error = serde_json::from_value::<Letter>(json).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
