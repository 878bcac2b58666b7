//! The records that a framer has found, as entries for the runner.

use bytes::Bytes;
use restante_core::source::Entry;
use restante_core::{Failure, Incomplete, Record};

use super::layout::Layout;
use crate::Encoding;
use crate::source::lines::{Line, Mark};
use crate::stage::csv;

pub(super) const MOST_LINES: usize = 10_000;

#[derive(Default)]
pub(in crate::source) struct Batch {
    pub(in crate::source) entries: Vec<Entry>,
    /// Stretches in which the lines of several records are mixed, each with the offset of its last line. Reading can begin
    /// only at the start of one.
    pub(in crate::source) overlaps: Vec<(Mark, u64)>,
}

pub(super) struct Output {
    /// The one that the stages expect.
    configured: Encoding,
    /// The file's own.
    pub(super) encoding: Encoding,
    pub(super) limit: usize,
    pub(super) layout: Layout,
    pub(super) csv_header: Option<Bytes>,
    batch: Batch,
}

impl Output {
    pub(super) fn new(encoding: Encoding, limit: usize) -> Self {
        let (layout, batch) = Default::default();
        Self { configured: encoding, encoding, limit, layout, csv_header: None, batch }
    }

    pub(super) fn take(&mut self) -> Batch {
        std::mem::take(&mut self.batch)
    }

    pub(super) fn add(&mut self, line: Line) {
        if line.is_cut() {
            let (length, limit) = (line.length, self.limit);
            let message =
                format!("it is {length} bytes long, and the limit is {limit} bytes or {MOST_LINES} lines");
            return self.add_cut(line, Failure::of_type("TooLong", message));
        }
        let is_blank = match self.encoding.is_utf8() {
            true => line.bytes.trim_ascii_start().is_empty(),
            false => self.encoding.decode_lossy(&line.bytes).trim_ascii_start().is_empty(),
        };
        if !is_blank {
            self.batch.entries.push(self.entry(line));
        }
    }

    /// A part of a record, which becomes a letter.
    pub(super) fn add_cut(&mut self, line: Line, failure: Failure) {
        self.batch.entries.push(self.entry(line).unreadable(failure, Incomplete::Cut));
    }

    pub(super) fn add_overlap(&mut self, start: Mark, last: u64) {
        self.batch.overlaps.push((start, last));
    }

    fn entry(&self, line: Line) -> Entry {
        let mut record = Record::new(if self.encoding == self.configured {
            line.bytes
        } else {
            self.for_stages(&line.bytes)
        });
        if let Some(text) = &self.csv_header {
            record = record.with_header(csv::HEADER, text.clone());
        }
        let mut entry = Entry::new(line.at.offset, record);
        entry.detail = line.at.line;
        entry
    }

    /// As UTF-8 if that is expected and loses nothing, so that a letter can be searched and masked. Else with its file's mark.
    fn for_stages(&self, bytes: &[u8]) -> Bytes {
        let text = self.encoding.decode(bytes).filter(|_| self.configured.is_utf8());
        text.map_or_else(
            || [self.encoding.own_mark(), bytes].concat().into(),
            |text| text.into_owned().into(),
        )
    }
}
