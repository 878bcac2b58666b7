//! Finds the record that kills the process.
//!
//! The file is a header and a row of slots. The first slots hold the suspects of earlier crashes; each of the others
//! holds one call in flight, or zeros. It is never synced: the page cache outlives the process.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Mutex;

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::letter_file::claim;
use crate::lock;
use crate::ticket::Stream;

const SLOT: usize = 32;
const HEADER: &[u8; SLOT] = b"restante crash guard, format 1\n\0";
const MOST_SUSPECTS: usize = 4096;
/// In place of a count of crashes.
const IN_FLIGHT: u64 = u64::MAX;

pub(super) struct CrashGuard {
    limit: u32,
    /// By stream.
    suspects: HashMap<u64, Vec<Slot>>,
    /// A suspect takes it whole, and so runs alone.
    floor: RwLock<()>,
    journal: Mutex<Journal>,
}

struct Journal {
    file: File,
    slots: usize,
    free: Vec<usize>,
    failed: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Slot {
    stream: u64,
    first: u64,
    last: u64,
    /// The crashes at which this record was alone in flight.
    crashes: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Clear,
    Suspect,
    Deadly(u32),
}

/// A call in flight. A crash is the only end that leaves its slot filled.
pub(super) struct Turn<'a> {
    guard: &'a CrashGuard,
    index: usize,
    _floor: (Option<RwLockReadGuard<'a, ()>>, Option<RwLockWriteGuard<'a, ()>>),
}

impl CrashGuard {
    pub(super) fn open(path: &Path, limit: u32) -> io::Result<Self> {
        let mut file = claim(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        if !bytes.is_empty() && !bytes.starts_with(HEADER) {
            return Err(io::Error::other("it holds something else"));
        }
        let slots =
            bytes.as_chunks().0.iter().skip(1).map(Slot::read).filter(|slot| *slot != Slot::default());
        let (in_flight, mut known): (Vec<_>, Vec<_>) = slots.partition(|slot| slot.crashes == IN_FLIGHT);
        for call in &in_flight {
            let same = known.iter().position(|slot| Slot { crashes: IN_FLIGHT, ..*slot } == *call);
            let earlier = same.map_or(0, |index| known.remove(index).crashes);
            let alone = in_flight.len() == 1 && call.first == call.last;
            known.push(Slot { crashes: earlier + u64::from(alone), ..*call });
        }
        known.drain(..known.len().saturating_sub(MOST_SUSPECTS));
        let rewritten: Vec<u8> =
            [*HEADER].into_iter().chain(known.iter().map(Slot::bytes)).flatten().collect();
        file.rewind()?;
        file.write_all(&rewritten)?;
        file.set_len(rewritten.len() as u64)?;
        let journal = Journal { file, slots: 1 + known.len(), free: Vec::new(), failed: false };
        let mut suspects = HashMap::<_, Vec<_>>::new();
        known.into_iter().for_each(|slot| suspects.entry(slot.stream).or_default().push(slot));
        Ok(Self { limit, suspects, floor: RwLock::new(()), journal: Mutex::new(journal) })
    }

    pub(super) fn standing(&self, stream: &Stream, (first, last): (u64, u64)) -> Standing {
        let suspects = self.suspects.get(&stream_id(stream)).into_iter().flatten();
        let crashes =
            suspects.filter(|slot| slot.first <= last && first <= slot.last).map(|slot| slot.crashes);
        match crashes.max() {
            None => Standing::Clear,
            Some(crashes) if crashes < self.limit.into() => Standing::Suspect,
            Some(_) => Standing::Deadly(self.limit),
        }
    }

    pub(super) async fn enter(
        &self,
        stream: &Stream,
        (first, last): (u64, u64),
        standing: Standing,
    ) -> Turn<'_> {
        let floor = match standing {
            Standing::Clear => (Some(self.floor.read().await), None),
            _ => (None, Some(self.floor.write().await)),
        };
        let mut journal = lock(&self.journal);
        let index = journal.free.pop().unwrap_or(journal.slots);
        journal.slots = journal.slots.max(index + 1);
        journal.write(index, &Slot { stream: stream_id(stream), first, last, crashes: IN_FLIGHT });
        Turn { guard: self, index, _floor: floor }
    }

    /// After a clean end there is no crash loop, and a mended handler deserves a new try at old offsets.
    pub(super) fn forget(&self) {
        if let Err(error) = lock(&self.journal).file.set_len(SLOT as u64) {
            tracing::warn!("cannot clear the crash guard's file: {error}");
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut journal = lock(&self.guard.journal);
        journal.write(self.index, &Slot::default());
        journal.free.push(self.index);
    }
}

impl Journal {
    /// A full disk costs the protection, not the consumer.
    fn write(&mut self, index: usize, slot: &Slot) {
        let written = self
            .file
            .seek(SeekFrom::Start((index * SLOT) as u64))
            .and_then(|_| self.file.write_all(&slot.bytes()));
        if let (Err(error), false) = (&written, self.failed) {
            tracing::error!("cannot write the crash guard's file: {error}");
        }
        self.failed = written.is_err();
    }
}

impl Slot {
    fn read(bytes: &[u8; SLOT]) -> Self {
        let [stream, first, last, crashes] =
            std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]));
        Self { stream, first, last, crashes }
    }

    fn bytes(&self) -> [u8; SLOT] {
        let words = [self.stream, self.first, self.last, self.crashes].map(u64::to_le_bytes);
        std::array::from_fn(|index| words[index / 8][index % 8])
    }
}

fn stream_id(stream: &Stream) -> u64 {
    let mut hasher = blake3::Hasher::new();
    let hash = hasher.update(stream.topic.as_bytes()).update(&stream.partition.to_le_bytes()).finalize();
    u64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
}
