//! Users' bytes as text that cannot steer a terminal or disguise itself on a page.

use std::io::{self, Write};
use std::ops::Range;

use restante_core::{Header, HeaderType};
use serde::Serialize;
use serde::de::IgnoredAny;

use super::{as_text, count, cut};

/// Deeper JSON is not indented further, so that its text grows no faster than its bytes.
const DEEPEST: usize = 16;

/// Control characters, and those that turn the direction of text.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Text with each unsafe character spelled out, but for line breaks and tabs.
pub fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_unsafe(c) && !matches!(c, '\n' | '\t') {
            cleaned.extend(c.escape_default())
        } else {
            cleaned.push(c)
        }
    }
    cleaned
}

/// The same on one line.
pub fn clean_line(text: &str) -> String {
    clean(text).replace(['\n', '\t'], " ")
}

/// Writes one line of JSON Lines.
pub fn json_line(output: &mut impl Write, row: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(row)?;
    // JSON escapes only the first 32 by itself. The others can stand only inside strings.
    for piece in json.split_inclusive(is_unsafe) {
        match piece.chars().next_back().filter(|last| is_unsafe(*last)) {
            Some(last) => {
                write!(output, "{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], u32::from(last))?
            }
            None => output.write_all(piece.as_bytes())?,
        }
    }
    writeln!(output)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

pub fn hex_dump(bytes: &[u8]) -> String {
    hex_rows(bytes, 0..bytes.len())
}

/// Those rows of a dump that hold the bytes in this range.
pub(super) fn hex_rows(bytes: &[u8], range: Range<usize>) -> String {
    let row = |(index, row): (usize, &[u8])| {
        let ascii: String =
            row.iter().map(|byte| if byte.is_ascii_graphic() { char::from(*byte) } else { '.' }).collect();
        format!("{:04x}  {:47}  {ascii}", index * 16, hex(row))
    };
    bytes
        .chunks(16)
        .enumerate()
        .take(range.end.div_ceil(16))
        .skip(range.start / 16)
        .map(row)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A key or a header, uncut.
pub fn whole_bytes(bytes: Option<&[u8]>) -> String {
    match bytes.filter(|bytes| !bytes.is_empty()) {
        Some(bytes) => as_text(bytes).map_or_else(|| format!("hex {}", hex(bytes)), String::from),
        None => short_bytes(bytes),
    }
}

/// A key or a header, for one line.
pub fn short_bytes(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else { return "(null)".into() };
    let size = || count(bytes.len() as u64, "byte");
    match as_text(bytes) {
        Some("") => "(empty)".into(),
        Some(text) if text.len() <= 200 => text.into(),
        Some(text) => format!("{} ({})", cut(text, 200), size()),
        None if bytes.len() <= 32 => format!("hex {}", hex(bytes)),
        None => format!("hex {}… ({})", hex(&bytes[..32]), size()),
    }
}

pub fn header(header: &Header) -> String {
    clean_line(&format!(
        "{}: {}{}",
        short_bytes(Some(&header.name)),
        short_bytes(header.value.as_deref()),
        header_type(header)
    ))
}

/// What follows a header's value, if that has a type.
pub fn header_type(header: &Header) -> String {
    match header.r#type {
        None | Some(HeaderType::Property) => String::new(),
        Some(HeaderType::Payload) => " (this field holds the value)".into(),
        Some(other) => format!(" ({other:?})").to_lowercase(),
    }
}

/// JSON with one member on each line, if the text is JSON. Its numbers are not parsed, so every digit stays.
pub fn indented_json(text: &str) -> Option<String> {
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    let (mut lines, mut depth, mut quoted, mut escaped) = (String::new(), 0_usize, false, false);
    let mut last = ' ';
    for c in text.chars() {
        if quoted {
            lines.push(c);
            (quoted, escaped) = (escaped || c != '"', !escaped && c == '\\');
        } else if !c.is_ascii_whitespace() {
            let (opened, closes) = (matches!(last, '{' | '['), matches!(c, '}' | ']'));
            depth = depth + usize::from(opened) - usize::from(closes);
            if opened != closes || last == ',' {
                lines.push('\n');
                lines.extend(std::iter::repeat_n("  ", depth.min(DEEPEST)));
            }
            lines.push(c);
            lines.extend((c == ':').then_some(' '));
            (last, quoted) = (c, c == '"');
        }
    }
    Some(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_keeps_digits_strings_and_empty_containers() {
        let json = r#"{"id":9007199254740993, "a":[1.10,{}],"s":"\"{,: \\"}"#;
        let lines = ["{", r#"  "id": 9007199254740993,"#, r#"  "a": ["#, "    1.10,", "    {}", "  ],"];
        assert_eq!(indented_json(json).unwrap(), lines.join("\n") + "\n" + r#"  "s": "\"{,: \\""# + "\n}");
        assert_eq!(indented_json("{\"cut"), None);
    }

    #[test]
    fn deep_json_stays_in_proportion() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert!(indented_json(&deep).unwrap().len() < 40 * deep.len());
    }
}
