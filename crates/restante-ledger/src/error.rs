pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Database(#[from] restante_sql::Error),
    /// The query cannot be understood.
    #[error("{0}")]
    Query(String),
    /// What was named does not exist.
    #[error("{0}")]
    NotFound(String),
    /// What was named is not in a state that allows this.
    #[error("{0}")]
    Refused(String),
    #[error("the stored position of {0} is not where the batch began")]
    PositionMoved(String),
    #[error("another process has taken over replay {0}")]
    LeaseLost(String),
    #[error("large values cannot be read: {0}")]
    Store(String),
    #[error("a letter cannot be packed or unpacked: {0}")]
    Packing(String),
}

impl Error {
    /// Whether the same work may succeed later.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Database(restante_sql::Error::Unavailable(_)) | Self::Store(_))
    }

    pub fn is_too_slow(&self) -> bool {
        matches!(self, Self::Database(restante_sql::Error::TooSlow))
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Database(restante_sql::Error::Missing(_)))
    }

    /// Fails if a confirmation would act on more letters than its preview showed.
    pub fn refuse_more(letters: u64, previewed: u64) -> Result<()> {
        let refusal = || {
            format!(
                "nothing was done: the query now takes {letters} letters, and its preview showed {previewed}"
            )
        };
        if letters > previewed { Err(Self::Refused(refusal())) } else { Ok(()) }
    }

    pub(crate) fn packing(error: impl ToString) -> Self {
        Self::Packing(error.to_string())
    }
}
