//! Topics and records on a real broker.

use std::sync::LazyLock;

use restante_core::Record;
use restante_rdkafka::{Cluster, Delivery, Isolation, Message, Outgoing, Reader, Settings, Topic, Writer};
use restante_testkit::{services, unique, wait_until};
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
        let kafka = Self { cluster: Cluster::connect(&Settings::new(brokers)).unwrap(), prefix: unique("t") };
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
        self.cluster.create_topic(&topic, config).unwrap();
        wait_until("the topic's leaders", || self.cluster.ends(topic.each_partition()).ok());
        topic.name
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
        self.cluster.topics().unwrap().into_iter().find(|found| found.name == topic).unwrap()
    }

    pub(crate) fn size(&self, topic: &str) -> i64 {
        self.cluster.ends(self.described(topic).each_partition()).unwrap().values().sum()
    }

    /// All that a `read_uncommitted` consumer sees.
    pub(crate) fn read(&self, topic: &str) -> Vec<Message> {
        let (mut messages, starts) =
            (Vec::new(), self.cluster.starts(self.described(topic).each_partition()).unwrap());
        let visit = |message| {
            messages.push(message);
            true
        };
        Reader::new(self.cluster.settings(), "test", Isolation::Uncommitted)
            .unwrap()
            .scan(&starts, visit)
            .unwrap();
        messages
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
        positions.extend(writer.send(&Vec::from_iter(records.by_ref().take(2000))).into_iter().map(
            |delivery| match delivery {
                Delivery::Written { partition, offset } => (partition, offset),
                other => panic!("{other:?}"),
            },
        ));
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
