use std::error::Error as _;

use crate::Error;

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let text =
                error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"));
            // A server that goes down can break off a handshake, but a certificate stays wrong.
            let is_cut_off = |source: &(dyn std::error::Error + 'static)| {
                source.is::<std::io::Error>()
                    || (source.is::<native_tls::Error>() && !text.contains("certificate"))
            };
            let lost = error.is_closed() || error.source().is_some_and(is_cut_off);
            return if lost { Self::Unavailable(text) } else { Self::Failed(text) };
        };
        if *refusal.code() == tokio_postgres::error::SqlState::QUERY_CANCELED && crate::deadline::has_passed()
        {
            return Self::TooSlow;
        }
        // Connection, read-only standby, rollback, resources, locks, shutdown, and I/O.
        let passing = ["08", "25", "40", "53", "55", "57", "58"]
            .iter()
            .any(|class| refusal.code().code().starts_with(class));
        if passing {
            Self::Unavailable(refusal.message().into())
        } else {
            Self::Failed(refusal.message().into())
        }
    }
}
