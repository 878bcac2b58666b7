//! Topics and records on a real broker.

use std::sync::LazyLock;

use restante_core::Record;
use restante_rdkafka::{
    Cluster, Delivery, ErrorKind, Isolation, Message, Outgoing, Reader, Settings, Topic, Writer,
};
use restante_testkit::{DEADLINE, services, unique, wait_until};
use serde_json::Value;

use super::Desk;

/// One test's topics, whose names all begin alike.
pub(crate) struct Kafka {
    pub(crate) cluster: Cluster,
    pub(crate) prefix: String,
}

impl Kafka {
    /// On the shared broker. The desk is set up to collect this test's topics only.
    pub(crate) fn new(desk: &Desk) -> Self {
        Self::at(&services().kafka.to_string(), desk)
    }

    pub(crate) fn at(brokers: &str, desk: &Desk) -> Self {
        let cluster = patiently("the broker", || Cluster::connect(&Settings::new(brokers)));
        let kafka = Self { cluster, prefix: unique("t") };
        kafka.configure(desk, "");
        kafka
    }

    pub(crate) fn configure(&self, desk: &Desk, more: &str) {
        self.configure_at(desk, &self.cluster.settings().brokers, more);
    }

    /// The same, for a desk that reaches the cluster at another address.
    pub(crate) fn configure_at(&self, desk: &Desk, brokers: &str, more: &str) {
        let prefix = &self.prefix;
        let topics = format!("(?i){prefix}.*[._-]dl[tq]$|^dlq.{prefix}");
        desk.write(
            "restante.toml",
            format!("[cluster.test]\nbrokers = '{brokers}'\n[collect]\ntopics = '{topics}'\n{more}"),
        );
    }

    pub(crate) fn name(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    pub(crate) fn topic(&self, name: &str, partitions: i32, config: &[(&str, &str)]) -> String {
        let topic = Topic { name: self.name(name), partitions };
        patiently("a new topic", || self.cluster.create_topic(&topic, config));
        wait_until("the topic's leaders", || self.cluster.ends(topic.each_partition()).ok());
        topic.name
    }

    /// Returns once the broker no longer lists it.
    pub(crate) fn delete(&self, topic: &str) {
        patiently("a deletion", || self.cluster.delete_topic(topic));
        wait_until("the topic to go", || {
            self.cluster.topics().ok()?.iter().all(|found| found.name != topic).then_some(())
        });
    }

    /// Of the first partition, as retention would.
    pub(crate) fn delete_before(&self, topic: &str, offset: i64) {
        patiently("a deletion", || self.cluster.delete_before(&[((topic.into(), 0), offset)].into()));
    }

    /// `orders` and `orders-dlt`.
    pub(crate) fn orders(&self, partitions: i32) -> (String, String) {
        (self.topic("orders", partitions, &[]), self.topic("orders-dlt", partitions, &[]))
    }

    /// Returns each record's partition and offset.
    pub(crate) fn send(&self, topic: &str, records: impl IntoIterator<Item = Record>) -> Vec<(i32, i64)> {
        send(self.cluster.settings(), topic, records)
    }

    fn described(&self, topic: &str) -> Topic {
        wait_until(topic, || self.cluster.topics().ok()?.into_iter().find(|found| found.name == topic))
    }

    pub(crate) fn ends(&self, topic: &str) -> restante_rdkafka::Offsets {
        let topic = self.described(topic);
        patiently("the topic's ends", || self.cluster.ends(topic.each_partition()))
    }

    pub(crate) fn size(&self, topic: &str) -> i64 {
        self.ends(topic).values().sum()
    }

    /// All that a `read_uncommitted` consumer sees.
    pub(crate) fn read(&self, topic: &str) -> Vec<Message> {
        let topic = self.described(topic);
        patiently("the topic's records", || {
            let (mut messages, starts) = (Vec::new(), self.cluster.starts(topic.each_partition())?);
            let visit = |message| {
                messages.push(message);
                true
            };
            Reader::new(self.cluster.settings(), "test", Isolation::Uncommitted)?.scan(&starts, visit)?;
            Ok(messages)
        })
    }

    /// Makes `group` a reader of the topic.
    pub(crate) fn commit(&self, group: &str, topic: &str, offset: i64) {
        self.commit_all(group, &[((topic.into(), 0), offset)].into());
    }

    /// Without joining, as a reset does.
    pub(crate) fn commit_all(&self, group: &str, offsets: &restante_rdkafka::Offsets) {
        let reader = Reader::new(self.cluster.settings(), group, Isolation::Uncommitted).unwrap();
        wait_until("a commit", || reader.commit(offsets, true).ok());
    }
}

/// Asks again after an error that may pass, since a busy broker can outlast the client's timeouts.
#[track_caller]
fn patiently<T>(what: &str, mut ask: impl FnMut() -> restante_rdkafka::Result<T>) -> T {
    wait_until(what, || match ask() {
        Err(error) if error.kind == ErrorKind::Other => {
            eprintln!("{what}: {error}");
            None
        }
        answer => Some(answer.unwrap()),
    })
}

pub(crate) fn send(
    settings: &Settings,
    topic: &str,
    records: impl IntoIterator<Item = Record>,
) -> Vec<(i32, i64)> {
    let mut writer = Writer::new(settings).unwrap();
    let mut records = records
        .into_iter()
        .map(|record| Outgoing { topic: topic.into(), partition: None, record })
        .peekable();
    let mut positions = Vec::new();
    while records.peek().is_some() {
        let batch = Vec::from_iter(records.by_ref().take(2000));
        let deliveries = writer.send_while(&batch, |waiting| waiting.silent_for < DEADLINE);
        positions.extend(deliveries.into_iter().map(|delivery| match delivery {
            Delivery::Written { partition, offset } => (partition, offset),
            other => panic!("{other:?}"),
        }));
    }
    positions
}

pub(crate) fn order(number: u64, status: &str) -> Record {
    Record::new(format!(r#"{{"id":"o-{number}","status":"{status}","quantity":2}}"#))
        .with_key(format!("o-{number}"))
}

/// Adds the headers by which Spring names the origin.
pub(crate) fn dead(record: Record, topic: &str, (partition, offset): (i32, i64), group: &str) -> Record {
    record
        .with_header("kafka_dlt-original-topic", topic.to_owned())
        .with_header("kafka_dlt-original-partition", partition.to_be_bytes().to_vec())
        .with_header("kafka_dlt-original-offset", offset.to_be_bytes().to_vec())
        .with_header("kafka_dlt-original-consumer-group", group.to_owned())
}

/// Dead letters of `billing` for these offsets of a topic, with nothing on the topic itself.
pub(crate) fn dead_orders(topic: &str, offsets: std::ops::Range<u64>) -> impl Iterator<Item = Record> {
    offsets.map(move |offset| dead(order(offset, "pending"), topic, (0, offset.cast_signed()), "billing"))
}

/// A real Spring letter's 4.5 kB trace, with other words for its root's message.
#[allow(dead_code, reason = "the benchmark uses it")]
pub(crate) fn trace(message: &str) -> String {
    static TRACE: LazyLock<String> = LazyLock::new(|| {
        let first = include_str!("../../../../../tests/fixtures/dead-letters.jsonl").lines().next().unwrap();
        let sample: Value = serde_json::from_str(first).unwrap();
        let header = sample["headers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|header| header["name"] == "kafka_dlt-exception-stacktrace");
        header.unwrap()["value"].as_str().unwrap().into()
    });
    TRACE.replace("gateway gave no answer for ord1001 in 3000 ms", message)
}
