//! Dead-letter streams, read from the ledger's positions. Nothing is deleted, and no group is joined.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use restante_core::{FoundAt, Timestamp, lock};
use restante_formats::{stream, topic};
use restante_ledger::{Advance, Ledger, Position, Positions};

use super::address::{self, Connection};
use super::server::Server;
use crate::inbox::{Arrival, Inbox, MOST_POLLED, Polled, Receipt};
use crate::{Error, Mode, Result};

const DISCOVERY: Duration = Duration::from_secs(3);

pub(super) struct RedisInbox<'a> {
    pub(super) name: &'a str,
    pub(super) server: &'a Arc<Server>,
    pub(super) ledger: &'a Ledger,
    pub(super) mode: Mode,
    pub(super) connection: Connection,
    /// Where the next read begins, and when that was taken from the ledger.
    pub(super) positions: Option<(Positions, Instant)>,
    /// The streams that have been logged, once the server has been reached.
    pub(super) announced: Option<BTreeSet<String>>,
    /// Why a stream cannot be read.
    pub(super) error: Option<Error>,
}

impl RedisInbox<'_> {
    fn start(&mut self) -> Result<Positions> {
        let (id, collected, leases) = (&self.server.id, self.ledger.collected(), self.ledger.leases());
        let (mut streams, stored) = (self.server.dead_letter_streams()?, collected.positions(id)?);
        if let Mode::StandIn { dead_letter_topics, sources } = &self.mode {
            streams.retain(|name| {
                topic::queue_without_suffix(name).is_some_and(|source| sources.contains(source))
            });
            streams.extend(
                stored
                    .keys()
                    .map(|(name, _)| name)
                    .filter(|name| dead_letter_topics.contains(*name))
                    .cloned(),
            );
            streams = &streams - &leases.attended(id)?;
        } else if self.announced.is_none() {
            collected.name_cluster(id, self.name)?;
        }
        if matches!(self.mode, Mode::Follow | Mode::Serve) {
            leases.attend(id, &Vec::from_iter(streams.iter().map(String::as_str)))?;
        }
        let mut positions = Positions::new();
        for name in streams {
            let key = (name, 0);
            match self.connection.end(&key.0) {
                // One that ends before its position has lost entries, or was made anew. What is read again is known by its id.
                Ok(end) => {
                    let kept = stored.get(&key).filter(|position| end == 0 || position.next <= end).cloned();
                    positions.insert(key, kept.unwrap_or(Position { topic_id: None, next: 0 }));
                }
                Err(Error::Failed(reason)) => self.unreadable(&key.0, &reason),
                Err(error) => return Err(error),
            }
        }
        let moved: Positions = positions
            .clone()
            .into_iter()
            .filter(|(key, position)| stored.get(key) != Some(position))
            .collect();
        if !moved.is_empty() {
            collected.reposition(id, &stored, &moved, &[])?;
        }
        let announced = self.announced.get_or_insert_default();
        for (name, _) in positions
            .keys()
            .filter(|(name, _)| !matches!(self.mode, Mode::StandIn { .. }) && announced.insert(name.clone()))
        {
            tracing::info!("collecting {name} on cluster {}", self.name);
        }
        Ok(positions)
    }

    fn unreadable(&mut self, name: &str, reason: &str) {
        lock(&self.server.seen).errors.insert(name.into(), (reason.into(), Timestamp::now()));
        self.error = Some(Error::Failed(format!("{name} cannot be read: {reason}")));
    }

    fn read(&mut self) -> Result<Polled> {
        let (mut positions, since) = match self.positions.take() {
            // The next begin once the positions that these gave are stored.
            Some((_, since)) if self.mode != Mode::UntilEnd && since.elapsed() >= DISCOVERY => {
                return Ok(Polled::Idle(Duration::ZERO));
            }
            Some(current) => current,
            None => (self.start()?, Instant::now()),
        };
        let mut command = ::redis::cmd("XREAD");
        command
            .arg(("COUNT", MOST_POLLED))
            .arg((self.mode != Mode::UntilEnd).then_some(("BLOCK", 100)))
            .arg("STREAMS");
        positions.keys().for_each(|(name, _)| _ = command.arg(name));
        positions.values().for_each(|position| _ = command.arg(stream::id((position.next - 1).max(0))));
        let streams =
            if positions.is_empty() { Vec::new() } else { address::streams(self.connection.ask(&command)?) };
        let (mut arrivals, mut receipt) = (Vec::<Arrival>::new(), Receipt::default());
        for (name, entries) in streams {
            let partition = (name.clone(), 0);
            let Some(from) = positions.remove(&partition) else { continue };
            let offsets =
                match entries.iter().map(|(id, _)| address::offset(&name, id)).collect::<Result<Vec<_>>>() {
                    Ok(offsets) => offsets,
                    Err(error) => {
                        self.unreadable(&name, &error.to_string());
                        continue;
                    }
                };
            let to = offsets.last().map_or(from.next, |last| last + 1);
            positions.insert(partition.clone(), Position { topic_id: None, next: to });
            receipt.advances.push(Advance { cluster: self.server.id.clone(), partition, from, to });
            for (offset, (_, record)) in offsets.into_iter().zip(entries) {
                let (server, mut found) = (Arc::clone(self.server), FoundAt::new(&name, 0, offset));
                found.cluster = Some(server.id.clone());
                arrivals.push(Box::new(move || server.dialects.read(record.unwrap_or_default(), found)));
            }
        }
        let wait = Duration::from_millis(if positions.is_empty() { 100 } else { 0 });
        self.positions = Some((positions, since));
        match (arrivals.is_empty(), &self.mode) {
            (false, _) => Ok(Polled::Letters(arrivals, receipt)),
            (true, Mode::UntilEnd) => self.error.take().map_or(Ok(Polled::Finished), Err),
            (true, _) => Ok(Polled::Idle(wait)),
        }
    }
}

impl Inbox for RedisInbox<'_> {
    fn poll(&mut self) -> Result<Polled> {
        let waits = self.mode != Mode::UntilEnd && (self.mode != Mode::Follow || self.announced.is_some());
        match self.read() {
            Err(Error::Ledger(restante_ledger::Error::PositionMoved(_))) => Ok(Polled::Idle(Duration::ZERO)),
            Err(Error::Remote(reason)) if !waits => Err(Error::Failed(reason)),
            polled => polled,
        }
    }

    fn ack(&mut self, _: &Receipt) -> Result<()> {
        Ok(())
    }

    fn rewind(&mut self) {
        self.positions = None;
    }
}
