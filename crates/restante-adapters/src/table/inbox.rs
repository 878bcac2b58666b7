//! A table as an inbox. It is never changed: the ledger keeps how far it has been read.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use restante_core::BrokerKind;
use restante_formats::dialect::row;
use restante_ledger::Ledger;

use super::bookmark::Bookmark;
use super::connection::Connection;
use super::follower::{Follower, Step};
use super::kept;
use super::reader::Mapping;
use super::site::{Site, UNORDERED};
use crate::inbox::{Arrival, Inbox, Polled, Receipt};
use crate::{Error, Mode, Result};

/// Between two looks.
const PAUSE: Duration = Duration::from_millis(500);
const ATTEND_EVERY: Duration = Duration::from_secs(3);

pub(super) struct TableInbox<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    mode: Mode,
    /// Whether this collector reads the table, and when that was decided.
    turn: Option<(bool, Instant)>,
    /// While the table waits for its first row.
    waiting: Option<Box<dyn Connection>>,
    session: Option<Session<'a>>,
    /// What follows the receipt that has just been given.
    then: Option<Polled>,
    has_begun: bool,
}

struct Session<'a> {
    follower: Follower<'a>,
    generation: i32,
    /// The bookmark and the time of the last receipt.
    told: (Bookmark, Option<Timestamp>),
    /// Kafka has never told its id.
    lacks_source: bool,
}

impl<'a> TableInbox<'a> {
    pub(super) fn new(site: &'a Site, ledger: &'a Ledger, mode: Mode) -> Self {
        Self { site, ledger, mode, turn: None, waiting: None, session: None, then: None, has_begun: false }
    }

    /// One collector at a time reads a table. Two would only do the work twice.
    fn has_turn(&mut self) -> Result<bool> {
        if let Some((has_turn, _)) = self.turn.filter(|(_, since)| since.elapsed() < ATTEND_EVERY) {
            return Ok(has_turn);
        }
        let (id, table, leases) = (&self.site.id, &self.site.settings.table, self.ledger.leases());
        if self.turn.is_none() {
            self.ledger.collected().name_cluster(id, &self.site.name)?;
        }
        let has_turn = match &self.mode {
            Mode::UntilEnd => true,
            Mode::StandIn { dead_letter_topics, .. } => {
                dead_letter_topics.contains(table) && leases.attended(id)?.is_empty()
            }
            Mode::Follow | Mode::Serve => leases.attend(id, &[table])?.values().all(|(rank, _)| *rank == 0),
        };
        self.turn = Some((has_turn, Instant::now()));
        Ok(has_turn)
    }

