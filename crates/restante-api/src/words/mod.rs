//! Numbers, times, bytes, letters and replays in words, so that terminal and pages say the same.

mod bytes;
mod diff;
mod letter;
mod replay;

pub use bytes::{
    clean, clean_line, header, header_type, hex_dump, indented_json, json_line, short_bytes, whole_bytes,
};
pub use diff::{Line, diff};
use jiff::Timestamp;
pub use letter::{editable, event, facts, key, undecoded};
pub use replay::{change_group, destinations, notes, progress, waves};
use restante_engine::inspect::KeyRecord;
pub use restante_engine::words::*;
use serde_json::Value;

pub fn time(time: Timestamp) -> String {
    restante_ledger::zone::local(time).strftime("%F %T %Z").to_string()
}

/// How long ago, in its largest unit: `3h`.
pub fn age(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    let (size, unit) = [(86_400, 'd'), (3_600, 'h'), (60, 'm')]
        .into_iter()
        .find(|(size, _)| seconds >= *size)
        .unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

pub fn ago(time: Timestamp) -> String {
    age(time) + " ago"
}

/// One value of a count.
pub fn counted(value: &Value) -> String {
    match value {
        Value::Null => "(none)".into(),
        Value::String(text) => text.clone(),
        Value::Array(values) => Vec::from_iter(values.iter().map(counted)).join(", "),
        other => other.to_string(),
    }
}

/// `[3]@17`, and the replay that sent it.
pub fn place(item: &KeyRecord) -> String {
    let place = item
        .partition
        .zip(item.offset)
        .map_or("-".into(), |(partition, offset)| format!("[{partition}]@{offset}"));
    place + &item.replay.as_ref().map(|id| format!(" by replay {id}")).unwrap_or_default()
}

pub fn key_value(item: &KeyRecord) -> &str {
    item.value.as_deref().unwrap_or(if item.tombstone { "(tombstone)" } else { "" })
}

/// What a terminal and the page that allows it both show: the start of its id.
pub fn terminal_code(id: &str) -> String {
    [0..4, 4..8].map(|part| id.get(part).unwrap_or_default().to_uppercase()).join("-")
}
