//! Records that begin at each line that matches.

use std::time::Instant;

use regex::Regex;

use super::joined::{Joined, Joiner, NEXT_LINE};
use super::output::Output;
use crate::source::lines::{Line, Mark};

pub(super) struct Multiline {
    start: Regex,
    open: Joined,
    waiting_since: Instant,
}

impl Multiline {
    pub(super) fn new(start: Regex) -> Self {
        Self { start, open: Joined::default(), waiting_since: Instant::now() }
    }
}

impl Joiner for Multiline {
    fn take(&mut self, line: Line, output: &mut Output) {
        let text = output.encoding.decode_lossy(&line.bytes);
        if self.open.is_empty() && text.trim().is_empty() {
            return;
        }
        if self.start.is_match(&text) {
            self.stop_waiting(true, output);
        }
        self.open.push_within(line, output.limit);
        self.waiting_since = Instant::now();
    }

    fn stop_waiting(&mut self, is_end: bool, output: &mut Output) {
        if is_end || self.waiting_since.elapsed() >= NEXT_LINE {
            self.open.close().into_iter().for_each(|record| output.add(record));
        }
    }

    fn held(&self) -> Option<Mark> {
        self.open.start()
    }
}
