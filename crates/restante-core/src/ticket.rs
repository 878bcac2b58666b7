//! A record on its way through a lane.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use crate::entry::Entry;
use crate::{HandlerError, Letter, Origin, Record, lock};

/// The entries of one push. They share an allocation, so that a healthy record costs none of its own.
pub(crate) struct Chunk {
    stream: Arc<Stream>,
    entries: Vec<Entry>,
    slots: Vec<Slot>,
}

#[derive(Default)]
struct Slot {
    finished: AtomicBool,
    /// Spares the lock on `notes` for a record that nothing was said about.
    noted: AtomicBool,
    failures: AtomicU32,
    /// Counts the calls that have ended, so that a task left over from one cannot speak for the next.
    calls: AtomicU32,
    notes: Mutex<Option<Box<Notes>>>,
}

/// What a handler said about a record during one call.
#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) trace_id: Option<String>,
    pub(crate) stage: Option<&'static str>,
    pub(crate) rejection: Option<HandlerError>,
    pub(crate) emitted: Vec<(String, Record)>,
    /// Only for a source that stores letters itself.
    pub(crate) letter: Option<Box<Letter>>,
}

impl Chunk {
    pub(crate) fn new(stream: Arc<Stream>, entries: Vec<Entry>) -> Self {
        Self { stream, slots: entries.iter().map(|_| Slot::default()).collect(), entries }
    }

    pub(crate) fn tickets(self: &Arc<Self>) -> impl Iterator<Item = Ticket> {
        (0..self.entries.len()).map(|index| Ticket { chunk: Arc::clone(self), index })
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// What these finished entries have left for the source.
    pub(crate) fn take_kept(
        self: &Arc<Self>,
        finished: Range<usize>,
    ) -> impl Iterator<Item = (Ticket, Box<Notes>)> {
        finished.filter(|&index| self.slots[index].noted.load(Ordering::Acquire)).filter_map(|index| {
            Some((Ticket { chunk: Arc::clone(self), index }, lock(&self.slots[index].notes).take()?))
        })
    }

    /// The first unfinished entry with its index, given that those before `from` are finished.
    pub(crate) fn first_unfinished(&self, from: usize) -> Option<(usize, &Entry)> {
        let index =
            (from..self.slots.len()).find(|&index| !self.slots[index].finished.load(Ordering::Acquire))?;
        Some((index, &self.entries[index]))
    }
}

#[derive(Clone)]
pub(crate) struct Ticket {
    chunk: Arc<Chunk>,
    index: usize,
}

impl Ticket {
    pub(crate) fn entry(&self) -> &Entry {
        &self.chunk.entries[self.index]
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.chunk.stream
    }

    pub(crate) fn attempt(&self) -> u32 {
        self.slot().failures.load(Ordering::Relaxed).saturating_add(1)
    }

    pub(crate) fn call(&self) -> u32 {
        self.slot().calls.load(Ordering::Relaxed)
    }

    pub(crate) fn note(&self, call: u32, write: impl FnOnce(&mut Notes)) {
        let mut notes = lock(&self.slot().notes);
        if call == self.call() && !self.slot().finished.load(Ordering::Acquire) {
            write(notes.get_or_insert_default());
            self.slot().noted.store(true, Ordering::Release);
        }
    }

    pub(crate) fn is_rejected(&self) -> bool {
        self.slot().noted.load(Ordering::Acquire)
            && lock(&self.slot().notes).as_ref().is_some_and(|notes| notes.rejection.is_some())
    }

    /// Ends a call.
    pub(crate) fn take_notes(&self) -> Option<Box<Notes>> {
        let mut notes = lock(&self.slot().notes);
        self.slot().calls.fetch_add(1, Ordering::Relaxed);
        notes.take()
    }

    /// The same, at no cost for a record that nothing was said about.
    pub(crate) fn take_any_notes(&self) -> Option<Box<Notes>> {
        self.slot().noted.load(Ordering::Acquire).then(|| self.take_notes()).flatten()
    }

    pub(crate) fn spend_attempt(&self) {
        self.slot().failures.store(self.attempt(), Ordering::Relaxed);
    }

    /// Lets the position move past this record. The source gets what is `kept` once it has.
    pub(crate) fn finish(&self, kept: Option<Box<Notes>>) {
        if kept.is_some() || self.slot().noted.load(Ordering::Acquire) {
            let mut notes = lock(&self.slot().notes);
            self.slot().calls.fetch_add(1, Ordering::Relaxed);
            self.slot().noted.store(kept.is_some(), Ordering::Release);
            *notes = kept;
        }
        self.slot().finished.store(true, Ordering::Release);
    }

    fn slot(&self) -> &Slot {
        &self.chunk.slots[self.index]
    }
}

/// The positions of the first and the last record of a batch.
pub(crate) fn span(batch: &[Ticket]) -> (u64, u64) {
    let position = |ticket: Option<&Ticket>| ticket.map_or(0, |ticket| ticket.entry().position);
    (position(batch.first()), position(batch.last()))
}

pub(crate) type Locate = dyn Fn(&Entry) -> Option<Origin> + Send + Sync;

/// What a lane reads.
pub(crate) struct Stream {
    pub(crate) topic: String,
    pub(crate) partition: i32,
    pub(crate) origin: Box<Locate>,
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.partition {
            ..0 => f.write_str(&self.topic),
            partition => write!(f, "{}/{partition}", self.topic),
        }
    }
}
