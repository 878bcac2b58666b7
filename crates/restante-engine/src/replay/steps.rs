//! A job's steps, from its lease to its end.

use std::time::Duration;

use restante_adapters::Trouble;
use restante_core::fail_point::fail_point;
use restante_ledger::{Job, JobStatus, Lease, Pending};

use super::renewal::Renewal;
use super::replayer::Replayer;
use super::waves::Wave;
use super::worker::{PATIENCE, Worker};
use crate::{Error, Result, Stop};

/// Drawn for a canary beyond those wanted, in case some cannot be sent.
const SPARES: usize = 20;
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
        let (mut trouble, mut left, id) = (Trouble::default(), None, &self.lease.job);
        loop {
            let stepped = self.ledger.replays().get(id).map_err(Error::from).and_then(|job| {
                progress(&job);
                if left.replace(job.left()).is_some_and(|before| before != job.left()) {
                    trouble.end(format_args!("replay {id} has resumed"));
                    if job.trouble.is_some() {
                        self.ledger.replays().note_trouble(self.lease, None)?;
                    }
                }
                self.step(&job, stop)
            });
            if let Err(error) = &stepped
                && error.may_pass()
                && !matches!(error, Error::Ledger(_))
            {
                self.ledger.replays().note_trouble(self.lease, Some(&error.to_string())).ok();
            }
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
        match self.wave(job)? {
            Wave::Ended => return Ok(Some(Duration::ZERO)),
            Wave::Waits => return Ok(Some(LONGEST_REST / 2)),
            _ if !self.rest().is_zero() => return Ok(Some(self.rest().min(LONGEST_REST))),
            _ if !self.survey(stop)? => return Ok(None),
            Wave::Canary(size) => {
                // The more letters have failed, the more are drawn, so that few draws are needed.
                let spares =
                    SPARES + usize::try_from(job.failed + job.released).unwrap_or(usize::MAX).min(5_000);
                let wanted = size.min(self.batch_size());
                let Pending { letters, pages, .. } =
                    self.ledger.batches().draw(self.lease, wanted + spares)?;
                let mut prepared = self.prepare(letters)?;
                prepared.records.truncate(wanted);
                if let Some(answered) = self.send_batch(prepared, &pages, false, stop)? {
                    self.settle(answered, &pages)?;
                }
            }
            Wave::Room(room) => self.send_in_turn(room, stop)?,
        }
        Ok(Some(Duration::ZERO))
    }
}
