//! A letter as the search mirror has it.

use restante_core::{Bytes, Letter, Origin};
use serde_json::{Map, Value, json};

use crate::words;

/// Of a body, a message or a trace.
const LONGEST_TEXT: usize = 32 << 10;
const LONGEST_KEYWORD: usize = 1024;

#[rustfmt::skip]
const KEYWORDS: [&str; 18] = [
    "id", "state", "cause", "consumer", "cluster", "topic", "dlt", "file", "key", "type", "stage", "host", "version",
    "schema", "trace_id", "parent", "labels", "incomplete",
];

/// They are all there are, whatever the payloads and labels.
pub(super) fn fields() -> Value {
    let kinds: [(&[&str], _); 4] = [
        (&KEYWORDS, json!({"type": "keyword", "ignore_above": 2 * LONGEST_KEYWORD})),
        (&["body", "error", "trace"], json!({"type": "text"})),
        (&["partition", "offset", "replays"], json!({"type": "long", "ignore_malformed": true})),
        (&["@timestamp", "stored_at"], json!({"type": "date", "ignore_malformed": true})),
    ];
    let fields =
        kinds.iter().flat_map(|(names, kind)| names.iter().map(|name| ((*name).to_owned(), kind.clone())));
    Map::from_iter(fields).into()
}

/// Of a letter that has been masked.
pub(super) fn of(letter: &Letter) -> Vec<u8> {
    let (record, failure) = (letter.readable(), &letter.failure);
    let word = |text: Option<&str>| text.map(|text| words::cut(text, LONGEST_KEYWORD));
    let text = |bytes: &Option<Bytes>, most| Some(words::cut(str::from_utf8(bytes.as_ref()?).ok()?, most));
    let (topic, file, partition, offset) = match &letter.origin {
        Some(Origin::Kafka(origin)) => (letter.source(), None, origin.partition, json!(origin.offset)),
        Some(Origin::File(origin)) => (None, letter.source(), None, json!(origin.offset)),
        _ => (letter.source(), None, None, Value::Null),
    };
    let labels = letter.labels.iter().map(|(name, value)| word(Some(&format!("{name}={value}"))));
    let document = json!({
        "id": letter.id,
        "state": letter.state,
        "cause": letter.cause,
        "consumer": word(Some(&letter.consumer)),
        "cluster": word(letter.cluster()),
        "topic": word(topic),
        "file": word(file),
        "partition": partition,
        "offset": offset,
        "dlt": word(letter.found_at.as_ref().map(|found| found.topic.as_str())),
        "key": text(&record.key, LONGEST_KEYWORD),
        "body": text(&record.value, LONGEST_TEXT),
        "incomplete": letter.incomplete,
        "type": word(failure.r#type.as_deref()),
        "error": words::cut(&failure.message, LONGEST_TEXT),
        "trace": failure.trace.as_ref().map(|trace| words::cut(trace, LONGEST_TEXT)),
        "stage": word(failure.stage.as_deref()),
        "host": word(letter.processor.host.as_deref()),
        "version": word(letter.processor.version.as_deref()),
        "schema": word(letter.schema.as_deref()),
        "trace_id": word(letter.trace_id.as_deref()),
        "labels": Vec::from_iter(labels),
        "replays": letter.replays,
        "parent": letter.parent,
        "@timestamp": failure.failed_at,
        "stored_at": letter.stored_at,
    });
    document.to_string().into()
}
