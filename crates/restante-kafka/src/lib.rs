//! A Kafka producer and consumer with retries and dead letters built in.
//!
//! ```no_run
//! use restante_kafka::{Consumer, HandlerError, Message, handler};
//!
//! #[derive(serde::Deserialize)]
//! struct Order {
//!     id: String,
//!     cents: u64,
//! }
//!
//! async fn bill(order: Message<Order>) -> Result<(), HandlerError> {
//!     order.label("order_id", &order.id);
//!     charge(order.cents).await?;
//!     Ok(())
//! }
//! # async fn charge(_: u64) -> std::io::Result<()> { Ok(()) }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), restante_kafka::Error> {
//!     Consumer::new("localhost:9092", "billing").topic("orders").run(handler::json(bill)).await
//! }
//! ```
//!
//! An order that is not JSON goes to the topic `orders.DLT` at once, and one that cannot be charged after three
//! retries. Its dead letter has the record's exact bytes and the headers that Spring Kafka writes.
//!
//! | To | See |
//! |---|---|
//! | Learn what is guaranteed, and at what cost | [`Consumer`] |
//! | Take bytes, another format, or batches | [`handler`] |
//! | Say which errors are worth a retry | [`Kind`], [`Classify`], [`Policy`] |
//! | Handle many records at once | [`Order`] |
//! | Keep letters when Kafka refuses them | [`Consumer::fallback`], [`Spool`] |
//! | Read, transform and write exactly once | [`Consumer::exactly_once`], [`Message::emit`] |
//! | See stalls and outages | [`Health`] |
//! | Send records | [`Producer`] |
//! | Test a handler with no broker | `testing`, behind the feature of that name |
#![warn(missing_docs, missing_debug_implementations)]

mod assigned;
mod consumer;
mod dead_letters;
mod error;
mod naming;
#[cfg(feature = "object-store")]
mod object_store;
mod poller;
mod producer;
mod receipts;
mod source;
mod spring;
mod subscription;
mod transactions;

pub use consumer::Consumer;
pub use dead_letters::DeadLetterTopic;
pub use error::{Error, ErrorKind};
#[cfg(feature = "object-store")]
pub use object_store::{ObjectStore, ObjectStoreBuilder};
pub use producer::{Producer, ProducerBuilder, Sent, json};
#[cfg(feature = "remote")]
pub use restante_core::Remote;
#[cfg(feature = "testing")]
pub use restante_core::testing;
pub use restante_core::{
    Bytes, Classify, Failure, Handler, HandlerError, Header, Health, Kind, Letter, LetterFile, LetterSink,
    Message, Order, Policy, Problem, Record, Refusal, Retry, Spool, Trouble, handler,
};

/// Reads a Java `client.properties`, or a file of kcat's, as librdkafka's properties: its `sasl.jaas.config` and its JKS
/// or PKCS #12 stores too. Give each to [`Consumer::property`] or [`ProducerBuilder::property`].
///
/// # Errors
/// If a key about security cannot be honoured. Other keys that mean nothing here are left out.
pub fn client_properties(
    file: impl AsRef<std::path::Path>,
) -> Result<std::collections::BTreeMap<String, String>, Error> {
    let read = restante_rdkafka::properties::ClientFile::read(file.as_ref());
    read.map(|file| file.properties).map_err(|reason| Error::new(ErrorKind::Settings, reason))
}

/// Runs a blocking call of the Kafka client off the runtime's threads.
async fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> restante_rdkafka::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let ended = tokio::task::spawn_blocking(call).await;
    ended.map_err(|error| Error::new(ErrorKind::Other, error))?.map_err(Error::kafka)
}
