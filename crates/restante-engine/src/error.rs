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
    #[error("Kafka did not confirm a batch: {0}")]
    Unsure(String),
    /// Of an object store or the search cluster.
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
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::Ledger(error) => error.is_unavailable(),
            Self::Kafka(error) => error.kind == ErrorKind::Other,
            Self::Unsure(_) | Self::Remote(_) => true,
            _ => false,
        }
    }
}
