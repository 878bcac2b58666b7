//! MySQL's names and values.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use mysql::Value;

use crate::table::order::{Mark, Order};

pub(super) fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// `NAME`, or `DATABASE.NAME`.
pub(super) fn table(name: &str) -> String {
    Vec::from_iter(name.splitn(2, '.').map(identifier)).join(".")
}

pub(super) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(names.into_iter().map(identifier)).join(", ")
}

/// `(?, ?, …)`.
pub(super) fn parameters(count: usize) -> String {
    format!("({})", vec!["?"; count].join(", "))
}

pub(super) fn order_of(r#type: &str) -> Option<Order> {
    match r#type.split(['(', ' ']).next()? {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" | "double" => Some(Order::Number),
        "timestamp" | "datetime" | "date" => Some(Order::Time),
        _ => None,
    }
}

pub(super) fn time(time: Timestamp) -> Value {
    let time = Offset::UTC.to_datetime(time);
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::unsigned_abs);
    let micros = time.subsec_nanosecond().unsigned_abs() / 1000;
    Value::Date(time.year().unsigned_abs(), month, day, hour, minute, second, micros)
}

pub(super) fn bound(order: Order, mark: Mark) -> Value {
    order.time(mark).map_or_else(|| Value::Int(mark.try_into().unwrap_or(i64::MAX)), time)
}

pub(super) fn mark(value: Value) -> Option<Mark> {
    match value {
        Value::Int(number) => Some(number.into()),
        Value::Double(number) => Some(number.floor() as Mark),
        Value::Date(year, month, day, ..) => {
            let micros =
                |time: DateTime| Some(Mark::from(Offset::UTC.to_timestamp(time).ok()?.as_microsecond()));
            text(value)?.parse().ok().and_then(micros).or_else(|| {
                // A date such as 2026-02-00 is none, yet sorts just before one.
                let first = Date::new(year.try_into().ok()?, month.max(1).cast_signed(), 1).ok()?;
                let next =
                    if month == 0 || day == 0 { first } else { first.last_of_month().tomorrow().ok()? };
                Some(micros(next.into())? - 1)
            })
        }
        other => {
            let text = text(other)?;
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            let is_below = whole.starts_with('-') && fraction.bytes().any(|digit| digit != b'0');
            Some(whole.parse::<Mark>().ok()? - Mark::from(is_below))
        }
    }
}

/// The server has made text UTF-8, and left binary columns as they are.
pub(super) fn bytes(value: Value) -> Option<Vec<u8>> {
    let text = match value {
        Value::NULL => return None,
        Value::Bytes(bytes) => return Some(bytes),
        Value::Date(year, month, day, hour, minute, second, micros) => {
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}")
        }
        other => other.as_sql(true).trim_matches('\'').into(),
    };
    Some(text.into())
}

pub(super) fn text(value: Value) -> Option<String> {
    bytes(value).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
