//! RabbitMQ's `x-death`: one table for each queue and reason, the newest first.

use restante_core::{Bytes, Timestamp};
use serde_json::Value;

use super::headers::text;
use crate::amqp;

pub(super) struct Death {
    pub(super) queue: String,
    pub(super) reason: String,
    pub(super) exchange: Option<String>,
    pub(super) routing_key: Option<Bytes>,
    /// Unless there were several, of which it would be the first.
    pub(super) time: Option<Timestamp>,
    count: u32,
}

/// The death in the queue that failed, and how often that got the message, if the counts tell. An expiry is mostly
/// that of a delay or retry queue.
pub(super) fn origin(header: &[u8]) -> Option<(Death, Option<u32>)> {
    let tables: Vec<Value> = serde_json::from_slice(header).ok()?;
    let mut deaths = Vec::from_iter(tables.iter().filter_map(death));
    let index = deaths.iter().position(|death| death.reason != "expired").or(deaths.len().checked_sub(1))?;
    let waits = deaths.iter().filter(|death| death.reason == "expired").map(|death| death.count).max();
    let death = deaths.swap_remove(index);
    let retried =
        waits.filter(|waits| *waits > 1 && death.reason != "expired").map(|waits| waits.saturating_add(1));
    let attempts = retried.max(Some(death.count).filter(|count| *count > 1 && death.reason == "rejected"));
    Some((death, attempts))
}

fn death(table: &Value) -> Option<Death> {
    let pairs = table["table"].as_array()?;
    let field = |name: &str| pairs.iter().find(|pair| pair[0] == name).map(|pair| &pair[1]);
    let string = |name: &str| Some(text(&amqp::bytes(field(name)?)?));
    let number = |name: &str| field(name)?.as_object()?.values().next()?.as_str()?.parse::<i64>().ok();
    let count = number("count").and_then(|count| count.try_into().ok()).unwrap_or(1);
    Some(Death {
        queue: string("queue")?,
        reason: string("reason")?,
        exchange: string("exchange"),
        routing_key: field("routing-keys").and_then(|keys| Some(amqp::bytes(&keys[0])?.into_owned().into())),
        time: number("time").and_then(|seconds| Timestamp::from_second(seconds).ok()).filter(|_| count == 1),
        count,
    })
}

/// The message of a letter that has no error.
pub(super) fn in_words(reason: &str) -> &str {
    match reason {
        "rejected" => "rejected by its consumer",
        "maxlen" => "dropped from a full queue",
        "delivery_limit" => "delivery limit reached",
        other => other,
    }
}
