//! A broker in memory, with the producers and consumers that a test plays.

use std::sync::{Arc, Mutex, MutexGuard};

use restante_core::{Failure, FoundAt, KafkaOrigin, Letter, Origin, Record, lock, replay};
use restante_ledger::{Clock, Ledger};

use super::inbox::MemoryInbox;
use super::state::{Fault, Flaw, ID, State};
use super::target::MemoryTarget;
use crate::inbox::Inbox;
use crate::target::{Members, Target};
use crate::{Broker, Extent, Finding, Mode, Result};

#[derive(Clone, Default)]
pub struct MemoryBroker(Arc<Mutex<State>>);

impl MemoryBroker {
    pub fn new(clock: &Clock, flaw: Option<Flaw>) -> Self {
        Self(Arc::new(Mutex::new(State { clock: clock.clone(), flaw, ..State::default() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// From now on, what is sent to it cannot be read back.
    pub fn act_as_queue(&self) {
        self.state().is_queue = true;
    }

    pub fn create_topic(&self, topic: &str) {
        self.state().topics.entry(topic.into()).or_default();
    }

    /// Returns the offset.
    pub fn produce(&self, topic: &str, record: Record) -> i64 {
        self.state().append(topic, record)
    }

    pub fn records(&self, topic: &str) -> Vec<(i64, Record)> {
        self.state().records(topic, 0)
    }

    /// As retention or compaction would.
    pub fn delete(&self, topic: &str, offsets: std::ops::Range<usize>) {
        self.state().topics.get_mut(topic).unwrap()[offsets].fill(None);
    }

    /// Reads up to `most` records for the group, and commits. Returns the letters of those that `handle` refuses, which
    /// are yet to be given to [`dead_letter`](Self::dead_letter).
    pub fn consume(
        &self,
        (group, topic): (&str, &str),
        most: usize,
        mut handle: impl FnMut(&Record) -> Result<(), String>,
    ) -> Vec<Letter> {
        let (mut state, partition, mut letters) = (self.state(), (topic.to_owned(), 0), Vec::new());
        state.members.entry(group.into()).or_insert(Members::Some);
        let from = state.commits.entry(group.into()).or_default().get(&partition).copied().unwrap_or(0);
        for (offset, record) in state.records(topic, from).into_iter().take(most) {
            state.commits.entry(group.into()).or_default().insert(partition.clone(), offset + 1);
            let Err(message) = handle(&record) else { continue };
            let mut origin = KafkaOrigin::new(topic, 0, offset);
            (origin.cluster, origin.group) = (Some(ID.into()), Some(group.into()));
            let mut letter = Letter::new(group, record, Failure::new(message));
            letter.origin = Some(Origin::Kafka(origin));
            letter.failure.failed_at = Some(state.clock.now());
            letter.replay_id =
                letter.record.header(replay::ID_HEADER).map(|id| String::from_utf8_lossy(id).into());
            letter.record.headers.retain(|header| !header.name.starts_with(b"restante-"));
            letters.push(letter);
        }
        letters
    }

    pub fn set_members(&self, group: &str, members: Members) {
        self.state().members.insert(group.into(), members);
    }

    /// How many records have been read for their originals, or for newer ones.
    pub fn scanned(&self) -> usize {
        self.state().scanned
    }

    pub fn dead_letter(&self, letters: impl IntoIterator<Item = Letter>) {
        let mut state = self.state();
        for mut letter in letters {
            let mut found = FoundAt::new("dead-letters", 0, state.dead_letters.len() as i64);
            found.cluster = Some(ID.into());
            letter.found_at = Some(found);
            state.dead_letters.push(letter);
        }
    }

    /// The next send that has no fault yet gets this one.
    pub fn fail_next(&self, fault: Fault) {
        self.fail_after(0, fault);
    }

    /// The same, after so many sends that go well.
    pub fn fail_after(&self, sends: usize, fault: Fault) {
        self.state().faults.extend(std::iter::repeat_n(None, sends).chain([Some(fault)]));
    }

    pub fn release(&self) {
        let mut state = self.state();
        for outgoing in std::mem::take(&mut state.held) {
            state.append(&outgoing.topic, outgoing.record);
        }
    }
}

impl Broker for MemoryBroker {
    fn name(&self) -> &str {
        ID
    }

    fn id(&self) -> Result<String> {
        Ok(ID.into())
    }

    fn is_connected(&self) -> bool {
        true
    }

    fn inbox<'a>(&'a self, _: &'a Ledger, mode: Mode) -> Box<dyn Inbox + 'a> {
        Box::new(MemoryInbox { state: &self.0, until_end: mode == Mode::UntilEnd, next: 0 })
    }

    fn target(&self, _: &Ledger) -> Result<Box<dyn Target>> {
        Ok(Box::new(MemoryTarget { state: Arc::clone(&self.0), sent_early: None }))
    }

    fn refusal(&self, _: &str) -> Option<String> {
        None
    }

    fn extent(&self, _: Option<&[&str]>) -> Result<Extent> {
        Ok(Extent::default())
    }

    fn check(&self) -> Vec<Finding> {
        Vec::new()
    }
}
