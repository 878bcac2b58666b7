//! The error queues of .NET's frameworks for RabbitMQ.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use restante_core::{Header, HeaderType, Incomplete, Timestamp};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::headers::decimal;
use super::{Found, Reading};
use crate::{amqp, topic};

fn beginning_with(found: &Found<'_>, starts: &[&str]) -> Vec<usize> {
    let is_own = |header: &Header| starts.iter().any(|start| header.name.starts_with(start.as_bytes()));
    found
        .record
        .headers
        .iter()
        .enumerate()
        .filter(|(_, header)| is_own(header))
        .map(|(index, _)| index)
        .collect()
}

pub(super) fn mass_transit(found: &Found<'_>) -> Option<Reading> {
    let (headers, fault) = (found.headers, |name| found.headers.text(("MT-Fault-", name)));
    let mut reading = Reading::republished("masstransit", headers.index("MT-Reason")?);
    reading.own = beginning_with(found, &["MT-Reason", "MT-Fault-", "MT-Host-", "MT-Redelivery-Count"]);
    let skipped = || {
        (headers.bytes("MT-Reason") != Some(b"fault"))
            .then(|| "skipped, since no consumer takes its type".into())
    };
    reading.set_error(fault("ExceptionType"), fault("Message").or_else(skipped));
    let queue = |address: String| Some(address.split('?').next()?.rsplit('/').next()?.to_owned());
    reading.origin.topic = fault("InputAddress")
        .and_then(queue)
        .or_else(|| topic::queue_without_suffix(found.topic).map(String::from));
    let (failure, processor) = (&mut reading.letter.failure, &mut reading.letter.processor);
    // The header has only the frames, with their indentation taken off.
    let head = format!("{}: {}", failure.r#type.as_deref().unwrap_or_default(), failure.message);
    failure.trace = fault("StackTrace")
        .filter(|frames| !frames.is_empty())
        .map(|frames| frames.lines().fold(head, |trace, frame| trace + "\n   " + frame.trim_start()));
    failure.failed_at = fault("Timestamp").and_then(|time| time.parse().ok());
    failure.attempts = headers
        .bytes("MT-Fault-RetryCount")
        .and_then(decimal::<u32>)
        .map(|retries| retries.saturating_add(1));
    [processor.name, processor.version, processor.host] =
        ["Assembly", "AssemblyVersion", "MachineName"].map(|name| headers.text(("MT-Host-", name)));
    Some(reading)
}

pub(super) fn n_service_bus(found: &Found<'_>) -> Option<Reading> {
    let header = |name| found.headers.text(("NServiceBus.", name));
    let mut reading = Reading::republished("nservicebus", found.headers.index("NServiceBus.FailedQ")?);
    // Its retries begin anew without their count.
    let own = [
        "NServiceBus.FailedQ",
        "NServiceBus.ExceptionInfo.",
        "NServiceBus.TimeOfFailure",
        "NServiceBus.Retries",
        "NServiceBus.Processing",
    ];
    reading.own = beginning_with(found, &own);
    reading.origin.topic = header("FailedQ");
    reading.set_error(header("ExceptionInfo.ExceptionType"), header("ExceptionInfo.Message"));
    reading.letter.failure.trace = header("ExceptionInfo.StackTrace");
    reading.letter.failure.failed_at = header("TimeOfFailure").and_then(|time| wire_time(&time));
    [reading.letter.processor.name, reading.letter.processor.host] =
        ["ProcessingEndpoint", "ProcessingMachine"].map(header);
    Some(reading)
}

/// `2026-11-11 02:26:58:000462 Z`.
fn wire_time(text: &str) -> Option<Timestamp> {
    TimeZone::UTC.to_timestamp(DateTime::strptime("%Y-%m-%d %H:%M:%S:%f Z", text).ok()?).ok()
}

pub(super) fn easy_net_q(found: &Found<'_>) -> Option<Reading> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Envelope {
        routing_key: String,
        exchange: String,
        queue: Option<String>,
        exception: String,
        message: String,
        date_time: Option<String>,
        basic_properties: Option<Map<String, Value>>,
    }
    found.headers.bytes("amqp.type").filter(|name| name.starts_with(b"EasyNetQ.SystemMessages.Error"))?;
    let envelope: Envelope = serde_json::from_slice(found.record.value.as_deref()?).ok()?;
    let mut reading = Reading::republished("easynetq", 0);
    reading.own = (0..found.record.headers.len()).collect();
    reading.unwrapped = envelope.basic_properties.as_ref().map(properties).unwrap_or_default();
    (reading.origin.topic, reading.exchange) = (envelope.queue, Some(envelope.exchange));
    // It has read the body as UTF-8, whatever it was.
    reading.letter.incomplete =
        envelope.message.contains(char::REPLACEMENT_CHARACTER).then_some(Incomplete::Cut);
    (reading.key, reading.value) = (Some(envelope.routing_key.into()), Some(envelope.message.into()));
    reading.letter.failure.trace = Some(envelope.exception);
    reading.letter.failure.failed_at = envelope.date_time.and_then(|time| time.parse().ok());
    Some(reading)
}

fn properties(all: &Map<String, Value>) -> Vec<Header> {
    const NAMES: [&str; 11] = [
        "content_type",
        "content_encoding",
        "delivery_mode",
        "priority",
        "correlation_id",
        "reply_to",
        "expiration",
        "message_id",
        "timestamp",
        "type",
        "app_id",
    ];
    let property = |name: &str| {
        let (_, value) = all.iter().find(|(key, _)| key.eq_ignore_ascii_case(&name.replace('_', "")))?;
        let text = match value {
            // Newer versions write the expiration as a time span, which the broker would refuse.
            Value::String(text) if name != "expiration" || text.parse::<u64>().is_ok() => text.clone(),
            Value::Number(number) if number.as_u64() != Some(0) => number.to_string(),
            _ => return None,
        };
        Some(amqp::property(format!("amqp.{name}"), text))
    };
    let header = |(name, value): (&String, &Value)| match value {
        Value::Null => Header::nullable(name.clone(), None),
        Value::String(text) => Header::new(name.clone(), text.clone()),
        Value::Bool(_) => Header::new(name.clone(), value.to_string()).typed(HeaderType::Bool),
        Value::Number(number) => Header::new(name.clone(), value.to_string()).typed(if number.is_i64() {
            HeaderType::I64
        } else {
            HeaderType::F64
        }),
        _ => Header::new(name.clone(), value.to_string()),
    };
    let headers = all.get("Headers").and_then(Value::as_object).into_iter().flatten().map(header);
    NAMES.into_iter().filter_map(property).chain(headers.filter(|header| !amqp::is_brokers(header))).collect()
}
