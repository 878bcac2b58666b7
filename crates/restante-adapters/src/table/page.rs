//! The rows of one range, read on a thread of their own, and only as fast as they are taken.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use restante_formats::dialect::row::Cell;

use super::bookmark::Keys;
use super::connection::{Connection, Scan, Take};
use super::order::Mark;
use super::reader::{Read, Reader, Twins};
use crate::Result;
use crate::inbox::MOST_POLLED_BYTES;

/// The ledger is asked about so many at once.
const MOST_ROWS: usize = 256;

/// The connection, and the keys of the rows that were read.
type Done = (Box<dyn Connection>, Keys);

pub(super) struct Page {
    pub(super) range: Range<Mark>,
    /// Whether it has given a letter.
    pub(super) has_news: bool,
    rows: Receiver<Vec<Read>>,
    thread: JoinHandle<Result<Done>>,
}

impl Page {
    pub(super) fn start(
        mut connection: Box<dyn Connection>,
        reader: Arc<Reader>,
        range: Range<Mark>,
    ) -> Result<Self> {
        let ((sender, rows), own_range) = (sync_channel(4), range.clone());
        let thread = thread::Builder::new().name("table".into()).spawn(move || {
            let scan = Scan { columns: &reader.columns, range: own_range, take: Take::All };
            let (mut keys, mut twins, mut some, mut bytes) = (Keys::default(), Twins::new(), Vec::new(), 0);
            connection.scan(&reader.layout, &scan, &mut |row| {
                keys.add(reader.digest(&row));
                bytes += row.cells.iter().filter_map(Cell::bytes).map(|bytes| bytes.len()).sum::<usize>();
                some.push(reader.read(&row, &mut twins));
                if some.len() < MOST_ROWS && bytes < MOST_POLLED_BYTES {
                    return true;
                }
                bytes = 0;
                sender.send(std::mem::take(&mut some)).is_ok()
            })?;
            sender.send(some).ok();
            Ok((connection, keys))
        })?;
        Ok(Self { range, has_news: false, rows, thread })
    }

    /// Nothing at its end.
    pub(super) fn next(&self) -> Option<Vec<Read>> {
        self.rows.recv().ok()
    }

    pub(super) fn finish(self) -> Result<Done> {
        drop(self.rows);
        self.thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}
