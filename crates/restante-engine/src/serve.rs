use std::time::Duration;

use restante_ledger::{Claim, JobStatus, Lease};

use crate::collect::{Collection, Mode};
use crate::replay::Plan;
use crate::stop::Trouble;
use crate::{Error, ITSELF, Office, Result, Settings, Stop};

impl Office {
    /// Collects, watches outcomes, takes up replays that have no process, and does its share of the duties.
    pub fn serve(&self, stop: &Stop) -> Result<()> {
        let Settings { collect, rules, storage, .. } = &self.settings;
        let takes = |topic: &str| collect.takes(topic);
        let duties = |stop: &Stop| {
            std::thread::scope(|scope| {
                let on_duty = |name, work: fn(&Self, &Stop)| {
                    scope.spawn(move || self.on_duty(name, stop, |stop| work(self, stop)));
                };
                on_duty("retention", Self::keep_retention);
                if !rules.is_empty() {
                    on_duty("rules", Self::apply_rules);
                }
                if storage.mirror.is_some() {
                    on_duty("mirror", Self::keep_mirror);
                }
                scope.spawn(|| self.watch_outcomes(None, stop));
                scope.spawn(|| self.keep_decoding(stop));
                self.take_up_jobs(stop);
            });
        };
        let served = Stop::beside(duties, || self.collect(&Collection::new(Mode::Serve, &takes), stop));
        // If the ledger is away, the others notice this process's silence.
        self.ledger.leases().leave().ok();
        served
    }

    fn take_up_jobs(&self, stop: &Stop) {
        let mut trouble = Trouble::default();
        std::thread::scope(|scope| {
            while !stop.wait(Duration::from_millis(500)) {
                let taken = self.ledger.replays().orphans().and_then(|jobs| {
                    let is_allowed = |plan: Plan| plan.check_for_server(&self.settings).is_ok();
                    for job in jobs.iter().filter(|job| Plan::of(job).is_ok_and(is_allowed)) {
                        if let Claim::Granted(lease) = self.ledger.replays().lease(&job.id)? {
                            scope.spawn(move || self.see_through(&lease, stop));
                        }
                    }
                    Ok(())
                });
                match taken {
                    Ok(()) => trouble.end("replays are taken up again"),
                    Err(error) => drop(trouble.report(format_args!("replays cannot be taken up: {error}"))),
                }
            }
        });
    }

    fn see_through(&self, lease: &Lease, stop: &Stop) {
        let id = &lease.job;
        match self.work(lease, stop, |_| {}) {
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
                if error.may_pass()
                    || matches!(error, Error::Ledger(restante_ledger::Error::LeaseLost(_))) =>
            {
                tracing::warn!("replay {id} was interrupted: {error}");
            }
            // Taking it up again would fail in the same way.
            Err(error) => {
                tracing::error!("replay {id} is paused: {error}");
                self.ledger
                    .replays()
                    .set_status(id, JobStatus::Paused, ITSELF, Some(&error.to_string()))
                    .ok();
            }
        }
    }
}
