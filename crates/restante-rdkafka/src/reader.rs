use std::sync::Mutex;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use restante_core::{Record, lock};

use crate::client::{Connected, connect};
use crate::cluster::offset_list;
use crate::prefetch::Prefetch;
use crate::raw::event::Queue;
use crate::settings::UNJOINED;
use crate::{Error, ErrorKind, Offsets, Partition, Result, Settings};

/// How long [`Reader::scan`] bears a broker that sends nothing.
const PATIENCE: Duration = Duration::from_secs(15);

/// Reads partitions from offsets that the caller keeps. It joins no group.
pub struct Reader(Connected<BaseConsumer<Quiet>>, Mutex<Prefetch>);

/// Closing polls what is left, and rdkafka would log even a partition's end as an error.
struct Quiet;

impl ClientContext for Quiet {
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for Quiet {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    Committed,
    /// Also records of open and aborted transactions, as a Java consumer reads by default.
    Uncommitted,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub record: Record,
}

#[derive(Debug)]
pub enum Read {
    Message(Message),
    /// All before this offset has been read, and there is no more for now.
    End(Partition, i64),
    /// An error on one partition or, with none, on the connection. Reading goes on.
    Error(Option<Partition>, Error),
}

impl Reader {
    /// `group` is only where [`Reader::commit`] writes.
    pub fn new(settings: &Settings, group: &str, isolation: Isolation) -> Result<Self> {
        let defaults = [
            // A scan waits for the last fetch of the one before.
            ("fetch.wait.max.ms", if isolation == Isolation::Committed { "100" } else { "10" }),
            ("fetch.queue.backoff.ms", "5"),
            ("queued.max.messages.kbytes", "16384"),
        ];
        let isolation = match isolation {
            Isolation::Committed => "read_committed",
            Isolation::Uncommitted => "read_uncommitted",
        };
        let forced = [
            ("group.id", group),
            ("isolation.level", isolation),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            // A silent jump would hide what retention has deleted.
            ("auto.offset.reset", "error"),
        ];
        let config = settings.client(&defaults, &[UNJOINED, &forced].concat());
        let consumer: Connected<BaseConsumer<_>> =
            connect(settings, config, |config| config.create_with_context(Quiet))?;
        let prefetch = Prefetch::new(consumer.client(), settings);
        Ok(Self(consumer, prefetch.into()))
    }

    /// Reads these partitions, and no others, from these offsets.
    pub fn assign(&self, from: &Offsets) -> Result<()> {
        lock(&self.1).forget(self.0.client());
        self.0.assign(&offset_list(from)?)?;
        // Left to itself, librdkafka asks for a new topic's leaders up to a second later.
        if let Some(((first, _), (last, _))) = from.keys().next().zip(from.keys().next_back()) {
            self.0.fetch_metadata((first == last).then_some(first), Duration::from_millis(500)).ok();
        }
        Ok(())
    }

    pub fn poll(&self, timeout: Duration) -> Option<Read> {
        let queue = Queue::consumer(self.0.client())?;
        let Some(mut event) = queue.poll(timeout) else {
            lock(&self.1).saw_none(self.0.client());
            return None;
        };
        if let Some(message) = event.messages().next() {
            let (topic, partition) = (message.topic(), message.partition());
            return Some(match message.error() {
                Some(error) => Read::Error(Some((topic, partition)), error),
                None => {
                    let record = message.record();
                    lock(&self.1).saw(self.0.client(), record.size());
                    Read::Message(Message { topic, partition, offset: message.offset(), record })
                }
            });
        }
        let fault = event.fault()?;
        Some(match (fault.code, fault.at) {
            (RDKafkaErrorCode::PartitionEOF, Some((partition, offset))) => Read::End(partition, offset),
            (code, at) => Read::Error(at.map(|(partition, _)| partition), Error::coded(code, fault.text)),
        })
    }

    /// Shows `visit` each record from these offsets on. A partition is done at its end, or when `visit` returns
    /// false for one of its records.
    pub fn scan(&self, from: &Offsets, mut visit: impl FnMut(Message) -> bool) -> Result<()> {
        let mut left = from.clone();
        let mut heard = Instant::now();
        let mut trouble = Error::new(ErrorKind::Other, "Kafka sent no records in time");
        self.assign(from)?;
        let result = loop {
            if left.is_empty() {
                break Ok(());
            }
            match self.poll(Duration::from_millis(100)) {
                Some(Read::Message(message)) => {
                    let partition = (message.topic.clone(), message.partition);
                    if left.contains_key(&partition) {
                        heard = Instant::now();
                        if !visit(message) {
                            left.remove(&partition);
                        }
                    }
                }
                Some(Read::End(partition, _)) => drop(left.remove(&partition)),
                Some(Read::Error(Some(_), error)) if error.kind != ErrorKind::Other => break Err(error),
                Some(Read::Error(_, error)) => trouble = error,
                None => {}
            }
            if heard.elapsed() > PATIENCE {
                break Err(trouble);
            }
        };
        self.0.unassign()?;
        result
    }

    /// Commits offsets for the group; without `wait`, a refusal goes unseen.
    pub fn commit(&self, offsets: &Offsets, wait: bool) -> Result<()> {
        Ok(self.0.commit(&offset_list(offsets)?, if wait { CommitMode::Sync } else { CommitMode::Async })?)
    }
}
