//! The report time.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

/// The year 2000. An earlier time comes from a clock that was never set, or is in another unit.
const EARLIEST: i64 = 946_684_800_000;
/// A report from the future would stay a device's latest until that time came.
const MOST_AHEAD: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Format {
    #[default]
    Rfc3339,
    EpochSeconds,
    EpochMilliseconds,
}

impl Format {
    /// The time to the millisecond, or a type of failure and what is wrong with the time.
    pub(super) fn read(self, value: &Value, now: Timestamp) -> Result<Timestamp, (&'static str, String)> {
        let number = || value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|it| it.is_finite());
        let text = || value.as_str()?.parse().ok().map(Timestamp::as_millisecond);
        let (millis, expected) = match self {
            Self::Rfc3339 => (text(), "RFC 3339 with an offset"),
            Self::EpochSeconds => {
                (number().map(|it| (it * 1000.0).round() as i64), "seconds since the epoch")
            }
            Self::EpochMilliseconds => (number().map(|it| it.round() as i64), "milliseconds since the epoch"),
        };
        let written = || {
            let json = value.to_string();
            json[..json.floor_char_boundary(60)].to_owned()
        };
        let millis =
            millis.ok_or_else(|| ("InvalidTime", format!("is {}, which is not {expected}", written())))?;
        let implausible = |what| Err(("ImplausibleTime", format!("is {}, which is {what}", written())));
        match Timestamp::from_millisecond(millis) {
            _ if millis < EARLIEST => implausible("before the year 2000"),
            Ok(time) if time.duration_since(now) <= MOST_AHEAD => Ok(time),
            _ => implausible("more than an hour from now"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Format::{EpochMilliseconds, EpochSeconds, Rfc3339};

    #[test]
    fn a_time_is_read_in_its_models_format_and_no_other() {
        let now = "2026-12-25T08:00:00Z".parse().unwrap();
        for (format, value, expected) in [
            (Rfc3339, json!("2026-12-25T16:00:00.1239+08:00"), "2026-12-25T08:00:00.123Z"),
            (EpochSeconds, json!(1_798_185_600.25), "2026-12-25T08:00:00.25Z"),
            (EpochSeconds, json!("1798189200"), "2026-12-25T09:00:00Z"),
            (EpochMilliseconds, json!(1_798_185_600_001_i64), "2026-12-25T08:00:00.001Z"),
            (Rfc3339, json!("2026-12-25T08:00:00"), "InvalidTime"),
            (Rfc3339, json!(1_798_185_600), "InvalidTime"),
            (EpochSeconds, json!("NaN"), "InvalidTime"),
            (EpochSeconds, json!(1_798_189_201), "ImplausibleTime"),
            (EpochSeconds, json!(1e300), "ImplausibleTime"),
            (EpochMilliseconds, json!(1_798_185_600), "ImplausibleTime"),
        ] {
            let read =
                format.read(&value, now).map_or_else(|(r#type, _)| r#type.into(), |time| time.to_string());
            assert_eq!(read, expected, "{value}");
        }
    }
}
