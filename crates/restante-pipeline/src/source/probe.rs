//! A pipeline's way from a file's bytes to JSON, with no file and no runner. Tests and the fuzzer use it.

use std::io;
use std::sync::Arc;

use restante_adapters::Schemas;
use restante_core::Record;

use super::framer::{Framer, Framing, Rest};
use super::lines::Mark;
use crate::Settings;
use crate::stage::{Staged, Stages};

pub struct Probe {
    framing: Arc<Framing>,
    stages: Stages,
}

#[derive(Debug, PartialEq)]
pub struct Found {
    pub line: u64,
    pub offset: u64,
    pub record: Record,
    pub is_whole: bool,
}

impl Probe {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        Ok(Self {
            framing: Arc::new(Framing::new(settings)?),
            stages: Stages::new(settings, &Schemas::default())?,
        })
    }

    /// The records of a file that arrives in reads of this size.
    pub fn split(&self, file: &[u8], size: usize) -> io::Result<Vec<Found>> {
        let (mut framer, mut entries) = (Framer::new(&self.framing, Mark::default(), None), Vec::new());
        for read in file.chunks(size) {
            framer.feed(read)?;
            entries.extend(framer.entries(Rest::More));
        }
        entries.extend(framer.entries(Rest::End));
        let found = entries.into_iter().map(|entry| Found {
            line: entry.detail,
            offset: entry.position,
            is_whole: entry.is_readable(),
            record: entry.record,
        });
        Ok(found.collect())
    }

    /// What the sink would get.
    pub fn staged(&self, record: &Record) -> Option<Vec<u8>> {
        match self.stages.apply(record, "") {
            Ok(Staged::Kept(json)) => json.map(Vec::from),
            Ok(Staged::Filtered) | Err(_) => None,
        }
    }
}
