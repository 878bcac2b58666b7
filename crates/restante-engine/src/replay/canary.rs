//! Until its canary has passed, all that a job has sent is the canary.

use std::time::{Duration, Instant};

use restante_ledger::{Job, JobStatus};

use super::worker::Worker;
use crate::Result;

/// Drawn beyond those wanted, in case some cannot be sent.
const SPARES: usize = 20;

impl Worker<'_> {
    pub(super) fn canary(&mut self, job: &Job, size: u64) -> Result<()> {
        if job.records < size && job.left() > 0 {
            let Some(allowed) = self.pace() else { return Ok(()) };
            let wanted = allowed.min(usize::try_from(size - job.records).unwrap_or(usize::MAX));
            // The more letters have failed, the more are drawn, so that few draws are needed.
            let spares = SPARES + usize::try_from(job.failed).unwrap_or(usize::MAX).min(5_000);
            let mut prepared =
                self.preparer.prepare(self.office.ledger.batches().draw(self.lease, wanted + spares)?)?;
            prepared.parcels.truncate(wanted);
            prepared.passengers.truncate(wanted - prepared.parcels.len());
            self.paid(prepared.records());
            return self.fly(prepared).map(drop);
        }
        let timeout = self.plan.outcome_timeout;
        let timed_out = self.waiting.get_or_insert_with(Instant::now).elapsed() >= timeout.0;
        match (job.undecided(), job.bounced) {
            (1.., _) if !timed_out => drop(self.stop.wait(Duration::from_millis(100))),
            (0, 0) => self.office.ledger.replays().pass_canary(self.lease)?,
            (undecided, 0) => {
                let timeout = String::from(timeout);
                let note = format!(
                    "{undecided} of the canary's {} letters had no outcome in {timeout}; is the consumer running?",
                    job.sent
                );
                self.end(JobStatus::Paused, Some(&note))?;
            }
            (_, bounced) => self.end(
                JobStatus::Halted,
                Some(&format!("{bounced} of the canary's {} letters came back", job.sent)),
            )?,
        }
        Ok(())
    }
}
