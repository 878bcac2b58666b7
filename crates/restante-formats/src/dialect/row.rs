//! A table's row as a letter. The configuration says where each fact is, with the keys of a dialect.

use std::collections::BTreeMap;

use restante_core::{
    BrokerKind, Bytes, Failure, FoundAt, Header, Incomplete, KafkaOrigin, Letter, Origin, QueueOrigin,
    Record, replay,
};
use serde::{Deserialize, Serialize};

use super::headers::Headers;
use super::{Custom, Dialects, Found, Reading, placed, read_trace};
use crate::fields::{self, Field, Kind};

const DIALECT: &str = "table";

/// A key of `fields`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    Value,
    Key,
    Headers,
    Topic,
    Partition,
    Offset,
    Group,
    Consumer,
    File,
    Line,
    Inode,
    Type,
    Message,
    Trace,
    Stage,
    Attempts,
    Retries,
    FailedAt,
    Version,
    Host,
}

/// What a row has in one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cell {
    /// A document, or a column's JSON, has no such field. With what was there instead.
    Absent(Option<Bytes>),
    Null,
    Bytes(Bytes),
}

impl Cell {
    pub fn bytes(&self) -> Option<&Bytes> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    /// What its JSON has at the path.
    pub fn at(&self, path: &[String]) -> Self {
        let Some(json) = self.bytes().filter(|_| !path.is_empty()) else {
            return if path.is_empty() { self.clone() } else { Self::Absent(None) };
        };
        let mut found = Self::Absent(Some(json.clone()));
        fields::any(json, path, &mut |field| {
            if field.is_whole {
                found = text(field).map_or(Self::Null, Self::Bytes);
            }
            true
        });
        found
    }
}

impl<T: Into<Bytes>> From<Option<T>> for Cell {
    fn from(bytes: Option<T>) -> Self {
        bytes.map_or(Self::Null, |bytes| Self::Bytes(bytes.into()))
    }
}

fn text(field: Field<'_>) -> Option<Bytes> {
    (field.kind != Kind::Null).then(|| field.text().into_owned().into())
}

/// The broker that a table's records came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub kind: BrokerKind,
    /// Kafka's, once that is known.
    pub id: Option<String>,
}

/// Reads the rows of one table.
pub struct Rows {
    /// Finds each fact in a header of its name.
    dialect: Custom,
    dialects: Dialects,
    source: Source,
}

impl Rows {
    pub fn new(facts: impl Iterator<Item = Fact>, source: Source, dialects: Dialects) -> Self {
        let named = facts.filter(|fact| !matches!(fact, Fact::Value | Fact::Headers)).map(<&str>::from);
        let places = named.map(|name| (name, format!("header.{name}").into()));
        let table = BTreeMap::from_iter(places.chain([("detect", toml::Value::Array(Vec::new()))]));
        let dialect = toml::Value::from(table).try_into().expect("a test reads a row with every fact");
        Self { dialect, dialects, source }
    }

    /// `at` has the time that the row's order tells, if it tells one. The letter is yet to be [`finish`]ed.
    pub fn read(&self, cells: impl Iterator<Item = (Fact, Cell)>, mut at: FoundAt) -> Letter {
        let (mut facts, mut value, mut headers) = (Record::default(), Cell::Absent(None), Vec::new());
        facts.timestamp = at.timestamp;
        for (fact, cell) in cells {
            match (fact, cell) {
                (Fact::Value, cell) => value = cell,
                (Fact::Headers, Cell::Bytes(json)) => headers = read_headers(&json),
                (fact, Cell::Bytes(bytes)) => facts.headers.push(Header::new(<&str>::from(fact), bytes)),
                _ => {}
            }
        }
        let Reading { mut letter, mut origin, key, .. } =
            self.dialect.read(DIALECT, &Found::new(&at.topic, &facts)).unwrap_or_default();
        letter.replay_id = Headers::new(&headers).text(replay::ID_HEADER);
        headers.retain(|header| !self.dialects.is_own(header));
        (letter.record.key, letter.record.headers) = (key, headers);
        match value {
            // Sent as it is, it would be a tombstone.
            Cell::Absent(instead) => (letter.incomplete, at.value) = (Some(Incomplete::Pointer), instead),
            value => letter.record.value = value.bytes().cloned(),
        }
        origin.topic = origin.topic.filter(|topic| !topic.is_empty());
        origin.group = origin.group.filter(|group| !group.is_empty());
        if origin.group.is_some() || letter.consumer.is_empty() {
            letter.consumer.clone_from(origin.group.as_ref().unwrap_or(&at.topic));
        }
        origin.cluster.clone_from(&self.source.id);
        if letter.origin.is_none() && self.source.kind != BrokerKind::Kafka {
            let mut queue = QueueOrigin::new(self.source.kind, origin.topic);
            queue.group = origin.group;
            letter.queue = Some(queue.into());
        } else if letter.origin.is_none() && origin != KafkaOrigin::default() {
            letter.origin = Some(Origin::Kafka(origin));
        }
        (at.dialect, at.timestamp) = (Some(DIALECT.into()), letter.failure.failed_at);
        letter.found_at = Some(at);
        letter
    }
}

