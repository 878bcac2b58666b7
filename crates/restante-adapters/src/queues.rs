//! The seam through which a pipeline reads and writes a queue or a stream.

use std::time::Duration;

use restante_core::Record;

use crate::Result;
use crate::target::Delivery;

pub trait Queues: Send + Sync {
    fn has(&self, name: &str) -> Result<bool>;

    /// `group` is who reads. With `from_start`, a stream is read again.
    fn reader(&self, name: &str, group: &str, from_start: bool) -> Result<Box<dyn Reader>>;

    /// It connects when that is needed. With `creates`, it makes a queue that is missing.
    fn writer(&self, name: &str, creates: bool) -> Box<dyn Writer>;
}

/// After an error it is dropped, and what is not acknowledged comes again from the next.
pub trait Reader: Send {
    /// Waits a moment at most. With no room, it only stays connected.
    fn read(&mut self, has_room: bool) -> Result<Vec<Record>>;

    /// So many more of the records that it has given are finished.
    fn ack(&mut self, records: usize) -> Result<()>;

    /// Whether the server has nothing that it has not given.
    fn is_drained(&mut self) -> Result<bool>;
}

pub trait Writer: Send {
    /// One for each record. Those that are `Written` are as durable as the server makes them.
    fn write(&mut self, records: &[Record], timeout: Duration) -> Result<Vec<Delivery>>;
}
