use std::sync::Mutex;
use std::time::Duration;

use rdkafka::consumer::{
    BaseConsumer, CommitMode, Consumer, ConsumerContext, ConsumerGroupMetadata, RebalanceProtocol,
};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, TopicPartitionList};
use restante_core::lock;
use restante_core::source::Entry;

use crate::client::{Connected, connect};
use crate::cluster::offset_list;
use crate::prefetch::Prefetch;
use crate::raw::event::{Event, Queue};
use crate::raw::group::GroupEvent;
use crate::{Error, ErrorKind, Offsets, Partition, Result, Settings};

/// The most that one poll takes. Memory is freed in pieces no smaller than what a poll gave.
const MOST_EVENTS: usize = 512;
const MOST_BYTES: usize = 256 << 10;

/// None of the properties that the KIP-848 protocol refuses.
pub(crate) const DEFAULTS: &[(&str, &str)] = &[
    ("auto.offset.reset", "earliest"),
    ("auto.commit.interval.ms", "1000"),
    ("isolation.level", "read_committed"),
    // A resumed partition waits for the fetch that is under way.
    ("fetch.wait.max.ms", "100"),
    ("fetch.queue.backoff.ms", "5"),
    ("topic.metadata.refresh.interval.ms", "30000"),
];

/// A member of a consumer group. It commits what was [stored](Member::store), at intervals and when a partition goes.
///
/// Dropping it leaves the group, which can block for long when the broker is away.
pub struct Member(Connected<BaseConsumer<Quiet>>, Mutex<Prefetch>);

/// While it closes, rdkafka polls by itself, and would log each partition's end as an error.
struct Quiet;

impl ClientContext for Quiet {
    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!("{reason}");
    }
}

impl ConsumerContext for Quiet {}

#[derive(Debug)]
pub enum Polled {
    /// Never empty. An entry's `detail` is [`Member::LOG_APPEND_TIME`] or 0.
    Records(Partition, Vec<Entry>),
    /// All before this offset has been read, transaction markers included.
    End(Partition, i64),
    /// The group waits for [`Member::assign`].
    Assign(Vec<Partition>),
    /// The group waits for [`Member::unassign`].
    Revoke(Vec<Partition>),
    CommitFailed(Error),
    /// Reading goes on, or will.
    Error(Error),
    /// The member is of no more use.
    Fatal(Error),
}

impl Member {
    /// Marks a record whose timestamp is the broker's.
    pub const LOG_APPEND_TIME: u64 = 1;

    pub fn new(settings: &Settings, group: &str) -> Result<Self> {
        let forced = [
            ("group.id", group),
            ("enable.auto.commit", "true"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
        ];
        let consumer: Connected<BaseConsumer<_>> =
            connect(settings, settings.client(DEFAULTS, &forced), |config| {
                config.create_with_context(Quiet)
            })?;
        let prefetch = Prefetch::new(consumer.client(), settings);
        Ok(Self(consumer, prefetch.into()))
    }

    pub fn subscribe(&self, topics: &[String]) -> Result<()> {
        if topics.is_empty() {
            self.0.unsubscribe();
            return Ok(());
        }
        Ok(self.0.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())?)
    }

    /// Waits up to `timeout` for one event, and adds those that have already arrived. A rebalance is always the last.
    pub fn poll(&self, mut timeout: Duration) -> Vec<Polled> {
        let mut polled = Vec::new();
        let Some(queue) = Queue::consumer(self.0.client()) else { return polled };
        let (mut bytes, mut prefetch) = (0, lock(&self.1));
        for _ in 0..MOST_EVENTS {
            let Some(mut event) = queue.poll(std::mem::take(&mut timeout)) else { break };
            let Some(message) = event.messages().next() else {
                polled.extend(self.interpret(&event));
                if matches!(polled.last(), Some(Polled::Assign(_) | Polled::Revoke(_))) {
                    break;
                }
                continue;
            };
            if let Some(error) = message.error() {
                polled.push(Polled::Error(error));
                continue;
            }
            let mut entry = Entry::new(message.offset().cast_unsigned(), message.record());
            entry.detail = if message.has_log_append_time() { Self::LOG_APPEND_TIME } else { 0 };
            let size = entry.record.size();
            bytes += size;
            prefetch.saw(self.0.client(), size);
            match polled.last_mut() {
                Some(Polled::Records(partition, entries)) if message.is_from(partition) => {
                    entries.push(entry)
                }
                _ => polled.push(Polled::Records((message.topic(), message.partition()), vec![entry])),
            }
            if bytes >= MOST_BYTES {
                break;
            }
        }
        if polled.is_empty() {
            prefetch.saw_none(self.0.client());
        }
        polled
    }

