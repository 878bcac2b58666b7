//! Internal to Restante, with no stable interface: pipelines.
//!
//! A pipeline is the library's runner with a `source`, and with a `handler` that takes each record through the
//! `stage`s to a `sink`.

mod address;
mod check;
mod encoding;
mod first_refusals;
mod format;
mod handler;
mod kafka;
mod pipeline;
mod places;
mod program;
mod queue_writer;
mod replay_target;
mod settings;
mod setup;
mod sink;
mod source;
mod stage;
mod subscription;
mod tally;
pub mod telemetry;

pub use address::{Place, Queue, Sink, Source};
pub use bytesize::ByteSize;
pub use encoding::Encoding;
pub use format::Format;
pub use pipeline::Pipeline;
pub use replay_target::ReplayTarget;
pub use restante_adapters::{Statuses, Verdict};
use restante_core::lock;
pub use settings::{Order, Separator, Settings, Tables, Wait};
pub use setup::{Extent, Home};
pub use source::probe::{Found, Probe};
pub use subscription::{MqttSettings, Subscription};
pub use tally::{Cause, Summary};
