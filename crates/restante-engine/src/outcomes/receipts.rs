//! Reads each broker's topic of receipts into the ledger.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use restante_adapters::Brokers;
use restante_adapters::target::{Held, Log, Offsets, Target};
use restante_ledger::{Ledger, Position, Positions, Receipt};

use crate::supervisor::{Next, Service};
use crate::{Error, Result, Stop};

/// In one transaction.
const STEP: usize = 2000;
/// In memory. A scan that ends early must fetch again.
const MOST_READ: usize = 50_000;
/// While no outcome is awaited, only late receipts come, and those of groups that filter.
const IDLE: Duration = Duration::from_secs(3);

pub(crate) struct ReceiptReader<'a> {
    ledger: &'a Ledger,
    brokers: &'a Brokers,
    topic: &'a str,
    /// By cluster id.
    readers: HashMap<String, Reader>,
    last_round: Option<Instant>,
}

struct Reader {
    target: Box<dyn Target>,
    /// The topic when it was last read to its end. Markers of transactions keep the positions short of that.
    read: Option<Held>,
}

impl<'a> ReceiptReader<'a> {
    pub(crate) fn new(ledger: &'a Ledger, brokers: &'a Brokers, topic: &'a str) -> Self {
        Self { ledger, brokers, topic, readers: HashMap::new(), last_round: None }
    }

    /// Of every broker that is there, unless that was done a moment ago.
    pub(crate) fn read_all(&mut self) -> Result<()> {
        let now = self.ledger.clock().instant();
        if self.last_round.is_some_and(|last| now - last < IDLE) {
            return Ok(());
        }
        self.last_round = Some(now);
        if self.ledger.replays().list(None, Some(1))?.is_empty() {
            return Ok(());
        }
        let connected = self.brokers.iter().filter(|broker| broker.takes_replays() && broker.is_connected());
        let read = Vec::from_iter(connected.map(|broker| self.read(&broker.id()?)));
        read.into_iter().collect()
    }

    /// Afterwards, the ledger has every receipt that was there when this began.
    pub(super) fn read(&mut self, cluster: &str) -> Result<()> {
        let mut reader = match (self.readers.remove(cluster), self.brokers.with_id(Some(cluster))?) {
            (Some(reader), _) => reader,
            (None, Some(broker)) => Reader { target: broker.target(self.ledger)?, read: None },
            (None, None) => return Ok(()),
        };
        if let Some(log) = reader.target.log()
            && let Some(held) = log.topic(self.topic)?
            && reader.read.as_ref() != Some(&held)
        {
            loop {
                match self.read_some(log, cluster, &held) {
                    Ok(false) => break,
                    Ok(true) | Err(Error::Ledger(restante_ledger::Error::PositionMoved(_))) => {}
                    Err(error) => return Err(error),
                }
            }
            reader.read = Some(held);
        }
        self.readers.insert(cluster.into(), reader);
        Ok(())
    }

    /// Returns whether there are more.
    fn read_some(&self, log: &mut dyn Log, cluster: &str, held: &Held) -> Result<bool> {
        let receipts = self.ledger.receipts();
        let mut stored = receipts.positions(cluster, self.topic)?;
        let (mut from, mut ends) = (Offsets::new(), BTreeMap::new());
        for (number, offsets) in (0..).zip(&held.offsets) {
            let partition = (self.topic.to_owned(), number);
            // Another reader may be past these ends. Without ids, that cannot be told from a topic that was made anew.
            let is_kept = |position: &&Position| {
                position.topic_id == held.id && (held.id.is_some() || position.next <= offsets.end)
            };
            let next =
                stored.get(&partition).filter(is_kept).map_or(0, |position| position.next).max(offsets.start);
            from.extend((next < offsets.end).then_some((partition, next)));
            ends.insert(number, offsets.end);
        }
        if from.is_empty() {
            return Ok(false);
        }
        let (mut read, mut has_more) = (Vec::new(), false);
        log.scan_committed(&from, &mut |message| {
            has_more |= read.len() >= MOST_READ;
            if !has_more {
                let receipt = message.record.value.as_deref().and_then(Receipt::read);
                read.push(((message.partition, message.offset + 1), receipt));
            }
            !has_more && ends.get(&message.partition).is_some_and(|end| message.offset + 1 < *end)
        })?;
        let (reached, read): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        for (reached, read) in reached.chunks(STEP).zip(read.chunks(STEP)) {
            let mut moved: Positions = stored.clone();
            let position = |&(number, next)| {
                ((self.topic.to_owned(), number), Position { topic_id: held.id.clone(), next })
            };
            moved.extend(reached.iter().map(position));
            receipts.store((cluster, self.topic), read, &stored, &moved)?;
            stored = moved;
        }
        Ok(has_more)
    }
}

impl<'a> Service<'a> for ReceiptReader<'a> {
    fn step(&mut self, _: &Stop) -> Result<Next<'a>> {
        self.read_all().map(|()| Next::After(IDLE))
    }
}
