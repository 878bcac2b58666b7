//! One connection's consumers. Letters are held in memory until they are stored, however long that takes: giving them
//! back would count against a quorum queue's delivery limit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use restante_ledger::Ledger;

use super::connection::Connection;
use super::cut_off::CutOff;
use super::message::Message;
use super::progress::Progress;
use super::server::{Server, Survey};
use super::subscription::Subscription;
use super::{clock, frame};
use crate::inbox::{Arrival, MOST_POLLED, MOST_POLLED_BYTES};
use crate::{Error, Result};

const LONGEST_POLL: Duration = Duration::from_millis(100);

pub(super) struct Session<'a> {
    pub(super) server: Arc<Server>,
    pub(super) ledger: &'a Ledger,
    pub(super) survey: Arc<Survey>,
    pub(super) connection: Connection,
    /// By channel.
    pub(super) subscriptions: BTreeMap<u16, Subscription>,
    /// All that is not acknowledged, in order, each with its offset.
    held: VecDeque<(Message, i64)>,
    /// How many of those have been given.
    given: usize,
}

impl<'a> Session<'a> {
    pub(super) fn open(server: &Arc<Server>, ledger: &'a Ledger) -> Result<Self> {
        let (survey, connection) = (server.survey()?, Connection::open(&server.address, true)?);
        Ok(Self {
            server: Arc::clone(server),
            ledger,
            survey,
            connection,
            subscriptions: BTreeMap::new(),
            held: VecDeque::new(),
            given: 0,
        })
    }

    pub(super) fn rewind(&mut self) {
        self.given = 0;
    }

    pub(super) fn poll(&mut self) -> Result<Vec<Arrival>> {
        let (began, mut bytes, mut end) = (Instant::now(), 0, self.given);
        while end - self.given < MOST_POLLED && bytes < MOST_POLLED_BYTES && began.elapsed() < LONGEST_POLL {
            match self.held.get(end).map(|(message, _)| message.size()) {
                Some(size) => (bytes, end) = (bytes + size, end + 1),
                None if self.receive()? => {}
                None => break,
            }
        }
        for (message, _) in self.held.range(self.given..end) {
            if let Some(one) = self.subscriptions.get_mut(&message.channel).filter(|one| !one.is_counted) {
                Progress::change(self.ledger, &self.server.id, &one.consumer.queue, |progress| {
                    progress.failures += 1
                })?;
                one.is_counted = true;
            }
        }
        let arrival = |(message, offset): (Message, i64)| -> Arrival {
            let queue = self
                .subscriptions
                .get(&message.channel)
                .map(|one| one.consumer.queue.clone())
                .unwrap_or_default();
            let (server, survey) = (Arc::clone(&self.server), Arc::clone(&self.survey));
            Box::new(move || message.letter(&server, &survey, &queue, offset))
        };
        let arrivals = self.held.range(self.given..end).cloned().map(arrival).collect();
        self.given = end;
        Ok(arrivals)
    }

    /// Returns whether anything came.
    pub(super) fn receive(&mut self) -> Result<bool> {
        let Some(incoming) = self.connection.receive()? else { return Ok(false) };
        let Some(one) = self.subscriptions.get_mut(&incoming.channel) else { return Ok(true) };
        match incoming.name {
            frame::DELIVER => {
                let mut message = Message::of(incoming).ok_or_else(|| {
                    Error::Remote("RabbitMQ has sent a delivery that cannot be read".into())
                })?;
                let is_in_doubt = message.is_redelivered && !one.unconfirmed.is_empty();
                let earlier = is_in_doubt
                    .then(|| {
                        one.unconfirmed.take(&message.letter(
                            &self.server,
                            &self.survey,
                            &one.consumer.queue,
                            0,
                        ))
                    })
                    .flatten();
                let offset;
                (offset, message.arrived_at) =
                    earlier.unwrap_or_else(|| (one.counter.next(), message.arrived_at));
                one.left = one.left.saturating_sub(1);
                one.consumer.note(message.size());
                self.held.push_back((message, offset));
            }
            // Its queue was deleted, or has moved.
            frame::CANCEL => one.consumer.is_cancelled = true,
            frame::CHANNEL_CLOSE => return Err(self.connection.socket.lost(incoming.reply().1)),
            _ => {}
        }
        Ok(true)
    }

    /// The first of those that were given are stored.
    pub(super) fn ack(&mut self, letters: usize) -> Result<()> {
        let (letters, mut last) = (letters.min(self.given), BTreeMap::new());
        for (message, offset) in self.held.drain(..letters) {
            let (tag, lowest, highest) = last.entry(message.channel).or_insert((0, offset, offset));
            (*tag, *lowest, *highest) = (message.tag, offset.min(*lowest), offset.max(*highest));
        }
        self.given -= letters;
        for (channel, (tag, lowest, highest)) in last {
            let Some(one) = self.subscriptions.get_mut(&channel) else { continue };
            one.recent_acks.note(clock::now(), lowest);
            one.consumer.ack(&mut self.connection, tag)?;
            // A redelivery has its earlier offset, and so do those that have yet to come.
            let first_held = self
                .held
                .iter()
                .filter(|(message, _)| message.channel == channel)
                .map(|(_, offset)| *offset)
                .min();
            let before = first_held.unwrap_or(i64::MAX).min(highest + 1);
            // A crash before this only has them compared with the redeliveries.
            Progress::change(self.ledger, &self.server.id, &one.consumer.queue, |progress| {
                (progress.acknowledged, progress.failures) = (progress.acknowledged.max(before), 0);
            })
            .ok();
        }
        Ok(())
    }

    pub(super) fn cut_off(self) -> CutOff {
        let queues = self.subscriptions.values().map(|one| (one.consumer.queue.as_str(), &one.recent_acks));
        CutOff::new(clock::now(), queues)
    }

    /// Whether a letter of the channel from before this offset is not stored yet.
    pub(super) fn holds_before(&self, channel: u16, offset: i64) -> bool {
        self.held.iter().any(|(message, own)| message.channel == channel && *own < offset)
    }
}
