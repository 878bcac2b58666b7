//! Bytes into lines, in bounded memory.

use bytes::{Buf, Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use crate::Encoding;

/// How much is kept of a record that is past the limit.
pub(super) const HEAD: usize = 4096;
/// So many NUL bytes at a file's start are no record.
const HOLE: usize = 16;

/// A place in a file: an offset in bytes, and the number of the line there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) offset: u64,
    pub(super) line: u64,
}

impl Default for Mark {
    fn default() -> Self {
        Self { offset: 0, line: 1 }
    }
}

/// One line, or several that belong together.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) at: Mark,
    /// Without the last line end. Of a line past the limit, only the beginning.
    pub(super) bytes: Bytes,
    pub(super) length: u64,
    /// Empty for a file's last line, if it has none.
    pub(super) end: &'static [u8],
}

impl Line {
    pub(super) fn is_cut(&self) -> bool {
        self.length > self.bytes.len() as u64
    }
}

/// What is kept of a record past the limit. It is a copy, which does not keep the whole buffer alive.
pub(super) fn head(bytes: &[u8], limit: usize) -> Bytes {
    let mut head = &bytes[..bytes.len().min(HEAD).min(limit)];
    // Half a character would make all of it show as binary.
    if let Some(error) = str::from_utf8(head).err().filter(|error| error.error_len().is_none()) {
        head = &head[..error.valid_up_to()];
    }
    Bytes::copy_from_slice(head)
}

pub(super) struct Lines {
    encoding: Encoding,
    limit: usize,
    buffer: BytesMut,
    /// Where the next line begins.
    pub(super) at: Mark,
    /// No line feed begins before this index.
    searched: usize,
    /// The beginning of a line past the limit, and how many of its bytes have left the buffer.
    dropped: Option<(Bytes, u64)>,
}

impl Lines {
    pub(super) fn new(encoding: Encoding, limit: usize, at: Mark) -> Self {
        Self { encoding, limit, buffer: BytesMut::new(), at, searched: 0, dropped: None }
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        if self.at.line == 1 && self.dropped.is_none() {
            self.skip_hole();
        }
    }

    /// After a truncation, a writer that does not append goes on at its old offset, with NUL bytes before it.
    fn skip_hole(&mut self) {
        let nuls = self.buffer.iter().take_while(|byte| **byte == 0).count();
        if nuls >= HOLE || self.at.offset > 0 {
            let hole = nuls - nuls % self.encoding.line_ends().0.len();
            self.buffer.advance(hole);
            (self.at.offset, self.searched) =
                (self.at.offset + hole as u64, self.searched.saturating_sub(hole));
        }
    }

    pub(super) fn is_in_a_line(&self) -> bool {
        !self.buffer.is_empty()
    }

    /// At the end of the input, what is left is a line too.
    pub(super) fn next(&mut self, is_end: bool) -> Option<Line> {
        let (feed, both) = self.encoding.line_ends();
        let (taken, end) = match self.find(feed) {
            Some(taken) if self.buffer[..taken].ends_with(both) => (taken, both),
            Some(taken) => (taken, feed),
            None if is_end && self.is_in_a_line() => (self.buffer.len(), &b""[..]),
            None => return self.wait(),
        };
        self.searched = 0;
        let mut bytes = self.buffer.split_to(taken).freeze();
        bytes.truncate(taken - end.len());
        let mut line = match self.dropped.take() {
            Some((head, dropped)) => {
                Line { at: self.at, length: dropped + bytes.len() as u64, bytes: head, end }
            }
            None => Line { at: self.at, length: bytes.len() as u64, bytes, end },
        };
        self.at.offset += line.length + end.len() as u64;
        self.at.line += u64::from(!end.is_empty());
        // On any line, since files that were joined have one at each seam.
        if let Some((_, mark)) = Encoding::mark(&line.bytes).filter(|(marked, _)| *marked == self.encoding) {
            line.bytes.advance(mark);
            (line.at.offset, line.length) = (line.at.offset + mark as u64, line.length - mark as u64);
        }
        if line.length > self.limit as u64 {
            line.bytes = head(&line.bytes, self.limit);
        }
        Some(line)
    }

    /// The index after the first line feed.
    fn find(&self, feed: &[u8]) -> Option<usize> {
        let mut found = memchr::memchr_iter(b'\n', &self.buffer[self.searched..]);
        found.find_map(|index| {
            let index = self.searched + index;
            let unit = if feed.len() == 1 { index } else { index & !1 };
            self.buffer[unit..].starts_with(feed).then_some(unit + feed.len())
        })
    }

    fn wait(&mut self) -> Option<Line> {
        /// Room for a byte-order mark and for half a line end.
        const SLACK: usize = 8;
        if self.buffer.len() > self.limit.saturating_add(SLACK) {
            let (spare, kept) = ((self.buffer.len() - SLACK / 2) & !1, head(&self.buffer, self.limit));
            self.dropped.get_or_insert((kept, 0)).1 += spare as u64;
            self.buffer.advance(spare);
        }
        self.searched = self.buffer.len().saturating_sub(1);
        None
    }
}
