//! The seam that dead letters come in through.

use std::time::Duration;

use restante_core::Letter;
use restante_ledger::Advance;

use crate::Result;

/// Few enough raw records to stay in a core's cache until they are packed.
pub(crate) const MOST_POLLED: usize = 64;
pub(crate) const MOST_POLLED_BYTES: usize = 1 << 20;

/// Gives each dead letter at least once: what is not acknowledged comes again, after a rewind or from a new inbox.
pub trait Inbox: Send {
    /// Waits a moment at most. After anything but letters, all that was given is stored and acknowledged, or
    /// rewound, before the next poll.
    fn poll(&mut self) -> Result<Polled>;

    /// The letters of this receipt are stored.
    fn ack(&mut self, receipt: &Receipt) -> Result<()>;

    fn rewind(&mut self);
}

pub enum Polled {
    Letters(Vec<Arrival>, Receipt),
    /// There is nothing for this long.
    Idle(Duration),
    /// It was to be read to its end, and has been.
    Finished,
}

/// Reading a letter is most of collecting, so it is left to the collector's threads.
pub type Arrival = Box<dyn FnOnce() -> Letter + Send>;

#[derive(Default)]
pub struct Receipt {
    /// For a source whose positions the ledger keeps. They move in the transaction that stores the letters.
    pub advances: Vec<Advance>,
    /// For a source that keeps what is not acknowledged.
    pub ids: Vec<String>,
}

impl Receipt {
    pub fn add(&mut self, later: Self) {
        self.ids.extend(later.ids);
        for advance in later.advances {
            match self.advances.iter_mut().find(|earlier| earlier.partition == advance.partition) {
                Some(earlier) => earlier.to = advance.to,
                None => self.advances.push(advance),
            }
        }
    }
}
