use std::borrow::Cow;
use std::fmt;

use restante_core::Record;
use serde::Deserialize;

use crate::fields::{self, Field, Kind};

/// A part of a record: `key`, `value`, `header.NAME`, or a JSON path such as `value.payload.firmware`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Selector {
    Key(Vec<String>),
    Value(Vec<String>),
    Header(String),
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = || text.split('.').skip(1).map(String::from).collect();
        match text.split_once('.').unwrap_or((&text, "")) {
            ("key", _) if !text.ends_with('.') => Ok(Self::Key(path())),
            ("value", _) if !text.ends_with('.') => Ok(Self::Value(path())),
            ("header", name) if !name.is_empty() => Ok(Self::Header(name.into())),
            _ => Err(format!("`{text}` is not one of key, value, key.PATH, value.PATH and header.NAME")),
        }
    }
}

impl Selector {
    /// The selected bytes. A JSON string gives its text, null gives nothing, and the rest is given as written.
    pub fn select<'a>(&self, record: &'a Record) -> Option<Cow<'a, [u8]>> {
        let (bytes, path) = match self {
            Self::Key(path) => (record.key.as_deref()?, path),
            Self::Value(path) => (record.value.as_deref()?, path),
            Self::Header(name) => return record.header(name).map(Cow::Borrowed),
        };
        if path.is_empty() {
            return Some(Cow::Borrowed(bytes));
        }
        let mut first = None;
        fields::any(bytes, path, &mut |field| {
            first = (field.kind != Kind::Null && field.is_whole).then(|| field.text().into_owned().into());
            true
        });
        first
    }

    /// Shows `visit` each field that it names, until that returns true. Returns whether it did.
    /// A header's name is matched in any case.
    pub fn any(&self, record: &Record, visit: &mut dyn FnMut(Field<'_>) -> bool) -> bool {
        match self {
            Self::Key(_) => record.key.as_deref().is_some_and(|key| self.any_in(key, visit)),
            Self::Value(_) => record.value.as_deref().is_some_and(|value| self.any_in(value, visit)),
            Self::Header(name) => {
                let named =
                    record.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name.as_bytes()));
                named.filter_map(|header| header.value.as_deref()).any(|value| self.any_in(value, visit))
            }
        }
    }

    /// The same in the bytes of its key, value or header.
    pub fn any_in(&self, bytes: &[u8], visit: &mut dyn FnMut(Field<'_>) -> bool) -> bool {
        match self {
            Self::Key(path) | Self::Value(path) if !path.is_empty() => fields::any(bytes, path, visit),
            _ => visit(Field::bare(bytes)),
        }
    }

    /// The same as text.
    pub fn text(&self, record: &Record) -> Option<String> {
        self.select(record).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

pub(crate) fn unquote(json: &[u8]) -> Option<Vec<u8>> {
    json.starts_with(b"\"").then(|| serde_json::from_slice::<String>(json).ok())?.map(String::into_bytes)
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (part, path) = match self {
            Self::Key(path) => ("key", &path[..]),
            Self::Value(path) => ("value", &path[..]),
            Self::Header(name) => ("header", std::slice::from_ref(name)),
        };
        f.write_str(part)?;
        path.iter().try_for_each(|step| write!(f, ".{step}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(selector: &str, value: &str) -> Option<String> {
        Selector::try_from(selector.to_owned()).unwrap().text(&Record::new(value.to_owned()))
    }

    #[test]
    fn a_path_passes_through_strings_and_arrays_and_keeps_digits() {
        let value = r#"{"payload": "{\"firmware\": 1.10, \"tags\": [\"a\", \"订单\"]}", "gone": null}"#;
        assert_eq!(select("value.payload.firmware", value).unwrap(), "1.10");
        assert_eq!(select("value.payload.tags.1", value).unwrap(), "订单");
        assert_eq!(select("value.payload.tags.2", value), None);
        assert_eq!(select("value.gone", value), None);
    }

    #[test]
    fn broken_json_gives_what_comes_before_the_break() {
        assert_eq!(select("value.id", r#"{"id": "d-17", "temp": 2"#).unwrap(), "d-17");
        assert_eq!(select("value.id", &format!(r#"{{"deep": {}"#, "[".repeat(1_000_000))), None);
        assert_eq!(select("value.id", "plain text"), None);
    }
}
