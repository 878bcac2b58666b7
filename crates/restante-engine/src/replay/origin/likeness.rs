//! Whether the record at a letter's origin offset is still the one that failed. A topic that is made again, or
//! refilled from a copy, has others there.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use restante_core::{Letter, Record, replay};
use serde_json::Value;

pub(super) fn is_origin_of(letter: &Letter, record: &Record, topic_id: Option<&str>) -> bool {
    let (own, is_whole) = (&letter.record, letter.incomplete.is_none());
    if is_whole && (&own.key, &own.value) == (&record.key, &record.value) {
        return true;
    }
    if is_whole
        && letter.replays == 0
        && letter.replay_id.is_none()
        && record.header(replay::ID_HEADER).is_some()
    {
        return false;
    }
    let own_topic_id = letter.kafka_origin().and_then(|origin| origin.topic_id.as_deref());
    if own_topic_id.zip(topic_id).is_some_and(|(then, now)| then != now) {
        return false;
    }
    let found = letter.found_at.as_ref().and_then(|found| found.timestamp);
    let is_timely = match (record.timestamp, own.timestamp, found) {
        (Some(written), Some(stated), _) => written == stated,
        (Some(written), None, Some(found)) => written.duration_since(found) <= SignedDuration::from_mins(1),
        _ => true,
    };
    is_timely && (!is_whole || may_be_same_key(own.key.as_deref(), record.key.as_deref()))
}

/// A dead letter's key may have been read and written again, by another serializer, or left out.
fn may_be_same_key(own: Option<&[u8]>, origin: Option<&[u8]>) -> bool {
    let (Some(own), Some(origin)) = (own, origin) else { return own.is_none() };
    let (Some(own), Some(origin)) = (text(own), text(origin)) else { return true };
    let read = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    match (read(own), read(origin)) {
        (Value::Object(own), Value::Object(origin)) => {
            own.iter().all(|(name, own)| origin.get(name).is_none_or(|origin| plain(own) == plain(origin)))
        }
        (own, read) => {
            plain(&own) == plain(&read) || [origin, &STANDARD.encode(origin)].contains(&plain(&own).as_str())
        }
    }
}

fn text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_known_through_another_serializer_and_told_from_another_key() {
        let same = |own: &str, origin: &str| may_be_same_key(Some(own.as_bytes()), Some(origin.as_bytes()));
        for (own, origin) in [
            ("\"o-1\"", "o-1"),
            ("\"by0x\"", "o-1"),
            ("7", "\0\0\0\x07"),
            (r#"{"id":7}"#, r#"{ "id": "7", "x": 1 }"#),
        ] {
            assert!(same(own, origin), "{own}");
        }
        for (own, origin) in [("o-1", "o-2"), ("\"o-1\"", "o-2"), ("7", "8"), (r#"{"id":7}"#, r#"{"id":8}"#)]
        {
            assert!(!same(own, origin), "{own}");
        }
        assert!(may_be_same_key(None, Some(b"o-1")) && !may_be_same_key(Some(b"o-1"), None));
    }
}
