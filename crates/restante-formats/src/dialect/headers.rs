use restante_core::{Header, Timestamp};

/// A record's headers, read by name. Of several with one name, the last counts.
#[derive(Clone, Copy)]
pub(super) struct Headers<'a>(&'a [Header]);

/// A header's name, whole or as a prefix and the rest.
pub(super) trait Name: Copy {
    fn is(self, name: &[u8]) -> bool;
}

impl Name for &str {
    fn is(self, name: &[u8]) -> bool {
        name == self.as_bytes()
    }
}

impl Name for (&str, &str) {
    fn is(self, name: &[u8]) -> bool {
        name.len() == self.0.len() + self.1.len()
            && begins(&name[self.0.len()..], self.1)
            && begins(name, self.0)
    }
}

impl<'a> Headers<'a> {
    pub(super) fn new(headers: &'a [Header]) -> Self {
        Self(headers)
    }

    pub(super) fn from(self, index: usize) -> Self {
        Self(self.0.get(index..).unwrap_or_default())
    }

    /// Those up to the first of this name, or all.
    pub(super) fn through_first(self, name: impl Name) -> Self {
        Self(self.0.iter().position(|header| name.is(&header.name)).map_or(self.0, |index| &self.0[..=index]))
    }

    pub(super) fn index(self, name: impl Name) -> Option<usize> {
        self.0.iter().rposition(|header| name.is(&header.name))
    }

    pub(super) fn count(self, name: impl Name) -> usize {
        self.0.iter().filter(|header| name.is(&header.name)).count()
    }

    /// The index of the last header whose name begins so.
    pub(super) fn rank(self, prefix: &str) -> Option<usize> {
        self.0.iter().rposition(|header| begins(&header.name, prefix))
    }

    pub(super) fn bytes(self, name: impl Name) -> Option<&'a [u8]> {
        self.0[self.index(name)?].value.as_deref()
    }

    pub(super) fn text(self, name: impl Name) -> Option<String> {
        self.bytes(name).map(text)
    }

    pub(super) fn decimal<T: TryFrom<u64>>(self, name: impl Name) -> Option<T> {
        decimal(self.bytes(name)?)
    }

    /// A big-endian number of exactly `T`'s size.
    pub(super) fn binary<T: TryFrom<u64>>(self, name: impl Name) -> Option<T> {
        binary(self.bytes(name).filter(|bytes| bytes.len() == size_of::<T>())?)
    }
}

/// Many names begin alike, so the last byte rules most of them out without a call.
pub(super) fn begins(name: &[u8], start: &str) -> bool {
    name.get(..start.len())
        .is_some_and(|own| own.last() == start.as_bytes().last() && own == start.as_bytes())
}

pub(super) fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0.into_owned()
}

/// A number that is not negative, as text.
pub(super) fn decimal<T: TryFrom<u64>>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.trim().parse::<u64>().ok()?.try_into().ok()
}

/// A number that is not negative, in up to eight bytes, big-endian. Three digits or more are text.
pub(super) fn binary<T: TryFrom<u64>>(bytes: &[u8]) -> Option<T> {
    bytes.first().filter(|first| **first < 0x80 && bytes.len() <= 8)?;
    if bytes.len() >= 3 && bytes.iter().all(u8::is_ascii_digit) {
        return None;
    }
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)).try_into().ok()
}

pub(super) fn from_millis(millis: i64) -> Option<Timestamp> {
    Timestamp::from_millisecond(millis).ok()
}
