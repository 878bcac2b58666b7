//! The time zone in which days begin and times are shown. Like the system's, it is one for the whole process.

use std::sync::Mutex;

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use restante_core::lock;

static ZONE: Mutex<TimeZone> = Mutex::new(TimeZone::UTC);

pub fn get() -> TimeZone {
    lock(&ZONE).clone()
}

pub fn set(zone: TimeZone) {
    *lock(&ZONE) = zone;
}

pub fn local(time: Timestamp) -> ZonedDateTime {
    time.to_zoned_datetime(get())
}

/// Not POSIX's `UTC+8`, which lies west of Greenwich.
pub fn named(name: &str) -> Result<TimeZone, String> {
    let zone = match name {
        "Z" | "z" | "UTC" => Ok(TimeZone::UTC),
        _ if name.starts_with(['+', '-']) => DateTimeParser::new().parse_time_zone(name),
        _ => TimeZone::get(name),
    };
    zone.map_err(|_| {
        format!(
            "`{name}` is no offset such as +08:00, and no zone such as Asia/Shanghai in this system's tzdata"
        )
    })
}
