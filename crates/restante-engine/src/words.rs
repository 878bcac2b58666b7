//! Numbers and errors in words, so that logs, alerts, commands and pages say the same.

use indicatif::HumanCount;
use restante_ledger::alerts::Alert;

pub fn number(number: u64) -> String {
    HumanCount(number).to_string()
}

/// `1 letter`, `2,000 letters`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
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

pub fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// Of an alert that has ended with letters still open.
pub fn end_of(alert: &Alert) -> Option<String> {
    Some(format!("{}; {} still open", alert.ending.as_ref()?, count(alert.still_open?, "letter")))
}
