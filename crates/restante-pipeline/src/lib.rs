//! Internal to Restante, with no stable interface: pipelines.
//!
//! A pipeline is the library's runner with a `source`, and with a `handler` that takes each record through the
//! `stage`s to a `sink`.

mod address;
mod check;
mod encoding;
mod handler;

mod pipeline;
mod places;
mod replay_target;
mod settings;
mod sink;
mod source;
mod stage;
mod tally;
pub mod telemetry;

pub use address::{Place, Sink, Source};
pub use bytesize::ByteSize;
pub use encoding::Encoding;
pub use pipeline::{Extent, Home, Pipeline};
pub use replay_target::ReplayTarget;
pub use restante_adapters::{Statuses, Verdict};
pub use settings::{Order, Separator, Settings, Tables, Wait};
pub use source::mqtt::{Settings as MqttSettings, Subscription};
pub use source::probe::{Found, Probe};
pub use stage::Format;
pub use tally::{Cause, Summary};

use restante_core::lock;
