//! Until its canary has passed, all that a job has sent is the canary.

use std::time::Duration;

use restante_ledger::{Job, JobStatus};

use super::worker::Worker;
use crate::{Result, Stop};

/// Drawn beyond those wanted, in case some cannot be sent.
const SPARES: usize = 20;

impl Worker<'_> {
    /// Returns the wait before the next step.
    pub(super) fn canary(&mut self, job: &Job, size: u64, stop: &Stop) -> Result<Duration> {
        if job.records < size && job.left() > 0 {
            if !self.rest().is_zero() {
                return Ok(self.rest());
            }
            let wanted = self.batch_size().min(usize::try_from(size - job.records).unwrap_or(usize::MAX));
            // The more letters have failed, the more are drawn, so that few draws are needed.
            let spares = SPARES + usize::try_from(job.failed).unwrap_or(usize::MAX).min(5_000);
            let mut prepared =
                self.preparer.prepare(self.ledger.batches().draw(self.lease, wanted + spares)?)?;
            prepared.records.truncate(wanted);
            return self.send_batch(prepared, stop).map(|_| Duration::ZERO);
        }
        let (timeout, now) = (self.plan.outcome_timeout, self.now());
        let timed_out = now - *self.waiting.get_or_insert(now) >= timeout.0;
        match (job.undecided(), job.bounced) {
            (1.., _) if !timed_out => return Ok(Duration::from_millis(100)),
            (0, 0) => self.ledger.replays().pass_canary(self.lease)?,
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
        Ok(Duration::ZERO)
    }
}
