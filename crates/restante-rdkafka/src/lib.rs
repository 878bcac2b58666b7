//! Internal to Restante, with no stable interface: its boundary with librdkafka.
//!
//! This is the only crate that names rdkafka, and `raw` is the only module with `unsafe`.

mod bare;
mod client;
mod cluster;
mod embedded;
mod error;
mod member;
mod prefetch;
pub mod properties;
#[allow(unsafe_code, reason = "rdkafka's safe calls panic on some headers and hide events that we need")]
mod raw;
mod reader;
mod sender;
mod settings;
#[cfg(feature = "oauth")]
pub mod tokens;
mod transactor;
mod writer;

use std::collections::BTreeMap;

pub use bare::bare_loop;
pub use cluster::{Cluster, Topic};
pub use embedded::Embedded;
pub use error::{Error, ErrorKind, Result};
pub use member::{Member, Polled};
pub use reader::{Isolation, Message, Read, Reader};
pub use sender::{Purpose, Sender};
pub use settings::Settings;
pub use transactor::{Transactor, Uncommitted};
pub use writer::{Delivery, Outgoing, Waiting, Writer};

/// A topic and one of its partitions.
pub type Partition = (String, i32);

/// An offset for each of some partitions.
pub type Offsets = BTreeMap<Partition, i64>;

/// Whether a consumer group has members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Members {
    Some,
    /// It has had some, or does not exist.
    None,
    /// Its consumers commit without joining, as Flink's do; or the broker cannot tell.
    NeverAny,
}

/// Comes before the first client. OpenSSL that librdkafka has started frees its state in `exit`, and a thread of
/// librdkafka's that still runs then crashes the process.
fn keep_openssl_at_exit() {
    openssl_sys::init();
}
