//! For tests: a broker in memory, and what every inbox and target must pass.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

pub mod conformance;
mod inbox;
mod memory;
mod state;
mod target;

pub use memory::MemoryBroker;
pub use state::{Fault, Flaw};
