//! Numbers, times, bytes, letters and replays in words, so that terminal and pages say the same.

mod bytes;
mod diff;
mod letter;
mod replay;

pub use bytes::{as_text, clean, clean_line, header, hex_dump, indented_json, json_line, short_bytes};
pub use diff::{Line, diff};
use indicatif::HumanCount;
use jiff::Timestamp;
pub use letter::{editable, event, facts, key, undecoded};
pub use replay::{destinations, notes, progress};

pub fn number(number: u64) -> String {
    HumanCount(number).to_string()
}

/// `1 letter`, `2,000 letters`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn time(time: Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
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

/// An error's type without its package.
pub fn short_type(r#type: &str) -> &str {
    // An anonymous class has only a number, which names nothing.
    let is_name = |at: &usize| r#type[at + 1..].starts_with(|c: char| !c.is_ascii_digit());
    let separators = r#type.rmatch_indices(restante_ledger::TYPE_SEPARATORS);
    separators.map(|(at, _)| at).find(is_name).map_or(r#type, |at| &r#type[at + 1..])
}

/// `Type: message`.
pub fn error(r#type: Option<&str>, message: &str) -> String {
    match (r#type.map(short_type), message) {
        (None, "") => "(no error was recorded)".into(),
        (None, message) => message.into(),
        (Some(name), "") => name.into(),
        (Some(name), message) => format!("{name}: {message}"),
    }
}

/// At most this many bytes of the text, marked if there is more.
pub fn cut(text: &str, most: usize) -> String {
    if text.len() <= most { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(most)]) }
}
