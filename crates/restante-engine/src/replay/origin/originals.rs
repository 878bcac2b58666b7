//! The records at one topic's wanted offsets. Only those that differ from their letters are kept.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};

use restante_core::Record;
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::Xxh3Default;

use super::Original;

/// More go to a temporary file that has no name.
const IN_MEMORY: usize = 16 << 20;

enum Slot {
    /// With the digest of its letters' record, if they have the whole of one and the same.
    Wanted(Option<u64>),
    Same,
    /// Its place and length in the spool.
    Other(u64, usize),
}

#[derive(Default)]
pub(super) struct Originals {
    slots: BTreeMap<(i32, i64), Slot>,
    spool: Option<SpooledTempFile>,
}

pub(super) fn digest(parts: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

fn digest_of(record: &Record) -> u64 {
    digest((
        &record.key,
        &record.value,
        Vec::from_iter(record.headers.iter().map(|header| (&header.name, &header.value))),
    ))
}

impl Originals {
    pub(super) fn want(&mut self, partition: i32, offset: i64, own: Option<&Record>) {
        let own = own.map(digest_of);
        if let Slot::Wanted(others) = self.slots.entry((partition, offset)).or_insert(Slot::Wanted(own)) {
            others.take_if(|others| Some(*others) != own);
        }
    }

    /// The first wanted offset from this one on.
    pub(super) fn next(&self, partition: i32, from: i64) -> Option<i64> {
        self.slots.range((partition, from)..=(partition, i64::MAX)).next().map(|((_, offset), _)| *offset)
    }

    /// `stripped` is the record less dead-letter and retry headers.
    pub(super) fn found(
        &mut self,
        partition: i32,
        offset: i64,
        record: &Record,
        stripped: &Record,
    ) -> io::Result<()> {
        let Some(slot) = self.slots.get_mut(&(partition, offset)) else { return Ok(()) };
        if matches!(slot, Slot::Wanted(Some(own)) if *own == digest_of(stripped)) {
            *slot = Slot::Same;
        } else if matches!(slot, Slot::Wanted(_)) {
            let spool = self.spool.get_or_insert_with(|| SpooledTempFile::new(IN_MEMORY));
            let (at, bytes) = (spool.seek(SeekFrom::End(0))?, serde_json::to_vec(record)?);
            spool.write_all(&bytes)?;
            *slot = Slot::Other(at, bytes.len());
        }
        Ok(())
    }

    pub(super) fn get(&mut self, partition: i32, offset: i64) -> io::Result<Original> {
        Ok(match (self.slots.get(&(partition, offset)), &mut self.spool) {
            (Some(Slot::Same), _) => Original::Same,
            (Some(Slot::Other(at, length)), Some(spool)) => {
                let mut bytes = vec![0; *length];
                spool.seek(SeekFrom::Start(*at))?;
                spool.read_exact(&mut bytes)?;
                Original::Other(serde_json::from_slice(&bytes)?)
            }
            _ => Original::Gone,
        })
    }

    pub(super) fn has_gone(&self) -> bool {
        self.slots.values().any(|slot| matches!(slot, Slot::Wanted(_)))
    }

    pub(super) fn has_others(&self) -> bool {
        self.spool.is_some()
    }
}
