//! Sending to a queue without a pause between batches. While one half of a batch is sent, the half before it is settled,
//! and then the half after it is marked. So a crash leaves no more letters in doubt than with whole batches.

use std::panic::resume_unwind;
use std::thread;

use restante_ledger::{After, JobStatus, Lease, SendPages, Settled};

use super::batch::{Answered, Marked};
use super::targets::{Sender, TargetName};
use super::transmit::Transmitter;
use super::waves::Wave;
use super::worker::{MAX_BATCH, Worker};
use crate::{Result, Stop};

const HALF: usize = MAX_BATCH / 2;
/// After so many, the job's progress is shown.
const HALVES_IN_STEP: usize = 16;

struct Half {
    marked: Marked,
    pages: SendPages,
    end: After,
}

impl Worker<'_> {
    /// Returns false if the next letters must go in a whole batch.
    pub(super) fn send_overlapping(&mut self, sender: &mut Sender, stop: &Stop) -> Result<bool> {
        let (Sender { name, target }, transmitter) = (sender, Transmitter::of(self, stop));
        let Some(mut half) = self.mark_half(name, After::default(), &mut SendPages::default(), stop)? else {
            return Ok(self.in_doubt);
        };
        // Marking opens its connection again, if that has ended while the job waited for outcomes.
        if let Err(error) = target.mark(&half.marked.outgoing) {
            self.ledger.batches().settle(self.lease, &half.pages, &Settled::default())?;
            return Err(error);
        }
        let (mut before, mut left) = (None, HALVES_IN_STEP);
        loop {
            let Half { marked, pages, end } = half;
            let mut touched = pages.clone();
            left -= 1;
            let (sent, settled, next) = thread::scope(|scope| {
                let sending =
                    scope.spawn(|| transmitter.send(&mut **target, &marked.outgoing, marked.granted));
                let settled = before.take().map_or(Ok(()), |before| self.settle_followed(before));
                let next =
                    (settled.is_ok() && left > 0).then(|| self.mark_half(name, end, &mut touched, stop));
                (sending.join().unwrap_or_else(|panic| resume_unwind(panic)), settled, next)
            });
            // Both halves then stay in doubt.
            settled?;
            let answered = self.take_answers(marked, &touched, sent, true)?;
            let goes_on = answered.is_whole && answered.trouble.is_none() && self.batch_size() == MAX_BATCH;
            match next {
                Some(Ok(Some(next))) if goes_on && next.marked.granted.elapsed() < Lease::TERM / 2 => {
                    (before, half) = (Some((answered, pages)), next);
                }
                next => {
                    // A half that is marked and has not left is pending again.
                    self.settle(answered, &touched)?;
                    return next.transpose().map(|_| true);
                }
            }
        }
    }

    fn settle_followed(&self, (answered, pages): (Answered, SendPages)) -> Result<()> {
        let settled = Settled { is_followed: true, ..answered.settled };
        Ok(self.ledger.batches().settle(self.lease, &pages, &settled)?)
    }

    /// Adds its pages to `touched` before it writes to them.
    fn mark_half(
        &mut self,
        name: &TargetName,
        after: After,
        touched: &mut SendPages,
        stop: &Stop,
    ) -> Result<Option<Half>> {
        let job = self.ledger.replays().get(&self.lease.job)?;
        if job.status != JobStatus::Running
            || stop.is_set()
            || !matches!(self.wave(&job)?, Wave::Room(MAX_BATCH..))
        {
            return Ok(None);
        }
        let pending = self.ledger.batches().pending(self.lease, after, HALF)?;
        // Those could grow stale between the mark and the send.
        if pending.letters.iter().any(|letter| self.preparer.depends_on_origin(letter)) {
            return Ok(None);
        }
        let (end, prepared) = (pending.end(), self.prepare(pending.letters)?);
        if prepared.records.is_empty() || prepared.records.iter().any(|record| record.target != *name) {
            return Ok(None);
        }
        touched.extend(&pending.pages);
        Ok(self.mark(prepared, &pending.pages, stop)?.map(|marked| Half {
            marked,
            pages: pending.pages,
            end,
        }))
    }
}
