//! Records, failures and dead letters, as Restante models them.
//!
//! A [`Letter`] is one [`Record`] that one consumer gave up on, with its [`Origin`] and [`Failure`].
//! Its serde form is letter format 1, the JSON that the `restante` binary prints, exports and imports.
//!
//! The [`Runner`] makes letters. It gives the records of a [`Source`](source::Source) to a [`Handler`], retries
//! by a [`Policy`], and stores what still fails in a [`LetterSink`]. A Kafka service uses it through the crate
//! `restante-kafka`.
#![warn(missing_docs, missing_debug_implementations)]

mod cut;
mod decoded;
mod entry;
mod error;
#[doc(hidden)]
pub mod fail_point;
mod failure;
mod finished;
mod found_at;
mod frames;
pub mod handler;
pub mod headers;
mod health;
#[cfg(feature = "remote")]
#[doc(hidden)]
pub mod http;
mod id;
mod identity;
mod json_bytes;
mod letter;
mod letter_file;
mod lock;
mod message;
mod origin;
mod policy;
mod queue;
mod record;
#[cfg(feature = "remote")]
mod remote;
pub mod replay;
mod retry;
mod runner;
mod sink;
pub mod source;
mod spool;
mod state;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod ticket;
mod totals;

pub use bytes::Bytes;
pub use decoded::{Decoded, Decoding};
pub use error::{Classify, HandlerError, Kind};
pub use failure::{Failure, Link};
pub use found_at::FoundAt;
pub use handler::Handler;
pub use health::{Alarm, Health, Problem, Trouble};
pub use id::{LetterId, Place};
pub use jiff::Timestamp;
pub use letter::{Event, Incomplete, Letter, Processor};
pub use letter_file::LetterFile;
pub use message::Message;
pub use origin::{FileOrigin, KafkaOrigin, MqttOrigin, Origin};
pub use policy::{Order, Policy};
pub use queue::{BrokerKind, QueueOrigin};
pub use record::{Header, HeaderType, Record};
#[cfg(feature = "remote")]
pub use remote::Remote;
pub use retry::Retry;
pub use runner::{RunError, Runner};
pub use sink::{LetterSink, Refusal};
pub use spool::Spool;
pub use state::{State, UnknownState};
pub use totals::Totals;

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[doc(hidden)]
pub use lock::lock;
