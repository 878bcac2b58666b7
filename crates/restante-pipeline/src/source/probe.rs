//! A pipeline's way from a file's bytes to JSON, with no file and no runner. Tests and the fuzzer use it.

use std::io;
use std::sync::Arc;

use restante_adapters::Schemas;
use restante_core::Record;

use super::framer::{Framer, Framing, Rest, Resumed};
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
        self.split_resuming(file, size, false)
    }

    /// The same; if it `restarts`, with a new framer after each read that gave records, as after a crash.
    pub fn split_resuming(&self, file: &[u8], size: usize, restarts: bool) -> io::Result<Vec<Found>> {
        let (mut framer, mut entries, mut unread) = (Framer::new(&self.framing), Vec::new(), file);
        while !unread.is_empty() {
            let read;
            (read, unread) = unread.split_at(size.min(unread.len()));
            framer.feed(read)?;
            let new = framer.records(Rest::More).entries;
            if restarts && !new.is_empty() {
                let (at, layout, before);
                (at, layout) = (framer.mark(), framer.layout().clone());
                (before, unread) = file.split_at(at.offset as usize);
                framer = Framer::resume(&self.framing, Resumed { at, layout, head: before, tail: before });
            }
            entries.extend(new);
        }
        entries.extend(framer.records(Rest::End).entries);
        let found = entries.into_iter().map(|entry| Found {
            line: entry.detail,
            offset: entry.position,
            is_whole: entry.is_readable(),
            record: entry.record,
        });
        Ok(found.collect())
    }

    /// The lines that an OTLP request gives.
    pub fn otlp(body: &[u8], is_json: bool) -> Option<Vec<u8>> {
        super::listener::otlp_records(body, is_json).ok()
    }

    /// What the sink would get.
    pub fn staged(&self, record: &Record) -> Option<Vec<u8>> {
        match self.stages.apply(record, None) {
            Ok(Staged::Kept(json)) => json.map(Vec::from),
            Ok(Staged::Filtered) | Err(_) => None,
        }
    }
}
