use serde::{Deserialize, Serialize};

/// A system that holds dead letters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BrokerKind {
    /// Apache Kafka, or a broker with its protocol.
    #[default]
    Kafka,
    /// RabbitMQ.
    RabbitMq,
    /// Redis or Valkey, with streams.
    Redis,
    /// A table or a collection. It takes no replay.
    Table,
}

impl BrokerKind {
    /// As in `rabbitmq:QUEUE`.
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Kafka => "kafka",
            Self::RabbitMq => "rabbitmq",
            Self::Redis => "redis",
            Self::Table => "inbox",
        }
    }

    /// The reverse of [`scheme`](Self::scheme), for those that records can be sent to.
    pub fn of_scheme(scheme: &str) -> Option<Self> {
        [Self::Kafka, Self::RabbitMq, Self::Redis].into_iter().find(|kind| kind.scheme() == scheme)
    }

    /// Kafka gives its cluster an id. That of another broker is its address, as `redis://HOST:PORT/0`, and a
    /// table's is `inbox://NAME`.
    pub fn of_cluster(id: &str) -> Self {
        match id.split_once("://") {
            Some(("inbox", _)) => Self::Table,
            Some((scheme, _)) => Self::of_scheme(scheme).unwrap_or_default(),
            None => Self::Kafka,
        }
    }
}

/// The queue or stream that a consumer read a record from, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct QueueOrigin {
    /// The system that has it.
    pub broker: BrokerKind,
    /// Its name.
    pub name: Option<String>,
    /// The exchange that the message was published to. Its routing key is the record's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exchange: Option<String>,
    /// `rejected`, `expired`, `maxlen`, `delivery_limit` or `unroutable`; `republished` if the consumer wrote the letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The stream's consumer group that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Whether the name is only a guess from that of the dead-letter queue.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
}

impl QueueOrigin {
    /// With nothing else known yet.
    pub fn new(broker: BrokerKind, name: Option<String>) -> Self {
        Self { broker, name, ..Self::default() }
    }
}
