//! How many letters a job may send now. The canary goes first; after it, the sends with no known outcome never exceed
//! ten times those that went well.

use restante_adapters::target::Members;
use restante_core::{BrokerKind, State};
use restante_ledger::{Job, JobStatus, Query, Unsettled};

use super::targets::TargetName;
use super::worker::Worker;
use crate::{Result, words};

pub(super) const GROWTH: u64 = 10;
/// After the canary, fewer bounces than this say little about the rest.
const MIN_BOUNCES: u64 = 10;
const NAMED_CAUSES: usize = 5;

pub(super) enum Wave {
    /// So many more records of the canary.
    Canary(usize),
    /// So many letters, at most.
    Room(usize),
    Waits,
    /// The job has changed, and is to be looked at again.
    Ended,
}

impl Worker<'_> {
    pub(super) fn wave(&mut self, job: &Job) -> Result<Wave> {
        let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        let canary = self.plan.canary.filter(|_| !job.canary_passed).map(|size| u64::from(size.get()));
        if job.left() == 0 && (canary.is_none() || self.plan.usual_canary) {
            return self.end(JobStatus::Done, None).map(|()| Wave::Ended);
        }
        if self.was_reset(job) {
            let passed = words::count(job.reset - self.reset, "letter");
            let note =
                format!("the group's offsets moved past {passed} while it had no member, as in a reset");
            return self.end(JobStatus::Paused, Some(&note)).map(|()| Wave::Ended);
        }
        if let Some(note) = self.unhandled(job, canary.is_some()) {
            return self.end(JobStatus::Paused, Some(&note)).map(|()| Wave::Ended);
        }
        if let Some(canary) = canary {
            // A letter that a reset has passed over tried nothing.
            let missing = canary.saturating_sub(job.records.saturating_sub(job.reset));
            return match (job.awaited(), job.bounced) {
                _ if missing > 0 && job.left() > 0 => Ok(Wave::Canary(size(missing))),
                (0, 0) => Ok(self.ledger.replays().pass_canary(self.lease).map(|()| Wave::Ended)?),
                (1.., _) if !self.has_timed_out(job) => Ok(Wave::Waits),
                (_, 0) => self.pause(job),
                (_, bounced) => {
                    self.halt(job, &format!("{bounced} of the canary's {} letters", job.sent - job.reset))
                }
            };
        }
        let room = self.room(job);
        match room {
            // Late bounces can have overridden every recovery.
            _ if self.are_many(job.bounced, job) || room == 0 && job.awaited() == 0 => {
                self.halt(job, &format!("{} of the {} letters sent", job.bounced, job.sent))
            }
            1.. => {
                self.waiting = None;
                Ok(Wave::Room(size(room)))
            }
            0 if self.has_timed_out(job) => self.pause(job),
            0 => Ok(Wave::Waits),
        }
    }

    /// After the canary, while letters are under way. Their bounces count before they do, so this never ends the job.
    pub(super) fn may_send(&self, job: &Job, letters: usize) -> bool {
        let looks_wrong =
            self.was_reset(job) || self.unhandled(job, false).is_some() || self.are_many(job.bounced, job);
        !looks_wrong && self.room(job) >= letters as u64
    }

    fn room(&self, job: &Job) -> u64 {
        self.plan.canary.map_or(u64::MAX, |_| {
            ((job.recovered + job.quiet + job.skipped + job.unconfirmed) * GROWTH)
                .saturating_sub(job.awaited())
        })
    }

    fn was_reset(&self, job: &Job) -> bool {
        self.plan.canary.is_some() && job.reset > self.reset
    }

    fn are_many(&self, letters: u64, job: &Job) -> bool {
        letters >= MIN_BOUNCES && letters * 100 > job.sent * u64::from(self.plan.halt_above.0)
    }

    /// Why a person must look first: the consumer has not handled all of the canary, or many later sends have no receipt.
    /// Whoever resumes the job has accepted that.
    fn unhandled(&self, job: &Job, is_canary: bool) -> Option<String> {
        let (skipped, unconfirmed) =
            (job.skipped.saturating_sub(self.unhandled.0), job.unconfirmed.saturating_sub(self.unhandled.1));
        let are_many = self.are_many(unconfirmed, job);
        let is_judged = is_canary && job.awaited() == 0 && job.bounced == 0;
        if is_judged && skipped > 0 {
            Some(format!("the consumer skipped {} of the canary", words::count(skipped, "letter")))
        } else {
            (is_judged && unconfirmed > 0 || are_many && self.plan.canary.is_some()).then(|| {
                format!("the group moved past {} and sent no receipt", words::count(unconfirmed, "letter"))
            })
        }
    }

    fn has_timed_out(&mut self, job: &Job) -> bool {
        let (known, now) = (job.sent - job.awaited(), self.now());
        self.waiting.take_if(|(before, _)| *before != known);
        now - self.waiting.get_or_insert((known, now)).1 >= self.plan.outcome_timeout.0
    }

    fn halt(&self, job: &Job, letters: &str) -> Result<Wave> {
        let bounced = Query::parse(&Query::term("replay", &job.id))?.in_state(State::Bounced);
        let causes = self.ledger.causes().list(&bounced)?;
        // Without the message, which can quote a record: a note is neither masked nor purged.
        let named = causes.iter().take(NAMED_CAUSES).map(|cause| match &cause.r#type {
            Some(r#type) => format!("{} ({})", cause.id, words::cut(&words::error(Some(r#type), ""), 80)),
            None => cause.id.to_string(),
        });
        let more = (causes.len() > NAMED_CAUSES).then(|| format!("{} more", causes.len() - NAMED_CAUSES));
        let note =
            format!("{letters} came back, of the cause {}", Vec::from_iter(named.chain(more)).join(" and "));
        self.end(JobStatus::Halted, Some(&note)).map(|()| Wave::Ended)
    }

    fn pause(&mut self, job: &Job) -> Result<Wave> {
        let mut unsettled =
            self.ledger.replays().unsettled()?.into_iter().filter(|unsettled| unsettled.job == job.id);
        let reason = unsettled
            .next()
            .map(|unsettled| self.waits_for(&unsettled).unwrap_or_else(|error| error.to_string()));
        let (letters, timeout) =
            (words::count(job.awaited(), "letter"), String::from(self.plan.outcome_timeout));
        let note = format!(
            "{letters} had no outcome in {timeout}: {}",
            reason.as_deref().unwrap_or("they are no longer watched")
        );
        self.end(JobStatus::Paused, Some(&note)).map(|()| Wave::Ended)
    }

    fn waits_for(&mut self, Unsettled { sent_position: sent, from, to, .. }: &Unsettled) -> Result<String> {
        let partition = (sent.topic.clone(), sent.partition);
        let evidence = self.preparer.targets.get(&TargetName::Broker(sent.cluster.clone()))?.evidence();
        let group = evidence
            .zip(sent.group.as_ref())
            .map(|(evidence, name)| evidence.group_from(name, &[(partition.clone(), *from)].into()));
        let (name, consumer) = (sent.group.as_deref().unwrap_or_default(), &sent.consumer);
        Ok(
            match group
                .transpose()?
                .flatten()
                .map(|group| (group.members, group.commits.get(&partition).copied()))
            {
                Some((Members::None, _)) => {
                    format!("the group {name} has no member; is the consumer running?")
                }
                Some((_, commit))
                    if commit < Some(*to) && BrokerKind::of_cluster(&sent.cluster) != BrokerKind::Kafka =>
                {
                    format!("the consumers of {} have not consumed it yet; are they running?", sent.topic)
                }
                _ if BrokerKind::of_cluster(&sent.cluster) != BrokerKind::Kafka => {
                    format!(
                        "the consumers of {} must finish what they hold and retry, and its dead letters be collected",
                        sent.topic
                    )
                }
                Some((_, commit)) if commit < Some(*to) => format!(
                    "the group {name} has not committed offset {to} of {}[{}], and is at {}; is the consumer running?",
                    sent.topic,
                    sent.partition,
                    commit.map_or("none".into(), |commit| commit.to_string())
                ),
                _ => format!(
                    "the retry topics of {consumer} must be read, and its dead letters collected. For retry topics that cannot be \
                 found, set settle under [consumer.\"{consumer}\"] to the time that its retries take"
                ),
            },
        )
    }
}
