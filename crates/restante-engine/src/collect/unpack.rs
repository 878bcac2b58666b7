//! From the records of dead-letter topics to entries. That is most of collecting, so several cores share it.

use std::num::NonZeroUsize;
use std::thread;

use restante_core::{FoundAt, Origin};
use restante_ledger::{Entry, Packer};
use restante_rdkafka::{Cluster, Message};

use super::topic_ids::TopicIds;
use crate::{Office, Result};

/// More could not be kept busy by one reader and one writer.
const MOST_THREADS: usize = 4;
/// Fewer records are not worth a thread's start.
const LEAST_SHARE: usize = 64;
const MOST_WAITING: usize = 1024;
const MOST_WAITING_BYTES: usize = 4 << 20;

pub(super) struct Unpacker {
    /// One for each thread.
    packers: Vec<Packer>,
    waiting: Vec<Message>,
    bytes: usize,
    topic_ids: TopicIds,
}

impl Unpacker {
    pub(super) fn new() -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS);
        Self {
            packers: (0..threads).map(|_| Packer::default()).collect(),
            waiting: Vec::new(),
            bytes: 0,
            topic_ids: TopicIds::default(),
        }
    }

    /// Returns whether it is time to unpack.
    pub(super) fn add(&mut self, message: Message) -> bool {
        self.bytes += message.record.size();
        self.waiting.push(message);
        self.waiting.len() >= MOST_WAITING || self.bytes >= MOST_WAITING_BYTES
    }

    /// An entry for each record that was added, in their order.
    pub(super) fn unpack(&mut self, office: &Office, cluster: &Cluster) -> Result<Vec<Entry>> {
        let ids = &self.topic_ids;
        let size = self.waiting.len().div_ceil(self.packers.len()).max(LEAST_SHARE);
        let mut waiting = self.waiting.drain(..);
        self.bytes = 0;
        let mut shares = self.packers.iter_mut().map_while(|packer| {
            let share =
                Some(Vec::from_iter(waiting.by_ref().take(size))).filter(|share| !share.is_empty())?;
            let entries = share.into_iter().map(move |message| entry(office, cluster, ids, packer, message));
            Some(|| entries.collect::<Result<Vec<_>>>())
        });
        let Some(first) = shares.next() else { return Ok(Vec::new()) };
        thread::scope(|scope| {
            let others = Vec::from_iter(shares.map(|share| scope.spawn(share)));
            let mut entries = first()?;
            for other in others {
                entries.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(entries)
        })
    }
}

fn entry(
    office: &Office,
    cluster: &Cluster,
    ids: &TopicIds,
    packer: &mut Packer,
    message: Message,
) -> Result<Entry> {
    let mut found = FoundAt::new(message.topic, message.partition, message.offset);
    found.cluster = Some(cluster.id().into());
    let mut letter = office.dialects.read(message.record, found);
    if let Some(Origin::Kafka(origin)) = &mut letter.origin
        && origin.cluster.as_deref() == Some(cluster.id())
    {
        origin.topic_id = origin.position().and_then(|(topic, ..)| ids.of(cluster, topic));
    }
    office.admit(packer, letter)
}
