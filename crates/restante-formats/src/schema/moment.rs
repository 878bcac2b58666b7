//! Dates and times as RFC 3339 writes them, from nanoseconds since the epoch or since midnight.

use jiff::civil::{DateTime, Time, datetime};
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp};

use crate::schema::flaw::Result;
use crate::schema::json::Json;

pub(crate) const SECOND: i128 = 1_000_000_000;
pub(crate) const DAY: i128 = 86_400 * SECOND;
/// Civil arithmetic reaches the end of 9999, which often stands for "never". A `Timestamp` ends a day earlier.
const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Moment {
    Date,
    Time,
    Instant,
    Local,
}

impl Moment {
    /// Nothing if no calendar has it.
    pub(crate) fn show(self, nanos: i128) -> Option<Json> {
        let (seconds, rest) = (i64::try_from(nanos / SECOND).ok()?, i32::try_from(nanos % SECOND).ok()?);
        let at = EPOCH.checked_add(SignedDuration::new(seconds, rest)).ok()?;
        Some(Json::Text(match self {
            Self::Date => at.date().to_string(),
            Self::Time => (0..DAY).contains(&nanos).then(|| at.time().to_string())?,
            Self::Instant => format!("{at}Z"),
            Self::Local => at.to_string(),
        }))
    }

    pub(crate) fn parse(self, json: &Json) -> Result<i128> {
        // Parsing would drop an offset.
        let civil = |text: &str| {
            Pieces::parse(text).ok().filter(|pieces| pieces.offset().is_none())?;
            Some(text.parse::<DateTime>().ok()?.duration_since(EPOCH).as_nanos())
        };
        let text = json.text().unwrap_or_default();
        let (nanos, example) = match self {
            Self::Date => (civil(text).filter(|nanos| nanos % DAY == 0), "a date such as 2026-12-25"),
            Self::Time => (
                text.parse::<Time>()
                    .ok()
                    .filter(|_| !text.contains(['+', '-']))
                    .map(|time| time.duration_since(Time::midnight()).as_nanos()),
                "a time such as 08:30:00",
            ),
            Self::Instant => {
                let exact = text.parse::<Timestamp>().ok().map(Timestamp::as_nanosecond);
                (exact.or_else(|| civil(text.strip_suffix('Z')?)), "a time such as 2026-12-25T08:30:00Z")
            }
            Self::Local => (civil(text), "a time such as 2026-12-25T08:30:00"),
        };
        nanos.ok_or_else(|| json.must_be(example))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_time_takes_no_offset() {
        for (moment, text) in [(Moment::Local, "2026-12-25T16:00:00"), (Moment::Time, "16:00:00")] {
            assert!(moment.parse(&Json::Text(text.into())).is_ok());
            assert!(moment.parse(&Json::Text(format!("{text}+08:00"))).is_err());
        }
    }
}
