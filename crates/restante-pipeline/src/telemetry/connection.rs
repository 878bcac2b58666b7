//! A database that is connected to when it is first needed, so that a pipeline can start while it is down.

use std::fmt;
use std::sync::OnceLock;

use restante_sql::{Database, Error, Location, Tx};
use serde::Deserialize;

/// A SQLite file or a `postgres://` URL. It never prints the password.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Address(pub(crate) Location);

impl Address {
    pub(crate) fn file(path: &str) -> Self {
        Self(Location::Sqlite(path.into()))
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let advice = "a database is a file's path, or a postgres:// URL with its password percent-encoded";
        text.parse().map(Self).map_err(|_| advice)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// Why a transaction failed.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) blame: Blame,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// The server is away for now.
    Outage,
    /// The database or its tables have not been made.
    Absence,
    /// No transaction can begin until someone mends a password, a path or the like.
    Setup,
    /// A statement was refused, perhaps for what it held.
    Work,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

pub(crate) struct Connection {
    /// What messages call it.
    role: &'static str,
    location: Location,
    open: fn(Location) -> restante_sql::Result<Database>,
    database: OnceLock<Database>,
}

impl Connection {
    pub(crate) fn new(
        role: &'static str,
        address: Address,
        open: fn(Location) -> restante_sql::Result<Database>,
    ) -> Self {
        Self { role, location: address.0, open, database: OnceLock::new() }
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&mut Tx) -> restante_sql::Result<T>) -> Result<T, Fault> {
        self.transaction(false, work)
    }

    pub(crate) fn write<T>(&self, work: impl FnOnce(&mut Tx) -> restante_sql::Result<T>) -> Result<T, Fault> {
        self.transaction(true, work)
    }

    fn transaction<T>(
        &self,
        writes: bool,
        work: impl FnOnce(&mut Tx) -> restante_sql::Result<T>,
    ) -> Result<T, Fault> {
        let mut has_begun = false;
        let noted = |tx: &mut Tx| {
            has_begun = true;
            work(tx)
        };
        let done = self.database().and_then(|it| if writes { it.write(noted) } else { it.read(noted) });
        done.map_err(|error| self.fault(error, has_begun))
    }

    fn database(&self) -> restante_sql::Result<&Database> {
        if let Some(database) = self.database.get() {
            return Ok(database);
        }
        let opened = (self.open)(self.location.clone())?;
        Ok(self.database.get_or_init(|| opened))
    }

    /// In our own words, since those of the error speak of the ledger.
    fn fault(&self, error: Error, has_begun: bool) -> Fault {
        let role = self.role;
        let is_away = has_begun || !matches!(self.location, Location::Sqlite(_));
        let (blame, message) = match error {
            Error::Unavailable(reason) => (
                if is_away { Blame::Outage } else { Blame::Setup },
                format!("the {role} is unavailable: {reason}"),
            ),
            Error::Missing(at) => (Blame::Absence, format!("there is no {role} at {at}")),
            Error::Newer { at, .. } => {
                (Blame::Setup, format!("the {role} at {at} was made by a newer Restante; upgrade this one"))
            }
            Error::Failed(reason) => {
                (if has_begun { Blame::Work } else { Blame::Setup }, format!("the {role} failed: {reason}"))
            }
            other => (Blame::Outage, other.to_string()),
        };
        Fault { blame, message }
    }
}

/// PostgreSQL's client blocks as it closes, which would panic on a thread that is running async tasks.
impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(database) = self.database.take() {
            std::thread::scope(|scope| drop(scope.spawn(move || drop(database))));
        }
    }
}
