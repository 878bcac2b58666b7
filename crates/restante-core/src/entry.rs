use crate::{Failure, Incomplete, Record};

/// A record and where it stood.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The position from which reading gives this record again. Positions rise, with any gaps.
    pub position: u64,
    /// The record.
    pub record: Record,
    /// Whatever else the source needs to name the origin, such as a line number.
    pub detail: u64,
    pub(crate) unreadable: Option<Box<(Failure, Incomplete)>>,
}

impl Entry {
    /// An entry with no detail.
    pub fn new(position: u64, record: Record) -> Self {
        Self { position, record, detail: 0, unreadable: None }
    }

    /// Marks a record that the source could not read whole. It becomes a letter at the stage `read`, and no handler
    /// sees it.
    #[must_use]
    pub fn unreadable(mut self, failure: Failure, incomplete: Incomplete) -> Self {
        self.unreadable = Some(Box::new((failure, incomplete)));
        self
    }

    /// Whether it has not been marked [unreadable](Self::unreadable).
    pub fn is_readable(&self) -> bool {
        self.unreadable.is_none()
    }
}
