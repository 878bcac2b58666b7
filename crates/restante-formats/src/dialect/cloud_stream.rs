//! Spring Cloud Stream's Kafka binder.

use restante_core::Header;

use super::headers::{Headers, decimal, from_millis};
use super::{Found, Reading, name, position};
use crate::selector::unquote;

const TOPIC: &str = "x-original-topic";

pub(super) fn read(found: &Found<'_>) -> Option<Reading> {
    let headers = found.headers;
    let Some(rank) = headers.rank("x-exception-").max(headers.index(TOPIC)) else {
        return read_embedded(found);
    };
    let mut reading = read_text(found, headers, rank);
    position::read(headers, "x-", &mut reading);
    Some(reading)
}

fn read_text(found: &Found<'_>, headers: Headers<'_>, rank: usize) -> Reading {
    let mut reading = Reading::new(name::CLOUD_STREAM, rank);
    reading.origin.topic = headers.text(TOPIC);
    // No header names the group, but the default name of the dead-letter topic ends with it.
    let group =
        reading.origin.topic.as_ref().and_then(|topic| found.topic.strip_prefix(&format!("error.{topic}.")));
    reading.origin.group = group.map(String::from);
    reading.set_error(headers.text("x-exception-fqcn"), headers.text("x-exception-message"));
    reading.letter.failure.trace = headers.text("x-exception-stacktrace");
    reading.letter.failure.failed_at = found.record.timestamp;
    reading
}

/// In the mode `embeddedHeaders` the value is 0xFF, a count, that many fields of name and JSON, and the payload.
fn read_embedded(found: &Found<'_>) -> Option<Reading> {
    let (&count, mut rest) = found.record.value.as_deref()?.strip_prefix(b"\xff")?.split_first()?;
    let (mut fields, mut kept) = (Vec::new(), vec![0xff, 0]);
    for _ in 0..count {
        let (&length, after) = rest.split_first()?;
        let (name, after) = after.split_at_checked(length.into())?;
        let (length, after) = after.split_first_chunk()?;
        let (json, after) = after.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
        if name.starts_with(b"x-original-") || name.starts_with(b"x-exception-") {
            fields.push(Header::new(name.to_vec(), unquote(json).unwrap_or_else(|| json.to_vec())));
        } else {
            kept[1] += 1;
            kept.extend_from_slice(&rest[..rest.len() - after.len()]);
        }
        rest = after;
    }
    let headers = Headers::new(&fields);
    headers.index(TOPIC)?;
    let mut reading = read_text(found, headers, usize::MAX);
    reading.origin.partition = headers.decimal("x-original-partition");
    reading.origin.offset = headers.decimal("x-original-offset");
    reading.timestamp = headers.bytes("x-original-timestamp").and_then(decimal).and_then(from_millis);
    reading.value = Some(if kept[1] == 0 { rest.to_vec() } else { [&kept, rest].concat() }.into());
    Some(reading)
}
