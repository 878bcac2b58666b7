use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use restante_core::Record;
use restante_rdkafka::{Purpose, Sender, Settings};
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::{Error, ErrorKind};

/// The bytes of records that may wait for the broker's answer.
const ROOM: u32 = 64 << 20;
/// What a waiting record costs in memory besides its bytes, roughly.
const OVERHEAD: usize = 256;

type OnFailure = Box<dyn Fn(&Record, &Error) + Send + Sync>;

/// Sends records. Clones share one connection.
///
/// By default every in-sync replica must have a record before it counts as sent, the client's own retries neither
/// repeat nor reorder it, and its key picks the partition that Java would. Records with one key thus arrive in the
/// order in which they were given; one that fails leaves a gap and does not stop those behind it. A record fails
/// after 30 s without an answer, and no topic is created by writing to it.
///
/// ```no_run
/// use restante_kafka::{Producer, Record, json};
///
/// # async fn example() -> Result<(), restante_kafka::Error> {
/// let producer = Producer::builder("localhost:9092").build()?;
/// let sent = producer.send("orders", json(&[1, 2, 3])?.with_key("o-17")).await?;
/// producer.enqueue("audit", Record::new(format!("o-17 is at offset {}", sent.offset))).await;
/// producer.flush().await
/// # }
/// ```
#[derive(Clone)]
pub struct Producer(Arc<Connection>);

struct Connection {
    sender: Sender,
    room: Arc<Semaphore>,
    failures: Arc<Failures>,
}

/// The failures of enqueued records.
struct Failures {
    callback: Option<OnFailure>,
    /// The first since the last flush, and their number.
    unflushed: Mutex<Option<(Error, u64)>>,
}

/// The settings of a [`Producer`].
#[must_use]
pub struct ProducerBuilder {
    settings: Settings,
    on_failure: Option<OnFailure>,
}

/// Where a record was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// The partition.
    pub partition: i32,
    /// The offset, or -1 if the broker did not tell it.
    pub offset: i64,
}

/// A record whose value is `value` as JSON. For bytes and text, use [`Record::new`].
pub fn json(value: &(impl Serialize + ?Sized)) -> Result<Record, Error> {
    serde_json::to_vec(value).map(Record::new).map_err(|error| Error::new(ErrorKind::Encoding, error))
}

impl ProducerBuilder {
    /// Sets a librdkafka property, such as `compression.type` or `delivery.timeout.ms`.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.properties.insert(name.into(), value.into());
        self
    }

    /// Calls `callback` for each [enqueued](Producer::enqueue) record that fails. No other record is reported while it
    /// runs, so it must be quick.
    pub fn on_failure(mut self, callback: impl Fn(&Record, &Error) + Send + Sync + 'static) -> Self {
        self.on_failure = Some(Box::new(callback));
        self
    }

    /// Checks the properties and connects in the background.
    pub fn build(self) -> Result<Producer, Error> {
        Ok(Producer(Arc::new(Connection {
            sender: Sender::new(&self.settings, Purpose::Records).map_err(Error::kafka)?,
            room: Arc::new(Semaphore::new(ROOM as usize)),
            failures: Arc::new(Failures { callback: self.on_failure, unflushed: Mutex::default() }),
        })))
    }
}

impl Producer {
    /// `brokers` is `host:port`, or several with commas between them.
    pub fn builder(brokers: impl Into<String>) -> ProducerBuilder {
        ProducerBuilder { settings: Settings::new(brokers), on_failure: None }
    }

    /// Sends the record and waits for the broker's answer. Dropping the future may not stop the record.
    pub async fn send(&self, topic: &str, record: Record) -> Result<Sent, Error> {
        let room = self.room(&record).await;
        let (report, answer) = oneshot::channel();
        self.0.sender.send(topic, None, &record, move |delivery| drop((report.send(delivery), room)));
        let (partition, offset) = Error::check(topic, answer.await.map_err(|_| Error::unanswered())?)?;
        Ok(Sent { partition, offset })
    }

    /// Sends the record without waiting for the answer. It waits only while 64 MiB of records have none.
    ///
    /// A failure is logged, given to [`on_failure`](ProducerBuilder::on_failure), and returned by the next
    /// [`flush`](Self::flush). Dropping the last clone of the producer blocks until every record has its answer.
    pub async fn enqueue(&self, topic: &str, record: Record) {
        let room = self.room(&record).await;
        let (failures, name) = (Arc::clone(&self.0.failures), topic.to_owned());
        let kept = failures.callback.as_ref().map(|_| record.clone());
        self.0.sender.send(topic, None, &record, move |delivery| {
            if let Err(error) = Error::check(&name, delivery) {
                failures.report(kept.as_ref(), &error);
            }
            // Only now, so that a flush sees the failure.
            drop(room);
        });
    }

    /// Waits until every record given so far has its answer. Later ones wait meanwhile.
    ///
    /// # Errors
    /// If any enqueued record has failed since the last flush, by any clone.
    pub async fn flush(&self) -> Result<(), Error> {
        let _all = self.0.room.acquire_many(ROOM).await;
        match self.0.failures.unflushed.lock().unwrap_or_else(PoisonError::into_inner).take() {
            None => Ok(()),
            Some((first, 1)) => Err(first),
            Some((first, count)) => {
                Err(Error::new(first.kind(), format_args!("{count} records failed, first: {first}")))
            }
        }
    }

    async fn room(&self, record: &Record) -> Option<OwnedSemaphorePermit> {
        let cost = (record.size() + OVERHEAD).try_into().unwrap_or(ROOM).min(ROOM);
        Arc::clone(&self.0.room).acquire_many_owned(cost).await.ok()
    }
}

impl Failures {
    fn report(&self, record: Option<&Record>, error: &Error) {
        tracing::error!("{error}");
        self.unflushed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert_with(|| (error.clone(), 0))
            .1 += 1;
        if let (Some(callback), Some(record)) = (&self.callback, record) {
            callback(record, error);
        }
    }
}

/// Answers come on the sender's thread, so this ends with no runtime, within the delivery timeout.
impl Drop for Connection {
    fn drop(&mut self) {
        while self.room.available_permits() < ROOM as usize {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").finish_non_exhaustive()
    }
}

impl fmt::Debug for ProducerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProducerBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
