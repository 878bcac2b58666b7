//! What finished records leave for a source that asks for more than a position.

use std::fmt;

use crate::entry::Entry;
use crate::ticket::{Notes, Ticket};
use crate::{Letter, Record};

/// Which finished records a lane [keeps](crate::source::Lane::keeping) for its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// Replayed records that were handled, for their receipts.
    Replays,
    /// Those, and all that emitted records or became letters. Letters then go to no sink: the source must store them
    /// and the emitted records together with the position.
    Results,
}

/// A record that was handled or given up, as were all before it.
pub struct Finished {
    pub(crate) ticket: Ticket,
    pub(crate) notes: Box<Notes>,
}

impl Finished {
    /// The record, and where it stood.
    pub fn entry(&self) -> &Entry {
        self.ticket.entry()
    }

    /// What the attempt that handled it has emitted, each with its topic.
    pub fn emitted(&self) -> &[(String, Record)] {
        &self.notes.emitted
    }

    /// Its letter, if it was given up.
    pub fn letter(&self) -> Option<&Letter> {
        self.notes.letter.as_deref()
    }

    /// The bytes that it holds beside its entry, roughly.
    pub(crate) fn weight(&self) -> usize {
        let trace =
            |letter: &Letter| size_of::<Letter>() + 2 * letter.failure.trace.as_ref().map_or(0, String::len);
        self.letter().map_or(0, trace) + self.emitted().iter().map(|(_, record)| record.size()).sum::<usize>()
    }
}

impl fmt::Debug for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finished").field("position", &self.entry().position).finish_non_exhaustive()
    }
}
