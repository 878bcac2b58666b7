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
/// A poll that gives fewer letters is not worth more threads.
const LEAST_SHARE: usize = 32;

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
        let (intake, may_read) = (self.reader.intake, self.then.is_none() && self.unstored.len() < 2);
        let store = move |Batch { entries, receipt }: &Batch| {
            let stored = intake.ledger.arrivals().store(entries, &receipt.advances)?;
            // A crash here leaves those letters whole, with no dead-letter topic.
            if stored.repeats > 0
                && let Err(error) = intake.note_found(entries)
            {
                tracing::warn!("cannot record the dead-letter topic of some letters: {error}");
            }
            Ok(stored)
        };
        let (stored, read) = thread::scope(|scope| {
            let storing = self.unstored.front().map(|batch| scope.spawn(move || store(batch)));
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
    /// A batch, if there was anything; and what the inbox said after it, unless it has more. Making entries is most of
    /// collecting, so when letters come thick, several threads poll in turn, and each works on what it got.
    fn read(&mut self) -> (Option<Batch>, Option<Result<Next<'a>>>) {
        let polling = Polling {
            inbox: &mut *self.inbox,
            shares: Vec::new(),
            letters: 0,
            weight: 0,
            began: Instant::now(),
            then: None,
        };
        let (polling, intake) = (&Mutex::new(polling), self.intake);
        let (own, others) = self.packers.split_at_mut(1);
        thread::scope(|scope| {
            let mut others = others.iter_mut();
            while let Some(letters) = take_share(polling, intake, &mut own[0]) {
                for packer in others.by_ref().take(if letters >= LEAST_SHARE { MOST_THREADS } else { 0 }) {
                    scope.spawn(move || while take_share(polling, intake, packer).is_some() {});
                }
            }
        });
        let (mut polling, mut batch) = (lock(polling), None::<Batch>);
        for (receipt, entries) in std::mem::take(&mut polling.shares) {
            // What follows a share that has failed is read again.
            let entries = match entries {
                Ok(entries) => entries,
                Err(error) => return (batch, Some(Err(error))),
            };
            let batch = batch.get_or_insert_with(|| Batch {
                entries: Vec::with_capacity(polling.letters),
                ..Batch::default()
            });
            batch.entries.extend(entries);
            batch.receipt.add(receipt);
        }
        (batch, polling.then.take())
    }
}

/// A batch while it is read.
struct Polling<'i, 'a> {
    inbox: &'i mut (dyn Inbox + 'a),
    /// In the inbox's order.
    shares: Vec<(Receipt, Result<Vec<Entry>>)>,
    letters: usize,
    weight: usize,
    began: Instant,
    then: Option<Result<Next<'a>>>,
}

impl Polling<'_, '_> {
    /// With their share's index. Nothing once the batch has ended.
    fn poll(&mut self) -> Option<(usize, Vec<Arrival>)> {
        if self.then.is_some()
            || !self.shares.is_empty()
                && (is_full(self.letters, self.weight) || self.began.elapsed() >= LINGER)
        {
            return None;
        }
        self.then = Some(match self.inbox.poll() {
            Ok(Polled::Letters(arrivals, receipt)) => {
                self.letters += arrivals.len();
                self.shares.push((receipt, Ok(Vec::new())));
                return Some((self.shares.len() - 1, arrivals));
            }
            Ok(Polled::Idle(wait)) => Ok(Next::After(wait)),
            Ok(Polled::Finished) => Ok(Next::Done),
            Err(error) => Err(error),
        });
        None
    }
}

/// Returns how many letters it had.
fn take_share(polling: &Mutex<Polling<'_, '_>>, intake: Intake<'_>, packer: &mut Packer) -> Option<usize> {
    let (index, arrivals) = lock(polling).poll()?;
    let (letters, mut entries) = (arrivals.len(), Vec::with_capacity(arrivals.len()));
    let admitted = arrivals
        .into_iter()
        .try_for_each(|read| intake.admit(packer, read()).map(|entry| entries.push(entry)));
    let (weight, mut polling) = (entries.iter().map(Entry::weight).sum::<usize>(), lock(polling));
    polling.weight += weight;
    polling.shares[index].1 = admitted.map(|()| entries);
    Some(letters)
}
