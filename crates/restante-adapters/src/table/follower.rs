//! Finds the rows of a table that are no letters yet.
//!
//! A look is one query: for the newest row, or for the keys of the rows that are not settled. If that shows a change,
//! a round reads the spans that the [`Bookmark`] names, and passes over the rows that the ledger knows.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use restante_core::Letter;
use restante_ledger::Ledger;

use super::bookmark::{Bookmark, WATCHED_ROWS};
use super::connection::{Connection, Row, Scan, Take};
use super::order::Mark;
use super::page::Page;
use super::reader::{Read, Reader, Twins};
use crate::{Error, Result};

/// Not counting ties with the last.
const PAGE_ROWS: usize = 5000;
/// Enough to tell that a page is not the last.
const AHEAD: usize = PAGE_ROWS + 2 * WATCHED_ROWS;
/// The bookmark is stored after each round.
const MOST_PAGES: usize = 20;
/// Keys are compared at most this often, and for at most this share of the time.
const COMPARE_EVERY: Duration = Duration::from_secs(1);
const COMPARE_SHARE: u32 = 20;

pub(super) enum Step {
    Letters(Vec<Letter>),
    /// A look or a round is over. What it gave must be stored before the next step.
    Done,
    /// The table has no row, and had some.
    Emptied,
}

pub(super) struct Follower<'a> {
    ledger: &'a Ledger,
    /// A page has it while that is read.
    connection: Option<Box<dyn Connection>>,
    reader: Arc<Reader>,
    late: Duration,
    pub(super) bookmark: Bookmark,
    /// Every row that was committed by then has been given.
    pub(super) complete_at: Option<Timestamp>,
    /// When the last comparison of keys began, and whether the newest row has been looked at since.
    compared: Option<(Timestamp, bool)>,
    next_comparison: Instant,
    round: Option<Round>,
}

