//! A job's steps, from its lease to its end.

use std::time::Duration;

use restante_adapters::Trouble;
use restante_core::fail_point::fail_point;
use restante_ledger::{Job, JobStatus, Lease};

use super::outgoing::id;
use super::renewal::Renewal;
use super::replayer::Replayer;
use super::worker::{PATIENCE, Worker};
use crate::{Error, Result, Stop};

/// Fewer bounces than this say little about the rest.
const MIN_BOUNCES: u64 = 10;
/// A job that waits still sees this soon that it is paused.
const LONGEST_REST: Duration = Duration::from_millis(200);

impl Replayer<'_> {
    /// Works on a job until it ends, is paused, or `stop` is set, and gives the lease back. A job that is left
    /// running can be taken up by any process. `progress` sees the job between batches.
    pub fn work(&self, lease: &Lease, stop: &Stop, mut progress: impl FnMut(&Job)) -> Result<Job> {
        let renewal = Renewal::default();
        let renew = |done: &Stop| renewal.keep(self.ledger, lease, done);
        let worked = Stop::beside(renew, || Worker::new(*self, lease, &renewal)?.run(stop, &mut progress));
        self.ledger.replays().surrender(lease).ok();
        worked?;
        Ok(self.ledger.replays().get(&lease.job)?)
    }
}

impl Worker<'_> {
    /// Unlike a part, a job gives up after a while, and its caller is told why.
    fn run(&mut self, stop: &Stop, progress: &mut dyn FnMut(&Job)) -> Result<()> {
        let (mut trouble, mut left, id) = (Trouble::default(), u64::MAX, &self.lease.job);
        loop {
            let stepped = self.ledger.replays().get(id).map_err(Error::from).and_then(|job| {
                progress(&job);
                if std::mem::replace(&mut left, job.left()) != job.left() {
                    trouble.end(format_args!("replay {id} goes on"));
                }
                self.step(&job, stop)
            });
            let wait = match stepped {
                Ok(Some(wait)) => wait,
                Ok(None) => return Ok(()),
                Err(error)
                    if error.may_pass()
                        && trouble.report(format_args!("replay {id} waits: {error}")) <= PATIENCE =>
                {
                    Duration::from_secs(1)
                }
                Err(error) => {
                    if self.late > 0 {
                        self.ledger.replays().doubt(self.lease, self.late).ok();
                    }
                    return Err(error);
                }
            };
            if !wait.is_zero() && stop.wait(wait) {
                return Ok(());
            }
        }
    }

    /// Returns the wait before the next step, unless there is no more to do.
    pub(crate) fn step(&mut self, job: &Job, stop: &Stop) -> Result<Option<Duration>> {
        if self.in_doubt {
            return self.read_back().map(Some);
        }
        fail_point("replay.between-batches");
        if job.status != JobStatus::Running || stop.is_set() {
            return Ok(None);
        }
        if let Some(canary) = self.plan.canary.filter(|_| !job.canary_passed) {
            return self.canary(job, canary.get().into(), stop).map(|wait| Some(wait.min(LONGEST_REST)));
        } else if job.left() == 0 {
            self.end(JobStatus::Done, None)?;
        } else if job.bounced >= MIN_BOUNCES
            && job.bounced * 100 > job.sent * u64::from(self.plan.halt_above.0)
        {
            self.end(
                JobStatus::Halted,
                Some(&format!("{} of the {} letters sent came back", job.bounced, job.sent)),
            )?;
        } else if self.rest().is_zero() {
            let letters = self.ledger.batches().pending(self.lease, self.cursor, self.batch_size())?;
            let (last, prepared) = (letters.last().map(id), self.preparer.prepare(letters)?);
            if self.send_batch(prepared, stop)? {
                self.cursor = last;
            }
        } else {
            return Ok(Some(self.rest().min(LONGEST_REST)));
        }
        Ok(Some(Duration::ZERO))
    }
}
