//! A partition while this member has it.

use std::collections::VecDeque;
use std::time::Instant;

use restante_core::Alarm;
use restante_core::source::{Finished, Lane};

pub(crate) struct Assigned {
    pub(crate) lane: Lane,
    pub(crate) paused: bool,
    /// The offset that was last stored for a commit, or committed in a transaction.
    pub(crate) stored: Option<u64>,
    /// What was taken from the lane for a transaction, up to `finished`.
    pub(crate) uncommitted: VecDeque<Finished>,
    pub(crate) finished: Option<u64>,
    /// After Kafka has refused the first of those, when it is offered again.
    pub(crate) retry_at: Option<Instant>,
    pub(crate) stalled: Alarm,
}

impl Assigned {
    pub(crate) fn new(lane: Lane, stalled: Alarm) -> Self {
        Self {
            lane,
            paused: false,
            stored: None,
            uncommitted: VecDeque::new(),
            finished: None,
            retry_at: None,
            stalled,
        }
    }

    /// The offset that is reached with so many of the uncommitted records.
    pub(crate) fn offset_after(&self, records: usize) -> Option<u64> {
        self.uncommitted.get(records).map(|next| next.entry().position).or(self.finished)
    }
}
