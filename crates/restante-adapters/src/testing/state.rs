//! What a broker in memory holds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use restante_core::{Letter, Record};
use restante_ledger::Clock;

use crate::target::{Members, Offsets, Outgoing};

pub(super) const ID: &str = "memory";

/// What happens to one send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is written, and the answer is lost.
    LoseAnswer,
    /// It is lost on the way.
    Drop,
    /// It times out, and is written at [`release`](super::MemoryBroker::release).
    Hold,
}

/// A sabotage, which tests must catch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    AcknowledgesBeforeStoring,
    SendsBeforeMarking,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) clock: Clock,
    /// Each has one partition. A record that was deleted leaves a gap.
    pub(super) topics: BTreeMap<String, Vec<Option<Record>>>,
    pub(super) commits: BTreeMap<String, Offsets>,
    pub(super) members: BTreeMap<String, Members>,
    /// How many records have been read from the log.
    pub(super) scanned: usize,
    pub(super) dead_letters: Vec<Letter>,
    pub(super) acknowledged: BTreeSet<usize>,
    pub(super) faults: VecDeque<Option<Fault>>,
    pub(super) held: Vec<Outgoing>,
    pub(super) flaw: Option<Flaw>,
    /// Whether it cannot be read back.
    pub(super) is_queue: bool,
}

impl State {
    pub(super) fn append(&mut self, topic: &str, mut record: Record) -> i64 {
        record.timestamp = record.timestamp.or(Some(self.clock.now()));
        self.topics.entry(topic.into()).or_default().push(Some(record));
        self.end(topic) - 1
    }

    pub(super) fn end(&self, topic: &str) -> i64 {
        self.topics.get(topic).map_or(0, |records| records.len() as i64)
    }

    pub(super) fn records(&self, topic: &str, from: i64) -> Vec<(i64, Record)> {
        let all = (0..).zip(self.topics.get(topic).into_iter().flatten()).skip(from.try_into().unwrap_or(0));
        all.filter_map(|(offset, record)| Some((offset, record.clone()?))).collect()
    }
}
