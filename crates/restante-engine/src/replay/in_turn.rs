//! Sending a job's letters in their order. A target waits from its last answer to the next batch, so that is read while
//! this one is sent, and prepared while this one is settled.

use std::panic::resume_unwind;
use std::thread::{self, ScopedJoinHandle};

use restante_ledger::{After, Pending};

use super::batch::Answered;
use super::targets::Sender;
use super::worker::{MAX_BATCH, Ready, Worker};
use crate::{Result, Stop};

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

impl Worker<'_> {
    pub(super) fn send_in_turn(&mut self, room: usize, stop: &Stop) -> Result<()> {
        let (batches, lease, size) = (self.ledger.batches(), self.lease, self.batch_size());
        let next_follows = self.plan.rate.is_none() && size == MAX_BATCH && room >= 2 * size;
        if let Some(mut sender) = self.sender.take().filter(|_| next_follows && self.ahead.is_none())
            && self.send_overlapping(&mut sender, stop)?
        {
            self.sender = Some(sender);
            return Ok(());
        }
        let ahead = self.ahead.take().filter(|ahead| (1..=room.min(size)).contains(&ahead.letters));
        let Ready { prepared, pages, end, spent, .. } = match ahead {
            Some(ahead) => ahead,
            None => self.make_ready(batches.pending(lease, After::default(), room.min(size))?)?,
        };
        if let Some(first) =
            prepared.records.first().filter(|first| !self.preparer.depends_on_origin(first.lead()))
        {
            let sender = self.preparer.targets.get(&first.target)?.sender();
            self.sender = sender.map(|target| Sender { name: first.target.clone(), target });
        }
        let read_next = move || {
            drop(spent);
            batches.pending(lease, end, size)
        };
        let pages = &pages;
        thread::scope(|scope| {
            let reading = next_follows.then(|| scope.spawn(read_next));
            let Some(answered) = self.send_batch(prepared, pages, true, stop)? else { return Ok(()) };
            let Some(reading) = reading.filter(|_| answered.is_whole) else {
                return self.settle(answered, pages);
            };
            let Answered { settled, trouble, spent, .. } = answered;
            let settling = scope.spawn(move || batches.settle(lease, pages, &settled));
            let next = join(reading).map_err(Into::into).and_then(|pending| self.make_ready(pending));
            join(settling)?;
            self.note_settled(trouble)?;
            self.ahead = Some(Ready { spent, ..next? });
            Ok(())
        })
    }

    fn make_ready(&mut self, pending: Pending) -> Result<Ready> {
        let (end, letters) = (pending.end(), pending.letters.len());
        let prepared = self.prepare(pending.letters)?;
        Ok(Ready { prepared, letters, pages: pending.pages, end, spent: Default::default() })
    }
}
