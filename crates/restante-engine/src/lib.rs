//! Internal to Restante, with no stable interface: intake, collecting, replaying, rules, retention, alerts and metrics.
//!
//! Everything here is synchronous. Lasting work is a [`supervisor::Service`], which runs until its [`Stop`] is set.

pub mod alerts;
pub mod check;
mod collector;
mod decode;
mod engine;
mod import;
pub mod inspect;
mod intake;
pub mod meters;
mod outcomes;
pub mod replay;
pub mod report;
mod rules;
pub mod run;
pub mod settings;
pub mod sources;
mod stop;
pub mod storage;
pub mod supervisor;
#[cfg(test)]
mod tests;
mod values;
pub mod words;

pub use engine::Engine;
pub use intake::Intake;
pub use restante_adapters::{Brokers, Error, Result};
pub use settings::Settings;
pub use stop::Stop;
