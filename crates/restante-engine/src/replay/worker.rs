//! What the work on one leased job keeps between its steps, and its pace.

use std::time::{Duration, Instant};

use restante_adapters::target::ReadBack;
use restante_core::{Letter, State};
use restante_ledger::{After, Batch, ITSELF, JobStatus, Lease, Ledger, Query, SendPages};

use super::outgoing::Spent;
use super::plan::Plan;
use super::prepare::{Prepared, Preparer};
use super::renewal::Renewal;
use super::replayer::Replayer;
use super::targets::Sender;
use crate::{Result, Stop};

/// Small, since a quota shows only in the answers.
const FIRST_BATCH: usize = 256;
pub(super) const MAX_BATCH: usize = 2_500;
/// How long an outage is waited out before the job is left for another process.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// For a request that left just before its sender had to give up.
pub(super) const MARGIN: Duration = Duration::from_secs(2);

pub(crate) struct Worker<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) lease: &'a Lease,
    pub(super) renewal: &'a Renewal,
    pub(super) plan: Plan,
    pub(super) preparer: Preparer<'a>,
    /// Whether the ledger may hold a batch that is not settled.
    pub(super) in_doubt: bool,
    /// That batch, while its target is being read back.
    pub(super) search: Option<Search>,
    /// How many of its letters may have left after a successor had looked for them.
    pub(super) late: usize,
    /// How many letters the last read-back did not find, and took as never sent.
    pub(super) unseen: usize,
    /// Since when the job has waited with so many outcomes known.
    pub(super) waiting: Option<(u64, Instant)>,
    /// The job's count of `reset` when this worker began.
    pub(super) reset: u64,
    /// The same, of `skipped` and `unconfirmed`.
    pub(super) unhandled: (u64, u64),
    /// Whether the preparer has its pass over the origin.
    has_pass: bool,
    /// The next letters, if they were read while the last were sent.
    pub(super) ahead: Option<Ready>,
    /// Of the last batch's target, if the next may overlap.
    pub(super) sender: Option<Sender>,
    batch_size: usize,
    next_batch: Instant,
}

/// A batch that can be sent.
pub(super) struct Ready {
    pub(super) prepared: Prepared,
    pub(super) letters: usize,
    pub(super) pages: SendPages,
    pub(super) end: After,
    /// Of the batch before.
    pub(super) spent: Spent,
}

pub(super) struct Search {
    pub(super) batch: Batch,
    /// When neither its sender nor the target can still write it.
    pub(super) until: Instant,
    pub(super) read: ReadBack,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(replayer: Replayer<'a>, lease: &'a Lease, renewal: &'a Renewal) -> Result<Self> {
        let (ledger, job) = (replayer.ledger, replayer.ledger.replays().get(&lease.job)?);
        let plan = Plan::of(&job)?;
        let (preparer, next_batch) = (Preparer::new(replayer, &plan)?, ledger.clock().instant());
        let (search, late, unseen, waiting, ahead, sender) = Default::default();
        Ok(Self {
            ledger,
            lease,
            renewal,
            plan,
            preparer,
            in_doubt: true,
            search,
            late,
            unseen,
            waiting,
            reset: job.reset,
            unhandled: (job.skipped, job.unconfirmed),
            has_pass: false,
            ahead,
            sender,
            batch_size: FIRST_BATCH,
            next_batch,
        })
    }

    /// Takes over the preview's pass, or makes one of the letters that the job still holds, and reads it on. Returns
    /// false if it was stopped.
    pub(super) fn survey(&mut self, stop: &Stop) -> Result<bool> {
        if self.has_pass {
            return Ok(true);
        }
        let kept = self.preparer.replayer.passes.take(&self.lease.job);
        let is_new = kept.is_none();
        self.preparer.source.pass = kept.unwrap_or_default();
        if is_new {
            let held = Query::parse(&Query::term("replay", &self.lease.job))?.in_state(State::Replaying);
            self.ledger.letters().scan_to_send(&held, |letters| self.preparer.index(&letters))?;
        }
        self.has_pass = self.preparer.read_origin(&mut |_, _| !stop.is_set())?;
        Ok(self.has_pass)
    }

    /// With our headers on the records.
    pub(super) fn prepare(&mut self, letters: Vec<Letter>) -> Result<Prepared> {
        let mut prepared = self.preparer.prepare(letters, &mut ())?;
        prepared.records.iter_mut().for_each(|record| record.stamp(&self.lease.job));
        Ok(prepared)
    }

    pub(super) fn now(&self) -> Instant {
        self.ledger.clock().instant()
    }

    /// Someone may have cancelled the job just now, which then stands.
    pub(super) fn end(&self, status: JobStatus, note: Option<&str>) -> Result<()> {
        match self.ledger.replays().set_status(&self.lease.job, status, ITSELF, note) {
            Ok(_) | Err(restante_ledger::Error::Refused(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// How long it is until the next batch may go.
    pub(super) fn rest(&self) -> Duration {
        self.next_batch.saturating_duration_since(self.now())
    }

    pub(super) fn batch_size(&self) -> usize {
        self.plan.rate.map_or(self.batch_size, |rate| (rate.get() as usize / 10).clamp(1, self.batch_size))
    }

    /// Sends nothing for this long.
    pub(super) fn hold_off(&mut self, time: Duration) {
        self.next_batch = self.next_batch.max(self.now() + time);
    }

    /// Shrinks batches for a slow target or to close in on a record that it refuses, or lets them grow again.
    pub(super) fn resize(&mut self, to: Option<usize>, most: usize) {
        self.batch_size = to.unwrap_or(self.batch_size * 2).clamp(1, most.min(MAX_BATCH));
    }
}
