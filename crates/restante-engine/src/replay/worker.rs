//! The work on one leased job.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use restante_core::LetterId;
use restante_ledger::{Job, JobStatus, Lease};
use restante_rdkafka::Writer;

use super::Plan;
use super::prepare::{self, Preparer};
use super::renewal::Renewal;
use crate::stop::Trouble;
use crate::{Error, ITSELF, Office, Result, Stop};

/// Small, since a quota shows only in the answers.
const FIRST_BATCH: usize = 256;
const MAX_BATCH: usize = 5_000;
/// Fewer bounces than this say little about the rest.
const MIN_BOUNCES: u64 = 10;
/// How long an outage is waited out before the job is left for another process.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Worker<'a> {
    pub(super) office: &'a Office,
    pub(super) lease: &'a Lease,
    pub(super) renewal: &'a Renewal,
    pub(super) stop: &'a Stop,
    pub(super) plan: Plan,
    pub(super) preparer: Preparer<'a>,
    /// By cluster id.
    pub(super) writers: HashMap<String, Writer>,
    /// Whether the ledger may hold a batch that is not settled.
    pub(super) in_doubt: bool,
    /// How many letters of that batch may have left after a successor had looked for them.
    pub(super) late: usize,
    /// How many letters the last read-back did not find, and took as never sent.
    pub(super) unseen: usize,
    /// Since when the canary's outcome is awaited.
    pub(super) waiting: Option<Instant>,
    batch_size: usize,
    /// No letter up to this one is pending.
    cursor: Option<LetterId>,
    next_batch: Instant,
}

impl Office {
    /// Works on a job until it ends, is paused, or `stop` is set, and gives the lease back. A job that is left
    /// running can be taken up by any process. `progress` sees the job between batches.
    pub fn work(&self, lease: &Lease, stop: &Stop, mut progress: impl FnMut(&Job)) -> Result<Job> {
        let renewal = Renewal::default();
        let renew = |done: &Stop| renewal.keep(&self.ledger, lease, done);
        let worked = Stop::beside(renew, || Worker::new(self, lease, &renewal, stop)?.run(&mut progress));
        self.ledger.replays().surrender(lease).ok();
        worked?;
        Ok(self.ledger.replays().get(&lease.job)?)
    }
}

impl<'a> Worker<'a> {
    fn new(office: &'a Office, lease: &'a Lease, renewal: &'a Renewal, stop: &'a Stop) -> Result<Self> {
        let plan = Plan::of(&office.ledger.replays().get(&lease.job)?)?;
        let preparer = Preparer::new(office, &plan)?;
        Ok(Self {
            office,
            lease,
            renewal,
            stop,
            plan,
            preparer,
            writers: HashMap::new(),
            in_doubt: true,
            late: 0,
            unseen: 0,
            waiting: None,
            batch_size: FIRST_BATCH,
            cursor: None,
            next_batch: Instant::now(),
        })
    }

    fn run(&mut self, progress: &mut impl FnMut(&Job)) -> Result<()> {
        let (mut trouble, mut left) = (Trouble::default(), u64::MAX);
        let id = &self.lease.job;
        loop {
            let stepped = self.office.ledger.replays().get(id).map_err(Error::from).and_then(|job| {
                progress(&job);
                if std::mem::replace(&mut left, job.left()) != job.left() {
                    trouble.end(format_args!("replay {id} goes on"));
                }
                self.step(&job)
            });
            match stepped {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) if error.may_pass() => {
                    let lasted = trouble.report(format_args!("replay {id} waits: {error}"));
                    if lasted > PATIENCE {
                        return Err(error);
                    }
                    if self.stop.wait(Duration::from_secs(1)) {
                        return Ok(());
                    }
                }
                Err(error) => {
                    if self.late > 0 {
                        self.office.ledger.replays().doubt(self.lease, self.late).ok();
                    }
                    return Err(error);
                }
            }
        }
    }

    /// Returns whether there is more to do.
    fn step(&mut self, job: &Job) -> Result<bool> {
        let ledger = &self.office.ledger;
        if std::mem::take(&mut self.in_doubt) {
            let settled = ledger
                .batches()
                .unsettled(self.lease)
                .map_err(Error::from)
                .and_then(|batch| batch.map_or(Ok(true), |batch| self.read_back(batch)));
            self.in_doubt = settled.is_err();
            return settled;
        }
        if job.status != JobStatus::Running || self.stop.is_set() {
            return Ok(false);
        }
        if let Some(canary) = self.plan.canary.filter(|_| !job.canary_passed) {
            self.canary(job, canary.get().into())?;
        } else if job.left() == 0 {
            self.end(JobStatus::Done, None)?;
        } else if job.bounced >= MIN_BOUNCES
            && job.bounced * 100 > job.sent * u64::from(self.plan.halt_above.0)
        {
            self.end(
                JobStatus::Halted,
                Some(&format!("{} of the {} letters sent came back", job.bounced, job.sent)),
            )?;
        } else if let Some(size) = self.pace() {
            let letters = ledger.batches().pending(self.lease, self.cursor, size)?;
            let (last, prepared) = (letters.last().map(prepare::id), self.preparer.prepare(letters)?);
            self.paid(prepared.records());
            if self.fly(prepared)? {
                self.cursor = last;
            }
        }
        Ok(true)
    }

    /// Someone may have cancelled the job just now, which then stands.
    pub(super) fn end(&self, status: JobStatus, note: Option<&str>) -> Result<()> {
        match self.office.ledger.replays().set_status(&self.lease.job, status, ITSELF, note) {
            Ok(_) | Err(restante_ledger::Error::Refused(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// How many letters may go now. With none, it has waited a little.
    pub(super) fn pace(&self) -> Option<usize> {
        let wait = self.next_batch.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            self.stop.wait(wait.min(Duration::from_millis(200)));
            return None;
        }
        Some(
            self.plan
                .rate
                .map_or(self.batch_size, |rate| (rate.get() as usize / 10).clamp(1, self.batch_size)),
        )
    }

    pub(super) fn paid(&mut self, records: usize) {
        if let Some(rate) = self.plan.rate {
            self.next_batch = Instant::now() + Duration::from_secs(records as u64) / rate.get();
        }
    }

    /// Sends nothing for this long.
    pub(super) fn hold_off(&mut self, time: Duration) {
        self.next_batch = self.next_batch.max(Instant::now() + time);
    }

    /// Shrinks batches for a slow broker or to close in on a record that it refuses, or lets them grow again.
    pub(super) fn resize(&mut self, to: Option<usize>) {
        self.batch_size = to.unwrap_or(self.batch_size * 2).clamp(1, MAX_BATCH);
    }
}