#[derive(Default)]
struct Round {
    read: Vec<Range<Mark>>,
    page: Option<Page>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        ledger: &'a Ledger,
        connection: Box<dyn Connection>,
        reader: Reader,
        bookmark: Bookmark,
        late: Duration,
    ) -> Self {
        let (connection, reader, next_comparison) =
            (Some(connection), Arc::new(reader), ledger.clock().instant());
        Self {
            ledger,
            connection,
            reader,
            late,
            bookmark,
            complete_at: None,
            compared: None,
            next_comparison,
            round: None,
        }
    }

    /// Whether the next step has work that is known of.
    pub(super) fn is_busy(&self) -> bool {
        self.complete_at.is_none() || self.bookmark.unread().is_some()
    }

    /// After an error it is dropped.
    pub(super) fn step(&mut self) -> Result<Step> {
        let mut round = match self.round.take() {
            Some(round) => round,
            None if self.look()? => return Ok(Step::Emptied),
            None => Round::default(),
        };
        while let Some(mut page) =
            round.page.take().map_or_else(|| self.next_page(&round.read), |page| Ok(Some(page)))?
        {
            if let Some(rows) = page.next() {
                let letters = self.news(rows)?;
                page.has_news |= !letters.is_empty();
                self.round = Some(Round { page: Some(page), ..round });
                return Ok(Step::Letters(letters));
            }
            let (range, news_at) = (page.range.clone(), page.has_news.then(|| self.now()).transpose()?);
            let (connection, keys) = page.finish()?;
            self.connection = Some(connection);
            self.bookmark.note_read(&range, keys, news_at);
            round.read.push(range);
        }
        // The table may have been emptied and filled since the look.
        for run in round.read.chunk_by(|a, b| a.end == b.start) {
            self.verify(run[0].start)?;
        }
        self.bookmark.tidy();
        if let (Some((began, true)), None) = (self.compared, self.bookmark.unread()) {
            self.complete_at = Some(began);
        }
        Ok(Step::Done)
    }

    fn now(&self) -> Result<Timestamp> {
        Ok(self.ledger.collected().now()?)
    }

    /// Marks what is to be read. Returns whether the table has been emptied.
    fn look(&mut self) -> Result<bool> {
        let (window, is_behind) = (self.bookmark.window(), self.bookmark.unread().is_some());
        let is_due = self.compared.is_none_or(|(_, has_looked)| has_looked && self.complete_at.is_some());
        if is_due && !is_behind && self.ledger.clock().instant() >= self.next_comparison {
            self.compare(&window)?;
            if !window.is_empty() && self.bookmark.unread().is_none() {
                return Ok(false);
            }
        }
        let has_looked =
            self.compared.as_mut().is_some_and(|(_, has_looked)| std::mem::replace(has_looked, true));
        // Else a table that is written faster than it is read would never be read to an end.
        if self.bookmark.unread().is_some() && (has_looked || self.compared.is_none()) {
            return self.verify(window.end).map(|()| false);
        }
        let Some(newest) = self.last_before(self.reader.layout.order.all().end)? else {
            return Ok(!self.bookmark.is_blank());
        };
        if newest.mark >= window.end || self.bookmark.unread().is_some() || !self.is_old(&newest)? {
            self.verify(window.end)?;
            self.bookmark.extend(newest.mark + 1, self.now()?);
        }
        Ok(false)
    }

    fn compare(&mut self, window: &Range<Mark>) -> Result<()> {
        let (began, timer) = (self.now()?, Instant::now());
        let (reader, bookmark, mut keys) = (&*self.reader, &self.bookmark, self.bookmark.no_keys());
        let scan = Scan { columns: reader.watched(), range: window.clone(), take: Take::All };
        scan_on(&mut self.connection, reader, &scan, |row| {
            bookmark.tally(&mut keys, row.mark, reader.digest(&row))
        })?;
        self.bookmark.compare(&keys, began, self.late);
        self.compared = Some((began, false));
        self.next_comparison =
            self.ledger.clock().instant() + COMPARE_EVERY.max(timer.elapsed() * COMPARE_SHARE);
        Ok(())
    }

    /// Goes back from `end` to a row that has been read. Any other has the id of one that is gone, or came late.
    fn verify(&mut self, mut end: Mark) -> Result<()> {
        while let Some(row) = self.last_before(end)? {
            if self.is_old(&row)? {
                break;
            }
            let Some(start) = self.bookmark.doubt(row.mark) else {
                let end = self.bookmark.window().end;
                self.bookmark.start_over();
                self.bookmark.extend(end, self.now()?);
                break;
            };
            end = start;
        }
        Ok(())
    }

    fn last_before(&mut self, end: Mark) -> Result<Option<Row>> {
        let (range, mut last) = (self.reader.layout.order.all().start..end, None);
        let scan = Scan { columns: &self.reader.columns, range, take: Take::Last };
        scan_on(&mut self.connection, &self.reader, &scan, |row| last = Some(row))?;
        Ok(last)
    }

    fn is_old(&self, row: &Row) -> Result<bool> {
        if self.bookmark.is_blank() {
            return Ok(false);
        }
        let ids = self.reader.read(row, &mut Twins::new()).ids;
        Ok(ids.iter().any(|id| self.bookmark.remembers(id))
            || !self.ledger.collected().known(&ids)?.is_empty())
    }

    fn next_page(&mut self, read: &[Range<Mark>]) -> Result<Option<Page>> {
        let Some(mut range) = self.bookmark.unread().filter(|_| read.len() < MOST_PAGES) else {
            return Ok(None);
        };
        let (scan, mut marks) =
            (Scan { columns: &[], range: range.clone(), take: Take::First(AHEAD) }, Vec::new());
        scan_on(&mut self.connection, &self.reader, &scan, |row| marks.push(row.mark))?;
        // The newest rows stay watched for good, so they get a small span of their own.
        let last = match marks.len() {
            AHEAD => marks.get(PAGE_ROWS - 1),
            rows if rows > 2 * WATCHED_ROWS && range.end == self.bookmark.window().end => {
                marks.get(rows - WATCHED_ROWS - 1)
            }
            _ => None,
        };
        range.end = last.map_or(range.end, |last| last + 1).clamp(range.start + 1, range.end);
        let connection = self.connection.take().ok_or_else(lost)?;
        Page::start(connection, Arc::clone(&self.reader), range).map(Some)
    }

    /// The letters that are neither in the ledger nor on their way there.
    fn news(&mut self, rows: Vec<Read>) -> Result<Vec<Letter>> {
        let known =
            self.ledger.collected().known(&Vec::from_iter(rows.iter().flat_map(|row| &row.ids).copied()))?;
        let is_new = |row: &Read| !row.ids.iter().any(|id| known.contains(id) || self.bookmark.remembers(id));
        let new = Vec::from_iter(rows.into_iter().filter(is_new));
        new.iter().for_each(|row| self.bookmark.remember(&row.ids[0]));
        Ok(new.into_iter().map(|row| row.letter).collect())
    }
}

fn lost() -> Error {
    Error::Remote("the connection is lost".into())
}

fn scan_on(
    connection: &mut Option<Box<dyn Connection>>,
    reader: &Reader,
    scan: &Scan<'_>,
    mut visit: impl FnMut(Row),
) -> Result<()> {
    if scan.range.is_empty() {
        return Ok(());
    }
    connection.as_mut().ok_or_else(lost)?.scan(&reader.layout, scan, &mut |row| {
        visit(row);
        true
    })
}
