//! Services, processes and Java programs for Restante's tests; `docs/testing.md` is the manual.
//!
//! Everything is synchronous, panics with an explanation instead of returning an error, and cleans
//! up when dropped.

mod broker;
mod clouds;
mod database;
mod handled;
mod issuer;
mod java;
mod mariadb;
mod mongo;
mod mosquitto;
mod names;
mod private_postgres;
mod process;
mod program;
mod proxy;
mod rabbit;
mod s3;
mod schemas;
mod search;
mod secured;
mod services;
mod tampered;
mod valkey;
mod wait;
mod web;

pub use broker::{PrivateBroker, free_addresses, limit_writes};
pub use clouds::{Azurite, FakeGcs};
pub use database::Database;
pub use handled::{DltHeaders, Handled, Header, Order};
pub use issuer::Issuer;
pub use java::jvm;
pub use mariadb::MariaDb;
pub use mongo::Mongo;
pub use mosquitto::Mosquitto;
pub use names::unique;
pub use private_postgres::PrivatePostgres;
pub use process::Process;
pub use program::{Launch, Mode, Program, ShareLetters};
pub use proxy::Proxy;
pub use rabbit::Rabbit;
pub use s3::S3;
pub use schemas::{ConfluentShop, Registry};
pub use search::Search;
pub use secured::SecuredBroker;
pub use services::{SASL_PASSWORD, SASL_USER, Services, services};
pub use tampered::{Denial, TamperedBroker};
pub use valkey::Valkey;
pub use wait::{DEADLINE, wait_until, wait_within};
pub use web::{Reply, Request, WebServer};
