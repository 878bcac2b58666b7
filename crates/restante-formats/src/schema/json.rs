//! JSON that keeps its order and its digits.

use std::collections::HashMap;
use std::fmt::{self, Display, Write};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use restante_core::Bytes;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::schema::decimal::Decimal;
use crate::schema::flaw::{Flaw, Result};

const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
    /// A value, with something that its text does not show.
    Noted(Box<(Note, Json)>),
}

impl Json {
    /// A number, or a string that spells one.
    pub(crate) fn decimal(&self) -> Result<Decimal> {
        let text = if let Json::Number(text) | Json::Text(text) = self.bare() { text.as_str() } else { "" };
        Decimal::parse(text).ok_or_else(|| self.must_be("a decimal number"))
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        Self::of_raw(serde_json::from_str(text).map_err(not_json)?, 0)
    }

    fn of_raw(raw: &RawValue, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(Flaw::new(format!("nests deeper than {MAX_DEPTH}")));
        }
        let text = raw.get();
        Ok(match text.as_bytes().first() {
            Some(b'{') => {
                let members = serde_json::Deserializer::from_str(text).deserialize_map(Members);
                let member = |(name, raw)| Ok((name, Self::of_raw(raw, depth + 1)?));
                Self::Object(members.map_err(not_json)?.into_iter().map(member).collect::<Result<_>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(not_json)?;
                Self::Array(items.into_iter().map(|raw| Self::of_raw(raw, depth + 1)).collect::<Result<_>>()?)
            }
            Some(b'"') => Self::Text(serde_json::from_str(text).map_err(not_json)?),
            Some(b't' | b'f') => Self::Bool(text == "true"),
            Some(b'n') => Self::Null,
            _ => Self::Number(text.into()),
        })
    }

    pub(crate) fn number(number: impl Display) -> Self {
        Self::Number(number.to_string())
    }

    /// With the fewest digits that give it back. What JSON has no number for is spelled as Protobuf spells it.
    pub(crate) fn float(number: impl Into<f64> + fmt::Debug + Copy) -> Self {
        match number.into() {
            wide if wide.is_finite() => Self::Number(format!("{number:?}")),
            wide if wide.is_nan() => Self::Text("NaN".into()),
            wide => Self::Text(if wide > 0.0 { "Infinity" } else { "-Infinity" }.into()),
        }
    }

    pub(crate) fn bytes(bytes: &[u8]) -> Self {
        Self::Text(STANDARD.encode(bytes))
    }

    pub(crate) fn utf8(bytes: &[u8]) -> Result<Self> {
        str::from_utf8(bytes).map(|text| Self::Text(text.into())).map_err(|_| Flaw::new("is not UTF-8"))
    }

    pub(crate) fn object<const N: usize>(members: [(&str, Self); N]) -> Self {
        Self::Object(members.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// The last entry of a key counts, in the place of the first.
    pub(crate) fn map(entries: Vec<(String, Self)>) -> Self {
        let (mut members, mut places) = (Vec::new(), HashMap::new());
        for (key, value) in entries {
            match *places.entry(key.clone()).or_insert(members.len()) {
                place if place == members.len() => members.push((key, value)),
                place => members[place].1 = value,
            }
        }
        Self::Object(members)
    }

    pub(crate) fn noted(self, note: Note) -> Self {
        Self::Noted(Box::new((note, self)))
    }

    pub(crate) fn note(&self) -> Option<&Note> {
        if let Self::Noted(noted) = self { Some(&noted.0) } else { None }
    }

    /// Its [`Note::Exact`], which may be under a union's branch.
    pub(crate) fn exact(&self) -> Option<(&str, &[Bytes])> {
        let Self::Noted(noted) = self else { return None };
        if let Note::Exact(name, pieces) = &noted.0 { Some((name, pieces)) } else { noted.1.exact() }
    }

    /// The value under its notes.
    pub(crate) fn bare(&self) -> &Self {
        if let Self::Noted(noted) = self { noted.1.bare() } else { self }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.bare(), Self::Null)
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Self> {
        self.members().ok()?.iter().rfind(|member| member.0 == name).map(|member| &member.1)
    }

    pub(crate) fn must_be(&self, wanted: impl Display) -> Flaw {
        let found = match self.bare() {
            Self::Null | Self::Noted(_) => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "this number",
            Self::Text(_) => "this string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        };
        Flaw::new(format!("must be {wanted}, not {found}"))
    }

    pub(crate) fn members(&self) -> Result<&[(String, Self)]> {
        if let Self::Object(members) = self.bare() { Ok(members) } else { Err(self.must_be("an object")) }
    }

    pub(crate) fn items(&self) -> Result<&[Self]> {
        if let Self::Array(items) = self.bare() { Ok(items) } else { Err(self.must_be("an array")) }
    }

    pub(crate) fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self.bare() { Ok(text) } else { Err(self.must_be("a string")) }
    }

    pub(crate) fn to_bool(&self) -> Result<bool> {
        if let Self::Bool(value) = self.bare() { Ok(*value) } else { Err(self.must_be("true or false")) }
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>> {
        let bytes = self.text().ok().and_then(|text| STANDARD.decode(text).ok());
        bytes.ok_or_else(|| self.must_be("bytes in base64"))
    }

    /// jq's arithmetic writes a whole number as `2.0` too.
    pub(crate) fn to_whole<T: TryFrom<i128>>(&self) -> Result<T> {
        let Self::Number(text) = self.bare() else { return Err(self.must_be("a whole number")) };
        let exactly = || Decimal::parse(text)?.at_scale(0)?.try_into().ok();
        let whole: i128 = text.parse().ok().or_else(exactly).ok_or_else(|| self.must_be("a whole number"))?;
        whole.try_into().map_err(|_| {
            let sign = if T::try_from(-1).is_ok() { "" } else { " and no sign" };
            Flaw::new(format!("is out of the range of {} bits{sign}", 8 * size_of::<T>()))
        })
    }

    pub(crate) fn to_float<T: FromStr + Into<f64> + Copy>(&self) -> Result<T> {
        let number = match self.bare() {
            Self::Number(text) => text.parse().ok().filter(|number: &T| (*number).into().is_finite()),
            Self::Text(text) if ["NaN", "Infinity", "-Infinity"].contains(&text.as_str()) => {
                text.parse().ok()
            }
            _ => None,
        };
        number.ok_or_else(|| self.must_be(format_args!("a number of {} bits", 8 * size_of::<T>())))
    }
}

pub(crate) fn not_json(error: serde_json::Error) -> Flaw {
    Flaw::new(format!("is not JSON: {error}"))
}

impl Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::to_string(text).map_err(|_| fmt::Error);
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(digits) => f.write_str(digits),
            Self::Text(text) => f.write_str(&quoted(text)?),
            Self::Array(items) => {
                f.write_char('[')?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(f, "{}{item}", comma(index)))?;
                f.write_char(']')
            }
            Self::Object(members) => {
                f.write_char('{')?;
                for (index, (name, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), quoted(name)?)?;
                }
                f.write_char('}')
            }
            Self::Noted(noted) => noted.1.fmt(f),
        }
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Note {
    /// The branch of an Avro union that the value was written as.
    Branch(String),
    /// The fields of a Protobuf message that its schema does not know, each with its number.
    Unknown(Vec<(u32, Bytes)>),
    /// A well-known Protobuf type, or an Avro logical type that the value breaks, and the bytes for which the value
    /// stands while it is unchanged.
    Exact(String, Vec<Bytes>),
}
