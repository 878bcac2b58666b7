use std::fmt;

use restante_rdkafka as broker;

/// Why a record was not sent, or why a consumer could not start or go on.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What can be done about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The settings are wrong.
    Settings,
    /// The value cannot be written as JSON.
    Encoding,
    /// The broker's access rules forbid it.
    Denied,
    /// The topic does not exist.
    Missing,
    /// The record is over the broker's size limit.
    TooLarge,
    /// No broker confirmed the record in time. It may still have been written.
    Unconfirmed,
    /// An error of no other kind.
    Other,
    /// Another process has taken this consumer's `transactional.id`.
    Fenced,
}

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Not a `From`, which would make the internal crate's type part of our interface.
    pub(crate) fn kafka(error: broker::Error) -> Self {
        let kind = match error.kind {
            broker::ErrorKind::Settings => ErrorKind::Settings,
            broker::ErrorKind::Denied => ErrorKind::Denied,
            broker::ErrorKind::Missing => ErrorKind::Missing,
            broker::ErrorKind::TooLarge => ErrorKind::TooLarge,
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }

    /// The partition and offset of a record that was written to `topic`.
    pub(crate) fn check(topic: &str, delivery: broker::Delivery) -> Result<(i32, i64), Self> {
        let error = match delivery {
            broker::Delivery::Written { partition, offset } => return Ok((partition, offset)),
            broker::Delivery::Refused(error) => Self::kafka(error),
            broker::Delivery::Unknown(error) => Self::new(ErrorKind::Unconfirmed, error),
        };
        Err(Self::new(error.kind, format_args!("cannot write to {topic}: {error}")))
    }

    pub(crate) fn unanswered() -> Self {
        Self::new(ErrorKind::Unconfirmed, "the producer ended before Kafka answered")
    }
}

/// Readable, since this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.message, self.kind)
    }
}
