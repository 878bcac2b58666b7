//! Several lines that make one record.

use std::time::Duration;

use bytes::Bytes;

use super::output::{MOST_LINES, Output};
use crate::source::lines::{Line, Mark, head};

/// How long a record that may go on waits for its next line.
pub(super) const NEXT_LINE: Duration = Duration::from_secs(1);
/// How long a record that must go on waits for its end.
pub(super) const LAST_LINE: Duration = Duration::from_secs(10);

/// Knows which lines belong together.
pub(super) trait Joiner: Send {
    fn take(&mut self, line: Line, output: &mut Output);

    /// No line is at hand. Gives what has waited long enough, and at the end all.
    fn stop_waiting(&mut self, is_end: bool, output: &mut Output);

    /// Where the first line is that it has taken and not given.
    fn held(&self) -> Option<Mark>;
}

#[derive(Default)]
pub(super) struct Joined {
    lines: Vec<Line>,
    /// With every line's end.
    length: u64,
}

impl Joined {
    pub(super) fn start(&self) -> Option<Mark> {
        self.lines.first().map(|line| line.at)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(super) fn push(&mut self, line: Line) {
        self.length += line.length + line.end.len() as u64;
        self.lines.push(line);
    }

    /// The same, but a record past the limit is folded into its beginning and its length.
    pub(super) fn push_within(&mut self, line: Line, limit: usize) {
        self.push(line);
        if self.lines.len() > 1 && (self.lines[0].is_cut() || self.is_past(limit)) {
            let kept = if self.lines[0].is_cut() { self.lines[0].bytes.clone() } else { self.bytes() };
            (self.lines[0].bytes, self.lines[0].length) = (head(&kept, limit), self.length());
            self.lines.truncate(1);
        }
    }

    fn length(&self) -> u64 {
        self.length - self.lines.last().map_or(0, |last| last.end.len() as u64)
    }

    pub(super) fn is_past(&self, limit: usize) -> bool {
        self.length() > limit as u64 || self.lines.len() > MOST_LINES
    }

    fn bytes(&self) -> Bytes {
        let parts = Vec::from_iter(self.lines.iter().flat_map(|line| [&line.bytes[..], line.end]));
        parts[..parts.len().saturating_sub(1)].concat().into()
    }

    /// All as one.
    pub(super) fn close(&mut self) -> Option<Line> {
        while self.lines.len() > 1 && self.lines.pop_if(|last| last.length == 0).is_some() {}
        if self.lines.len() > 1 {
            let bytes = self.bytes();
            (self.lines[0].length, self.lines[0].bytes) = (bytes.len() as u64, bytes);
        }
        self.take_apart().next()
    }

    pub(super) fn take_apart(&mut self) -> impl DoubleEndedIterator<Item = Line> {
        self.length = 0;
        self.lines.drain(..)
    }
}
