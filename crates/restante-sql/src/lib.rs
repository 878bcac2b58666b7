//! Internal to Restante, with no stable interface: one way to talk to SQLite and PostgreSQL.
//!
//! Writers take turns on both, so a write transaction sees no concurrent change, and what it numbers is in the
//! order of commits; `write_shared` and `write_rows` are the exceptions. A read transaction sees one snapshot and waits for nobody.

mod clock;
mod copy;
mod database;
mod deadline;
mod error;
mod lease;
mod location;
mod pool;
mod postgres;
mod reserve;
mod server;
mod sql;
mod sqlite;
mod tx;
mod upkeep;
mod value;

pub use clock::Clock;
pub use copy::copy_tables;
pub use database::{Database, Migration};
pub use deadline::{check_deadline, reading_within};
pub use error::{Error, Result};
pub use lease::LeaseColumns;
pub use location::{Engine, Location, Open};
pub use server::Server;
pub use sql::{Part, Sql};
pub use tx::Tx;
pub use value::{Column, FromRow, FromValue, Row, Value};
