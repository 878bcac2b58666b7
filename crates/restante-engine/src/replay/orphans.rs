//! Taking up the jobs that no process works on.

use std::time::Duration;

use restante_ledger::{Claim, ITSELF, JobStatus, Lease};

use super::plan::Plan;
use super::replayer::Replayer;
use crate::supervisor::{Next, Service};
use crate::{Error, Result, Stop};

pub(crate) struct Orphans<'a>(pub(crate) Replayer<'a>);

impl<'a> Service<'a> for Orphans<'a> {
    fn step(&mut self, _: &Stop) -> Result<Next<'a>> {
        let (replayer, replays) = (self.0, self.0.ledger.replays());
        replayer.passes.expire();
        let is_allowed = |plan: Plan| plan.check_for_server(replayer.pipelines).is_ok();
        for job in replays.orphans()?.iter().filter(|job| Plan::of(job).is_ok_and(is_allowed)) {
            if let Claim::Granted(lease) = replays.lease(&job.id)? {
                return Ok(Next::Beside(Box::new(move |stop| see_through(replayer, &lease, stop))));
            }
        }
        Ok(Next::After(Duration::from_millis(500)))
    }
}

fn see_through(replayer: Replayer<'_>, lease: &Lease, stop: &Stop) {
    let id = &lease.job;
    match replayer.work(lease, stop, |_| {}) {
        Ok(job) => {
            let note = job.note.map(|note| format!(": {note}")).unwrap_or_default();
            tracing::info!(
                "replay {id} is {}, with {} of {} letters sent{note}",
                job.status,
                job.sent,
                job.total
            );
        }
        Err(error)
            if error.may_pass() || matches!(error, Error::Ledger(restante_ledger::Error::LeaseLost(_))) =>
        {
            tracing::warn!("replay {id} was interrupted: {error}");
        }
        // Taking it up again would fail in the same way.
        Err(error) => {
            tracing::error!("replay {id} is paused: {error}");
            replayer
                .ledger
                .replays()
                .set_status(id, JobStatus::Paused, ITSELF, Some(&error.to_string()))
                .ok();
        }
    }
}
