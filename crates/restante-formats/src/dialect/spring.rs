//! Spring Kafka's recoverer and retry topics, and Restante's library, which writes the recoverer's headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use restante_core::{Bytes, Incomplete, Link, headers as ours};

use super::headers::{Headers, binary};
use super::{Found, Reading, name, position};
use crate::selector::unquote;

/// The one header that both families name alike.
const GROUP: &str = "kafka_dlt-original-consumer-group";

pub(super) fn read(found: &Found<'_>) -> Option<Reading> {
    let headers = found.headers;
    let rank = |prefixes: [&str; 3]| prefixes.iter().filter_map(|prefix| headers.rank(prefix)).max();
    let plain = rank(["kafka_dlt-exception-", "kafka_dlt-key-exception-", "kafka_dlt-original-topic"]);
    let retry = rank(["kafka_exception-", "kafka_key-exception-", "kafka_original-topic"]);
    let (dialect, prefix) =
        if retry > plain { (name::SPRING_RETRY, "kafka_") } else { (name::SPRING, "kafka_dlt-") };
    let mut reading = Reading::new(dialect, plain.max(retry)?);

    // An earlier set may name another group, so only the newest is read.
    let set = headers.from(headers.index((prefix, "original-topic")).unwrap_or_default());
    reading.origin.topic = set.text((prefix, "original-topic"));
    position::read(headers, prefix, &mut reading);
    reading.origin.log_append_time = set.bytes((prefix, "original-timestamp-type")) == Some(b"LogAppendTime");
    reading.origin.group = set.text(GROUP);

    let of_key = headers.index((prefix, "key-exception-fqcn")) > headers.index((prefix, "exception-fqcn"));
    let [class, message, trace] = match of_key {
        true => ["key-exception-fqcn", "key-exception-message", "key-exception-stacktrace"],
        false => ["exception-fqcn", "exception-message", "exception-stacktrace"],
    };
    let is_unread = |class| {
        headers.bytes((prefix, class)).is_some_and(|class| class.ends_with(b".DeserializationException"))
    };
    let (undecodable, class) = (is_unread(class), headers.text((prefix, class)));
    reading
        .set_error(headers.text((prefix, "exception-cause-fqcn")).or(class), headers.text((prefix, message)));
    let failure = &mut reading.letter.failure;
    failure.trace = headers.text((prefix, trace));
    failure.stage = Some(if undecodable { "deserialize" } else { "handle" }.into());
    failure.failed_at = found.record.timestamp;
    // The counter names the next delivery.
    let retried =
        headers.bytes("retry_topic-attempts").and_then(binary::<u32>).and_then(|next| next.checked_sub(1));
    failure.attempts = retried.filter(|_| retry > plain).or_else(|| headers.binary("kafka_deliveryAttempt"));

    let mut unwrapped = |class, type_id, wrapped: &Option<Bytes>| {
        let is_bytes = is_unread(class) && headers.bytes(type_id) == Some(b"[B");
        let marker = headers.index(type_id).filter(|index| is_bytes && *index > reading.rank)?;
        unwrap(wrapped.as_deref()?).inspect(|_| reading.own.push(marker))
    };
    let key = unwrapped("key-exception-fqcn", "__Key_TypeId__", &found.record.key);
    (reading.key, reading.value) = (key, unwrapped("exception-fqcn", "__TypeId__", &found.record.value));
    reading.own.sort_unstable();
    read_ours(headers.from(reading.rank), &mut reading);
    Some(reading)
}

/// A JSON template writes bytes as a quoted base64 string.
fn unwrap(json: &[u8]) -> Option<Bytes> {
    STANDARD.decode(unquote(json)?).ok().map(Bytes::from)
}

fn read_ours(headers: Headers<'_>, reading: &mut Reading) {
    if ours::ALL.iter().all(|name| headers.index(*name).is_none()) {
        return;
    }
    // Outcomes must know of retry topics, which the starter leaves to Spring.
    if reading.dialect != name::SPRING_RETRY {
        reading.dialect = name::RESTANTE.into();
    }
    let letter = &mut reading.letter;
    if let Some(chain) =
        headers.bytes(ours::CHAIN).and_then(|json| serde_json::from_slice::<Vec<Link>>(json).ok())
    {
        letter.failure.set_chain(chain);
    }
    letter.failure.stage = headers.text(ours::STAGE);
    letter.failure.attempts = headers.decimal(ours::ATTEMPTS);
    letter.processor.name = headers.text(ours::PROCESSOR);
    letter.processor.version = headers.text(ours::VERSION);
    letter.processor.host = headers.text(ours::HOST);
    letter.labels =
        headers.bytes(ours::LABELS).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
    letter.origin = headers.bytes(ours::ORIGIN).and_then(|json| serde_json::from_slice(json).ok());
    letter.consumer = headers.text(ours::CONSUMER).unwrap_or_default();
    letter.trace_id = headers.text(ours::TRACE_ID);
    letter.incomplete = match headers.bytes(ours::INCOMPLETE) {
        Some(b"pointer") => Some(Incomplete::Pointer),
        Some(_) => Some(Incomplete::Cut),
        None => headers.index(ours::REDACTED).map(|_| Incomplete::Redacted),
    };
}
