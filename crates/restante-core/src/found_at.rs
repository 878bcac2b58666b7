use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{BrokerKind, Header, Record, json_bytes};

/// Where a letter was collected, and what its dialect had put around the record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct FoundAt {
    /// Kafka's cluster id, or the address of another broker.
    pub cluster: Option<String>,
    /// The dead-letter topic, queue or stream.
    pub topic: String,
    /// The partition in it.
    pub partition: i32,
    /// The offset in it. In a queue, it counts 64 to the millisecond of arrival; in a stream, it is `ms << 20 | seq`.
    pub offset: i64,
    /// The timestamp that the dead letter had there.
    pub timestamp: Option<Timestamp>,
    /// The dialect that wrote it, if one was recognised.
    pub dialect: Option<String>,
    /// The headers that are not the application's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<Header>,
    /// Where each of the application's headers stood among all; empty if they came first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub record_headers_at: Vec<usize>,
    /// The key as it was found, if the record's key was wrapped in it.
    #[serde(skip_serializing_if = "Option::is_none", with = "json_bytes::optional")]
    #[cfg_attr(feature = "_openapi", schema(value_type = Option<json_bytes::Shape>, default = json!(null)))]
    pub key: Option<Bytes>,
    /// The value as it was found, if the record's value was wrapped in it.
    #[serde(skip_serializing_if = "Option::is_none", with = "json_bytes::optional")]
    #[cfg_attr(feature = "_openapi", schema(value_type = Option<json_bytes::Shape>, default = json!(null)))]
    pub value: Option<Bytes>,
}

impl FoundAt {
    /// A place in a dead-letter topic.
    pub fn new(topic: impl Into<String>, partition: i32, offset: i64) -> Self {
        Self { topic: topic.into(), partition, offset, ..Self::default() }
    }

    /// Whether it is a table's row. Its `headers` then are the columns that tell the row from others.
    pub fn is_row(&self) -> bool {
        self.cluster.as_deref().map(BrokerKind::of_cluster) == Some(BrokerKind::Table)
    }

    /// The dead letter as it stood in its topic, given the record that was inside.
    pub fn as_found(&self, record: &Record) -> Record {
        let mut own = self.headers.iter().cloned();
        let mut headers = Vec::with_capacity(record.headers.len() + self.headers.len());
        for (index, header) in record.headers.iter().enumerate() {
            let at = self.record_headers_at.get(index).copied().unwrap_or_default();
            headers.extend(own.by_ref().take(at.saturating_sub(headers.len())));
            headers.push(header.clone());
        }
        headers.extend(own);
        Record {
            key: self.key.clone().or_else(|| record.key.clone()),
            value: self.value.clone().or_else(|| record.value.clone()),
            timestamp: self.timestamp,
            headers,
        }
    }
}
