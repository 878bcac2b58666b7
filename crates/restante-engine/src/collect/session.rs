//! A session reads one set of topics from the stored positions. Anything unusual ends it, and the next begins
//! from what the ledger and Kafka then say.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use restante_ledger::{Advance, Entry, Positions};
use restante_rdkafka::{Cluster, ErrorKind, Isolation, Message, Offsets, Partition, Read, Reader};

use super::start::{self, Layout, Share};
use super::store::{self, Batch};
use super::unpack::Unpacker;
use super::{Collection, Memory, Mode, is_full};
use crate::{Error, Office, Result, Stop};

const DISCOVERY: Duration = Duration::from_secs(3);
/// How long a letter waits for others to share its transaction.
const LINGER: Duration = Duration::from_millis(250);

pub(super) enum End {
    Finished,
    Restart,
}

pub(super) struct Session<'a> {
    office: &'a Office,
    cluster: Arc<Cluster>,
    collection: &'a Collection<'a>,
    layout: Layout,
    share: Share,
    /// Where the batch that is being filled began.
    positions: Positions,
    /// Where it has got to, for the partitions that it covers.
    reached: Offsets,
    entries: Vec<Entry>,
    weight: usize,
    unpacker: Unpacker,
    /// Partitions that have not come to their end.
    unfinished: BTreeSet<Partition>,
    /// Why some topics are not being read.
    errors: Vec<Error>,
}

impl<'a> Session<'a> {
    pub(super) fn start(
        office: &'a Office,
        name: &str,
        cluster: Arc<Cluster>,
        collection: &'a Collection<'a>,
        memory: &mut Memory,
    ) -> Result<Self> {
        let layout = start::discover(office, &cluster, collection)?;
        let share = Share::of(office, &cluster, collection, &layout)?;
        let (mut positions, errors) = start::positions(office, &cluster, &layout, &memory.out_of_range)?;
        positions.retain(|partition, _| share.has(partition));
        memory.out_of_range.clear();
        if collection.mode != Mode::StandIn {
            office.ledger.collected().name_cluster(cluster.id(), name)?;
            announce(name, &layout, memory);
        }
        if collection.mode == Mode::UntilEnd && memory.ends.is_none() {
            // Without them, each partition still ends when it has no more for now.
            memory.ends = Some(cluster.ends(positions.keys().cloned()).unwrap_or_default());
        }
        memory.trouble.end("collecting goes on");
        let unfinished = positions.keys().cloned().collect();
        let (reached, entries) = Default::default();
        Ok(Self {
            office,
            cluster,
            collection,
            layout,
            share,
            positions,
            reached,
            entries,
            weight: 0,
            unpacker: Unpacker::new(),
            unfinished,
            errors,
        })
    }

    pub(super) fn run(mut self, memory: &mut Memory, stop: &Stop) -> Result<End> {
        let (office, collection) = (self.office, self.collection);
        let reader = Reader::new(self.cluster.settings(), &office.collector_group(), Isolation::Committed)?;
        reader.assign(
            &self.positions.iter().map(|(partition, position)| (partition.clone(), position.next)).collect(),
        )?;
        let (batches, received) = sync_channel(0);
        std::thread::scope(|scope| {
            let storing = scope.spawn(|| store::run(office, received, &reader, collection, stop));
            let end = self.read(&reader, &batches, memory, stop);
            let flushed = self.flush(&batches);
            drop(batches);
            storing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            flushed.and(end)
        })
    }

