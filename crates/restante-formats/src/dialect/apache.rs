//! Apache Kafka's own writers: Connect, Streams and share groups.

use restante_core::Incomplete;

use super::{Found, Reading, name};

/// All three name the origin alike, after their prefix.
fn read_origin(found: &Found<'_>, dialect: &str, prefix: &str) -> Option<Reading> {
    let headers = found.headers;
    let mut reading = Reading::new(dialect, headers.rank(prefix)?);
    reading.origin.topic = headers.text((prefix, "topic"));
    reading.origin.partition = headers.decimal((prefix, "partition"));
    reading.origin.offset = headers.decimal((prefix, "offset"));
    Some(reading)
}

/// With neither key nor value, the writer has left the record out.
fn pointer(found: &Found<'_>) -> Option<Incomplete> {
    (found.record.key.is_none() && found.record.value.is_none()).then_some(Incomplete::Pointer)
}

pub(super) fn connect(found: &Found<'_>) -> Option<Reading> {
    const PREFIX: &str = "__connect.errors.";
    let text = |name| found.headers.text((PREFIX, name));
    let mut reading = read_origin(found, name::CONNECT, PREFIX)?;
    reading.timestamp = found.record.timestamp;
    reading.set_error(text("exception.class.name"), text("exception.message"));
    reading.letter.failure.trace = text("exception.stacktrace");
    reading.letter.failure.stage = text("stage");
    reading.letter.processor.name = text("connector.name");
    reading.letter.consumer = text("connector.name").unwrap_or_default();
    Some(reading)
}

/// The second name of each pair is that of bakdata's error handler, which uses the same prefix.
pub(super) fn streams(found: &Found<'_>) -> Option<Reading> {
    const PREFIX: &str = "__streams.errors.";
    let text = |names: [&str; 2]| names.iter().find_map(|name| found.headers.text((PREFIX, *name)));
    let mut reading = read_origin(found, name::STREAMS, PREFIX)?;
    reading.timestamp = found.record.timestamp;
    reading.set_error(text(["exception", "exception.class.name"]), text(["message", "exception.message"]));
    reading.letter.failure.trace = text(["stacktrace", "exception.stack_trace"]);
    reading.letter.incomplete = pointer(found);
    Some(reading)
}

pub(super) fn share(found: &Found<'_>) -> Option<Reading> {
    const PREFIX: &str = "__dlq.errors.";
    let mut reading = read_origin(found, name::SHARE_GROUP, PREFIX)?;
    reading.origin.group = found.headers.text((PREFIX, "group"));
    reading.set_error(None, found.headers.text((PREFIX, "message")));
    reading.letter.failure.attempts = found.headers.decimal((PREFIX, "delivery.count"));
    reading.letter.failure.failed_at = found.record.timestamp;
    reading.letter.incomplete = pointer(found);
    Some(reading)
}
