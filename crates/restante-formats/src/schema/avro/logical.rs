//! Logical types: from the JSON of the type beneath to what people read, and back.

use std::f64::consts::LOG10_2;

use serde_json::Value;

use crate::schema::decimal::{Decimal, MAX_DIGITS};
use crate::schema::flaw::{Flaw, Result};
use crate::schema::json::Json;
use crate::schema::moment::Moment;

pub(super) const MICRO: i128 = 1000;
pub(super) const MILLI: i128 = 1000 * MICRO;
const DURATION: [&str; 3] = ["months", "days", "milliseconds"];
const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];

#[derive(Debug)]
pub(super) enum Logical {
    Decimal {
        precision: u32,
        scale: i32,
        size: Option<usize>,
    },
    /// With the nanoseconds of its unit.
    Moment(Moment, i128),
    UuidText,
    UuidBytes,
    Duration,
}

impl Logical {
    pub(super) fn decimal(json: &Value, size: Option<usize>) -> Option<Self> {
        let number = |json: &Value| u32::try_from(json.as_u64()?).ok();
        let (precision, scale) = (number(&json["precision"])?, json.get("scale").map_or(Some(0), number)?);
        let most = size.map_or(i32::MAX.cast_unsigned(), |size| ((8.0 * size as f64 - 1.0) * LOG10_2) as u32);
        let is_valid = (1..=most).contains(&precision) && scale <= precision;
        let is_within_limits = scale <= MAX_DIGITS && size.unwrap_or(0) <= MAX_DIGITS as usize;
        (is_valid && is_within_limits).then_some(Self::Decimal {
            precision,
            scale: scale.cast_signed(),
            size,
        })
    }

    /// Whether a value that was read would be refused from a fix. Only these two types show such values.
    pub(super) fn refuses(&self, shown: &Json) -> bool {
        matches!(self, Self::Decimal { .. } | Self::UuidText) && self.plain(shown).is_err()
    }

    /// The same in any schema that writes its values the same way.
    pub(super) fn identity(&self) -> String {
        format!("{self:?}")
    }

    pub(super) fn show(&self, plain: Json) -> Result<Json> {
        Ok(match self {
            Self::Decimal { scale, .. } => {
                let too_long = || Flaw::new(format!("has more than {MAX_DIGITS} digits"));
                Json::number(Decimal::of_bytes(&plain.to_bytes()?, *scale).ok_or_else(too_long)?)
            }
            Self::Moment(moment, unit) => moment.show(plain.to_whole::<i128>()? * unit).unwrap_or(plain),
            Self::UuidText => plain,
            Self::UuidBytes => {
                let mut hex: String = plain.to_bytes()?.iter().map(|byte| format!("{byte:02x}")).collect();
                Json::Text(UUID_GROUPS.map(|length| String::from_iter(hex.drain(..length))).join("-"))
            }
            Self::Duration => {
                let bytes = plain.to_bytes()?;
                let numbers = bytes.as_chunks().0.iter().map(|part| Json::number(u32::from_le_bytes(*part)));
                Json::Object(DURATION.map(String::from).into_iter().zip(numbers).collect())
            }
        })
    }

    pub(super) fn plain(&self, shown: &Json) -> Result<Json> {
        Ok(match self {
            Self::Decimal { precision, scale, size } => {
                Json::bytes(&shown.decimal()?.to_bytes(*precision, *scale, *size)?)
            }
            Self::Moment(..) if matches!(shown.bare(), Json::Number(_)) => shown.clone(),
            Self::Moment(moment, unit) => match moment.parse(shown)? {
                nanos if nanos % unit == 0 => Json::number(nanos / unit),
                _ => return Err(Flaw::new("has a finer fraction of a second than its type")),
            },
            Self::UuidText => uuid(shown).map(|_| shown.clone())?,
            Self::UuidBytes => Json::bytes(&uuid(shown)?.to_be_bytes()),
            Self::Duration => {
                let part = |name: &str| {
                    let number = shown.member(name).unwrap_or(&Json::Null).to_whole();
                    number.map(u32::to_le_bytes).map_err(|flaw| flaw.in_field(name))
                };
                Json::bytes(&DURATION.into_iter().map(part).collect::<Result<Vec<_>>>()?.concat())
            }
        })
    }
}

fn uuid(json: &Json) -> Result<u128> {
    let is_grouped = |text: &&str| text.split('-').map(str::len).eq(UUID_GROUPS) && !text.starts_with('+');
    let hex = json.text().ok().filter(is_grouped).map(|text| text.replace('-', ""));
    hex.and_then(|hex| u128::from_str_radix(&hex, 16).ok()).ok_or_else(|| json.must_be("a UUID"))
}
