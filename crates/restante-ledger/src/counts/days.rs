//! The days of a time zone, in SQL.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use restante_sql::{Sql, sql};

use crate::columns::{DAY, HOUR, MINUTE};

/// In milliseconds: from when each offset holds, the newest first.
pub(super) struct Days(Vec<(i64, i64)>);

pub(super) fn millis(offset: Offset) -> i64 {
    i64::from(offset.seconds()) / 60 * MINUTE
}

/// The longest slot of the counts that no multiple of these lengths falls into.
pub(super) fn slot(lengths: impl Iterator<Item = i64> + Clone) -> i64 {
    [DAY, HOUR].into_iter().find(|slot| lengths.clone().all(|length| length % slot == 0)).unwrap_or(MINUTE)
}

impl Days {
    pub(super) fn of(zone: &TimeZone) -> Self {
        let changes = zone
            .preceding(Timestamp::now() + SignedDuration::from_hours(48))
            .take_while(|change| change.timestamp() > Timestamp::UNIX_EPOCH);
        let changes = changes.map(|change| (change.timestamp().as_millisecond(), millis(change.offset())));
        Self(changes.chain([(0, millis(zone.to_offset(Timestamp::UNIX_EPOCH)))]).collect())
    }

    /// The days from 1970 to a column's time.
    pub(super) fn number(&self, column: &'static str) -> Sql {
        let cases = self
            .0
            .iter()
            .map(|(from, offset)| sql!("WHEN ? >= ? THEN CAST(? AS BIGINT)", sql!(column), *from, *offset));
        sql!("(? + CASE ? ELSE 0 END) / ?", sql!(column), Sql::join(cases, " "), DAY)
    }

    /// A length of time whose slots each lie within one day.
    pub(super) fn step(&self) -> i64 {
        slot(self.0.iter().flat_map(|(from, offset)| [*from, *offset]))
    }
}