    /// Nothing while the table waits for its first row.
    fn open(&mut self) -> Result<Option<Session<'a>>> {
        let (site, kept) = (self.site, self.site.kept());
        let mut connection = self.waiting.take().map_or_else(|| site.connect(), Ok)?;
        let (layout, positions) =
            (site.layout(&mut *connection)?, self.ledger.collected().positions(&site.id)?);
        let (stored, generation) = (kept.bookmark(&positions), kept.generation(&positions));
        let is_first = !self.has_begun;
        if is_first && !matches!(self.mode, Mode::StandIn { .. }) {
            tracing::info!(
                "collecting {}{}",
                site.shown(),
                if layout.is_none() { ", which has no row yet" } else { "" }
            );
        }
        let Some(layout) = layout else {
            (self.waiting, self.has_begun) = (Some(connection), true);
            return self.note_empty().map(|()| None);
        };
        if is_first && connection.has_unordered(&layout)? {
            tracing::warn!("{} {UNORDERED}", site.shown());
        }
        let source = site.source(stored.as_ref().and_then(|stored| Some(&stored.mappings.last()?.source)));
        let lacks_source = source.kind == BrokerKind::Kafka && source.id.is_none();
        let mapping = Mapping::new(site.settings.fields.clone(), &layout, source);
        let subject = format!("{} by {}", site.shown(), layout.order_column);
        let bookmark = Bookmark::resume(stored, subject, layout.order, mapping.clone());
        let earlier = &bookmark.mappings[..bookmark.mappings.len() - 1];
        let (reader, _) = site.reader(&mut *connection, layout, (&mapping, earlier), generation)?;
        kept.begin(self.ledger, &positions, generation, Some(&bookmark))?;
        self.has_begun = true;
        let told = (bookmark.clone(), None);
        let follower = Follower::new(self.ledger, connection, reader, bookmark, site.settings.late);
        Ok(Some(Session { follower, generation, told, lacks_source }))
    }

    /// Whatever row comes now is new, even if it has the id and the record of an earlier one.
    fn note_empty(&self) -> Result<()> {
        let (kept, positions) = (self.site.kept(), self.ledger.collected().positions(&self.site.id)?);
        let mut bookmark = kept.bookmark(&positions).filter(|bookmark| !bookmark.is_blank());
        bookmark.iter_mut().for_each(Bookmark::start_over);
        let generation = kept.generation(&positions).wrapping_add(bookmark.is_some().into()) & i32::MAX;
        kept.begin(self.ledger, &positions, generation, bookmark.as_ref())
    }

    fn rest(&self) -> Polled {
        if self.mode == Mode::UntilEnd { Polled::Finished } else { Polled::Idle(PAUSE) }
    }

    fn read(&mut self) -> Result<Polled> {
        if let Some(then) = self.then.take() {
            return Ok(then);
        }
        if !self.has_turn()? {
            (self.session, self.waiting, self.has_begun) = (None, None, true);
            return Ok(Polled::Idle(PAUSE));
        }
        let kept = self.site.kept();
        let knows_source = self.site.origin.as_ref().is_some_and(|kafka| kafka.is_connected());
        let is_current =
            |session: &Session<'_>| !(session.lacks_source && knows_source) || session.follower.is_busy();
        let mut session = match self.session.take().filter(is_current) {
            Some(session) => session,
            None => {
                let began = self.ledger.collected().now()?;
                let Some(session) = self.open()? else {
                    let generation = kept.generation(&self.ledger.collected().positions(&self.site.id)?);
                    self.then = Some(self.rest());
                    let advances = vec![kept.advance(generation, Some(began))];
                    return Ok(Polled::Letters(Vec::new(), Receipt { advances, ids: Vec::new() }));
                };
                session
            }
        };
        let (step, Session { follower, generation, told, .. }) = (session.follower.step()?, &mut session);
        let mut receipt =
            Receipt { advances: vec![kept.advance(*generation, follower.complete_at)], ids: Vec::new() };
        let polled = match step {
            Step::Emptied => return self.note_empty().map(|()| Polled::Idle(Duration::ZERO)),
            Step::Letters(letters) => {
                let arrivals =
                    letters.into_iter().map(|letter| -> Arrival { Box::new(|| row::finish(letter)) });
                Polled::Letters(arrivals.collect(), receipt)
            }
            Step::Done => {
                let then = if follower.is_busy() { Polled::Idle(Duration::ZERO) } else { self.rest() };
                if (&told.0, told.1) == (&follower.bookmark, follower.complete_at) {
                    then
                } else {
                    receipt.ids.extend((told.0 != follower.bookmark).then(|| kept::text(&follower.bookmark)));
                    (*told, self.then) = ((follower.bookmark.clone(), follower.complete_at), Some(then));
                    Polled::Letters(Vec::new(), receipt)
                }
            }
        };
        self.session = Some(session);
        Ok(polled)
    }
}

impl Inbox for TableInbox<'_> {
    fn poll(&mut self) -> Result<Polled> {
        let waits = self.mode != Mode::UntilEnd && (self.mode != Mode::Follow || self.has_begun);
        let is_lasting = waits && self.has_begun;
        let name = &self.site.name;
        let of_table = |reason: String| format!("inbox {name}: {reason}");
        match self.read() {
            Err(Error::Ledger(restante_ledger::Error::PositionMoved(_))) => Ok(Polled::Idle(Duration::ZERO)),
            Err(Error::Remote(reason)) if !waits => Err(Error::Failed(of_table(reason))),
            // A table that was there may be dropped and made again.
            Err(Error::Failed(reason)) if is_lasting => Err(Error::Remote(of_table(reason))),
            Err(Error::Failed(reason)) => Err(Error::Failed(of_table(reason))),
            polled => polled,
        }
    }

    fn ack(&mut self, receipt: &Receipt) -> Result<()> {
        receipt.ids.last().map_or(Ok(()), |bookmark| self.site.kept().store(self.ledger, bookmark.clone()))
    }

    fn rewind(&mut self) {
        (self.session, self.then) = (None, None);
    }
}
