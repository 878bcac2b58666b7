use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of Kafka or its client, in words for an operator.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

/// What a caller can do about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The client properties are wrong; trying again cannot help.
    Settings,
    /// The broker's access rules forbid it, or the service does not offer it.
    Denied,
    /// The topic, partition or group does not exist.
    Missing,
    /// The offset is no longer, or not yet, in the partition.
    OutOfRange,
    /// The record is over a size limit.
    TooLarge,
    /// The broker will not take the record, or another in its batch.
    Invalid,
    /// A batch of an earlier transaction was refused, and has left a gap in its numbers.
    OutOfSequence,
    /// Anything else, which may pass.
    Other,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn coded(code: impl Into<Code>, message: impl Into<String>) -> Self {
        let kind = match code.into() {
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::UnsupportedFeature
            | Code::UnsupportedVersion => ErrorKind::Denied,
            Code::UnknownTopic
            | Code::UnknownPartition
            | Code::UnknownTopicOrPartition
            | Code::UnknownTopicId => ErrorKind::Missing,
            Code::OffsetOutOfRange | Code::AutoOffsetReset => ErrorKind::OutOfRange,
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => ErrorKind::TooLarge,
            Code::InvalidRecord | Code::InvalidMessage | Code::InvalidTimestamp | Code::InvalidTopic => {
                ErrorKind::Invalid
            }

            _ => ErrorKind::Other,
        };
        Self::new(kind, message)
    }
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        match error {
            // The error's own text would repeat the value, which may be a password.
            KafkaError::ClientConfig(_, reason, key, _) => Self::new(
                ErrorKind::Settings,
                format!("the Kafka client property `{key}` is refused: {reason}"),
            ),
            KafkaError::ClientCreation(reason) if reason.contains("sasl.kerberos.keytab") => Self::new(
                ErrorKind::Settings,
                "sasl.mechanism is GSSAPI unless it is set, and that needs sasl.kerberos.keytab; for the ticket cache, \
                 set sasl.kerberos.min.time.before.relogin=0",
            ),
            KafkaError::ClientCreation(reason) => {
                Self::new(ErrorKind::Settings, format!("the Kafka client properties are refused: {reason}"))
            }
            error => Self::coded(error.rdkafka_error_code().unwrap_or(Code::Fail), error.to_string()),
        }
    }
}
