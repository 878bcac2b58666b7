pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no ledger at {0}")]
    Missing(String),
    #[error(
        "the ledger at {at} has schema {found}, and this version of Restante knows only up to {known}; upgrade Restante"
    )]
    Newer { at: String, found: usize, known: usize },
    #[error(
        "the database at {at} has the encoding {encoding}, which cannot hold every letter; make one with \
         `createdb --encoding UTF8 --template template0`, and move what this one has with pg_dump"
    )]
    Encoding { at: String, encoding: String },
    /// The database is down, locked, full or read-only; the same work may succeed later.
    #[error("the ledger is unavailable: {0}")]
    Unavailable(String),
    #[error("the query takes too long; narrow it, such as with since:24h or cause:ID")]
    TooSlow,
    #[error("the ledger failed: {0}")]
    Failed(String),
}
