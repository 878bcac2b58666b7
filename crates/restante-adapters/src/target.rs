//! The seam that replays go out through. A method with a default is one that a target may be unable to do.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use restante_core::{Letter, Origin, Record};
use restante_ledger::{Positions, SentPosition};
pub use restante_rdkafka::{Members, Message, Offsets, Partition, Waiting};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub trait Target {
    /// Or why nothing may be sent to that topic.
    fn describe(&mut self, topic: &str) -> Result<Result<Description, String>> {
        Ok(Err(format!("it has no topic {topic}")))
    }

    /// Why the record would fail, if that can be told without sending it.
    fn refusal(&self, _outgoing: &Outgoing) -> Option<String> {
        None
    }

    /// The record as JSON, if the target parses it to that and takes it so too.
    fn parsed(&self, _record: &Record) -> Option<Record> {
        None
    }

    /// From where [`read_back`](Self::read_back) would find these records. Nothing if a topic has gone since it was
    /// described.
    fn mark(&mut self, _batch: &[Outgoing]) -> Result<Option<Vec<Mark>>> {
        Ok(Some(Vec::new()))
    }

    /// Sends in order, for as long as `go_on` says. After an error, nothing has left.
    fn send(&mut self, batch: &[Outgoing], go_on: &mut dyn FnMut(Waiting) -> bool) -> Result<Sent>;

    /// The records past the marks whose replay id begins with `prefix`.
    fn read_back(&mut self, _marks: &[Mark], _prefix: &str) -> Result<ReadBack> {
        Ok(ReadBack::default())
    }

    /// Another connection, on which a thread can send while this one marks. Only for a target that makes no marks.
    fn sender(&self) -> Option<Box<dyn Target + Send>> {
        None
    }

    /// Without one, letters go as they are stored, and no newer record is looked for.
    fn log(&mut self) -> Option<&mut dyn Log> {
        None
    }

    /// Without any, outcomes are those that [`send`](Self::send) tells.
    fn evidence(&self) -> Option<&dyn Evidence> {
        None
    }

    fn abilities(&self) -> Abilities {
        Abilities { most_in_batch: 5_000, stops_cleanly: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub most_in_batch: usize,
    /// Whether a send that is told to stop still knows what became of each record.
    pub stops_cleanly: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub partitions: i32,
    /// The groups that read it, unless the broker will not say.
    pub readers: Option<BTreeSet<String>>,
    pub compacted: bool,
    pub max_bytes: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub topic: String,
    /// With none, the key decides.
    pub partition: Option<i32>,
    pub record: Record,
    /// For a target that writes letters itself.
    pub origin: Option<Origin>,
}

/// Where a partition ended before a batch. The ledger keeps it as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub cluster: String,
    pub topic: String,
    pub partition: i32,
    pub end: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Written {
        partition: i32,
        offset: i64,
    },
    /// The target has processed it. It has recovered, unless it is among the bounces.
    Handled,
    /// For good, with the reason.
    Refused(String),
    /// It has not left, and may be sent again.
    Unsent,
    /// It may have arrived, or may still.
    Unknown(String),
}

#[derive(Debug, Default)]
pub struct Sent {
    /// One for each record.
    pub deliveries: Vec<Delivery>,
    pub bounces: Vec<Letter>,
    /// Why some are unsent, if that should be waited out.
    pub trouble: Option<Error>,
    /// The size of a batch that closes in on a record which is refused.
    pub shrink_to: Option<usize>,
    /// How long the target has asked to be left alone.
    pub throttled_for: Duration,
}

#[derive(Debug, Default)]
pub struct ReadBack {
    /// Where each replay id is.
    pub found: HashMap<Vec<u8>, (Partition, i64)>,
    /// Whether everything past the marks could be read.
    pub is_whole: bool,
}

/// The records that consumers have read, while the broker still has them.
pub trait Log {
    /// Nothing if there is no such topic.
    fn topic(&mut self, name: &str) -> Result<Option<Held>>;

    fn ends(&mut self, partitions: Vec<Partition>) -> Result<Offsets>;

    /// The offset of each partition's first record from this time on, for those that have one.
    fn since(&mut self, partitions: Vec<Partition>, time: Timestamp) -> Result<Offsets>;

    /// Shows `visit` each record from these offsets on. A partition is done at its end, or when `visit` returns false
    /// for one of its records.
    fn scan(&mut self, from: &Offsets, visit: &mut dyn FnMut(Message) -> bool) -> Result<()>;

    /// The same, without the records of open and aborted transactions.
    fn scan_committed(&mut self, from: &Offsets, visit: &mut dyn FnMut(Message) -> bool) -> Result<()> {
        self.scan(from, visit)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Held {
    /// What tells the topic from an earlier one of its name.
    pub id: Option<String>,
    /// By partition.
    pub offsets: Vec<Range<i64>>,
}

#[derive(Debug)]
pub struct Group {
    /// The offsets before which it has read.
    pub commits: Offsets,
    pub members: Members,
}

/// What shows that a consumer is done with a sent record, and that any bounce of it would have been collected.
pub trait Evidence {
    /// Nothing if it may not be read.
    fn group(&self, name: &str, partitions: BTreeSet<Partition>) -> Result<Option<Group>>;

    /// The same, where only the records from these offsets on matter.
    fn group_from(&self, name: &str, from: &Offsets) -> Result<Option<Group>> {
        self.group(name, from.keys().cloned().collect())
    }

    /// How many records the group has yet to take, for a target with no log.
    fn backlog(&self, _group: &str, _topic: &str) -> Result<u64> {
        Ok(0)
    }

    /// Where a commit shows only that records were taken: how many the consumers will have finished once they have
    /// finished those that they hold now. Nothing if they hold none.
    fn in_hand(&self, _sent: &SentPosition) -> Result<Option<u64>> {
        Ok(None)
    }

    fn has_finished(&self, _sent: &SentPosition, _count: u64) -> Result<bool> {
        Ok(true)
    }

    /// If not, a send that passes every step is only known to be quiet.
    fn proves_recovery(&self) -> bool {
        true
    }

    /// How long after its commit the consumer may still write a dead letter.
    fn settle_time(&self, sent: &SentPosition) -> Duration;

    /// The ends of the consumer's retry topics that have records from this time on; nothing if none has. No ends at all
    /// mean that its framework has retry topics which cannot be found.
    fn retry_ends(&self, _sent: &SentPosition, _since: Timestamp) -> Result<Option<Offsets>> {
        Ok(None)
    }

    fn has_retried(&self, _sent: &SentPosition, _ends: &Offsets) -> Result<bool> {
        Ok(true)
    }

    fn dead_letter_ends(&self, sent: &SentPosition) -> Result<Offsets>;

    /// Whether the letters before these ends are stored. `positions` are the ledger's.
    fn is_collected(&self, ends: &Offsets, positions: &Positions) -> bool;
}
