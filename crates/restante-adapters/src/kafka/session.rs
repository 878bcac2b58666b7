//! A session reads one set of topics from the stored positions. Anything unusual ends it, and the next begins
//! from what the ledger and Kafka then say.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use restante_core::{FoundAt, Origin};
use restante_ledger::{Advance, Ledger, Positions};
use restante_rdkafka::{Cluster, ErrorKind, Isolation, Message, Offsets, Partition, Read, Reader};

use super::discovery::Discovery;
use super::start::{self, Layout, Share};
use super::topic_ids::TopicIds;
use crate::inbox::{Arrival, MOST_POLLED, MOST_POLLED_BYTES, Polled, Receipt};
use crate::{Error, Mode, Result, Trouble};

const DISCOVERY: Duration = Duration::from_secs(3);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// What a cluster's inbox carries from one session to the next.
pub(super) struct Memory<'a> {
    pub(super) name: &'a str,
    pub(super) ledger: &'a Ledger,
    pub(super) discovery: &'a Arc<Discovery>,
    pub(super) mode: Mode,
    /// The topics that have been announced.
    pub(super) announced: Option<BTreeSet<String>>,
    /// Topics whose position was outside what Kafka holds.
    pub(super) out_of_range: BTreeSet<String>,
    /// With [`Mode::UntilEnd`], where to stop.
    pub(super) ends: Option<Offsets>,
    pub(super) unreadable: Trouble,
}

pub(super) struct Session {
    letters: Arc<LetterReader>,
    pub(super) reader: Reader,
    layout: Layout,
    share: Share,
    /// Where the next batch begins.
    positions: Positions,
    /// Partitions that have not come to their end.
    unfinished: BTreeSet<Partition>,
    /// Why some topics are not being read.
    errors: Vec<Error>,
    discovered: Instant,
    is_outdated: bool,
}

struct LetterReader {
    cluster: Arc<Cluster>,
    discovery: Arc<Discovery>,
    topic_ids: TopicIds,
}

impl Session {
    pub(super) fn start(cluster: Arc<Cluster>, memory: &mut Memory<'_>) -> Result<Self> {
        let (ledger, discovery) = (memory.ledger, Arc::clone(memory.discovery));
        let layout = start::discover(ledger, &cluster, &discovery, &memory.mode)?;
        let share = Share::of(ledger, &cluster, &memory.mode, &layout)?;
        let (mut positions, errors) =
            start::positions(ledger, &cluster, &discovery, &layout, &memory.out_of_range)?;
        positions.retain(|partition, _| share.has(partition));
        memory.out_of_range.clear();
        if !matches!(memory.mode, Mode::StandIn { .. }) {
            ledger.collected().name_cluster(cluster.id(), memory.name)?;
            announce(memory.name, &layout, memory);
        }
        if memory.mode == Mode::UntilEnd && memory.ends.is_none() {
            // Without them, each partition still ends when it has no more for now.
            memory.ends = Some(cluster.ends(positions.keys().cloned()).unwrap_or_default());
        }
        let reader = Reader::new(cluster.settings(), &discovery.group(ledger), Isolation::Committed)?;
        reader.assign(
            &positions.iter().map(|(partition, position)| (partition.clone(), position.next)).collect(),
        )?;
        let letters = Arc::new(LetterReader { cluster, discovery, topic_ids: TopicIds::default() });
        let unfinished = positions.keys().cloned().collect();
        Ok(Self {
            letters,
            reader,
            layout,
            share,
            positions,
            unfinished,
            errors,
            discovered: Instant::now(),
            is_outdated: false,
        })
    }

