//! One metric: its type, unit and range.

use serde::Deserialize;
use serde_json::Value;

use super::refused;
use crate::telemetry::Rejection;

/// Keeps an event well under the size that Kafka takes.
const LONGEST_TEXT: usize = 1024;
/// A float holds every integer up to this.
const EXACT: f64 = (1_u64 << 53) as f64;

/// A `[schema.NAME.METRIC]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Metric {
    r#type: Type,
    pub(super) unit: Option<String>,
    min: Option<f64>,
    max: Option<f64>,
    #[serde(default)]
    pub(super) required: bool,
    pub(super) from: Option<String>,
    from_type: Option<Type>,
    pub(super) convert: Option<String>,
    pub(super) derive: Option<String>,
    decimals: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Number,
    Integer,
    Boolean,
    String,
}

impl Type {
    fn of(value: &Value) -> Option<Self> {
        let is_whole = |number: f64| number.fract() == 0.0 && number.abs() <= EXACT;
        match value {
            Value::Number(number) if !number.is_f64() || number.as_f64().is_some_and(is_whole) => {
                Some(Self::Integer)
            }
            Value::Number(_) => Some(Self::Number),
            Value::Bool(_) => Some(Self::Boolean),
            Value::String(_) => Some(Self::String),
            _ => None,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Integer => "an integer",
            Self::Boolean => "a boolean",
            Self::String => "a string",
        }
    }

    fn check(self, name: &str, value: &Value) -> Result<(), Rejection> {
        let found = Self::of(value);
        if found != Some(self) && (self, found) != (Self::Number, Some(Self::Integer)) {
            let found = match found {
                Some(Self::Number) if self == Self::Integer => "not whole",
                Some(found) => found.words(),
                None => "an array or an object",
            };
            return Err(refused("WrongType", format!("{name} must be {}, and is {found}", self.words())));
        }
        match value.as_str().map(str::len).filter(|length| *length > LONGEST_TEXT) {
            Some(length) => {
                Err(refused("OutOfRange", format!("{name} has {length} bytes, and may have {LONGEST_TEXT}")))
            }
            None => Ok(()),
        }
    }
}

impl Metric {
    /// Refuses what contradicts itself, or would have no effect.
    pub(super) fn check_settings(&self, name: &str) -> Result<(), String> {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let has_range = self.min.or(self.max).is_some();
        let is_range = self.min.unwrap_or(f64::MIN) <= self.max.unwrap_or(f64::MAX);
        let mistakes = [
            (!is_name, "a metric's name is an ASCII letter, then letters, digits and underscores"),
            (
                self.derive.is_some() && self.from.as_ref().or(self.convert.as_ref()).is_some(),
                "derive takes the place of from and convert",
            ),
            (self.from_type.is_some() && self.convert.is_none(), "from_type is for convert"),
            (
                has_range && !matches!(self.r#type, Type::Number | Type::Integer),
                "min and max are for numbers",
            ),
            (!is_range, "min must not be above max"),
            (
                self.decimals.is_some_and(|it| it > 12 || self.r#type != Type::Number),
                "decimals is for a number, and at most 12",
            ),
        ];
        mistakes.into_iter().find(|(is_made, _)| *is_made).map_or(Ok(()), |(_, mistake)| Err(mistake.into()))
    }

    /// Checks a field before its conversion. To jq, a string times a number is that many copies of it.
    pub(super) fn check_field(&self, field: &str, value: &Value) -> Result<(), Rejection> {
        let usual = if self.r#type == Type::Integer { Type::Number } else { self.r#type };
        self.from_type.unwrap_or(usual).check(field, value)
    }

    /// The value as it is stored: rounded, of the right type, and within its range.
    pub(super) fn check(&self, name: &str, value: Value) -> Result<Value, Rejection> {
        self.r#type.check(name, &value)?;
        let Some(mut number) = value.as_f64() else { return Ok(value) };
        if let Some(scale) = self.decimals.map(|decimals| 10_f64.powi(decimals.into())) {
            // Adding zero turns a negative zero into the usual one.
            number =
                if number.abs() < EXACT / scale { (number * scale).round() / scale + 0.0 } else { number };
        }
        let value = match self.r#type {
            _ if !value.is_f64() => value,
            Type::Integer => (number as i64).into(),
            _ => number.into(),
        };
        let below = self.min.filter(|min| number < *min).map(|min| ("below its minimum", min));
        let above = self.max.filter(|max| number > *max).map(|max| ("above its maximum", max));
        let Some((side, limit)) = below.or(above) else { return Ok(value) };
        let unit = self.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
        Err(refused("OutOfRange", format!("{name} is {value}{unit}, {side} of {limit}")))
    }
}
