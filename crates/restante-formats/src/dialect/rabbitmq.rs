//! Dead letters in RabbitMQ: what the broker says of them, and what frameworks add.

use restante_core::{Bytes, Link, replay};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::headers::text;
use super::{Found, Reading, deaths, dotnet};
use crate::amqp;

/// The reason of a letter that its consumer has published.
pub const REPUBLISHED: &str = "republished";
/// How the exchanges of replays are named.
pub const REPLAY_EXCHANGE: &str = "restante.replay.";

pub(super) fn read(found: &Found<'_>) -> Option<Reading> {
    let readers = [spring, dotnet::mass_transit, dotnet::n_service_bus, dotnet::easy_net_q, celery, dramatiq];
    readers.into_iter().find_map(|read| read(found))
}

/// `RepublishMessageRecoverer`, and Cloud Stream's `republishToDlq`. Neither names the queue.
fn spring(found: &Found<'_>) -> Option<Reading> {
    const EXCHANGE: &str = "x-original-exchange";
    const KEY: &str = "x-original-routingKey";
    let headers = found.headers;
    let mut reading = Reading::republished("spring-amqp", headers.index(KEY)?);
    reading.own = Vec::from_iter([EXCHANGE, KEY].into_iter().filter_map(|name| headers.index(name)));
    reading.key = headers.bytes(KEY).map(Bytes::copy_from_slice);
    reading.exchange = headers.bytes(EXCHANGE).map(text);
    reading.set_error(None, headers.text("x-exception-message"));
    reading.letter.failure.trace = headers.text("x-exception-stacktrace");
    // A replay names its queue. With another exchange, an upstream service has copied that header along.
    let is_default = reading.exchange.as_deref().is_none_or(str::is_empty);
    let may_be_replay =
        is_default || reading.exchange.as_ref().is_some_and(|name| name.starts_with(REPLAY_EXCHANGE));
    let address = headers.text(replay::FOR_HEADER).filter(|_| may_be_replay);
    let addressed = address.and_then(|address| {
        let (queue, group) = address.split_at_checked(address.len() / 2)?;
        (group.strip_prefix(':')? == queue).then(|| queue.to_owned())
    });
    reading.origin.topic = addressed.or_else(|| headers.text(KEY).filter(|_| is_default));
    Some(reading)
}

fn celery(found: &Found<'_>) -> Option<Reading> {
    let headers = found.headers;
    let mut reading = Reading::new("celery", headers.index("lang").and(headers.index("id"))?);
    reading.letter.failure.stage = Some(headers.text("task")?);
    reading.letter.failure.attempts = headers
        .bytes("retries")
        .and_then(super::headers::decimal::<u32>)
        .map(|retries| retries.saturating_add(1));
    Some(reading)
}

fn dramatiq(found: &Found<'_>) -> Option<Reading> {
    #[derive(Deserialize)]
    struct Body<'a> {
        queue_name: String,
        actor_name: String,
        #[serde(borrow)]
        options: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct Options {
        traceback: Option<String>,
    }
    let value = found.record.value.as_deref().filter(|value| value.starts_with(br#"{"queue_name""#))?;
    let body: Body<'_> = serde_json::from_slice(value).ok()?;
    let mut reading = Reading::new("dramatiq", 0);
    (reading.origin.topic, reading.letter.failure.stage) = (Some(body.queue_name), Some(body.actor_name));
    reading.letter.failure.trace = serde_json::from_str::<Options>(body.options.get()).ok()?.traceback;
    Some(reading)
}

/// Adds what the broker says, where the dialect has said nothing.
pub(super) fn complete(reading: &mut Reading, found: &Found<'_>) {
    let all = found.record.headers.iter().enumerate();
    reading.own.extend(all.filter(|(_, header)| amqp::is_brokers(header)).map(|(index, _)| index));
    reading.own.sort_unstable();
    let is_republished = reading.reason.is_some();
    let death = found.headers.bytes("x-death").and_then(deaths::origin);
    let Some((death, attempts)) = death.filter(|(death, _)| !is_republished || death.reason != "expired")
    else {
        if !is_republished {
            reading.exchange = found.headers.bytes(amqp::EXCHANGE).map(text);
        }
        return;
    };
    let failure = &mut reading.letter.failure;
    failure.attempts = failure.attempts.or(attempts);
    if !is_republished {
        if failure.chain.is_empty() && failure.trace.is_none() {
            failure.set_chain(vec![Link::new(None, deaths::in_words(&death.reason))]);
        }
        failure.failed_at = death.time;
        reading.key = reading.key.take().or(death.routing_key);
        (reading.exchange, reading.reason) = (death.exchange, Some(death.reason));
    }
    reading.origin.topic.get_or_insert(death.queue);
    if reading.dialect.is_empty() {
        reading.dialect = "rabbitmq".into();
    }
}
