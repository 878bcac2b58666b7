//! The thread that polls Kafka: it fills the lanes, pauses those that are full, and stores their positions.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use restante_core::replay::Outcome;
use restante_core::source::{Entry, Feed, Keep, Lane};
use restante_core::{Alarm, KafkaOrigin, Origin, Trouble, replay};
use restante_rdkafka::{Member, Offsets, Partition, Polled, Settings, Uncommitted};

use crate::assigned::Assigned;
use crate::receipts::Receipts;
use crate::transactions::{Commit, Transactions};
use crate::{Error, ErrorKind};

type Result<T> = std::result::Result<T, Halt>;

/// Why polling cannot go on as it is.
enum Halt {
    Failed(restante_rdkafka::Error),
    Uncommitted(Uncommitted),
}

impl From<restante_rdkafka::Error> for Halt {
    fn from(error: restante_rdkafka::Error) -> Self {
        Self::Failed(error)
    }
}

/// How long a poll waits, and so how often paused lanes are looked at.
const TICK: Duration = Duration::from_millis(20);
/// How long a full lane may keep the others waiting. A pause throws away what was fetched ahead, so a lane that is
/// only busy is better waited for.
const HOLD: Duration = Duration::from_millis(20);
/// How long Kafka must have reported no error before we ask whether it is back.
const QUIET: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Membership {
    pub(crate) settings: Settings,
    pub(crate) cluster: String,
    pub(crate) group: String,
    pub(crate) drain_timeout: Duration,
    /// Where the run ends, if it ends by itself.
    pub(crate) ends: Option<Offsets>,
    pub(crate) receipts: Receipts,
    /// For exactly-once.
    pub(crate) transactions: Option<Transactions>,
}

pub(crate) struct Poller {
    member: Member,
    membership: Membership,
    feed: Feed,
    subscriptions: mpsc::Receiver<Vec<String>>,
    topics: Vec<String>,
    assigned: HashMap<Partition, Assigned>,
    alarm: Alarm,
    troubled: Option<Instant>,
    /// Whether the last rebalance has given this member its share, which may be nothing.
    joined: bool,
}

impl Poller {
    pub(crate) fn new(
        member: Member,
        membership: Membership,
        feed: Feed,
        subscriptions: mpsc::Receiver<Vec<String>>,
    ) -> Self {
        let alarm = feed.health().alarm(Trouble::Source, "Kafka");
        Self {
            member,
            membership,
            feed,
            subscriptions,
            topics: Vec::new(),
            assigned: HashMap::new(),
            alarm,
            troubled: None,
            joined: false,
        }
    }

    pub(crate) fn run(mut self) -> std::result::Result<(), Error> {
        let result = loop {
            let polled = self.poll_until_stopped();
            let partitions: Vec<_> = self.assigned.keys().cloned().collect();
            let ended = if matches!(polled, Err(Halt::Uncommitted(_))) {
                polled
            } else {
                polled.and(self.drain(&partitions))
            };
            // Cancels what is still in flight, before another member can get it.
            self.assigned.clear();
            let reason = match ended {
                Ok(()) => break Ok(()),
                Err(Halt::Failed(error)) => break Err(Error::kafka(error)),
                Err(Halt::Uncommitted(Uncommitted::Fenced(error)))
                    if self.membership.transactions.as_ref().is_some_and(Transactions::is_named) =>
                {
                    let why = "another process has its transactional.id, or a transaction took too long";
                    break Err(Error::new(
                        ErrorKind::Fenced,
                        format_args!("the consumer is fenced, since {why}: {error}"),
                    ));
                }
                Err(Halt::Uncommitted(
                    Uncommitted::Fenced(error) | Uncommitted::Unknown(error) | Uncommitted::Aborted(error),
                )) => error,
            };
            if let Err(error) = self.start_over(&reason) {
                break Err(Error::kafka(error));
            }
        };
        self.membership.receipts.close();
        close(self.member);
        result
    }

