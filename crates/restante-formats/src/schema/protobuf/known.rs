//! Well-known messages: from their fields to what people read, and back.

use jiff::civil::Date;

use crate::schema::decimal::{Decimal, digits};
use crate::schema::flaw::Result;
use crate::schema::json::Json;
use crate::schema::moment::{Moment, SECOND};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    Timestamp,
    Duration,
    Date,
    TimeOfDay,
    Decimal,
    /// It stands for its only field.
    Wrapper(&'static str),
    /// Any JSON value.
    Value,
}

impl Known {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name.rsplit_once('.')? {
            ("google.protobuf", "Timestamp") => Self::Timestamp,
            ("google.protobuf", "Duration") => Self::Duration,
            ("google.protobuf", "Value") => Self::Value,
            ("google.protobuf", "Struct") => Self::Wrapper("fields"),
            ("google.protobuf", "ListValue") => Self::Wrapper("values"),
            (
                "google.protobuf",
                "DoubleValue" | "FloatValue" | "Int64Value" | "UInt64Value" | "Int32Value" | "UInt32Value"
                | "BoolValue" | "StringValue" | "BytesValue",
            ) => Self::Wrapper("value"),
            ("google.type", "Date") => Self::Date,
            ("google.type", "TimeOfDay") => Self::TimeOfDay,
            ("confluent.type", "Decimal") => Self::Decimal,
            _ => return None,
        })
    }

    /// Fields that make no such thing, as a date with no year, stay as they are.
    pub(super) fn show(self, mut fields: Vec<(String, Json)>) -> Json {
        if let Self::Wrapper(_) | Self::Value = self {
            return fields
                .pop()
                .filter(|(name, _)| name != "null_value")
                .map_or(Json::Null, |(_, value)| value);
        }
        let fields = Json::Object(fields);
        self.of_fields(&fields).unwrap_or(fields)
    }

    fn of_fields(self, fields: &Json) -> Option<Json> {
        let number = |name| fields.member(name)?.to_whole::<i128>().ok();
        let nanos =
            |seconds: i128| Some(seconds * SECOND + number("nanos").filter(|nanos| nanos.abs() < SECOND)?);
        match self {
            Self::Timestamp => Moment::Instant.show(nanos(number("seconds")?)?),
            Self::Duration => {
                let seconds = Decimal { unscaled: nanos(number("seconds")?)?.into(), scale: 9 }.to_string();
                Some(Json::Text(format!("{}s", seconds.trim_end_matches('0').trim_end_matches('.'))))
            }
            Self::Date => {
                let year = number("year").filter(|year| *year > 0)?.try_into().ok()?;
                let date =
                    Date::new(year, number("month")?.try_into().ok()?, number("day")?.try_into().ok()?);
                Some(Json::Text(date.ok()?.to_string()))
            }
            Self::TimeOfDay => {
                let sixtieths = |name| number(name).filter(|number| (0..60).contains(number));
                let seconds = (number("hours")? * 60 + sixtieths("minutes")?) * 60 + sixtieths("seconds")?;
                Moment::Time.show(nanos(seconds)?)
            }
            Self::Decimal => {
                let bytes = fields.member("value")?.to_bytes().ok()?;
                Decimal::of_bytes(&bytes, number("scale")?.try_into().ok()?).map(Json::number)
            }
            Self::Wrapper(_) | Self::Value => None,
        }
    }

    pub(super) fn fields(self, shown: &Json) -> Result<Json> {
        let seconds = |seconds, nanos| {
            Json::object([("seconds", Json::number(seconds)), ("nanos", Json::number(nanos))])
        };
        Ok(match (self, shown.bare()) {
            (Self::Wrapper(name), _) => Json::object([(name, shown.clone())]),
            (Self::Value, Json::Null | Json::Noted(_)) => Json::object([("null_value", Json::number(0))]),
            (Self::Value, Json::Bool(_)) => Json::object([("bool_value", shown.clone())]),
            (Self::Value, Json::Number(_)) => Json::object([("number_value", shown.clone())]),
            (Self::Value, Json::Text(_)) => Json::object([("string_value", shown.clone())]),
            (Self::Value, Json::Array(_)) => Json::object([("list_value", shown.clone())]),
            (Self::Value, Json::Object(_)) => Json::object([("struct_value", shown.clone())]),
            (_, Json::Object(_)) => shown.clone(),
            (Self::Timestamp, _) => {
                let nanos = Moment::Instant.parse(shown)?;
                seconds(nanos.div_euclid(SECOND), nanos.rem_euclid(SECOND))
            }
            (Self::Duration, _) => {
                let nanos =
                    || Decimal::parse(shown.text().ok()?.strip_suffix('s')?)?.at_scale(9)?.try_into().ok();
                let nanos: i128 = nanos().ok_or_else(|| shown.must_be("seconds such as 1.5s"))?;
                seconds(nanos / SECOND, nanos % SECOND)
            }
            (Self::Date, _) => {
                let date = Moment::Date.parse(shown).and_then(|_| {
                    shown.text()?.parse::<Date>().map_err(|_| shown.must_be("a date such as 2026-12-25"))
                })?;
                let parts =
                    [("year", date.year()), ("month", date.month().into()), ("day", date.day().into())];
                Json::object(parts.map(|(name, number)| (name, Json::number(number))))
            }
            (Self::TimeOfDay, _) => {
                let nanos = Moment::Time.parse(shown)?;
                let whole = nanos / SECOND;
                let parts = [
                    ("hours", whole / 3600),
                    ("minutes", whole / 60 % 60),
                    ("seconds", whole % 60),
                    ("nanos", nanos % SECOND),
                ];
                Json::object(parts.map(|(name, number)| (name, Json::number(number))))
            }
            (Self::Decimal, _) => {
                let Decimal { unscaled, scale } = shown.decimal()?;
                Json::object([
                    ("value", Json::bytes(&unscaled.to_signed_bytes_be())),
                    ("precision", Json::number(digits(&unscaled))),
                    ("scale", Json::number(scale)),
                ])
            }
        })
    }
}
