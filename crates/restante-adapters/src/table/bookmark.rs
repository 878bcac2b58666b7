//! How far a table has been read.
//!
//! Transactions commit out of order, so one position is not enough. Behind the newest row lie *spans* of the order, each
//! with a digest of the keys that it had when it was read. One whose keys have changed is read again. A span is *settled*,
//! and dropped, once it has been seen unchanged `late` after it was read.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use restante_core::LetterId;
use serde::{Deserialize, Serialize};

use super::order::{Mark, Order};
use super::reader::Mapping;

/// So many of the newest rows never settle. One row with a wild id or time must not take the position with it.
pub(super) const WATCHED_ROWS: usize = 100;
/// Spans are joined up to so many rows, which one late row has read again.
const SMALL_SPAN: u64 = 200;
/// Past so many spans, the older ones are joined further.
const MOST_SPANS: usize = 256;
const NEWEST_SPANS: usize = 32;
/// More than a quiet table's spans hold.
const RECENT_IDS: usize = 512;
const MOST_MAPPINGS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// The table and the column that the marks are of.
    subject: String,
    order: Order,
    /// The rows before it are settled.
    floor: Mark,
    spans: Vec<Span>,
    /// Of the rows that were read last. A quiet table can outlast the ledger's memory of its letters.
    recent: VecDeque<u64>,
    /// The oldest first.
    pub(super) mappings: Vec<Mapping>,
}

/// It begins where the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Span {
    end: Mark,
    /// Nothing while it is to be read.
    keys: Option<Keys>,
    /// When it last gave a letter.
    read_at: Timestamp,
}

/// Of some rows, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Keys {
    rows: u64,
    digest: u64,
}

impl Keys {
    pub(super) fn add(&mut self, digest: u64) {
        *self = self.and(Self { rows: 1, digest });
    }

    fn and(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, digest: self.digest.wrapping_add(other.digest) }
    }
}

fn short(id: &LetterId) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes())
}

impl Bookmark {
    /// Goes on from the stored one, as far as that is of the same table and column.
    pub(super) fn resume(stored: Option<Self>, subject: String, order: Order, mapping: Mapping) -> Self {
        let (floor, (spans, recent, mappings)) = (order.all().start, Default::default());
        let mut bookmark = match stored {
            Some(stored) if (&stored.subject, stored.order) == (&subject, order) => stored,
            Some(stored) => Self { subject, order, floor, spans, ..stored },
            None => Self { subject, order, floor, spans, recent, mappings },
        };
        bookmark.mappings.retain(|earlier| *earlier != mapping);
        bookmark.mappings.push(mapping);
        bookmark.mappings.drain(..bookmark.mappings.len().saturating_sub(MOST_MAPPINGS));
        bookmark
    }

    /// From the first row that is not settled, to past the last that has been seen.
    pub(super) fn window(&self) -> Range<Mark> {
        self.floor..self.spans.last().map_or(self.floor, |span| span.end)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.window().end == self.order.all().start
    }

    pub(super) fn start_over(&mut self) {
        (self.floor, self.spans) = (self.order.all().start, Vec::new());
    }

    fn index(&self, mark: Mark) -> usize {
        self.spans.partition_point(|span| span.end <= mark)
    }

    fn range(&self, index: usize) -> Range<Mark> {
        index.checked_sub(1).map_or(self.floor, |before| self.spans[before].end)..self.spans[index].end
    }

    /// The first span that is to be read.
    pub(super) fn unread(&self) -> Option<Range<Mark>> {
        self.spans.iter().position(|span| span.keys.is_none()).map(|index| self.range(index))
    }

    /// Rows have been seen up to `end`.
    pub(super) fn extend(&mut self, end: Mark, now: Timestamp) {
        if end > self.window().end {
            self.spans.push(Span { end, keys: None, read_at: now });
        }
    }

    /// Has the span of this mark read again, and returns where it begins. Nothing if the mark is settled.
    pub(super) fn doubt(&mut self, mark: Mark) -> Option<Mark> {
        let index = Some(self.index(mark)).filter(|_| self.window().contains(&mark))?;
        self.spans[index].keys = None;
        Some(self.range(index).start)
    }

    /// The beginning of an unread span has been read. `news_at` is the time, if that gave a letter.
    pub(super) fn note_read(&mut self, range: &Range<Mark>, keys: Keys, news_at: Option<Timestamp>) {
        let index = self.index(range.start);
        let whole = self.spans[index];
        let read = Span { end: range.end, keys: Some(keys), read_at: news_at.unwrap_or(whole.read_at) };
        self.spans.splice(index..=index, [read].into_iter().chain((range.end < whole.end).then_some(whole)));
    }

    /// To be filled by [`tally`](Self::tally), and then [compared](Self::compare).
    pub(super) fn no_keys(&self) -> Vec<Keys> {
        vec![Keys::default(); self.spans.len()]
    }

    pub(super) fn tally(&self, keys: &mut [Keys], mark: Mark, digest: u64) {
        keys.get_mut(self.index(mark)).into_iter().for_each(|keys| keys.add(digest));
    }

    /// With the keys that a query found which `began` then.
    pub(super) fn compare(&mut self, found: &[Keys], began: Timestamp, late: Duration) {
        for (span, found) in self.spans.iter_mut().zip(found) {
            span.keys = span.keys.filter(|keys| keys == found);
        }
        let Ok(due) = began.checked_sub(late) else { return };
        let mut behind: u64 = found.iter().map(|keys| keys.rows).sum();
        let is_settled = |span: &&Span| {
            let Some(keys) = span.keys else { return false };
            behind -= keys.rows;
            // A writer whose clock is ahead must not hide the rows of the others.
            let is_past = self.order.time(span.end - 1).is_none_or(|time| time <= due);
            span.read_at <= due && is_past && behind >= WATCHED_ROWS as u64
        };
        let settled = self.spans.iter().take_while(is_settled).count();
        self.floor = self.spans.drain(..settled).next_back().map_or(self.floor, |span| span.end);
    }

    /// Keeps the bookmark small. A joined span settles with its later part.
    pub(super) fn tidy(&mut self) {
        self.join(self.spans.len(), SMALL_SPAN);
        for most_rows in (1..40).map(|doublings| SMALL_SPAN << doublings) {
            if self.spans.len() > MOST_SPANS {
                self.join(self.spans.len() - NEWEST_SPANS, most_rows);
            }
        }
    }

    fn join(&mut self, first: usize, most_rows: u64) {
        let rest = self.spans.split_off(first);
        self.spans.dedup_by(|later, earlier| {
            let keys =
                earlier.keys.zip(later.keys).map(|(a, b)| a.and(b)).filter(|keys| keys.rows <= most_rows);
            if keys.is_some() {
                *earlier = Span { end: later.end, keys, read_at: earlier.read_at.max(later.read_at) };
            }
            keys.is_some()
        });
        self.spans.extend(rest);
    }

    pub(super) fn remembers(&self, id: &LetterId) -> bool {
        self.recent.contains(&short(id))
    }

    pub(super) fn remember(&mut self, id: &LetterId) {
        self.recent.push_back(short(id));
        if self.recent.len() > RECENT_IDS {
            self.recent.pop_front();
        }
    }
}
