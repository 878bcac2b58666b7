//! An MQTT message as a record: bare, with its topic in a header, or in the envelope `{"topic": …, "payload": …}`.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use restante_core::Record;
use serde::{Deserialize, Serialize};

/// Holds a bare message's topic, so that its letter can be replayed without the broker.
pub const TOPIC_HEADER: &str = "restante-mqtt-topic";
/// The label for a message's topic. It is no part of a cause, since each device has a topic of its own.
pub const TOPIC_LABEL: &str = "mqtt_topic";

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    topic: Cow<'a, str>,
    payload: Payload<'a>,
}

/// Bytes, as a letter's JSON has them.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "its payload is not a string")]
enum Payload<'a> {
    Text(Cow<'a, str>),
    Binary { base64: String },
}

/// The topic of a bare message.
pub fn topic(record: &Record) -> Option<&str> {
    str::from_utf8(record.header(TOPIC_HEADER)?).ok()
}

/// The envelope, on one line.
pub fn wrap(topic: &str, payload: &[u8]) -> Vec<u8> {
    let payload = match str::from_utf8(payload) {
        Ok(text) => Payload::Text(text.into()),
        Err(_) => Payload::Binary { base64: STANDARD.encode(payload) },
    };
    serde_json::to_vec(&Envelope { topic: topic.into(), payload }).expect("strings are always JSON")
}

/// The topic and the payload of a message in either form, or why the record is neither.
pub fn open(record: &Record) -> Result<(String, Vec<u8>), String> {
    let value = record.value.as_deref().ok_or("it has no value")?;
    if let Some(topic) = topic(record) {
        return Ok((topic.into(), value.into()));
    }
    let Envelope { topic, payload } =
        serde_json::from_slice(value).map_err(|error| match error.is_eof() {
            true => "it is cut short".into(),
            false => error.to_string(),
        })?;
    let payload = match payload {
        Payload::Text(text) => text.into_owned().into_bytes(),
        Payload::Binary { base64 } => {
            STANDARD.decode(base64).map_err(|_| "its payload is not valid base64")?
        }
    };
    Ok((topic.into_owned(), payload))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_payload_leaves_its_envelope_as_it_went_in() {
        assert_eq!(wrap("a/b", b"{\"n\":1}\n"), br#"{"topic":"a/b","payload":"{\"n\":1}\n"}"#);
        for payload in [&b""[..], b"\0", "温度".as_bytes(), &"温度".as_bytes()[..4]] {
            assert_eq!(open(&Record::new(wrap("a/\"", payload))), Ok(("a/\"".into(), payload.into())));
        }
    }

    #[test]
    fn what_is_no_envelope_is_told_why() {
        for (value, reason) in [
            (r#"{"topic": "a", "payload": "{"#, "cut short"),
            (r#"{"payload": ""}"#, "missing field `topic`"),
            (r#"{"topic": "a", "payload": {"n": 1}}"#, "not a string"),
            (r#"{"topic": "a", "payload": {"base64": "*"}}"#, "not valid base64"),
        ] {
            let error = open(&Record::new(value)).unwrap_err();
            assert!(error.contains(reason), "{value}: {error}");
        }
    }
}
