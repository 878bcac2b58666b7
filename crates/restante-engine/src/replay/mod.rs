//! Replays: a preview of what would be sent, a stored job, and the work of sending it once.

mod batch;
mod canary;
mod confinement;
pub mod fix;
mod likeness;
mod origin;
mod passage;
mod plan;
mod prepare;
mod preview;
mod read_back;
mod renewal;
mod route;
mod worker;

use std::collections::BTreeSet;
use std::time::Duration;

pub use confinement::POSTED;
pub use passage::{Passage, Pipeline};
pub use plan::{Plan, Risk};
pub use preview::{Change, Preview, Refusal, Target, Through};
use restante_formats::topic;
use restante_ledger::{Claim, Job, Lease, NewJob, Query};

use crate::collect::{Collection, Mode};
use crate::{Error, Office, Result, Stop};

impl Office {
    /// Claims the previewed letters that are still as they were. Returns nothing if none is.
    pub fn start(&self, preview: &Preview, actor: &str, reason: Option<&str>) -> Result<Option<Lease>> {
        let risks = preview.risks.keys().map(|risk| format!("accepted {risk}"));
        let summary: Vec<_> =
            reason.map(String::from).into_iter().chain(preview.plan.in_words()).chain(risks).collect();
        let plan = serde_json::to_value(&preview.plan).map_err(|error| Error::Failed(error.to_string()))?;
        let summary = Some(summary.join("; ")).filter(|summary| !summary.is_empty());
        Ok(self.ledger.replays().claim(&NewJob {
            query: &preview.query,
            previewed: preview.letters,
            actor,
            reason,
            plan,
            summary,
        })?)
    }

    /// Takes a job over, waiting out the lease of a process that has died. Returns nothing if one is alive.
    pub fn take_over(&self, id: &str, stop: &Stop) -> Result<Option<Lease>> {
        let mut first_seen = None;
        loop {
            match self.ledger.replays().lease(id)? {
                Claim::Granted(lease) => return Ok(Some(lease)),
                Claim::HeldUntil(until) if *first_seen.get_or_insert(until) != until => return Ok(None),
                Claim::HeldUntil(_) if stop.wait(Duration::from_millis(200)) => return Ok(None),
                Claim::HeldUntil(_) => {}
            }
        }
    }

    /// Runs `work` while bounces are collected and outcomes are watched, as `serve` would do. Unless `at_once`,
    /// that begins only after a moment, so that a short replay does nothing but send.
    pub fn watching<T>(&self, job: &Job, at_once: bool, work: impl FnOnce() -> T) -> T {
        let watch = |stop: &Stop| {
            // A pipeline tells its outcomes itself.
            let needs_kafka =
                self.clusters.names().is_ok() && Plan::of(job).is_ok_and(|plan| plan.through.is_none());
            if !needs_kafka || !at_once && stop.wait(Duration::from_secs(2)) {
                return;
            }
            if let Err(error) =
                Stop::beside(|stop| self.watch_outcomes(Some(&job.id), stop), || self.stand_in(job, stop))
            {
                tracing::warn!("bounces are not being collected: {error}");
            }
        };
        Stop::beside(watch, work)
    }

    /// Whether some of the job's sends have no outcome yet, and can get one.
    pub fn awaits_outcomes(&self, job: &Job) -> Result<bool> {
        Ok(job.undecided() > 0
            && self.ledger.replays().unsettled()?.iter().any(|unsettled| unsettled.job == job.id))
    }

    /// Collects the topics in which the job's letters would bounce.
    fn stand_in(&self, job: &Job, stop: &Stop) -> Result<()> {
        let letters = Query::parse(&format!("replay:{}", job.id))?;
        let values = |field| -> Result<BTreeSet<String>> {
            let counts = self.ledger.counts().by(&letters, field, None)?;
            Ok(counts.iter().filter_map(|count| count.value.as_str()).map(String::from).collect())
        };
        let (dlts, mut targets) = (values("dlt")?, values("topic")?);
        let configured = self.settings.consumers.values().filter_map(|consumer| consumer.replay_to.clone());
        targets.extend(configured.chain(Plan::of(job)?.to).map(|sink| sink.topic));
        let takes = |name: &str| {
            dlts.contains(name) || targets.iter().any(|target| self.is_dead_letter_topic_of(target, name))
        };
        self.collect(&Collection::new(Mode::StandIn, &takes), stop)
    }

    pub(crate) fn is_dead_letter_topic_of(&self, source: &str, name: &str) -> bool {
        name.starts_with(source)
            && topic::without_suffix(name) == Some(source)
            && self.settings.collect.takes(name)
    }
}
