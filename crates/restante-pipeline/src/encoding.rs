use std::borrow::Cow;
use std::str::FromStr;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use serde::Deserialize;

/// How a source's text is written. It is named, by the settings or by a byte-order mark, and never guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Default for Encoding {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known.map(Self).ok_or_else(|| format!("`{label}` is not an encoding such as utf-8, gbk or utf-16"))
    }
}

impl Encoding {
    pub(crate) fn name(self) -> &'static str {
        self.0.name()
    }

    pub(crate) fn is_utf8(self) -> bool {
        self.0 == UTF_8
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        self.0.decode_without_bom_handling_and_without_replacement(bytes)
    }

    /// For telling where a record ends; its stages report what cannot be decoded.
    pub(crate) fn decode_lossy(self, bytes: &[u8]) -> Cow<'_, str> {
        self.0.decode_without_bom_handling(bytes).0
    }

    /// The bytes of a line feed, and of a carriage return with one.
    pub(crate) fn line_ends(self) -> (&'static [u8], &'static [u8]) {
        match self.0 {
            encoding if encoding == UTF_16LE => (b"\n\0", b"\r\0\n\0"),
            encoding if encoding == UTF_16BE => (b"\0\n", b"\0\r\0\n"),
            _ => (b"\n", b"\r\n"),
        }
    }

    /// The first code unit, if it is whole; 0x80 for one of UTF-16 that is not ASCII.
    pub(crate) fn ascii(self, bytes: &[u8]) -> Option<u8> {
        let unit = match self.0 {
            encoding if encoding == UTF_16LE => u16::from_le_bytes(*bytes.first_chunk()?),
            encoding if encoding == UTF_16BE => u16::from_be_bytes(*bytes.first_chunk()?),
            _ => return bytes.first().copied(),
        };
        Some(unit.min(0x80) as u8)
    }

    /// Of text whose last unit looks like one. In GBK and Shift JIS that can be half a character.
    pub(crate) fn ends_with_backslash(self, bytes: &[u8]) -> bool {
        self.is_utf8() || self.decode_lossy(bytes).ends_with('\\')
    }

    /// Empty unless it is one of Unicode's.
    pub(crate) fn own_mark(self) -> &'static [u8] {
        let marks: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
        marks
            .into_iter()
            .find(|mark| Self::mark(mark).is_some_and(|(marked, _)| marked == self))
            .unwrap_or_default()
    }

    /// The one that a mark at their start names, or else this; and the bytes after any mark.
    pub(crate) fn or_marked(self, bytes: &[u8]) -> (Self, &[u8]) {
        Self::mark(bytes).map_or((self, bytes), |(marked, length)| (marked, &bytes[length..]))
    }

    /// The encoding and the length of the byte-order mark that `bytes` begin with.
    pub(crate) fn mark(bytes: &[u8]) -> Option<(Self, usize)> {
        encoding_rs::Encoding::for_bom(bytes).map(|(encoding, length)| (Self(encoding), length))
    }
}
