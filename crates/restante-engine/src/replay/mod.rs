//! Replays: a preview of what would be sent, a stored job, and the work of sending it once.

mod batch;
mod canary;
mod confinement;
pub mod fix;
mod likeness;
mod origin;
mod orphans;
mod outgoing;
mod plan;
mod prepare;
mod preview;
mod read_back;
mod renewal;
mod replayer;
mod route;
mod settings;
mod steps;
mod targets;
mod worker;

pub use confinement::POSTED;
pub(crate) use orphans::Orphans;
pub use plan::{Plan, Risk};
pub use preview::{Change, Preview, Refusal, Target, Through};
pub use replayer::Replayer;
pub use settings::{Consumer, Pipeline, Pipelines, Replay};
#[cfg(test)]
pub(crate) use {renewal::Renewal, worker::Worker};