    fn interpret(&self, event: &Event<'_>) -> Option<Polled> {
        if let Some(event) = event.group_event() {
            return Some(match event {
                GroupEvent::Assign(partitions) => Polled::Assign(partitions),
                GroupEvent::Revoke(partitions) => Polled::Revoke(partitions),
                GroupEvent::CommitFailed(code) => Polled::CommitFailed(Error::coded(code, code.to_string())),
            });
        }
        let fault = event.fault()?;
        Some(match (fault.code, fault.at) {
            (RDKafkaErrorCode::PartitionEOF, Some((partition, offset))) => Polled::End(partition, offset),
            (code, _) => match self.0.client().fatal_error() {
                Some((code, reason)) => Polled::Fatal(Error::coded(code, reason)),
                None => Polled::Error(Error::coded(code, fault.text)),
            },
        })
    }

    pub fn assign(&self, partitions: &[Partition]) -> Result<()> {
        let list = list(partitions);
        lock(&self.1).forget(self.0.client());
        Ok(if self.is_cooperative() { self.0.incremental_assign(&list) } else { self.0.assign(&list) }?)
    }

    /// Commits what was stored for these partitions, unless they are lost, and gives them up.
    pub fn unassign(&self, partitions: &[Partition]) -> Result<()> {
        Ok(if self.is_cooperative() {
            self.0.incremental_unassign(&list(partitions))
        } else {
            self.0.unassign()
        }?)
    }

    /// Whether the partitions being revoked may already belong to another member.
    pub fn assignment_lost(&self) -> bool {
        self.0.assignment_lost()
    }

    fn is_cooperative(&self) -> bool {
        matches!(self.0.rebalance_protocol(), RebalanceProtocol::Cooperative)
    }

    /// Drops what was fetched ahead. The pause outlasts a revoke, so resume before giving the partition up.
    pub fn pause(&self, partition: &Partition) -> Result<()> {
        Ok(self.0.pause(&list([partition]))?)
    }

    pub fn resume(&self, partition: &Partition) -> Result<()> {
        Ok(self.0.resume(&list([partition]))?)
    }

    /// Notes, for the next commit, the offset at which each partition would go on.
    pub fn store(&self, offsets: &Offsets) -> Result<()> {
        let list = offset_list(offsets)?;
        self.0.store_offsets(&list)?;
        Ok(list.elements().iter().try_for_each(|element| element.error())?)
    }

    /// Commits what was stored, and waits for the answer.
    pub fn commit(&self) -> Result<()> {
        match self.0.commit_consumer_state(CommitMode::Sync) {
            Err(error) if error.rdkafka_error_code() != Some(RDKafkaErrorCode::NoOffset) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// What lets the broker refuse a transaction's offsets once this member has lost its partitions.
    pub(crate) fn group_metadata(&self) -> Option<ConsumerGroupMetadata> {
        self.0.group_metadata()
    }

    /// Asks whether the broker is there and shows us all of `topics`.
    pub fn probe(&self, topics: &[String], timeout: Duration) -> Result<()> {
        let metadata = self.0.fetch_metadata(None, timeout)?;
        match topics.iter().find(|name| metadata.topics().iter().all(|topic| topic.name() != *name)) {
            Some(name) => {
                Err(Error::new(ErrorKind::Missing, format!("the topic {name} is missing or denied")))
            }
            None => Ok(()),
        }
    }
}

fn list<'a>(partitions: impl IntoIterator<Item = &'a Partition>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (topic, partition) in partitions {
        list.add_partition(topic, *partition);
    }
    list
}
