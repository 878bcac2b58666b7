//! From an inbox to the ledger. One batch is stored while the next is read, and only then acknowledged.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use restante_adapters::inbox::{Arrival, Inbox, Polled, Receipt};
use restante_core::fail_point::fail_point;
use restante_core::lock;
use restante_ledger::{Entry, Packer, Stored};

use crate::intake::{Intake, is_full};
use crate::supervisor::{Next, Service};
use crate::{Result, Stop};

/// How long a letter waits for others to share its transaction.
const LINGER: Duration = Duration::from_millis(250);
/// Between two batches, so that a waiting writer can take SQLite's lock.
const GAP: Duration = Duration::from_millis(2);
/// More could not be kept busy by one reader and one writer.
const MOST_THREADS: usize = 4;
/// Fewer letters are not worth a thread's start.
const LEAST_SHARE: usize = 64;

pub(crate) struct Collector<'a> {
    reader: Reader<'a>,
    /// At most two, the oldest first.
    unstored: VecDeque<Batch>,
    /// What the inbox said after them, which holds once they are stored.
    then: Option<Result<Next<'a>>>,
    total: &'a Mutex<Stored>,
}

struct Reader<'a> {
    inbox: Box<dyn Inbox + 'a>,
    intake: Intake<'a>,
    /// One for each thread.
    packers: Vec<Packer>,
}

#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    receipt: Receipt,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(inbox: Box<dyn Inbox + 'a>, intake: Intake<'a>, total: &'a Mutex<Stored>) -> Self {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS);
        let reader = Reader { inbox, intake, packers: (0..threads).map(|_| Packer::default()).collect() };
        Self { reader, unstored: VecDeque::new(), then: None, total }
    }
}

impl<'a> Service<'a> for Collector<'a> {
    fn step(&mut self, _: &Stop) -> Result<Next<'a>> {
        let (arrivals, may_read) =
            (self.reader.intake.ledger.arrivals(), self.then.is_none() && self.unstored.len() < 2);
        let (stored, read) = thread::scope(|scope| {
            let storing = self
                .unstored
                .front()
                .map(|batch| scope.spawn(move || arrivals.store(&batch.entries, &batch.receipt.advances)));
            let read = may_read.then(|| self.reader.read());
            (storing.map(|storing| storing.join().unwrap_or_else(|panic| resume_unwind(panic))), read)
        });
        if let Some((batch, then)) = read {
            self.then = then;
            self.unstored.extend(batch.inspect(|_| fail_point("collect.read")));
        }
        match stored {
            Some(Ok(stored)) => {
                fail_point("collect.stored");
                *lock(self.total) += stored;
                self.unstored.pop_front().map_or(Ok(()), |batch| self.reader.inbox.ack(&batch.receipt))?;
            }
            // Another collector has started the partition over.
            Some(Err(restante_ledger::Error::PositionMoved(_))) => {
                (self.unstored, self.then) = (VecDeque::new(), None);
                self.reader.inbox.rewind();
            }
            Some(Err(error)) => return Err(error.into()),
            None => {}
        }
        match self.then.take_if(|_| self.unstored.is_empty()) {
            Some(then) => then.inspect_err(|_| self.reader.inbox.rewind()),
            None => Ok(Next::After(GAP)),
        }
    }
}

impl<'a> Reader<'a> {
    /// A batch, if there was anything; and what the inbox said after it, unless it has more.
    fn read(&mut self) -> (Option<Batch>, Option<Result<Next<'a>>>) {
        let (mut batch, mut weight, began) = (None::<Batch>, 0, Instant::now());
        let then = loop {
            let (entries, receipt) = match self.inbox.poll() {
                Ok(Polled::Letters(arrivals, receipt)) => match self.unpack(arrivals) {
                    Ok(entries) => (entries, receipt),
                    Err(error) => break Some(Err(error)),
                },
                Ok(Polled::Idle(wait)) => break Some(Ok(Next::After(wait))),
                Ok(Polled::Finished) => break Some(Ok(Next::Done)),
                Err(error) => break Some(Err(error)),
            };
            let batch = batch.get_or_insert_default();
            weight += entries.iter().map(Entry::weight).sum::<usize>();
            batch.entries.extend(entries);
            batch.receipt.add(receipt);
            if is_full(batch.entries.len(), weight) || began.elapsed() >= LINGER {
                break None;
            }
        };
        (batch, then)
    }

    /// An entry for each arrival, in their order. That is most of collecting, so several cores share it.
    fn unpack(&mut self, arrivals: Vec<Arrival>) -> Result<Vec<Entry>> {
        let size = arrivals.len().div_ceil(self.packers.len()).max(LEAST_SHARE);
        let (mut arrivals, intake) = (arrivals.into_iter(), self.intake);
        let mut shares = self.packers.iter_mut().map_while(|packer| {
            let share =
                Some(Vec::from_iter(arrivals.by_ref().take(size))).filter(|share| !share.is_empty())?;
            let entries = share.into_iter().map(move |read| intake.admit(packer, read()));
            Some(|| entries.collect::<Result<Vec<_>>>())
        });
        let Some(first) = shares.next() else { return Ok(Vec::new()) };
        thread::scope(|scope| {
            let others = Vec::from_iter(shares.map(|share| scope.spawn(share)));
            let mut entries = first()?;
            for other in others {
                entries.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic))?);
            }
            Ok(entries)
        })
    }
}