    /// After a transaction whose end is unknown, only the group's offsets say where to go on. A new member reads those.
    fn start_over(&mut self, reason: &restante_rdkafka::Error) -> restante_rdkafka::Result<()> {
        let Membership { settings, group, transactions, .. } = &mut self.membership;
        self.alarm.raise(format_args!(
            "a transaction did not end, so reading starts again at the last commit: {reason}"
        ));
        (self.troubled, self.joined) = (Some(Instant::now()), false);
        close(std::mem::replace(&mut self.member, Member::new(settings, group)?));
        while let Some(transactions) = transactions.as_mut().filter(|_| !self.feed.is_stopping()) {
            match transactions.renew() {
                Ok(()) => return self.member.subscribe(&self.topics),
                Err(error) => self.alarm.raise(error),
            }
            thread::sleep(QUIET);
        }
        Ok(())
    }

    fn poll_until_stopped(&mut self) -> Result<()> {
        let mut tended = Instant::now();
        while !self.feed.is_stopping() && !self.is_at_end() {
            let mut fed = Vec::new();
            for polled in self.member.poll(TICK) {
                match polled {
                    Polled::Records(partition, entries) => {
                        self.push(&partition, entries);
                        fed.push(partition);
                    }
                    Polled::End(partition, offset) => {
                        // An open transaction keeps a reader short of the partition's end.
                        if let Some(end) =
                            self.membership.ends.as_mut().and_then(|ends| ends.get_mut(&partition))
                        {
                            *end = offset.min(*end);
                        }
                        if let (Some(assigned), Ok(offset)) =
                            (self.assigned.get(&partition), offset.try_into())
                        {
                            assigned.lane.push(Vec::new(), offset);
                        }
                    }
                    Polled::Assign(partitions) => self.assign(&partitions)?,
                    Polled::Revoke(partitions) => self.revoke(&partitions)?,
                    Polled::CommitFailed(error) => tracing::warn!("a commit failed: {error}"),
                    Polled::Error(error) => {
                        self.alarm.raise(error);
                        self.troubled = Some(Instant::now());
                    }
                    Polled::Fatal(error) => return Err(error.into()),
                }
            }
            self.hold_back(&fed)?;
            if tended.elapsed() >= TICK {
                self.tend()?;
                tended = Instant::now();
            }
        }
        Ok(())
    }

    fn is_at_end(&self) -> bool {
        let Some(ends) = &self.membership.ends else { return false };
        let is_done = |(partition, assigned): (_, &Assigned)| {
            let reached = if self.membership.transactions.is_some() {
                assigned.stored
            } else {
                assigned.lane.finished()
            };
            ends.get(partition).is_none_or(|end| reached >= Some(end.cast_unsigned()))
        };
        ends.is_empty() || self.joined && self.assigned.iter().all(is_done)
    }

    fn push(&mut self, partition: &Partition, mut entries: Vec<Entry>) {
        let (Some(assigned), Some(last)) = (self.assigned.get(partition), entries.last()) else { return };
        let end = last.position + 1;
        let Membership { group, receipts, .. } = &mut self.membership;
        for skipped in
            entries.extract_if(.., |entry| replay::is_for_others(&entry.record, &partition.0, group))
        {
            receipts.send(&partition.0, &skipped.record, Outcome::Skipped);
        }
        assigned.lane.push(entries, end);
    }

    /// Pauses each of these partitions whose lane is full and stays so.
    fn hold_back(&mut self, partitions: &[Partition]) -> Result<()> {
        let is_full = |partition| {
            self.assigned
                .get(partition)
                .is_some_and(|assigned| !assigned.paused && assigned.lane.fill() >= 1.0)
        };
        if partitions.iter().any(is_full) {
            // What the lanes keep counts in their buffers.
            self.store()?;
        }
        let start = Instant::now();
        for partition in partitions {
            let Some(assigned) = self.assigned.get_mut(partition) else { continue };
            while !assigned.paused && assigned.lane.fill() >= 1.0 {
                if start.elapsed() < HOLD {
                    thread::sleep(Duration::from_micros(500));
                } else {
                    self.member.pause(partition)?;
                    assigned.paused = true;
                }
            }
        }
        Ok(())
    }

    fn tend(&mut self) -> Result<()> {
        if let Some(topics) = self.subscriptions.try_iter().last() {
            self.member.subscribe(&topics)?;
            self.topics = topics;
        }
        if self.membership.transactions.as_ref().is_none_or(Transactions::is_due) {
            self.store()?;
        }
        for (partition, assigned) in &mut self.assigned {
            if assigned.paused && assigned.lane.fill() < 0.5 {
                self.member.resume(partition)?;
                assigned.paused = false;
            }
        }
        // librdkafka tells when trouble begins, but not when it ends.
        if self.troubled.is_some_and(|last| last.elapsed() > QUIET) {
            self.troubled = self.member.probe(&self.topics, PROBE_TIMEOUT).err().map(|_| Instant::now());
            if self.troubled.is_none() {
                self.alarm.clear();
            }
        }
        Ok(())
    }

