//! What a fix changes in a record.

use std::time::Duration;

use restante_core::{Decoded, Record};
use restante_engine::replay::Change;
use similar::{ChangeTag, TextDiff};

use super::{as_text, header, hex_dump, indented_json, short_bytes};

const LINES: usize = 30;
const HEX_BYTES: usize = 4096;

pub enum Line {
    Removed(String),
    Added(String),
    /// Further lines differ.
    More,
}

/// The first lines that differ.
pub fn diff(Change { before, after, decoded_before, decoded_after, .. }: &Change) -> Vec<Line> {
    let (before, after) =
        (in_lines(before, decoded_before.as_deref()), in_lines(after, decoded_after.as_deref()));
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    let lines = changed.take(LINES + 1).enumerate().map(|(index, change)| {
        let text = short_bytes(Some(change.value().trim().as_bytes()));
        match change.tag() {
            _ if index == LINES => Line::More,
            ChangeTag::Delete => Line::Removed(text),
            _ => Line::Added(text),
        }
    });
    lines.collect()
}

fn in_lines(record: &Record, decoded: Option<&Decoded>) -> String {
    let schema =
        decoded.and_then(|decoded| decoded.value.as_ref()).map(|value| format!("schema: {}", value.schema));
    let record = decoded.map_or_else(|| record.clone(), |decoded| decoded.over(record));
    let key = format!("key: {}", short_bytes(record.key.as_deref()));
    let headers = record.headers.iter().map(|one| format!("header {}", header(one)));
    let value = match record.value.as_deref().map(|bytes| (bytes, as_text(bytes))) {
        None => short_bytes(None),
        Some((bytes, None)) => hex_dump(&bytes[..bytes.len().min(HEX_BYTES)]),
        // Without its commas, a member does not differ just because one was added after it.
        Some((_, Some(text))) => {
            indented_json(text).map_or_else(|| text.into(), |json| json.replace(",\n", "\n"))
        }
    };
    [key].into_iter().chain(headers).chain(schema).chain([value]).map(|line| line + "\n").collect()
}
