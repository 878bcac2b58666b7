//! What is stored of a letter beside its row: parts of bytes, in sections that are read together.

use std::ops::{Index, IndexMut, Range};

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumCount)]
pub(crate) enum Part {
    Dictionary,
    Key,
    /// As text.
    DecodedKey,
    OriginalKey,
    TraceId,
    /// A JSON object.
    Labels,
    /// The failure's searchable text that is not in the dictionary.
    Failure,
    /// See [`Detail`](crate::detail::Detail) for this, the next and `Diagnostics`.
    Varying,
    Rest,
    /// JSON: the decoded form, less its value.
    Decoded,
    Diagnostics,
    Value,
    DecodedValue,
    OriginalValue,
    /// The timestamp and headers of the record that the consumer read, where the letter differs from that.
    Original,
    /// The value's name in the store for large values, if it is there.
    Object,
}

/// Each is a column of `blocks`. The order is stored.
#[derive(Clone, Copy, PartialEq, Eq, strum::VariantArray, strum::EnumCount, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Section {
    Names,
    Failures,
    Details,
    Diagnostics,
    Payloads,
}

impl Section {
    pub(crate) fn parts(self) -> Range<usize> {
        let (first, last) = match self {
            Self::Names => (Part::Dictionary, Part::Labels),
            Self::Failures => (Part::Failure, Part::Failure),
            Self::Details => (Part::Varying, Part::Decoded),
            Self::Diagnostics => (Part::Diagnostics, Part::Diagnostics),
            Self::Payloads => (Part::Value, Part::Object),
        };
        first as usize..last as usize + 1
    }

    /// Whether it is compressed against its block's first dictionary and its failures.
    pub(crate) fn has_prefix(self) -> bool {
        matches!(self, Self::Details | Self::Diagnostics)
    }
}

/// The parts of a section that was not read are missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Content<'a>(pub(crate) [Option<&'a [u8]>; <Part as strum::EnumCount>::COUNT]);

impl<'a> Content<'a> {
    #[must_use]
    pub(crate) fn with(mut self, parts: impl IntoIterator<Item = (Part, Option<&'a [u8]>)>) -> Self {
        parts.into_iter().for_each(|(part, bytes)| self[part] = bytes);
        self
    }

    /// As users see it.
    pub(crate) fn key(&self) -> Option<&'a [u8]> {
        self[Part::DecodedKey].or(self[Part::Key]).or(self[Part::OriginalKey])
    }

    pub(crate) fn value(&self) -> Option<&'a [u8]> {
        self[Part::DecodedValue].or(self[Part::Value]).or(self[Part::OriginalValue])
    }

    pub(crate) fn text(&self, part: Part) -> Option<&'a str> {
        str::from_utf8(self[part]?).ok()
    }

    pub(crate) fn size(&self) -> usize {
        self.0.iter().flatten().map(|bytes| bytes.len()).sum()
    }
}

impl<'a> Index<Part> for Content<'a> {
    type Output = Option<&'a [u8]>;

    fn index(&self, part: Part) -> &Self::Output {
        &self.0[part as usize]
    }
}

impl IndexMut<Part> for Content<'_> {
    fn index_mut(&mut self, part: Part) -> &mut Self::Output {
        &mut self.0[part as usize]
    }
}
