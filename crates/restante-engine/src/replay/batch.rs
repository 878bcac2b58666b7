//! Sending one batch once: note where the target ends, store that, send, and store what came of it.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use restante_adapters::target::{Delivery, Outgoing, Sent};
use restante_core::Letter;
use restante_core::fail_point::fail_point;
use restante_ledger::{Addressee, Lease, SendPages, Sending, Settled, content_digest};

use super::id;
use super::outgoing::{OutgoingRecord, Position, Spent, replay_id};
use super::prepare::Prepared;
use super::targets::TargetName;
use super::transmit::{Transmitted, Transmitter};
use super::worker::Worker;
use crate::{Error, Result, Stop};

/// A batch that the ledger has, and that must be sent or settled.
pub(super) struct Marked {
    name: TargetName,
    records: Vec<OutgoingRecord>,
    pub(super) outgoing: Vec<Outgoing>,
    /// With the letters that are not sent.
    settled: Settled,
    /// Whether it has every record that was prepared.
    is_whole: bool,
    /// When its term began.
    pub(super) granted: Instant,
}

/// A batch that its target has answered for, and that is yet to be settled.
pub(super) struct Answered {
    pub(super) settled: Settled,
    /// Whether every letter was sent or has failed for good; the others are pending again.
    pub(super) is_whole: bool,
    pub(super) trouble: Option<Error>,
    pub(super) spent: Spent,
}

impl Worker<'_> {
    /// The records must be stamped. Returns nothing if none has left. `in_turn` if no letter that is left is older than these.
    pub(super) fn send_batch(
        &mut self,
        prepared: Prepared,
        pages: &SendPages,
        in_turn: bool,
        stop: &Stop,
    ) -> Result<Option<Answered>> {
        let Some(marked) = self.mark(prepared, pages, stop)? else { return Ok(None) };
        let (transmitter, target) = (Transmitter::of(self, stop), self.preparer.targets.get(&marked.name)?);
        let sent = transmitter.send(&mut **target, &marked.outgoing, marked.granted);
        self.take_answers(marked, pages, sent, in_turn).map(Some)
    }

    /// Returns nothing if no record may leave.
    pub(super) fn mark(
        &mut self,
        Prepared { mut records, refused, skipped }: Prepared,
        pages: &SendPages,
        stop: &Stop,
    ) -> Result<Option<Marked>> {
        let (batches, lease, prepared) = (self.ledger.batches(), self.lease, records.len());
        let settled = Settled { failed: refused, skipped, ..Settled::default() };
        let Some(name) = records.first().map(|first| first.target.clone()) else {
            batches.settle(lease, pages, &settled)?;
            return Ok(None);
        };
        // One target to a batch, so that there is one to wait for and to read back.
        let target = self.preparer.targets.get(&name)?;
        records.retain(|record| record.target == name);
        records.truncate(target.abilities().most_in_batch);
        let mut outgoing = Vec::from_iter(records.iter_mut().map(OutgoingRecord::take));
        let Some(marks) = target.mark(&outgoing)? else {
            // A topic was deleted. Routed afresh, its letters fail with the reason, and the others go on.
            self.preparer.router.forget();
            return Ok(None);
        };
        // After the marks, so that no record before them is missed. What is stale now is refused when it is prepared again.
        self.preparer
            .source
            .pass
            .hurry(records.iter().flat_map(|record| &record.members).map(|(letter, _)| letter));
        if !self.catch_up(stop)? {
            return Ok(None);
        }
        if records.iter().any(|record| self.preparer.staleness(record).is_some()) {
            let both = records.into_iter().zip(outgoing);
            (records, outgoing) =
                both.filter(|(record, _)| self.preparer.staleness(record).is_none()).unzip();
        }
        if records.is_empty() {
            return Ok(batches.settle(lease, pages, &settled).map(|()| None)?);
        }
        let marks = serde_json::to_string(&marks).map_err(|error| Error::Failed(error.to_string()))?;
        let sendings = sendings(&records);

        self.hold_off(
            self.plan
                .rate
                .map_or(Duration::ZERO, |rate| Duration::from_secs(records.len() as u64) / rate.get()),
        );

        // From here until `settle`, a crash leaves a batch, which the next process reads back.
        self.in_doubt = true;
        let granted = Instant::now();
        // If it was frozen or cut off meanwhile, another process may have read the target back by now.
        if !batches.begin(lease, pages, &sendings, &marks)? || granted.elapsed() >= Lease::TERM {
            return Ok(None);
        }
        fail_point("replay.marked");
        Ok(Some(Marked { is_whole: records.len() == prepared, name, records, outgoing, settled, granted }))
    }

    /// If nothing has left, the letters that are marked on these pages are pending again.
    pub(super) fn take_answers(
        &mut self,
        Marked { name, records, outgoing, mut settled, is_whole, .. }: Marked,
        pages: &SendPages,
        Transmitted { sent, was_slow, was_late }: Transmitted,
        in_turn: bool,
    ) -> Result<Answered> {
        let lease = self.lease;
        if was_late {
            self.late = outgoing.len();
        }
        let Sent { deliveries, bounces, trouble, shrink_to, throttled_for } = match sent {
            Ok(sent) => sent,
            Err(error) => {
                return self
                    .ledger
                    .batches()
                    .settle(lease, pages, &Settled::default())
                    .map(|()| Err(error))?;
            }
        };
        fail_point("replay.sent");
        if was_slow && self.unseen > 0 {
            // What holds this batch up may have held up the one that was read back.
            self.ledger.replays().doubt(lease, self.unseen)?;
        }
        self.unseen = 0;
        let is_whole = is_whole && !deliveries.contains(&Delivery::Unsent);
        for (record, delivery) in records.iter().zip(&deliveries).filter(|_| in_turn && is_whole) {
            if let Delivery::Written { partition, offset } = delivery {
                self.preparer.source.pass.pass_over(record.lead(), &record.outgoing, *partition, *offset);
            }
        }
        note(&mut settled, &records, deliveries)?;
        self.take_bounces(&records, bounces)?;
        self.hold_off(throttled_for);
        let most = self.preparer.targets.get(&name)?.abilities().most_in_batch;
        self.resize(shrink_to.or(was_slow.then_some(records.len() / 2)), most);
        Ok(Answered { settled, is_whole, trouble, spent: (records, outgoing) })
    }

    pub(super) fn settle(&mut self, answered: Answered, pages: &SendPages) -> Result<()> {
        self.ledger.batches().settle(self.lease, pages, &answered.settled)?;
        self.note_settled(answered.trouble)
    }

    pub(super) fn note_settled(&mut self, trouble: Option<Error>) -> Result<()> {
        (self.in_doubt, self.late) = (false, 0);
        trouble.map_or(Ok(()), Err)
    }

    /// Reads the origin to its end, and again if that took long enough for more to have come. Returns false if it was stopped.
    fn catch_up(&mut self, stop: &Stop) -> Result<bool> {
        for _ in 0..3 {
            let began = Instant::now();
            if !self.preparer.read_origin(&mut |_, _| !stop.is_set())? {
                return Ok(false);
            } else if began.elapsed() < Duration::from_secs(1) {
                break;
            }
        }
        Ok(true)
    }

    fn take_bounces(&self, records: &[OutgoingRecord], mut bounces: Vec<Letter>) -> Result<()> {
        if bounces.is_empty() {
            return Ok(());
        }
        let leads = records.iter().map(OutgoingRecord::lead);
        let parents: HashMap<_, _> = leads.map(|lead| (replay_id(&self.lease.job, id(lead)), lead)).collect();
        for bounce in &mut bounces {
            // Only a letter of the same consumer is a bounce, whichever pipeline it went through.
            if let Some(parent) = bounce.replay_id.as_ref().and_then(|id| parents.get(id)) {
                (bounce.consumer, bounce.queue) = (parent.consumer.clone(), parent.queue.clone());
            }
        }
        self.preparer.replayer.intake.take_in(bounces)
    }
}

