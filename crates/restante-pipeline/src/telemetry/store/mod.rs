//! The store: events, each device's latest values, and the outbox.

mod history;
mod outbox;
mod record;
mod relay;

pub use history::History;
pub use relay::Relay;
use restante_sql::{Database, Error, Location, Migration, Open};

use crate::telemetry::connection::{Address, Connection, Fault};

const ROLE: &str = "telemetry store";
const FIRST: &str = include_str!("../../../migrations/telemetry/1.sql");
const SECOND: &str = include_str!("../../../migrations/telemetry/2.sql");

pub(crate) struct Store {
    connection: Connection,
    has_outbox: bool,
}

fn open(location: Location, open: Open) -> restante_sql::Result<Database> {
    let migrations = [FIRST, SECOND].map(|both| Migration { sqlite: both, postgres: both });
    Database::connect(location, open)?.migrated("telemetry_schema", open, &migrations)
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Failed(format!("a row cannot be read: {error}"))
}

impl Store {
    /// It is made when it is first used.
    pub(crate) fn new(address: Address, has_outbox: bool) -> Self {
        Self {
            connection: Connection::new(ROLE, address, |location| open(location, Open::Create)),
            has_outbox,
        }
    }

    /// For reading.
    pub(crate) fn existing(address: Address) -> Self {
        let connection = Connection::new(ROLE, address, |location| open(location, Open::Existing));
        Self { connection, has_outbox: false }
    }

    pub(crate) fn probe(&self) -> Result<(), Fault> {
        self.connection.read(|_| Ok(()))
    }
}
