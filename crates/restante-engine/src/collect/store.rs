//! The collector's second thread: it stores one batch while the first reads the next.

use std::sync::PoisonError;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use restante_ledger::{Advance, Entry};
use restante_rdkafka::Reader;

use super::Collection;
use crate::stop::Trouble;
use crate::{Office, Result, Stop};

pub(super) struct Batch {
    pub(super) entries: Vec<Entry>,
    pub(super) advances: Vec<Advance>,
}

pub(super) fn run(
    office: &Office,
    batches: Receiver<Batch>,
    reader: &Reader,
    collection: &Collection<'_>,
    stop: &Stop,
) -> Result<()> {
    let mut trouble = Trouble::default();
    for Batch { entries, advances } in batches {
        // A crash before the commit leaves the positions where they were, and the topic still has the batch.
        let stored = loop {
            match office.ledger.arrivals().store(&entries, &advances) {
                Err(error) if error.is_unavailable() => {
                    trouble.report(format_args!("{error}; collecting waits, and nothing is lost"));
                    if stop.wait(Duration::from_millis(500)) {
                        return Ok(());
                    }
                }
                result => break result?,
            }
        };
        trouble.end("the ledger is back, and collecting goes on");
        *collection.stored.lock().unwrap_or_else(PoisonError::into_inner) += stored;
        // Only for lag monitors, so a refusal changes nothing.
        reader
            .commit(&advances.into_iter().map(|advance| (advance.partition, advance.to)).collect(), false)
            .ok();
        // A gap in which a waiting writer can take SQLite's lock.
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}
