use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use tokio_postgres::config::Host;

use crate::Server;

/// A path, or a `postgres://` URL. It never prints the password.
#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Server>),
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => text.parse().map(Box::new).map(Self::Postgres),
            Some(("jdbc:postgresql", _)) => text.trim_start_matches("jdbc:").parse(),
            None if !text.is_empty() && text != ":memory:" => Ok(Self::Sqlite(text.into())),
            _ => Err("a ledger is a file's path or a postgres:// URL".into()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(server) => {
                let config = &server.config;
                let host = if let Some(Host::Tcp(host)) = config.get_hosts().first() { host } else { "" };
                let port = config.get_ports().first().unwrap_or(&5432);
                write!(f, "postgres://{host}:{port}/{}", config.get_dbname().unwrap_or_default())
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    Create,
    Existing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
}
