use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many records a [`Runner`](crate::Runner) has seen. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Totals(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    read: AtomicU64,
    letters: AtomicU64,
    refused: AtomicU64,
}

impl Totals {
    /// The records that the source has given.
    pub fn read(&self) -> u64 {
        self.0.read.load(Ordering::Relaxed)
    }

    /// The letters that a place has acknowledged.
    pub fn letters(&self) -> u64 {
        self.0.letters.load(Ordering::Relaxed)
    }

    /// Those of the letters whose records were handled, and had what they emitted refused.
    pub fn refused(&self) -> u64 {
        self.0.refused.load(Ordering::Relaxed)
    }

    pub(crate) fn add_refused(&self) {
        self.add_letter();
        self.0.refused.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn add_read(&self, records: usize) {
        self.0.read.fetch_add(records as u64, Ordering::Relaxed);
    }

    pub(crate) fn add_letter(&self) {
        self.0.letters.fetch_add(1, Ordering::Relaxed);
    }
}