fn sendings(records: &[OutgoingRecord]) -> Vec<Sending> {
    let sendings = records.iter().flat_map(|record| {
        record.members.iter().map(|(letter, route)| Sending {
            letter: id(letter),
            lead: id(record.lead()),
            redirected: route.as_ref().is_some_and(|route| route.redirected),
            addressee: route.as_ref().and_then(|route| {
                Some(Addressee::new(
                    &route.destination.cluster,
                    &record.outgoing.topic,
                    route.group.as_deref()?,
                ))
            }),
            digest: route.as_ref().filter(|route| !route.is_traced).map(|_| {
                let sent = &record.outgoing.record;
                content_digest(&letter.consumer, sent.key.as_deref(), sent.value.as_deref())
            }),
        })
    });
    sendings.collect()
}

/// Fails if a record's fate is not known, which leaves the whole batch to be read back.
fn note(settled: &mut Settled, records: &[OutgoingRecord], deliveries: Vec<Delivery>) -> Result<()> {
    let mut sent = BTreeMap::<_, Vec<_>>::new();
    for (record, delivery) in records.iter().zip(deliveries) {
        let letters = record.members.iter().map(|(letter, _)| id(letter));
        match delivery {
            Delivery::Written { partition, offset } => {
                let (TargetName::Broker(cluster) | TargetName::Pipeline(cluster)) = &record.target;
                settled.records += 1;
                for (letter, route) in &record.members {
                    let position =
                        Position::of(letter, route.as_ref(), cluster, &record.outgoing.topic, partition);
                    sent.entry(position).or_default().push((id(letter), offset));
                }
            }
            Delivery::Handled => settled.recovered.extend(letters),
            Delivery::Refused(reason) => {
                settled.failed.extend(letters.map(|letter| (letter, reason.clone())))
            }
            Delivery::Unsent => {}
            Delivery::Unknown(reason) => return Err(Error::Unsure(reason)),
        }
    }
    settled.sent.extend(sent.into_iter().map(|(position, sends)| (position.owned(), sends)));
    Ok(())
}
