use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Where the consumer read the record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Origin {
    /// A Kafka topic.
    Kafka(KafkaOrigin),
    /// A file.
    File(FileOrigin),
    /// An MQTT topic.
    Mqtt(MqttOrigin),
}

/// A place in Kafka, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct KafkaOrigin {
    /// Kafka's cluster id.
    pub cluster: Option<String>,
    /// The topic.
    pub topic: Option<String>,
    /// Kafka's id of the topic when the letter was collected, which tells it from a later one of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_id: Option<String>,
    /// The partition.
    pub partition: Option<i32>,
    /// The offset.
    pub offset: Option<i64>,
    /// The consumer group that failed.
    pub group: Option<String>,
    /// Whether the topic is only a guess from the name of the dead-letter topic.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    /// Whether the record's timestamp is known to be the broker's, not the producer's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub log_append_time: bool,
}

impl KafkaOrigin {
    /// A known position, with no cluster or group yet.
    pub fn new(topic: impl Into<String>, partition: i32, offset: i64) -> Self {
        Self {
            topic: Some(topic.into()),
            partition: Some(partition),
            offset: Some(offset),
            ..Self::default()
        }
    }

    /// Topic, partition and offset, if all three are known.
    pub fn position(&self) -> Option<(&str, i32, i64)> {
        Some((self.topic.as_deref().filter(|_| !self.inferred)?, self.partition?, self.offset?))
    }
}

/// A place in a file, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FileOrigin {
    /// The path.
    pub path: String,
    /// The line, counted from 1.
    #[serde(default)]
    pub line: Option<u64>,
    /// The offset in bytes.
    #[serde(default)]
    pub offset: Option<u64>,
    /// The inode, which tells a rotated file from its successor.
    #[serde(default)]
    pub inode: Option<u64>,
    /// The machine that holds the file.
    #[serde(default)]
    pub host: Option<String>,
    /// Names the file's contents: it stays through a rename, and changes when the file is truncated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<String>,
}

impl FileOrigin {
    /// A file, with no position yet.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

/// An MQTT topic. A message has no position in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct MqttOrigin {
    /// The topic that the message was published to.
    pub topic: String,
    /// The broker's host and port.
    #[serde(default)]
    pub broker: Option<String>,
    /// When the message arrived, which tells it from an equal one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub received_at: Option<Timestamp>,
    /// The id of its packet, which a redelivery has too. There is none at QoS 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packet_id: Option<u16>,
    /// Whether the broker said that it may have delivered this packet before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redelivered: bool,
    /// Whether it is the topic's retained message, which comes with each subscription.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retained: bool,
}

impl MqttOrigin {
    /// A topic, with no broker yet.
    pub fn new(topic: impl Into<String>) -> Self {
        Self { topic: topic.into(), ..Self::default() }
    }
}
