use restante_core::{BrokerKind, Decoding, Event, FoundAt, Incomplete, Letter, Origin, QueueOrigin};
use restante_formats::schema::{Frame, Name, Part, glue_version};

use super::{count, indented_json, short_bytes, time};

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", ")).filter(|text| !text.is_empty())
}

/// When and where a letter failed, each fact with its name.
pub fn facts(letter: &Letter) -> Vec<(&'static str, String)> {
    let (failure, processor) = (&letter.failure, letter.processor.clone());
    let failed = joined([
        failure.failed_at.map(time),
        failure.stage.as_ref().map(|stage| format!("at stage {stage}")),
        failure.attempts.map(|attempts| format!("after {}", count(attempts.into(), "attempt"))),
        (letter.repeats > 0).then(|| format!("with {}", count(letter.repeats.into(), "repeat"))),
    ]);
    let found_at = letter.found_at.as_ref();
    let of_key = letter.decoded.as_ref().and_then(|decoded| decoded.key.as_ref());
    let facts = [
        ("Consumer", Some(letter.consumer.clone())),
        ("Failed", failed),
        (
            "Origin",
            letter
                .origin
                .as_ref()
                .and_then(origin)
                .or_else(|| queue(letter.queue.as_ref()?))
                .or_else(|| Some("unknown".into())),
        ),
        ("Found at", found_at.map(found)),
        ("Dialect", letter.dialect().map(String::from)),
        ("Processor", joined([processor.name, processor.version, processor.host])),
        ("Schema", letter.decoded_value().map(schema).or_else(|| letter.schema.clone())),
        ("Trace id", letter.trace_id.clone()),
        ("Key", Some(key(letter))),
        ("Key schema", of_key.and_then(|key| joined([Some(schema(key)), key.error.clone()]))),
        ("Note", lack(letter)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The key, for one line.
pub fn key(letter: &Letter) -> String {
    let text = letter.decoded.as_ref().and_then(|decoded| decoded.key.as_ref()?.text());
    short_bytes(text.as_deref().map(str::as_bytes).or(letter.record.key.as_deref()))
}

fn schema(Decoding { schema, format, .. }: &Decoding) -> String {
    format.as_ref().map_or_else(|| schema.clone(), |format| format!("{schema} ({format})"))
}

/// Why a value that a schema should read is shown as it is.
pub fn undecoded(letter: &Letter) -> Option<String> {
    let Some(decoding) = letter.decoded_value() else {
        let value = letter.record.value.as_deref()?;
        let named = match Frame::of(value, Part::Value, &letter.record.headers).map(|frame| frame.name) {
    Some(Name::Id(id)) => format!("It begins as a record of schema id {id} does"),
    Some(Name::Guid(guid)) => format!("A header names its schema {guid}"),
    Some(Name::GlobalId(id)) => format!("It looks like a record of Apicurio's global id {id}"),
    None => return glue_version(value).map(|version| {
        format!("It begins as a record of AWS Glue's schema version {version} does. That registry is not read; a replay sends the bytes as they are.")
    }),
};
        return Some(format!(
            "{named}. To decode it, give its cluster a schema_registry and run `restante reclassify`."
        ));
    };
    let yet = if decoding.waiting { " yet" } else { "" };
    decoding.error.as_ref().map(|reason| format!("It cannot be decoded{yet}: {reason}."))
}

/// The value as a person edits it: its decoded form if it has one.
pub fn editable(letter: &Letter) -> Option<String> {
    match letter.decoded_value().and_then(|value| value.json.as_deref()) {
        Some(json) => indented_json(json),
        None => String::from_utf8(letter.record.value.clone().unwrap_or_default().into()).ok(),
    }
}

fn origin(origin: &Origin) -> Option<String> {
    match origin {
        Origin::Kafka(origin) => joined([
            origin.topic.clone(),
            origin.inferred.then(|| "guessed from the dead-letter topic's name".into()),
            origin.partition.map(|partition| format!("partition {partition}")),
            origin.offset.map(|offset| format!("offset {offset}")),
        ]),
        Origin::File(file) => joined([
            Some(file.path.clone()),
            file.line.map(|line| format!("line {line}")),
            file.offset.map(|byte| format!("byte {byte}")),
        ]),
        Origin::Mqtt(mqtt) => {
            joined([Some(mqtt.topic.clone()), mqtt.broker.as_ref().map(|broker| format!("MQTT at {broker}"))])
        }
        _ => None,
    }
}

fn queue(origin: &QueueOrigin) -> Option<String> {
    joined([
        Some(
            origin
                .name
                .as_ref()
                .map_or_else(|| "unknown".into(), |name| format!("{}:{name}", origin.broker.scheme())),
        ),
        origin.inferred.then(|| "guessed from the dead-letter queue's name".into()),
        origin
            .exchange
            .as_ref()
            .filter(|name| !name.is_empty())
            .map(|name| format!("from the exchange {name}")),
        origin.reason.clone(),
    ])
}

fn found(FoundAt { cluster, topic, partition, offset, .. }: &FoundAt) -> String {
    match cluster.as_deref().map(BrokerKind::of_cluster) {
        Some(BrokerKind::RabbitMq) => topic.clone(),
        Some(BrokerKind::Table) => format!("{topic}, a table"),
        Some(BrokerKind::Redis) => format!("{topic}, entry {}", restante_formats::stream::id(*offset)),
        _ => format!("{topic}, partition {partition}, offset {offset}"),
    }
}

fn lack(letter: &Letter) -> Option<String> {
    let lack = match letter.incomplete? {
        Incomplete::Pointer => "only points at its origin",
        Incomplete::Redacted => "was redacted before it was stored",
        _ => "does not hold the whole record",
    };
    let advice = if letter.kafka_origin().is_some() { "; replay it with --from-origin" } else { "" };
    Some(format!("this letter {lack}{advice}"))
}

/// One step of a letter's history, less its time.
pub fn event(event: &Event) -> String {
    let parts = [
        event.actor.as_ref().map(|actor| format!(" by {actor}")),
        event.replay.as_ref().map(|id| format!(" in replay {id}")),
        event.detail.as_ref().map(|detail| format!(": {detail}")),
    ];
    event.action.clone() + &String::from_iter(parts.into_iter().flatten())
}
