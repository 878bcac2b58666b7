//! The core types as columns.

use jiff::Timestamp;
use restante_core::{LetterId, State};
use restante_sql::Column::{self, Bytes, Int, Small, Text};
use restante_sql::{Engine, FromValue, Value};

pub(crate) const PAGE_BYTES: usize = 16 << 20;
pub(crate) const MINUTE: i64 = 60_000;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;
/// Past the last time that a letter can have.
pub(crate) const EVER: i64 = DAY << 26;
/// The lengths of time by which letters are counted. Each is a multiple of the next.
pub(crate) const GRAINS: [i64; 4] = [EVER, DAY, HOUR, MINUTE];

/// How many letters one transaction of a long change takes, so that no other writer waits long.
pub(crate) fn step(engine: Engine) -> usize {
    match engine {
        Engine::Sqlite => 2000,
        // It writes a new version of each row, and of its entry in every index.
        Engine::Postgres => 500,
    }
}

/// Of a new row of `letters`.
#[rustfmt::skip]
pub(crate) const LETTER_COLUMNS: [Column<'static>; 16] = [
    Int("seq"), Int("block"), Small("size"), Bytes("id"), Int("dimensions"), Text("state"), Int("version"), Int("failed_at"),
    Int("stored_at"), Int("changed_at"), Small("partition"), Int("position"), Int("replays"), Int("repeats"), Small("fresh"),
    Bytes("parent"),
];

pub(crate) struct Id(pub(crate) LetterId);

impl FromValue for Id {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Some(Self(LetterId::from_bytes(Vec::from_value(value)?.try_into().ok()?)))
    }
}

impl From<Id> for Value<'_> {
    fn from(id: Id) -> Self {
        id.0.as_bytes().to_vec().into()
    }
}

pub(crate) struct Time(pub(crate) Timestamp);

impl FromValue for Time {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Timestamp::from_millisecond(i64::from_value(value)?).ok().map(Self)
    }
}

pub(crate) struct InState(pub(crate) State);

impl FromValue for InState {
    fn from_value(value: Value<'static>) -> Option<Self> {
        String::from_value(value)?.parse().ok().map(Self)
    }
}

/// Text that goes into an index or a group is cut short; the letter keeps all of it.
pub(crate) fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(256)]
}

/// A hash of text fields, in which no field can run into the next.
pub(crate) fn hash<'a>(fields: impl IntoIterator<Item = Option<&'a str>>) -> blake3::Hash {
    let mut bytes = Vec::with_capacity(512);
    for field in fields {
        // Neither byte occurs in UTF-8.
        bytes.extend_from_slice(field.map_or(&[0xfe], str::as_bytes));
        bytes.push(0xff);
    }
    blake3::hash(&bytes)
}

pub(crate) fn number(hash: blake3::Hash) -> i64 {
    i64::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

/// Unique, and no secret.
pub fn random_id() -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(10).collect()
}
