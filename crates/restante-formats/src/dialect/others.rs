//! What some writers do that a `[dialect]` table cannot say.

use restante_core::Link;
use serde::Deserialize;

use super::{Found, Reading, name};

/// Where home-made handlers that borrow Cloud Stream's names put the error.
const ERRORS: [&str; 6] =
    ["x-error", "x-error-message", "x-error-reason", "x-exception", "x-failure-reason", "x-dlq-reason"];

/// kafkajs-async-retry. Its topic is named after the group.
pub(super) fn async_retry(found: &Found<'_>) -> Option<Reading> {
    #[derive(Deserialize)]
    struct State {
        top: String,
        att: u32,
    }
    let index = found.headers.index("asyncRetry")?;
    let State { top, att } = serde_json::from_slice(found.headers.bytes("asyncRetry")?).ok()?;
    let mut reading = Reading { own: vec![index], ..Reading::new("kafkajs-async-retry", index) };
    (reading.origin.topic, reading.origin.group) =
        (Some(top), found.topic.strip_suffix("-dlq").map(String::from));
    (reading.letter.failure.attempts, reading.letter.failure.failed_at) =
        (att.checked_add(1), found.record.timestamp);
    Some(reading)
}

pub(super) fn refine(mut reading: Reading, found: &Found<'_>) -> Reading {
    let (headers, key) = (found.headers, found.record.key.as_deref());
    let (origin, letter) = (&mut reading.origin, &mut reading.letter);
    match reading.dialect.as_str() {
        // Its Rust version writes the offset into both headers.
        "arroyo" => _ = origin.partition.take_if(|partition| Some(i64::from(*partition)) == origin.offset),
        "karafka-original" => {
            reading.has_own_key = key.is_some() && key == headers.bytes("original_partition")
        }
        "wolverine" => {
            origin.topic = origin
                .topic
                .take()
                .and_then(|uri| Some(uri.split_once("://topic/")?.1.trim_end_matches('/').into()));
            reading.has_own_key = key.is_some() && key == headers.bytes("id");
        }
        // `Type in Assembly`, with no message.
        "silverback" => {
            let name = letter.failure.message.split_once(" in ").map(|(name, _)| name.to_owned());
            letter.failure.set_chain(Vec::from_iter(name.map(|name| Link::new(Some(name), ""))));
        }
        "django-kafka" => {
            let named = origin
                .topic
                .as_ref()
                .and_then(|topic| found.topic.rsplit_once('.')?.0.strip_suffix(topic)?.strip_suffix('.'));
            origin.group = named.map(String::from);
            // From `<group>.<topic>.retry.N`. With more dots nothing tells the two apart, and the retry topic stays the origin.
            let stem = origin
                .topic
                .as_deref()
                .and_then(|topic| topic.rsplit_once(".retry."))
                .map(|(stem, _)| stem.to_owned());
            let stem = stem.filter(|stem| found.topic.strip_suffix(".dlt") == Some(stem));
            if let Some((group, topic)) = stem
                .as_deref()
                .and_then(|stem| stem.split_once('.'))
                .filter(|(_, topic)| !topic.contains('.'))
            {
                (origin.group, origin.topic, origin.partition, origin.offset) =
                    (Some(group.into()), Some(topic.into()), None, None);
            }
        }
        name::CLOUD_STREAM if letter.failure.chain.is_empty() => {
            let (error, r#type) =
                (ERRORS.into_iter().find_map(|name| headers.text(name)), headers.text("x-error-type"));
            reading.set_error(r#type, error);
            reading.own = Vec::from_iter(
                ERRORS.into_iter().chain(["x-error-type"]).filter_map(|name| headers.index(name)),
            );
            reading.own.sort_unstable();
        }
        _ => {}
    }
    // A header cannot tell no key from an empty one.
    reading
        .key
        .take_if(|key| key.is_empty() && ["benthos", "karafka-original"].contains(&reading.dialect.as_str()));
    reading
}
