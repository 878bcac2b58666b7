//! What a fix changes in a record.

use std::time::Duration;

use restante_core::{Decoded, Record};
use restante_engine::replay::Change;
use similar::{DiffTag, TextDiff};

use super::bytes::{hex_rows, whole_bytes};
use super::{as_text, clean_line, cut, indented_json};

const LINES: usize = 30;
const HEX_BYTES: usize = 4096;
/// A longer line is shown only around its change.
const LONG_LINE: usize = 200;
const CONTEXT: usize = 60;

/// Its text is clean, and on one line.
pub enum Line {
    Removed(String),
    Added(String),
    /// Further lines differ.
    More,
}

/// The first lines that differ.
pub fn diff(Change { before, after, decoded_before, decoded_after, .. }: &Change) -> Vec<Line> {
    let values = before.value.as_deref().zip(after.value.as_deref());
    let same = values.map_or(0, |(before, after)| common_start(before, after));
    let (before, after) =
        (in_lines(before, decoded_before.as_deref(), same), in_lines(after, decoded_after.as_deref(), same));
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
    let lines = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal).flat_map(|op| {
        let side = |is_old| {
            let lines = diff.iter_changes(op).filter(|change| change.old_index().is_some() == is_old);
            Vec::from_iter(lines.take(LINES + 1).map(|change| change.value().trim()))
        };
        let (old, new) = (side(true), side(false));
        let each = |own: &[&str], other: &[&str], line: fn(String) -> Line| {
            Vec::from_iter(
                own.iter()
                    .enumerate()
                    .map(|(index, own)| line(around_change(own, other.get(index).unwrap_or(&"")))),
            )
        };
        each(&old, &new, Line::Removed).into_iter().chain(each(&new, &old, Line::Added))
    });
    lines
        .take(LINES + 1)
        .enumerate()
        .map(|(index, line)| if index == LINES { Line::More } else { line })
        .collect()
}

fn common_start(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The line from before the first place where it differs from `other` to after the last.
fn around_change(line: &str, other: &str) -> String {
    if line.len() <= LONG_LINE {
        return clean_line(line);
    }
    let start = common_start(line.as_bytes(), other.as_bytes());
    let same_end = line
        .bytes()
        .skip(start)
        .rev()
        .zip(other.bytes().skip(start).rev())
        .take_while(|(a, b)| a == b)
        .count();
    let (from, to) = (
        line.floor_char_boundary(start.saturating_sub(CONTEXT)),
        line.ceil_char_boundary(line.len() - same_end + CONTEXT),
    );
    let shown = match &line[from..to] {
        long if long.len() > 2 * LONG_LINE => {
            cut(long, LONG_LINE) + &long[long.floor_char_boundary(long.len() - LONG_LINE)..]
        }
        short => short.into(),
    };
    let mark = |is_cut| if is_cut { "…" } else { "" };
    clean_line(&format!("{}{shown}{}", mark(from > 0), mark(to < line.len())))
}

/// Of a binary value, only a stretch from the byte `from`.
fn in_lines(record: &Record, decoded: Option<&Decoded>, from: usize) -> String {
    let schema =
        decoded.and_then(|decoded| decoded.value.as_ref()).map(|value| format!("schema: {}", value.schema));
    let record = decoded.map_or_else(|| record.clone(), |decoded| decoded.over(record));
    let key = clean_line(&format!("key: {}", whole_bytes(record.key.as_deref())));
    let headers = record.headers.iter().map(|one| {
        clean_line(&format!(
            "header {}: {}{}",
            whole_bytes(Some(&one.name)),
            whole_bytes(one.value.as_deref()),
            super::bytes::header_type(one)
        ))
    });
    let value = match record.value.as_deref().map(|bytes| (bytes, as_text(bytes))) {
        None => whole_bytes(None),
        Some((bytes, None)) => hex_rows(bytes, from..from + HEX_BYTES),
        // Without its commas, a member does not differ just because one was added after it.
        Some((_, Some(text))) => {
            indented_json(text).map_or_else(|| text.into(), |json| json.replace(",\n", "\n"))
        }
    };
    [key].into_iter().chain(headers).chain(schema).chain([value]).map(|line| line + "\n").collect()
}

#[cfg(test)]
mod tests {
    use restante_core::LetterId;

    use super::*;

    fn shown(before: Record, after: Record) -> Vec<String> {
        let change = Change {
            letter: LetterId::from_text("a"),
            before,
            after,
            decoded_before: None,
            decoded_after: None,
        };
        let text = |line| match line {
            Line::Removed(text) | Line::Added(text) => text,
            Line::More => "…".into(),
        };
        diff(&change).into_iter().map(text).collect()
    }

    #[test]
    fn a_change_shows_however_far_in_it_is() {
        let long = |middle: &str| format!("{0}{middle}{0}", "é".repeat(5000));
        let places: [fn(String) -> Record; 4] = [
            Record::new,
            |text| Record::new(format!(r#"{{"note":"{text}"}}"#)),
            |text| Record::new("").with_key(text),
            |text| Record::new("").with_header("note", text),
        ];
        for place in places {
            let around = |middle| format!("…{0}{middle}{0}…", "é".repeat(30));
            assert_eq!(shown(place(long("old")), place(long("new"))), [around("old"), around("new")]);
        }
        let binary = |byte| Record::new([vec![0; 0x9000], vec![byte]].concat());
        assert_eq!(
            Vec::from_iter(shown(binary(1), binary(2)).iter().map(|row| &row[..8])),
            ["9000  01", "9000  02"]
        );
    }

    #[test]
    fn the_first_and_the_last_change_of_a_line_both_show() {
        let line = |word| Record::new(format!("{word}{}{word}", "-".repeat(9000)));
        let added = shown(line("old"), line("new")).remove(1);
        assert!(added.starts_with("new-") && added.ends_with("-new") && added.len() < 500, "{added}");
    }
}
