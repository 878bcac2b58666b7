//! Device telemetry.
//!
//! It has two halves, which share only the `Command`. `access` turns a record into one, and owns no data. `schema`
//! turns its fields into metrics, and `store` keeps those and relays them to Kafka. Every call blocks.

mod access;
mod command;
mod connection;
mod drift;
mod event;
mod models;
mod pattern;
mod registry_address;
mod rejection;
mod schema;
mod service;
mod settings;
mod store;
#[cfg(test)]
mod tests;
mod text;
mod watched;

pub use drift::{Drift, UnreadField};
pub use event::{Event, Reading};
pub use rejection::{Labels, Rejection, Stage};
pub use service::Telemetry;
pub use settings::Settings;
pub use store::{History, Relay};
