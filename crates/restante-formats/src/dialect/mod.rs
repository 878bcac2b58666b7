//! Dialects: how frameworks write dead letters. Reading one turns a dead-letter topic's record into a letter.

mod apache;
mod cloud_stream;
mod custom;
mod deaths;
mod dotnet;
mod envelopes;
mod headers;
mod others;
pub mod placed;
mod position;
mod rabbitmq;
mod redis;
pub mod row;
mod smallrye;
mod spring;
mod suggest;

use std::collections::BTreeMap;

pub use custom::Custom;
pub use envelopes::open_decoded;
use headers::Headers;
pub use rabbitmq::{REPLAY_EXCHANGE, REPUBLISHED};
use restante_core::{
    BrokerKind, Bytes, Failure, FoundAt, Header, KafkaOrigin, Letter, Link, Origin, QueueOrigin, Record,
    Timestamp, replay,
};
pub use suggest::suggest;

use crate::{Glob, stream, topic, trace};

/// The built-in dialects that write headers. Where several left theirs on a record, the newest is read.
const READERS: [fn(&Found<'_>) -> Option<Reading>; 7] = [
    spring::read,
    cloud_stream::read,
    apache::connect,
    apache::streams,
    apache::share,
    smallrye::read,
    others::async_retry,
];

/// How the dead-letter and retry headers of those dialects begin. No application's header does.
#[rustfmt::skip]
const OWN_HEADERS: &[&str] = &[
    "kafka_dlt-", "kafka_original-", "kafka_exception-", "kafka_key-exception-", "retry_topic-",
    "springDeserializerException", "kafka_deliveryAttempt", "kafka_listenerInfo",
    "x-original-topic", "x-original-partition", "x-original-offset", "x-original-timestamp",
    "x-exception-fqcn", "x-exception-message", "x-exception-stacktrace",
    "__connect.errors.", "__streams.errors.", "__dlq.errors.",
    "dead-letter-", "delayed-retry-", "deserialization-failure-",
    replay::ID_HEADER, replay::FOR_HEADER,
];

/// A record in a dead-letter topic.
struct Found<'a> {
    topic: &'a str,
    record: &'a Record,
    headers: Headers<'a>,
}

impl<'a> Found<'a> {
    fn new(topic: &'a str, record: &'a Record) -> Self {
        Self { topic, record, headers: Headers::new(&record.headers) }
    }
}

/// What one dialect makes of a record.
#[derive(Default)]
struct Reading {
    dialect: String,
    /// The index of its last header. Writers append, so the highest is the newest.
    rank: usize,
    /// Without the record. Its failure is as the headers state it; the trace may know better.
    letter: Letter,
    origin: KafkaOrigin,
    /// The source record's timestamp.
    timestamp: Option<Timestamp>,
    /// The key and the value, where the dialect has wrapped them.
    key: Option<Bytes>,
    value: Option<Bytes>,
    /// The key that was found is the writer's, and the record's is not known.
    has_own_key: bool,
    /// More headers that are the dialect's, by index.
    own: Vec<usize>,
    /// The record's headers, where the dialect has wrapped them.
    unwrapped: Vec<Header>,
    /// In RabbitMQ.
    exchange: Option<String>,
    reason: Option<String>,
}

impl Reading {
    fn new(dialect: &str, rank: usize) -> Self {
        Self { dialect: dialect.into(), rank, ..Self::default() }
    }

    fn republished(dialect: &str, rank: usize) -> Self {
        Self { reason: Some(REPUBLISHED.into()), ..Self::new(dialect, rank) }
    }

