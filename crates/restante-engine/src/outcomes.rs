//! Infers `recovered`: the consumer's commit has passed the record, a settle time has gone by, its retry topics are
//! past it too, and the collector has then caught up without finding a bounce.
//!
//! The steps are kept in memory only. A restart begins them again, which delays an outcome and never hastens one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use restante_adapters::Brokers;
use restante_adapters::target::{Evidence, Offsets};
use restante_core::fail_point::fail_point;
use restante_ledger::{Ledger, SentPosition, Unsettled};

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
    pub(crate) rounds: BTreeMap<SentPosition, Round>,
}

/// Sends that their consumer has moved past, on their way to an outcome. They differ only in partition and job.
pub(crate) struct Round {
    /// Each with the consumer's commit.
    passed: Vec<(Unsettled, i64)>,
    step: Step,
}

enum Step {
    Settling(Instant),
    /// The retry topics must be read up to these ends, at most so many more times.
    Retrying(Offsets, u32),
    /// The collector must reach these ends.
    CatchingUp(Offsets),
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
        self.rounds.retain(|sent, _| alike.contains_key(sent));
        let mut result = Ok(Next::After(Duration::from_millis(250)));
        for (sent, unsettled) in alike {
            let round = self.rounds.remove(&sent);
            match self.step_round(&sent, unsettled, round) {
                Ok(round) => self.rounds.extend(round.map(|round| (sent, round))),
                Err(error) => result = Err(error),
            }
        }
        result
    }
}

impl Outcomes<'_> {
    fn step_round(
        &self,
        sent: &SentPosition,
        unsettled: Vec<Unsettled>,
        round: Option<Round>,
    ) -> Result<Option<Round>> {
        let target = self
            .brokers
            .with_id(Some(&sent.cluster))?
            .map(|broker| broker.target(self.ledger))
            .transpose()?;
        match (target.as_ref().and_then(|target| target.evidence()), round) {
            (None, _) => Ok(None),
            (Some(evidence), None) => self.begin(evidence, sent, unsettled),
            (Some(evidence), Some(round)) => self.advance(evidence, sent, round),
        }
    }

    fn begin(
        &self,
        evidence: &dyn Evidence,
        sent: &SentPosition,
        unsettled: Vec<Unsettled>,
    ) -> Result<Option<Round>> {
        let partition = |unsettled: &Unsettled| (sent.topic.clone(), unsettled.sent_position.partition);
        let commits = evidence.committed(sent, unsettled.iter().map(partition).collect())?;
        let passed = unsettled.into_iter().filter_map(|unsettled| {
            let commit = *commits.get(&partition(&unsettled)).filter(|commit| **commit > unsettled.from)?;
            Some((unsettled, commit))
        });
        let passed: Vec<_> = passed.collect();
        let wait = self.configured_wait(sent).unwrap_or_else(|| evidence.settle_time(sent));
        let step = Step::Settling(self.ledger.clock().instant() + wait);
        Ok((!passed.is_empty()).then_some(Round { passed, step }))
    }

    fn configured_wait(&self, sent: &SentPosition) -> Option<Duration> {
        Some(self.consumers.get(&sent.consumer)?.settle?.0)
    }

    fn advance(
        &self,
        evidence: &dyn Evidence,
        sent: &SentPosition,
        Round { passed, step }: Round,
    ) -> Result<Option<Round>> {
        let catch_up = || evidence.dead_letter_ends(sent).map(Step::CatchingUp);
        let step = match step {
            Step::Settling(until) if self.ledger.clock().instant() < until => Step::Settling(until),
            Step::Settling(_) => match evidence.retry_ends(sent)? {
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
            Step::Retrying(before, hops) => match evidence.retry_ends(sent)? {
                Some(ends) if ends != before && hops > 1 => Step::Retrying(ends, hops - 1),
                _ => catch_up()?,
            },
            Step::CatchingUp(ends)
                if !evidence.is_collected(&ends, &self.ledger.collected().positions(&sent.cluster)?) =>
            {
                Step::CatchingUp(ends)
            }
            Step::CatchingUp(_) => {
                fail_point("outcomes.proven");
                for (unsettled, commit) in &passed {
                    self.ledger.replays().recover(unsettled, *commit)?;
                }
                return Ok(None);
            }
        };
        Ok(Some(Round { passed, step }))
    }
}
