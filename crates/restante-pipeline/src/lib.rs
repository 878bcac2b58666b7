//! Internal to Restante, with no stable interface: pipelines.
//!
//! A pipeline is the library's runner with a `source`, and with a `handler` that takes each record through the
//! `stage`s to a `sink`.

mod address;
mod check;
mod encoding;
mod handler;
mod passage;
mod pipeline;
mod places;
mod settings;
mod sink;
mod source;
mod stage;
mod tally;
pub mod telemetry;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use address::{Place, Sink, Source};
pub use bytesize::ByteSize;
pub use encoding::Encoding;
pub use passage::{Passage, Passed};
pub use pipeline::{Extent, Home, Pipeline};
pub use restante_adapters::{Statuses, Verdict};
pub use settings::{Order, Separator, Settings, Tables, Wait};
pub use source::mqtt::{Settings as MqttSettings, Subscription};
pub use source::probe::{Found, Probe};
pub use stage::Format;
pub use tally::{Cause, Summary};

/// No lock here guards a change that a panic could leave half made, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
