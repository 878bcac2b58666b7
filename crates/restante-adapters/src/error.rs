use restante_rdkafka::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] restante_ledger::Error),
    #[error(transparent)]
    Kafka(#[from] restante_rdkafka::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the target did not confirm a batch: {0}")]
    Unsure(String),
    /// Of a server other than Kafka, which may come back.
    #[error("{0}")]
    Remote(String),
    /// The request cannot work as it is written.
    #[error("{0}")]
    Usage(String),
    /// The caller may not do this.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the same work may succeed later.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Ledger(error) => error.is_unavailable(),
            Self::Kafka(error) => error.kind == ErrorKind::Other,
            Self::Unsure(_) | Self::Remote(_) => true,
            _ => false,
        }
    }

    /// Whether only a change of the configuration can help.
    pub fn is_of_settings(&self) -> bool {
        matches!(self, Self::Usage(_))
            || matches!(self, Self::Kafka(error) if error.kind == ErrorKind::Settings)
    }
}