    /// Gives nothing when another session must take over.
    pub(super) fn poll(&mut self, memory: &mut Memory<'_>) -> Result<Option<Polled>> {
        if memory.mode == Mode::UntilEnd && self.unfinished.is_empty() {
            return self.errors.pop().map_or(Ok(Some(Polled::Finished)), Err);
        }
        if self.is_outdated || self.discovered.elapsed() >= DISCOVERY && self.has_changed(memory)? {
            return Ok(None);
        }
        let (arrivals, reached) = self.read(memory);
        let advances = reached.into_iter().filter_map(|(partition, to)| {
            let position = self.positions.get_mut(&partition)?;
            let from = position.clone();
            position.next = to;
            Some(Advance { cluster: self.letters.cluster.id().into(), partition, from, to })
        });
        let receipt = Receipt { advances: advances.collect(), ids: Vec::new() };
        Ok(Some(if receipt.advances.is_empty() {
            Polled::Idle(Duration::ZERO)
        } else {
            Polled::Letters(arrivals, receipt)
        }))
    }

    /// Also returns where it has got to in the partitions that it has read.
    fn read(&mut self, memory: &mut Memory<'_>) -> (Vec<Arrival>, Offsets) {
        let (mut arrivals, mut reached, mut bytes, began) = (Vec::new(), Offsets::new(), 0, Instant::now());
        while arrivals.len() < MOST_POLLED
            && bytes < MOST_POLLED_BYTES
            && began.elapsed() < LONGEST_POLL
            && !self.is_outdated
        {
            match self.reader.poll(Duration::from_millis(20)) {
                Some(Read::Message(message)) => {
                    let (partition, next) = ((message.topic.clone(), message.partition), message.offset + 1);
                    if memory
                        .ends
                        .as_ref()
                        .and_then(|ends| ends.get(&partition))
                        .is_some_and(|end| next >= *end)
                    {
                        self.unfinished.remove(&partition);
                    }
                    reached.insert(partition, next);
                    bytes += message.record.size();
                    arrivals.push(Arc::clone(&self.letters).arrival(message));
                }
                Some(Read::End(partition, offset)) => {
                    self.unfinished.remove(&partition);
                    // Markers of transactions take offsets too, and are never delivered.
                    if self.positions.get(&partition).is_some_and(|position| offset > position.next) {
                        reached
                            .entry(partition)
                            .and_modify(|next| *next = offset.max(*next))
                            .or_insert(offset);
                    }
                }
                Some(Read::Error(Some((topic, _)), error)) if error.kind == ErrorKind::OutOfRange => {
                    memory.out_of_range.insert(topic);
                    self.is_outdated = true;
                }
                Some(Read::Error(Some(partition), error)) => {
                    let error = memory.discovery.unreadable(&partition.0, error);
                    if memory.mode == Mode::UntilEnd {
                        self.errors.extend(self.unfinished.take(&partition).map(|_| error));
                    } else if self.errors.is_empty() {
                        // The client tells of it once. The next session shows whether it lasts.
                        self.errors.push(error);
                    }
                }
                // A lost connection shows at the next discovery.
                Some(Read::Error(None, _)) => {}
                None => break,
            }
        }
        (arrivals, reached)
    }

    fn has_changed(&mut self, memory: &mut Memory<'_>) -> Result<bool> {
        let cluster = &self.letters.cluster;
        if start::discover(memory.ledger, cluster, memory.discovery, &memory.mode)? != self.layout {
            return Ok(true);
        }
        if let Some(error) = self.errors.first().filter(|_| memory.mode != Mode::UntilEnd) {
            memory.unreadable.report(error);
            return Ok(true);
        }
        // If the ledger is away, the collector says so when it stores.
        let share = Share::of(memory.ledger, cluster, &memory.mode, &self.layout);
        self.discovered = Instant::now();
        Ok(share.is_ok_and(|now| now != self.share))
    }
}

impl LetterReader {
    fn arrival(self: Arc<Self>, message: Message) -> Arrival {
        Box::new(move || {
            let mut found = FoundAt::new(message.topic, message.partition, message.offset);
            found.cluster = Some(self.cluster.id().into());
            let mut letter = self.discovery.dialects.read(message.record, found);
            if let Some(Origin::Kafka(origin)) = &mut letter.origin
                && origin.cluster.as_deref() == Some(self.cluster.id())
            {
                origin.topic_id =
                    origin.position().and_then(|(topic, ..)| self.topic_ids.of(&self.cluster, topic));
            }
            letter
        })
    }
}

fn announce(cluster: &str, layout: &Layout, memory: &mut Memory<'_>) {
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
