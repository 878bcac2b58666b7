use std::borrow::Cow;
use std::fmt;

use restante_core::Record;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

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
        // Each step unquotes what it finds, so a path passes through JSON that is held in a string.
        let mut found = unquote(bytes).map_or(Cow::Borrowed(bytes), Cow::Owned);
        for step in path {
            let member = member(&found, step).filter(|json| *json != "null")?.as_bytes();
            found = Cow::Owned(if member.starts_with(b"\"") { unquote(member)? } else { member.to_vec() });
        }
        Some(found)
    }

    /// The same as text.
    pub fn text(&self, record: &Record) -> Option<String> {
        self.select(record).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

pub(crate) fn unquote(json: &[u8]) -> Option<Vec<u8>> {
    json.starts_with(b"\"").then(|| serde_json::from_slice::<String>(json).ok())?.map(String::into_bytes)
}

/// One member of an object or array. Reading stops there, so JSON that is cut short later still gives it.
fn member<'a>(json: &'a [u8], name: &str) -> Option<&'a str> {
    let mut found = None;
    serde_json::Deserializer::from_slice(json).deserialize_any(Member { name, found: &mut found }).ok();
    found.map(RawValue::get)
}

struct Member<'m, 'de> {
    name: &'m str,
    found: &'m mut Option<&'de RawValue>,
}

impl<'de> Visitor<'de> for Member<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == self.name {
                *self.found = Some(map.next_value()?);
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Ok(index) = self.name.parse::<usize>() else { return Ok(()) };
        for _ in 0..index {
            if items.next_element::<IgnoredAny>()?.is_none() {
                return Ok(());
            }
        }
        *self.found = items.next_element()?;
        Ok(())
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