/// A row that a pipeline has written. One that holds no letter becomes a letter that says so.
pub fn placed(json: &Cell, at: FoundAt) -> Letter {
    let mut letter = json.bytes().and_then(|json| placed::read(json, &at, None)).unwrap_or_else(|| {
        let mut letter =
            Letter::new("", Record::default(), Failure::new("the row holds no letter of Restante's"));
        (letter.record.value, letter.found_at) = (json.bytes().cloned(), Some(at.clone()));
        letter
    });
    letter.found_at.iter_mut().for_each(|found| found.timestamp = letter.failure.failed_at);
    if letter.consumer.is_empty() {
        letter.consumer = at.topic;
    }
    letter
}

/// Finds the root error. That is most of the work, and changes nothing of the letter's identity.
pub fn finish(mut letter: Letter) -> Letter {
    if letter.dialect() == Some(DIALECT) {
        read_trace(DIALECT, &mut letter.failure);
    }
    letter
}

/// An object of names and values, or an array of objects with `value`, and `key` or `name`.
fn read_headers(json: &[u8]) -> Vec<Header> {
    let json = Field::first(json).map(|field| field.text()).unwrap_or_default();
    let header = |(name, field): (Option<std::borrow::Cow<'_, [u8]>>, Field<'_>)| {
        if let Some(name) = name {
            return Some(Header::nullable(name.into_owned(), text(field)));
        }
        let member = |wanted: &str| {
            let mut members = fields::members(field.raw);
            text(members.find(|(name, _)| name.as_deref() == Some(wanted.as_bytes()))?.1)
        };
        Some(Header::nullable(member("key").or_else(|| member("name"))?, member("value")))
    };
    fields::members(&json).filter_map(header).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[(Fact, Cell)]) -> Letter {
        let dialects = Dialects::new(BTreeMap::new(), Vec::new());
        let rows = Rows::new(cells.iter().map(|(fact, _)| *fact), Source::default(), dialects);
        finish(rows.read(cells.iter().cloned(), FoundAt::new("failed", 0, 1)))
    }

    fn cell(text: &'static str) -> Cell {
        Some(text).into()
    }

    #[test]
    fn every_fact_has_its_place() {
        use Fact::*;
        let numbers =
            [Partition, Offset, Line, Inode, Attempts, Retries, FailedAt].map(|fact| (fact, cell("7")));
        let words = [Value, Key, Topic, Group, Consumer, Type, Message, Stage, Version, Host];
        let others = [
            (File, Cell::Null),
            (
                Trace,
                cell("a.Outer: o\n\tat a.B.c(B.java:1)\nCaused by: a.Root: no stock\n\tat a.B.d(B.java:2)"),
            ),
            (
                Headers,
                cell(r#"[{"key": "a", "value": null}, {"name": "restante-replay-id", "value": "j.l"}]"#),
            ),
        ];
        let letter = read(&[&numbers[..], &words.map(|fact| (fact, cell(fact.into()))), &others].concat());
        assert_eq!(letter.kafka_origin().unwrap().position(), Some(("topic", 7, 7)));
        assert_eq!((&*letter.consumer, &*letter.failure.message), ("group", "no stock"));
        assert_eq!(letter.replay_id.unwrap(), "j.l");
        let mut record = Record::new("value").with_key("key");
        record.headers.push(Header::nullable("a", None));
        assert_eq!(letter.record, record);
    }

    #[test]
    fn a_value_that_is_not_there_is_no_tombstone() {
        let at = |json| read(&[(Fact::Value, cell(json).at(&["body".into()]))]);
        let (null, broken) = (at(r#"{"body": null}"#), at(r#"{"body": {"cut"#));
        assert_eq!((null.record.value, null.incomplete), (None, None));
        assert_eq!(broken.incomplete, Some(Incomplete::Pointer));
        assert_eq!(broken.found_at.unwrap().value.unwrap(), r#"{"body": {"cut"#);
    }
}
