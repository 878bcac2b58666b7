//! The thread that polls Kafka: it fills the lanes, pauses those that are full, and stores their positions.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use restante_core::source::{Entry, Feed, Lane};
use restante_core::{Alarm, KafkaOrigin, Origin, Trouble, replay};
use restante_rdkafka::{Member, Offsets, Partition, Polled, Result};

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
    pub(crate) cluster: String,
    pub(crate) group: String,
    pub(crate) drain_timeout: Duration,
    /// Where the run ends, if it ends by itself.
    pub(crate) ends: Option<Offsets>,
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

struct Assigned {
    lane: Lane,
    paused: bool,
    stored: Option<u64>,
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

    pub(crate) fn run(mut self) -> Result<()> {
        let result = self.poll_until_stopped();
        let partitions: Vec<_> = self.assigned.keys().cloned().collect();
        self.drain(&partitions);
        // Cancels what is still in flight, before another member can get it.
        self.assigned.clear();
        close(self.member);
        result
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
                    Polled::Fatal(error) => return Err(error),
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
            ends.get(partition).is_none_or(|end| assigned.lane.finished() >= Some(end.cast_unsigned()))
        };
        ends.is_empty() || self.joined && self.assigned.iter().all(is_done)
    }

    fn push(&self, partition: &Partition, mut entries: Vec<Entry>) {
        let (Some(assigned), Some(last)) = (self.assigned.get(partition), entries.last()) else { return };
        let end = last.position + 1;
        entries.retain(|entry| !replay::is_for_others(&entry.record, &partition.0, &self.membership.group));
        assigned.lane.push(entries, end);
    }

    /// Pauses each of these partitions whose lane is full and stays so.
    fn hold_back(&mut self, partitions: &[Partition]) -> Result<()> {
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
        self.store();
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
    fn store(&mut self) {
        let mut offsets = Offsets::new();
        for (partition, assigned) in &mut self.assigned {
            if let Some(finished) =
                assigned.lane.finished().filter(|finished| assigned.stored != Some(*finished))
            {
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
            self.assigned.insert((topic.clone(), *partition), Assigned { lane, paused: false, stored: None });
        }
        tracing::info!("assigned {partitions:?}");
        self.joined = true;
        self.member.assign(partitions)
    }

    fn revoke(&mut self, partitions: &[Partition]) -> Result<()> {
        self.joined = false;
        if self.member.assignment_lost() {
            tracing::warn!("lost {partitions:?}; their uncommitted records will be handled again");
        } else {
            self.drain(partitions);
            tracing::info!("gave up {partitions:?}");
        }
        for partition in partitions {
            if self.assigned.remove(partition).is_some_and(|assigned| assigned.paused) {
                self.member.resume(partition)?;
            }
        }
        self.member.unassign(partitions)
    }

    /// Lets the work in flight on these partitions end, within the drain timeout, and stores how far it came.
    fn drain(&mut self, partitions: &[Partition]) {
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
        self.store();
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
