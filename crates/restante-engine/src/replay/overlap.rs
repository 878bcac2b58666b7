//! Sending to a queue without a pause between batches. While one half of a batch is sent, the half before it is settled,
//! and then the half after it is marked. So a crash leaves no more letters in doubt than with whole batches.

use std::panic::resume_unwind;
use std::{slice, thread};

use restante_ledger::{After, JobStatus, Lease, SendPages, Settled};

use super::batch::{Answered, Marked};
use super::prepare::Prepared;
use super::targets::{Sender, TargetName};
use super::transmit::Transmitter;
use super::worker::{MAX_BATCH, Worker};
use crate::{Result, Stop};

const HALF: usize = MAX_BATCH / 2;
/// After so many, the job's progress is shown.
const HALVES_IN_STEP: usize = 16;

struct Half<Letters> {
    letters: Letters,
    pages: SendPages,
    end: After,
}

impl Worker<'_> {
    /// Returns false if the next letters must go in a whole batch.
    pub(super) fn send_overlapping(&mut self, sender: &mut Sender, stop: &Stop) -> Result<bool> {
        let (Sender { name, target }, transmitter) = (sender, Transmitter::of(self, stop));
        let Some(first) = self.prepare_half(name, After::default(), stop)? else { return Ok(false) };
        // Its connection may have ended while the job waited. Opening it can take long, so it comes before the half's term.
        if let Some(record) = first.letters.records.first() {
            target.mark(slice::from_ref(&record.outgoing))?;
        }
        let Some(mut half) = self.mark_half(first, stop)? else { return Ok(self.in_doubt) };
        let (mut before, mut left) = (None, HALVES_IN_STEP);
        loop {
            let Half { letters: marked, pages, end } = half;
            let mut touched = pages.clone();
            left -= 1;
            let (sent, settled, next) = thread::scope(|scope| {
                let sending =
                    scope.spawn(|| transmitter.send(&mut **target, &marked.outgoing, marked.granted));
                let settled = before.take().map_or(Ok(()), |before| self.settle_followed(before));
                let next = (settled.is_ok() && left > 0).then(|| {
                    let Some(next) = self.prepare_half(name, end, stop)? else { return Ok(None) };
                    touched.extend(&next.pages);
                    self.mark_half(next, stop)
                });
                (sending.join().unwrap_or_else(|panic| resume_unwind(panic)), settled, next)
            });
            // Both halves then stay in doubt.
            settled?;
            let answered = self.take_answers(marked, &touched, sent, true)?;
            let goes_on = answered.is_whole && answered.trouble.is_none() && self.batch_size() == MAX_BATCH;
            match next {
                Some(Ok(Some(next))) if goes_on && next.letters.granted.elapsed() < Lease::TERM / 2 => {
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

    fn prepare_half(
        &mut self,
        name: &TargetName,
        after: After,
        stop: &Stop,
    ) -> Result<Option<Half<Prepared>>> {
        let job = self.ledger.replays().get(&self.lease.job)?;
        if job.status != JobStatus::Running || stop.is_set() || !self.may_send(&job, MAX_BATCH) {
            return Ok(None);
        }
        let pending = self.ledger.batches().pending(self.lease, after, HALF)?;
        // Those could grow stale between the mark and the send.
        if pending.letters.iter().any(|letter| self.preparer.depends_on_origin(letter)) {
            return Ok(None);
        }
        let (end, prepared) = (pending.end(), self.prepare(pending.letters)?);
        // Letters that share a place are read together, and can make it more than a half.
        let fits = (1..=HALF).contains(&prepared.records.len())
            && prepared.records.iter().all(|record| record.target == *name);
        Ok(fits.then_some(Half { letters: prepared, pages: pending.pages, end }))
    }

    fn mark_half(
        &mut self,
        Half { letters, pages, end }: Half<Prepared>,
        stop: &Stop,
    ) -> Result<Option<Half<Marked>>> {
        Ok(self.mark(letters, &pages, stop)?.map(|letters| Half { letters, pages, end }))
    }
}