    fn set_error(&mut self, r#type: Option<String>, message: Option<String>) {
        if r#type.is_some() || message.is_some() {
            self.letter.failure.set_chain(vec![Link::new(r#type, message.unwrap_or_default())]);
        }
    }
}

/// The built-in dialects and the configured ones.
#[derive(Clone, Debug)]
pub struct Dialects {
    configured: BTreeMap<String, Custom>,
    shipped: BTreeMap<String, Custom>,
    strip: Vec<Glob>,
}

impl Dialects {
    /// `strip` names more headers that are not the application's, in any dialect.
    pub fn new(configured: BTreeMap<String, Custom>, strip: Vec<Glob>) -> Self {
        let mut shipped: BTreeMap<String, Custom> =
            toml::from_str(include_str!("shipped.toml")).expect("a test reads this file");
        shipped.retain(|name, _| !configured.contains_key(name));
        Self { configured, shipped, strip }
    }

    /// Whether a header is a dead-letter or retry header, which a replay leaves out.
    pub fn is_own(&self, header: &Header) -> bool {
        OWN_HEADERS.iter().any(|start| headers::begins(&header.name, start))
            || restante_core::headers::ALL.iter().any(|name| header.name == name)
            || self.strip.iter().any(|glob| glob.matches(&header.name))
    }

    pub fn is_configured(&self, name: &str) -> bool {
        self.configured.contains_key(name)
    }

    fn reading(&self, kind: BrokerKind, found: &Found<'_>) -> Reading {
        let custom = |(name, dialect): (&String, &Custom)| dialect.read(name, found);
        let built_in = || match kind {
            BrokerKind::RabbitMq => rabbitmq::read(found),
            BrokerKind::Redis => redis::read(found),
            _ => {
                let readings = READERS
                    .iter()
                    .filter_map(|read| read(found))
                    .chain(self.shipped.iter().filter_map(custom));
                readings.max_by_key(|reading| reading.rank).map(|reading| others::refine(reading, found))
            }
        };
        let time = found.record.timestamp;
        let mut reading = self.configured.iter().find_map(custom).or_else(built_in).unwrap_or_else(|| {
            let mut reading =
                Reading { timestamp: time.filter(|_| kind == BrokerKind::Kafka), ..Reading::default() };
            reading.letter.failure.failed_at = time;
            reading
        });
        if kind == BrokerKind::RabbitMq {
            rabbitmq::complete(&mut reading, found);
        }
        if kind != BrokerKind::Kafka {
            reading.letter.failure.failed_at = reading.letter.failure.failed_at.or(time);
        }
        reading
    }

    /// The letter for a record that was found at `at`. With no dialect that knows it, the record is all there is.
    pub fn read(&self, mut record: Record, mut at: FoundAt) -> Letter {
        let kind = at.cluster.as_deref().map(BrokerKind::of_cluster).unwrap_or_default();
        if kind != BrokerKind::Kafka
            && let Some(letter) = placed::unwrap(&record, &at)
        {
            return letter;
        }
        if kind == BrokerKind::Redis {
            stream::join(&mut record);
            let field = self
                .configured
                .values()
                .find_map(|dialect| dialect.payload_field(&Found::new(&at.topic, &record)));
            stream::split(&mut record, field);
        }
        let found = Found::new(&at.topic, &record);
        let Reading {
            dialect,
            mut letter,
            mut origin,
            timestamp,
            key,
            value,
            has_own_key,
            own,
            unwrapped,
            exchange,
            reason,
            ..
        } = self.reading(kind, &found);
        read_trace(&dialect, &mut letter.failure);
        letter.replay_id = found
            .headers
            .text(replay::ID_HEADER)
            .or_else(|| Headers::new(&unwrapped).text(replay::ID_HEADER));

        at.dialect = Some(dialect).filter(|name| !name.is_empty());
        at.timestamp = std::mem::replace(&mut record.timestamp, timestamp);
        at.key = if has_own_key {
            std::mem::replace(&mut record.key, key)
        } else {
            key.and_then(|key| record.key.replace(key))
        };
        at.value = value.and_then(|value| record.value.replace(value));
        at.headers.reserve(record.headers.len());
        for (index, header) in std::mem::take(&mut record.headers).into_iter().enumerate() {
            if self.is_own(&header) || own.binary_search(&index).is_ok() {
                at.headers.push(header);
            } else {
                at.record_headers_at.push(index);
                record.headers.push(header);
            }
        }
        if at.record_headers_at.last().is_some_and(|last| last + 1 == record.headers.len()) {
            at.record_headers_at.clear();
        }
        record.headers.extend(unwrapped.into_iter().filter(|header| !self.is_own(header)));

        origin.topic = origin.topic.filter(|topic| !topic.is_empty());
        if origin.topic.is_none() {
            let stem =
                if kind == BrokerKind::Kafka { topic::without_suffix } else { topic::queue_without_suffix };
            origin.topic = stem(&at.topic).map(String::from);
            origin.inferred = origin.topic.is_some();
        }
        origin.group = origin.group.filter(|group| !group.is_empty());
        if let Some(group) = &origin.group {
            letter.consumer.clone_from(group);
        } else if letter.consumer.is_empty() {
            let queue = origin.topic.as_ref().filter(|_| kind == BrokerKind::RabbitMq);
            letter.consumer.clone_from(queue.unwrap_or(&at.topic));
        }
        if letter.origin.is_none() && kind != BrokerKind::Kafka {
            let mut queue = QueueOrigin::new(kind, origin.topic);
            (queue.exchange, queue.reason, queue.group, queue.inferred) =
                (exchange, reason, origin.group, origin.inferred);
            letter.queue = Some(queue.into());
        } else if letter.origin.is_none() && origin != KafkaOrigin::default() {
            origin.cluster.clone_from(&at.cluster);
            letter.origin = Some(Origin::Kafka(origin));
        }
        letter.record = record;
        letter.found_at = Some(at);
        letter
    }
}

/// Writers mostly name a wrapper. Our own library states the whole chain, and has no errors in its trace.
fn read_trace(dialect: &str, failure: &mut Failure) {
    let chain = trace::chain_of(failure);
    if !chain.is_empty() && dialect != name::RESTANTE {
        failure.trace = failure.trace.take().or_else(|| Some(failure.message.clone()));
        failure.set_chain(chain);
    }
}

/// The built-in dialects' names, where other code depends on them.
pub mod name {
    pub const SPRING: &str = "spring";
    pub const SPRING_RETRY: &str = "spring-retry";
    pub const RESTANTE: &str = "restante";
    pub const CLOUD_STREAM: &str = "cloud-stream";
    pub const CONNECT: &str = "connect";
    pub const STREAMS: &str = "streams";
    pub const SHARE_GROUP: &str = "share-group";
    pub const SMALLRYE: &str = "smallrye";
    pub const SMALLRYE_RETRY: &str = "smallrye-retry";
    pub const WATERMILL: &str = "watermill";
}
