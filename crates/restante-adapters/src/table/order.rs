//! The values of the column that a table is read by.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

/// A value of that column as a whole number, rounded down. So it can be compared here, and ties can share one.
pub(super) type Mark = i128;

const MICROS: Mark = 1_000_000;
/// An ObjectId begins with its seconds.
const AFTER_SECONDS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Order {
    Number,
    /// In microseconds since 1970.
    Time,
    ObjectId,
}

impl Order {
    /// The marks that can be read. Null, zero dates and infinities lie outside.
    pub(super) fn all(self) -> Range<Mark> {
        match self {
            Self::Number => -Mark::from(i64::MAX)..i64::MAX.into(),
            // From 1970-01-02 to 9999.
            Self::Time => 86_400 * MICROS..253_370_764_800 * MICROS,
            Self::ObjectId => 0..(1 << 96) - 1,
        }
    }

    /// Of a column's text.
    pub(super) fn mark(self, text: &str) -> Option<Mark> {
        match self {
            Self::Number => text.parse().ok().or_else(|| Some(text.parse::<f64>().ok()?.floor() as Mark)),
            Self::Time => {
                let civil = || Offset::UTC.to_timestamp(text.parse().ok()?).ok();
                Some(text.parse().ok().or_else(civil)?.as_microsecond().into())
            }
            Self::ObjectId => Mark::from_str_radix(text, 16).ok(),
        }
    }

    pub(super) fn time(self, mark: Mark) -> Option<Timestamp> {
        let micros = match self {
            Self::Number => return None,
            Self::Time => mark,
            Self::ObjectId => (mark >> AFTER_SECONDS) * MICROS,
        };
        Timestamp::from_microsecond(micros.try_into().ok()?).ok()
    }

    /// A letter's id has 48 bits for its offset, and a replay goes in the order of ids.
    pub(super) fn offset(self, mark: Mark) -> i64 {
        const HALF: Mark = 1 << 47;
        let offset = match self {
            Self::Number if mark < HALF => mark.max(0),
            Self::Number => HALF | mark >> 16,
            Self::Time => mark >> 4,
            Self::ObjectId => mark >> AFTER_SECONDS << 16 | mark & 0xffff,
        };
        offset.try_into().unwrap_or(i64::MAX)
    }
}
