use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use restante_adapters::Brokers;
use restante_core::Letter;
use restante_formats::dialect::Dialects;
use restante_formats::topic;
use restante_ledger::{Claim, Job, Lease, Ledger};

use super::settings::{Consumer, Pipelines, Replay};
use super::{Passes, Risk};
use crate::intake::Intake;
use crate::{Result, Stop};

#[derive(Clone, Copy)]
pub struct Replayer<'a> {
    pub(crate) ledger: &'a Ledger,
    /// For the bounces that a target hands back, and for its decoder.
    pub(crate) intake: Intake<'a>,
    pub(crate) brokers: &'a Brokers,
    pub(crate) pipelines: &'a Pipelines,
    pub(crate) consumers: &'a BTreeMap<String, Consumer>,
    pub(crate) settings: &'a Replay,
    pub(crate) dialects: &'a Dialects,
    pub(crate) passes: &'a Passes,
}

impl Replayer<'_> {
    /// Whether the letter's consumer has accepted the risk for good.
    pub(super) fn accepts(&self, letter: &Letter, risk: Risk) -> bool {
        self.consumers.get(&letter.consumer).is_some_and(|consumer| consumer.accept.contains(&risk))
    }

    /// The groups that are known to skip a topic's replays for others.
    pub(super) fn filtering(&self, cluster: &str, topic: &str) -> Result<BTreeSet<String>> {
        let mut groups = self.ledger.receipts().filtering(cluster, topic)?;
        for (name, consumer) in self.consumers {
            let group = consumer.group.as_ref().unwrap_or(name);
            match consumer.filters {
                Some(true) => _ = groups.insert(group.clone()),
                Some(false) => _ = groups.remove(group),
                None => {}
            }
        }
        Ok(groups)
    }

    /// Refuses a topic that no replay may be sent to.
    pub fn check_target(&self, topic: &str) -> Result<(), String> {
        self.check_allowed(topic)?;
        let by_name = self.brokers.require().is_err() && topic::has_usual_name(topic);
        let by_name = by_name.then(|| format!("{topic} is a dead-letter topic"));
        self.brokers.iter().find_map(|broker| broker.refusal(topic)).or(by_name).map_or(Ok(()), Err)
    }

    pub(super) fn check_allowed(&self, topic: &str) -> Result<(), String> {
        if topic::is_internal(topic) {
            return Err(format!("{topic} is an internal topic"));
        }
        let is_allowed =
            self.settings.allow.as_ref().is_none_or(|allowed| allowed.iter().any(|glob| glob.matches(topic)));
        if is_allowed { Ok(()) } else { Err(format!("{topic} is not in the allow-list under [replay]")) }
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

    /// Whether some of the job's sends have no outcome yet, and can get one.
    pub fn awaits_outcomes(&self, job: &Job) -> Result<bool> {
        Ok(job.awaited() > 0
            && self.ledger.replays().unsettled()?.iter().any(|unsettled| unsettled.job == job.id))
    }
}