    /// The only way in which an offset comes to be committed. A crash before the commit repeats records.
    fn store(&mut self) -> Result<()> {
        let Membership { receipts, transactions, .. } = &mut self.membership;
        if let Some(transactions) = transactions {
            let mut with = Commit { member: &self.member, receipts };
            return transactions.commit(&mut self.assigned, &mut with).map_err(Halt::Uncommitted);
        }
        let mut offsets = Offsets::new();
        for (partition, assigned) in &mut self.assigned {
            let (replays, finished) = assigned.lane.take_finished();
            replays
                .iter()
                .for_each(|replay| receipts.send(&partition.0, &replay.entry().record, Outcome::Handled));
            if let Some(finished) = finished.filter(|finished| assigned.stored != Some(*finished)) {
                offsets.insert(partition.clone(), finished.cast_signed());
                assigned.stored = Some(finished);
            }
        }
        if !offsets.is_empty()
            && let Err(error) = self.member.store(&offsets)
        {
            tracing::debug!("offsets were not stored: {error}");
            self.assigned.values_mut().for_each(|assigned| assigned.stored = None);
        }
        Ok(())
    }

    fn assign(&mut self, partitions: &[Partition]) -> Result<()> {
        for (topic, partition) in partitions {
            let mut origin = KafkaOrigin::new(topic, *partition, 0);
            origin.cluster = Some(self.membership.cluster.clone());
            origin.group = Some(self.membership.group.clone());
            let lane = self.feed.open(topic, *partition, move |entry| {
                let mut origin = origin.clone();
                origin.offset = Some(entry.position.cast_signed());
                origin.log_append_time = entry.detail == Member::LOG_APPEND_TIME;
                Some(Origin::Kafka(origin))
            });
            let keep = if self.membership.transactions.is_some() { Keep::Results } else { Keep::Replays };
            let stalled =
                self.feed.health().alarm(Trouble::Stalled, format!("transactions of {topic}/{partition}"));
            self.assigned.insert((topic.clone(), *partition), Assigned::new(lane.keeping(keep), stalled));
        }
        tracing::info!("assigned {partitions:?}");
        self.joined = true;
        Ok(self.member.assign(partitions)?)
    }

    fn revoke(&mut self, partitions: &[Partition]) -> Result<()> {
        self.joined = false;
        if self.member.assignment_lost() {
            tracing::warn!("lost {partitions:?}; their uncommitted records will be handled again");
        } else {
            self.drain(partitions)?;
            tracing::info!("gave up {partitions:?}");
        }
        for partition in partitions {
            if self.assigned.remove(partition).is_some_and(|assigned| assigned.paused) {
                self.member.resume(partition)?;
            }
        }
        Ok(self.member.unassign(partitions)?)
    }

    /// Lets the work in flight on these partitions end, within the drain timeout, and stores how far it came.
    fn drain(&mut self, partitions: &[Partition]) -> Result<()> {
        let lanes = || partitions.iter().filter_map(|partition| Some(&self.assigned.get(partition)?.lane));
        lanes().for_each(Lane::stop);
        let start = Instant::now();
        while !lanes().all(Lane::is_idle) {
            if start.elapsed() >= self.membership.drain_timeout {
                tracing::warn!(
                    "work in flight is cancelled after the drain timeout; its records will come again"
                );
                break;
            }
            thread::sleep(Duration::from_millis(2));
        }
        // The first commit may be of what an earlier one had left.
        self.store().and_then(|()| self.store())
    }
}

/// Commits and leaves the group. Neither has a deadline of its own, so a thread is left behind if the broker is away.
fn close(member: Member) {
    let (report, closed) = mpsc::channel();
    thread::spawn(move || {
        if let Err(error) = member.commit() {
            tracing::warn!("the last commit failed, so some records will be handled again: {error}");
        }
        drop(member);
        report.send(())
    });
    if closed.recv_timeout(CLOSE_TIMEOUT).is_err() {
        tracing::warn!(
            "Kafka did not confirm within {CLOSE_TIMEOUT:?} that the consumer has committed and left"
        );
    }
}
