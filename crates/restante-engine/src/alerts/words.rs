//! Counts, lengths of time and long texts, as alerts say them.

use jiff::SignedDuration;

use crate::words;

pub(crate) fn letters(count: u64) -> String {
    words::count(count, "letter")
}

pub(crate) fn span(length: SignedDuration) -> String {
    format!("{length:#}")
}

/// At most this many bytes.
pub(crate) fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}
