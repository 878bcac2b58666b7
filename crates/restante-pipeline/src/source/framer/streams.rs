//! A container's log, in which the lines of one stream's record can lie between those of the other's.

use std::collections::VecDeque;
use std::time::Instant;

use regex::Regex;
use restante_core::Failure;

use super::joined::{Joined, Joiner, LAST_LINE, NEXT_LINE};
use super::layout::CutLine;
use super::output::Output;
use crate::source::lines::{Line, Mark};
use crate::stage::container::{self, Stream};

/// The bytes of records that may wait behind one that has not ended.
const MOST_HELD: usize = 4 << 20;
const MOST_CUT_LINES: usize = 64;

pub(super) struct Streams {
    /// What a record's first message matches, if a record can have several.
    start: Option<Regex>,
    /// At most one for each stream, the oldest first.
    open: Vec<Open>,
    /// By their start. They wait until no record overlaps them, so that a checkpoint never falls inside one.
    closed: VecDeque<Closed>,
    closed_bytes: usize,
}

struct Open {
    stream: Stream,
    lines: Joined,
    /// The offset of its last line.
    last: u64,
    /// Whether that is only a part of what the program wrote as one.
    is_in_parts: bool,
    lacks_beginning: bool,
    waiting_since: Instant,
}

struct Closed {
    record: Line,
    last: u64,
    is_whole: bool,
}

impl Closed {
    fn weight(&self) -> usize {
        size_of::<Self>() + self.record.bytes.len()
    }
}

impl Streams {
    pub(super) fn new(start: Option<Regex>) -> Self {
        Self { start, open: Vec::new(), closed: VecDeque::new(), closed_bytes: 0 }
    }

    fn take_part(&mut self, line: Line, part: &container::Part<'_>, output: &mut Output) {
        let (stream, offset) = (part.stream, line.at.offset);
        if self.start.as_ref().is_some_and(|start| start.is_match(&part.log)) {
            self.close(|open| open.stream == stream && !open.is_in_parts, output);
        }
        let mut lacks_beginning = false;
        for cut in output.layout.cut_lines.iter_mut().filter(|cut| cut.stream == stream && cut.after < offset)
        {
            lacks_beginning |= cut.last.is_none_or(|last| offset <= last);
            cut.last = cut.last.or((!part.is_partial).then_some(offset));
        }
        let index = self.open.iter().position(|open| open.stream == stream).unwrap_or_else(|| {
            let (lines, waiting_since) = (Joined::default(), Instant::now());
            self.open.push(Open {
                stream,
                lines,
                last: offset,
                is_in_parts: false,
                lacks_beginning,
                waiting_since,
            });
            self.open.len() - 1
        });
        let open = &mut self.open[index];
        open.lines.push_within(line, output.limit);
        (open.last, open.is_in_parts, open.waiting_since) = (offset, part.is_partial, Instant::now());
        if !open.is_in_parts && (self.start.is_none() || open.lacks_beginning) {
            self.close(|open| open.stream == stream, output);
        }
    }

    fn close(&mut self, is_due: impl Fn(&Open) -> bool, output: &mut Output) {
        while let Some(index) = self.open.iter().position(&is_due) {
            let Open { stream, mut lines, last, is_in_parts, lacks_beginning, .. } = self.open.remove(index);
            if is_in_parts {
                let cut_lines = &mut output.layout.cut_lines;
                cut_lines.drain(..cut_lines.len().saturating_sub(MOST_CUT_LINES));
                cut_lines.push(CutLine { stream, after: last, last: None });
            }
            let is_whole = !is_in_parts && !lacks_beginning;
            lines.close().into_iter().for_each(|record| self.hold(Closed { record, last, is_whole }));
        }
    }

    fn hold(&mut self, closed: Closed) {
        self.closed_bytes += closed.weight();
        let index = self.closed.partition_point(|other| other.record.at.offset < closed.record.at.offset);
        self.closed.insert(index, closed);
    }

    /// Gives each run of overlapping records that lies before all open ones.
    fn release(&mut self, output: &mut Output) {
        let bound =
            self.open.first().and_then(|open| open.lines.start()).map_or(u64::MAX, |start| start.offset);
        while let Some(first) = self.closed.front() {
            let (start, mut last, mut records) = (first.record.at, first.last, 1);
            while last < bound
                && let Some(next) = self.closed.get(records).filter(|next| next.record.at.offset < last)
            {
                (last, records) = (last.max(next.last), records + 1);
            }
            if last >= bound {
                return;
            }
            if records > 1 {
                output.add_overlap(start, last);
            }
            for closed in self.closed.drain(..records) {
                self.closed_bytes -= closed.weight();
                match closed.is_whole || closed.record.is_cut() {
                    true => output.add(closed.record),
                    false => {
                        output.add_cut(closed.record, Failure::of_type("PartialLine", container::PARTIAL))
                    }
                }
            }
        }
    }
}

impl Joiner for Streams {
    fn take(&mut self, line: Line, output: &mut Output) {
        let bytes = line.bytes.clone();
        match container::part(&output.encoding.decode_lossy(&bytes)) {
            Some(part) => self.take_part(line, &part, output),
            None => self.hold(Closed { last: line.at.offset, record: line, is_whole: true }),
        }
        self.release(output);
        while self.closed_bytes > MOST_HELD + output.limit
            && let Some(oldest) = self.open.first().map(|open| open.stream)
        {
            self.close(|open| open.stream == oldest, output);
            self.release(output);
        }
    }

    fn stop_waiting(&mut self, is_end: bool, output: &mut Output) {
        let patience = |open: &Open| if open.is_in_parts { LAST_LINE } else { NEXT_LINE };
        self.close(|open| is_end || open.waiting_since.elapsed() >= patience(open), output);
        self.release(output);
    }

    fn held(&self) -> Option<Mark> {
        let open = self.open.first().and_then(|open| open.lines.start());
        open.into_iter().chain(self.closed.front().map(|closed| closed.record.at)).min_by_key(|at| at.offset)
    }
}
