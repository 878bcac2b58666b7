//! A broker that is killed forgets its last acknowledgements. Even a quorum queue logs one only after its channel has
//! read it. So a lost connection takes them back in the ledger, where any process that consumes the queue next sees it.

use std::collections::{BTreeMap, VecDeque};

use restante_ledger::Ledger;

use super::clock;
use super::progress::Progress;
use crate::Result;

const FORGOTTEN: i64 = 10 * clock::SECOND;

/// A queue's last acknowledgements: the time of each, and its lowest offset. That is far earlier for a letter that
/// waited for the ledger, or was delivered again.
#[derive(Default)]
pub(super) struct RecentAcks(VecDeque<(i64, i64)>);

impl RecentAcks {
    pub(super) fn note(&mut self, now: i64, lowest: i64) {
        self.expire(now);
        self.0.push_back((now, lowest));
    }

    /// Not while letters wait for the ledger: a classic queue writes acknowledgements when it is empty or has many.
    pub(super) fn expire(&mut self, now: i64) {
        self.0.drain(..self.0.partition_point(|(at, _)| *at < now - FORGOTTEN));
    }

    fn lowest(&self) -> Option<i64> {
        self.0.iter().map(|(_, lowest)| *lowest).min()
    }
}

pub(super) struct CutOff {
    at: i64,
    /// By queue.
    lowest: BTreeMap<String, i64>,
}

impl CutOff {
    pub(super) fn new<'a>(at: i64, queues: impl Iterator<Item = (&'a str, &'a RecentAcks)>) -> Self {
        let lowest = queues.filter_map(|(queue, acks)| Some((queue.to_owned(), acks.lowest()?))).collect();
        Self { at, lowest }
    }

    /// For the queues of other collectors too, which may have died with the broker.
    pub(super) fn record(&self, ledger: &Ledger, cluster: &str) -> Result<()> {
        for (queue, _) in ledger.collected().positions(cluster)?.into_keys() {
            let from = self.doubts_from(&queue);
            Progress::change(ledger, cluster, &queue, |progress| {
                progress.acknowledged = progress.acknowledged.min(from)
            })?;
        }
        Ok(())
    }

    fn doubts_from(&self, queue: &str) -> i64 {
        self.lowest.get(queue).copied().unwrap_or(i64::MAX).min(self.at - FORGOTTEN)
    }
}

#[cfg(test)]
mod tests {
    use super::clock::SECOND;
    use super::*;

    fn doubts_from(second: i64, acks: &RecentAcks, queue: &str) -> i64 {
        CutOff::new(second * SECOND, [("orders.dlq", acks)].into_iter()).doubts_from(queue) / SECOND
    }

    #[test]
    fn an_old_letter_is_doubted_for_ten_seconds_after_its_acknowledgement() {
        let mut acks = RecentAcks::default();
        acks.note(100 * SECOND, 40 * SECOND);
        acks.note(109 * SECOND, 108 * SECOND);
        assert_eq!(doubts_from(109, &acks, "orders.dlq"), 40);
        assert_eq!(doubts_from(109, &acks, "other.dlq"), 99);
        acks.note(111 * SECOND, 110 * SECOND);
        assert_eq!(doubts_from(111, &acks, "orders.dlq"), 101);
    }

    #[test]
    fn the_last_acknowledgements_are_doubted_until_they_expire() {
        let mut acks = RecentAcks::default();
        acks.note(100 * SECOND, 99 * SECOND);
        assert_eq!(doubts_from(500, &acks, "orders.dlq"), 99);
        acks.expire(499 * SECOND);
        assert_eq!(doubts_from(500, &acks, "orders.dlq"), 490);
    }
}