    fn read(
        &mut self,
        reader: &Reader,
        batches: &SyncSender<Batch>,
        memory: &mut Memory,
        stop: &Stop,
    ) -> Result<End> {
        let until_end = self.collection.mode == Mode::UntilEnd;
        let (mut flushed, mut discovered) = (Instant::now(), Instant::now());
        while !stop.is_set() {
            if until_end && self.unfinished.is_empty() {
                return self.errors.pop().map_or(Ok(End::Finished), Err);
            }
            let read = reader.poll(Duration::from_millis(20));
            let idle = read.is_none();
            match read {
                Some(Read::Message(message)) => self.take(message, memory.ends.as_ref())?,
                Some(Read::End(partition, offset)) => {
                    self.unfinished.remove(&partition);
                    // Markers of transactions take offsets too, and are never delivered.
                    if self.positions.get(&partition).is_some_and(|position| offset > position.next) {
                        self.reached
                            .entry(partition)
                            .and_modify(|next| *next = offset.max(*next))
                            .or_insert(offset);
                    }
                }
                Some(Read::Error(Some((topic, _)), error)) if error.kind == ErrorKind::OutOfRange => {
                    memory.out_of_range.insert(topic);
                    return Ok(End::Restart);
                }
                Some(Read::Error(Some(partition), error)) => {
                    let error = Error::Failed(format!("{} cannot be read: {error}", partition.0));
                    if until_end {
                        self.errors.extend(self.unfinished.take(&partition).map(|_| error));
                    } else {
                        memory.unreadable.report(error);
                    }
                }
                // A lost connection shows at the next discovery.
                Some(Read::Error(None, _)) | None => {}
            }
            if idle || is_full(self.entries.len(), self.weight) || flushed.elapsed() >= LINGER {
                if !self.flush(batches)? {
                    return Ok(End::Restart);
                }
                flushed = Instant::now();
            }
            if discovered.elapsed() >= DISCOVERY {
                if start::discover(self.office, &self.cluster, self.collection)? != self.layout {
                    return Ok(End::Restart);
                }
                if let Some(error) = self.errors.first().filter(|_| !until_end) {
                    memory.unreadable.report(error);
                    return Ok(End::Restart);
                }
                // If the ledger is away, the storing thread says so.
                if Share::of(self.office, &self.cluster, self.collection, &self.layout)
                    .is_ok_and(|now| now != self.share)
                {
                    return Ok(End::Restart);
                }
                discovered = Instant::now();
            }
        }
        Ok(End::Finished)
    }

    fn take(&mut self, message: Message, ends: Option<&Offsets>) -> Result<()> {
        let (partition, next) = ((message.topic.clone(), message.partition), message.offset + 1);
        if ends.and_then(|ends| ends.get(&partition)).is_some_and(|end| next >= *end) {
            self.unfinished.remove(&partition);
        }
        self.reached.insert(partition, next);
        if self.unpacker.add(message) { self.unpack() } else { Ok(()) }
    }

    fn unpack(&mut self) -> Result<()> {
        // Some records then have no entry, so no position may move.
        let forget = |_: &Error| self.reached.clear();
        let entries = self.unpacker.unpack(self.office, &self.cluster).inspect_err(forget)?;
        self.weight += entries.iter().map(Entry::weight).sum::<usize>();
        self.entries.extend(entries);
        Ok(())
    }

    /// Hands the batch over. Returns false if the storing thread has ended.
    fn flush(&mut self, batches: &SyncSender<Batch>) -> Result<bool> {
        self.unpack()?;
        if self.reached.is_empty() {
            return Ok(true);
        }
        let advances = std::mem::take(&mut self.reached).into_iter().filter_map(|(partition, to)| {
            let position = self.positions.get_mut(&partition)?;
            let from = position.clone();
            position.next = to;
            Some(Advance { cluster: self.cluster.id().into(), partition, from, to })
        });
        self.weight = 0;
        let batch = Batch { advances: advances.collect(), entries: std::mem::take(&mut self.entries) };
        Ok(batches.send(batch).is_ok())
    }
}

fn announce(cluster: &str, layout: &Layout, memory: &mut Memory) {
    if layout.is_empty() && memory.announced.is_none() {
        tracing::warn!("cluster {cluster} has no dead-letter topic yet; --topics REGEX takes other names");
    }
    let announced = memory.announced.get_or_insert_default();
    let new: Vec<_> = layout
        .iter()
        .map(|(topic, _)| topic.name.as_str())
        .filter(|name| announced.insert((*name).into()))
        .collect();
    if !new.is_empty() {
        tracing::info!("collecting {} on cluster {cluster}", new.join(", "));
    }
}
