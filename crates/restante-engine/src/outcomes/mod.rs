//! Learns the outcomes of sends, by their receipts or else by inference. That gives `recovered` when the consumer's commit has passed the record, a settle time has gone by, its retry topics are
//! past it too, and the collector has then caught up without finding a bounce. With no group to read, the same
//! steps show only that a send is quiet; for a group that sends receipts, that it is unconfirmed.
//!
//! The steps are kept in memory only. A restart begins them again, which delays an outcome and never hastens one.

mod commits;
mod receipts;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use commits::Commits;
pub(crate) use receipts::ReceiptReader;
use restante_adapters::Brokers;
use restante_adapters::target::{Evidence, Offsets};
use restante_core::Timestamp;
use restante_core::fail_point::fail_point;
use restante_ledger::{Ledger, Outcome, SentPosition, Unsettled};

use crate::replay::Consumer;
use crate::supervisor::{Next, Service};
use crate::{Result, Stop};

/// A letter that was not retried does not tell how often the next failure will be.
const MIN_HOPS: u32 = 10;

pub(crate) struct Outcomes<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) brokers: &'a Brokers,
    pub(crate) consumers: &'a BTreeMap<String, Consumer>,
    /// The only job to watch. Another's may need waits that only `serve` has in its configuration.
    pub(crate) job: Option<&'a str>,
    pub(crate) receipts: ReceiptReader<'a>,
    pub(crate) watches: BTreeMap<SentPosition, Watch>,
}

/// Of sends that differ only in partition and job.
#[derive(Default)]
pub(crate) struct Watch {
    commits: Commits,
    round: Option<Round>,
}

/// Sends that their consumer has moved past, on their way to an outcome.
struct Round {
    /// Each with the offset before which they have it.
    passed: Vec<(Unsettled, i64, Outcome)>,
    step: Step,
}

enum Step {
    Settling(Instant),
    /// The consumers must finish what they held, up to this count.
    Finishing(u64),
    /// The retry topics must be read up to these ends, at most so many more times.
    Retrying(Offsets, u32),
    /// The collector must reach these ends, and have the rows that a table had at this time.
    CatchingUp(Offsets, Timestamp),
}

impl<'a> Service<'a> for Outcomes<'a> {
    /// Takes each round one step. One consumer's trouble does not hold up another's outcomes.
    fn step(&mut self, _: &Stop) -> Result<Next<'a>> {
        let mut alike: BTreeMap<SentPosition, Vec<Unsettled>> = BTreeMap::new();
        for unsettled in self
            .ledger
            .replays()
            .unsettled()?
            .into_iter()
            .filter(|it| self.job.is_none_or(|job| it.job == job))
        {
            alike
                .entry(SentPosition { partition: 0, ..unsettled.sent_position.clone() })
                .or_default()
                .push(unsettled);
        }
        self.watches.retain(|sent, _| alike.contains_key(sent));
        let mut result = Ok(Next::After(Duration::from_millis(250)));
        let awaited = BTreeSet::from_iter(alike.keys().map(|sent| &sent.cluster));
        let read = Vec::from_iter(awaited.into_iter().map(|cluster| self.receipts.read(cluster)));
        // A command that watches one job leaves other clusters alone.
        if let Some(error) =
            read.into_iter().chain(self.job.is_none().then(|| self.receipts.read_all())).find_map(Result::err)
        {
            result = Err(error);
        }
        for (sent, unsettled) in alike {
            let mut watch = self.watches.remove(&sent).unwrap_or_default();
            if let Err(error) = self.look(&sent, unsettled, &mut watch) {
                result = Err(error);
            }
            self.watches.insert(sent, watch);
        }
        result
    }
}

