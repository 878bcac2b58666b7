//! What RabbitMQ shows of a replay's outcome. No one message's acknowledgement can be seen, so it goes by the queue:
//! it has run empty, its consumers have finished what they held, and no letter has come of that.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use restante_ledger::{Positions, SentPosition};

use super::clock;
use super::target::RabbitTarget;
use crate::Result;
use crate::target::{Evidence, Group, Members, Offsets, Partition};

impl RabbitTarget {
    fn work(&self, queue: &str) -> Result<Option<(u64, u64)>> {
        if self.proves_recovery() { self.server.management()?.work(queue) } else { Ok(None) }
    }

    fn ready(&self, queue: &str) -> Result<u32> {
        Ok(self.server.counts(queue)?.map_or(0, |counts| counts.ready))
    }
}

impl Evidence for RabbitTarget {
    fn group(&self, _: &str, partitions: BTreeSet<Partition>) -> Result<Option<Group>> {
        let mut group = Group { commits: Offsets::new(), members: Members::None };
        for partition in partitions {
            let now = clock::now();
            let Some(counts) = self.server.counts(&partition.0)? else { continue };
            group.members = if counts.consumers > 0 { Members::Some } else { Members::None };
            group.commits.extend((counts.ready == 0).then_some((partition, now)));
        }
        Ok(Some(group))
    }

    fn backlog(&self, _: &str, queue: &str) -> Result<u64> {
        self.ready(queue).map(u64::from)
    }

    /// The management API's counts are up to 5 s old.
    fn settle_time(&self, _: &SentPosition) -> Duration {
        Duration::from_secs(6)
    }

    fn in_hand(&self, sent: &SentPosition) -> Result<Option<u64>> {
        Ok(match self.work(&sent.topic)? {
            Some((held, acknowledged)) => {
                // A consumer that has ended gives back what it held.
                let open = held + u64::from(self.ready(&sent.topic)?);
                (open > 0).then_some(acknowledged + open)
            }
            None => self.proves_recovery().then_some(u64::MAX),
        })
    }

    fn has_finished(&self, sent: &SentPosition, count: u64) -> Result<bool> {
        let Some((held, acknowledged)) = self.work(&sent.topic)? else { return Ok(!self.proves_recovery()) };
        Ok(acknowledged >= count || held == 0 && self.ready(&sent.topic)? == 0)
    }

    fn proves_recovery(&self) -> bool {
        self.server.survey().is_ok_and(|survey| survey.topology.is_ok())
    }

    /// For each retry queue that holds messages, the time by which they will have left it.
    fn retry_ends(&self, sent: &SentPosition, _: Timestamp) -> Result<Option<Offsets>> {
        let (survey, mut ends) = (self.server.survey()?, Offsets::new());
        for (queue, lasts) in survey.topology.iter().flat_map(|topology| topology.retry_queues(&sent.topic)) {
            let end = lasts.map_or(i64::MAX, |millis| {
                clock::now().saturating_add(millis.saturating_mul(clock::SECOND / 1000))
            });
            ends.extend((self.ready(queue)? > 0).then(|| ((queue.to_owned(), 0), end)));
        }
        Ok((!ends.is_empty()).then_some(ends))
    }

    fn has_retried(&self, sent: &SentPosition, ends: &Offsets) -> Result<bool> {
        for ((queue, _), end) in ends {
            if clock::now() < *end && self.ready(queue)? > 0 {
                return Ok(false);
            }
        }
        Ok(self.ready(&sent.topic)? == 0)
    }

    fn dead_letter_ends(&self, sent: &SentPosition) -> Result<Offsets> {
        let (survey, now) = (self.server.survey()?, clock::now());
        let onward = survey
            .topology
            .iter()
            .filter_map(|all| all.dead_letters_of(all.queues.get(&sent.topic)?))
            .flatten();
        let queues = onward.filter(|queue| survey.sorted.dead.contains(*queue)).chain(sent.dlt.as_deref());
        Ok(queues.map(|queue| ((queue.to_owned(), 0), now)).collect())
    }

    /// If none of them has ever been collected, a bounce would go unseen.
    fn is_collected(&self, ends: &Offsets, positions: &Positions) -> bool {
        let mut reached =
            ends.iter().filter_map(|(queue, end)| Some(positions.get(queue)?.next >= *end)).peekable();
        reached.peek().is_some() && reached.all(|is| is)
    }
}
