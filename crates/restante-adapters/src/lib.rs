//! Internal to Restante, with no stable interface: the outside. Dead letters come in through an [`inbox::Inbox`], and
//! replays go out through a [`target::Target`]. Registries, object stores and the search cluster are here too.

mod blocking;
pub mod bulk;
mod endpoint;
mod indices;
mod store;
mod verdict;

pub use blocking::wait;
pub use endpoint::{Answer, Endpoint};
pub use indices::{Indices, Write};
pub use store::{Address, Bucket, Buckets, Cloud, LETTERS_ENDING, Store, gzip, lines};
pub use verdict::{Fault, Statuses, Verdict};

#[cfg(feature = "server")]
mod broker;
#[cfg(feature = "server")]
mod clusters;
#[cfg(feature = "server")]
mod error;
#[cfg(feature = "server")]
mod finding;
#[cfg(feature = "server")]
pub mod inbox;
#[cfg(feature = "server")]
pub mod kafka;
#[cfg(feature = "server")]
pub mod queues;
#[cfg(feature = "server")]
pub mod rabbitmq;
#[cfg(feature = "server")]
pub mod redis;
#[cfg(feature = "server")]
mod registry;
#[cfg(feature = "server")]
mod schemas;
#[cfg(feature = "server")]
mod store_inbox;
#[cfg(feature = "server")]
pub mod table;
#[cfg(feature = "server")]
pub mod target;
#[cfg(feature = "testing")]
pub mod testing;
#[cfg(feature = "server")]
mod trouble;

#[cfg(feature = "server")]
pub use {
    broker::{Broker, Brokers, Extent, Mode, Seen},
    clusters::{Clusters, Server},
    error::{Error, Result},
    finding::{Finding, Level},
    registry::Registry,
    schemas::{SchemaFile, Schemas},
    store_inbox::StoreInbox,
    trouble::Trouble,
};