impl Outcomes<'_> {
    fn look(&mut self, sent: &SentPosition, unsettled: Vec<Unsettled>, watch: &mut Watch) -> Result<()> {
        let broker = self.brokers.with_id(Some(&sent.cluster))?;
        let target = broker.map(|broker| broker.target(self.ledger)).transpose()?;
        let Some(evidence) = target.as_ref().and_then(|target| target.evidence()) else { return Ok(()) };
        let partition = |unsettled: &Unsettled| (sent.topic.clone(), unsettled.sent_position.partition);
        let mut awaited = Offsets::new();
        for one in &unsettled {
            awaited.entry(partition(one)).and_modify(|from| *from = one.from.min(*from)).or_insert(one.from);
        }
        // Also during a round, since a reset shows only while the group has no member.
        let group =
            sent.group.as_ref().map(|name| evidence.group_from(name, &awaited)).transpose()?.flatten();
        let now = self.ledger.clock().instant();
        let is_read = group.map(|group| watch.commits.observe(group, &awaited, now)).is_some();
        if let Some(round) = watch.round.take() {
            watch.round = self.advance(evidence, sent, round)?;
            return Ok(());
        }
        if !is_read && self.sends_receipts(sent)? {
            return Ok(());
        }
        let passed = Vec::from_iter(unsettled.into_iter().filter_map(|one| {
            let (to, outcome) = if is_read {
                watch.commits.passed(&partition(&one), one.from)?
            } else {
                (one.to, Outcome::Quiet)
            };
            Some((one, to, outcome))
        }));
        let wait = self.configured_wait(sent).unwrap_or_else(|| evidence.settle_time(sent));
        watch.round = (!passed.is_empty()).then_some(Round { passed, step: Step::Settling(now + wait) });
        Ok(())
    }

    fn sends_receipts(&self, sent: &SentPosition) -> Result<bool> {
        let Some(group) = &sent.group else { return Ok(false) };
        match self.consumers.get(&sent.consumer).and_then(|consumer| consumer.receipts) {
            Some(configured) => Ok(configured),
            None => Ok(self.ledger.receipts().are_sent_by(&sent.cluster, group)?),
        }
    }

    /// A letter from a table bounces into that table.
    fn has_rows_of(&self, sent: &SentPosition, time: Timestamp) -> Result<bool> {
        let Some(table) = &sent.dlt else { return Ok(true) };
        self.brokers
            .iter()
            .try_fold(true, |all, broker| Ok(all && broker.is_collected(self.ledger, table, time)?))
    }

    fn configured_wait(&self, sent: &SentPosition) -> Option<Duration> {
        Some(self.consumers.get(&sent.consumer)?.settle?.0)
    }

    fn advance(
        &mut self,
        evidence: &dyn Evidence,
        sent: &SentPosition,
        Round { passed, step }: Round,
    ) -> Result<Option<Round>> {
        let catch_up = || -> Result<Step> {
            Ok(Step::CatchingUp(evidence.dead_letter_ends(sent)?, self.ledger.collected().now()?))
        };
        let since = passed.iter().map(|(unsettled, ..)| unsettled.since).min().unwrap_or_default();
        let step = match step {
            Step::Settling(until) if self.ledger.clock().instant() < until => Step::Settling(until),
            Step::Settling(_) if let Some(count) = evidence.in_hand(sent)? => Step::Finishing(count),
            Step::Finishing(count) if !evidence.has_finished(sent, count)? => Step::Finishing(count),
            Step::Settling(_) | Step::Finishing(_) => match evidence.retry_ends(sent, since)? {
                // With retry topics that cannot be found, only a configured wait can stand in for them.
                Some(ends)
                    if ends.is_empty() && sent.attempts > 1 && self.configured_wait(sent).is_none() =>
                {
                    return Ok(None);
                }
                Some(ends) => Step::Retrying(ends, sent.attempts.max(MIN_HOPS)),
                None => catch_up()?,
            },
            Step::Retrying(ends, hops) if !evidence.has_retried(sent, &ends)? => Step::Retrying(ends, hops),
            // A consumer writes to the next retry topic before it commits, so each pass covers one more hop.
            Step::Retrying(before, hops) => match evidence.retry_ends(sent, since)? {
                Some(ends) if ends != before && hops > 1 => Step::Retrying(ends, hops - 1),
                _ => catch_up()?,
            },
            Step::CatchingUp(ends, time)
                if !evidence.is_collected(&ends, &self.ledger.collected().positions(&sent.cluster)?)
                    || !self.has_rows_of(sent, time)? =>
            {
                Step::CatchingUp(ends, time)
            }
            Step::CatchingUp(..) => {
                self.receipts.read(&sent.cluster)?;
                let sends_receipts = self.sends_receipts(sent)?;
                fail_point("outcomes.proven");
                for (unsettled, before, outcome) in &passed {
                    let outcome = match outcome {
                        Outcome::Recovered if sends_receipts => Outcome::Unconfirmed,
                        Outcome::Recovered if !evidence.proves_recovery() => Outcome::Quiet,
                        Outcome::Quiet if sends_receipts => continue,
                        _ => *outcome,
                    };
                    self.ledger.replays().decide(unsettled, *before, outcome)?;
                }
                return Ok(None);
            }
        };
        Ok(Some(Round { passed, step }))
    }
}
