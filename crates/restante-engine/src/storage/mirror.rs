//! The search mirror: the ledger's outbox, drained into Elasticsearch or OpenSearch.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use restante_adapters::{Indices, Write};
use restante_core::fail_point::fail_point;
use restante_formats::mask::Masks;
use restante_ledger::{Action, Change, Changes, Ledger};

use super::{document, settings};
use crate::supervisor::{Next, Service};
use crate::{Error, Result, Stop};

/// How often the template is put and old indices are dropped.
const UPKEEP: Duration = Duration::from_secs(60);

pub struct Mirror<'a> {
    ledger: &'a Ledger,
    masks: &'a Masks,
    settings: Option<&'a settings::Mirror>,
    indices: OnceCell<Indices>,
    kept_up: Option<Instant>,
}

impl<'a> Service<'a> for Mirror<'a> {
    fn step(&mut self, stop: &Stop) -> Result<Next<'a>> {
        let (outbox, now) = (self.ledger.mirror(), self.ledger.clock().instant());
        // Taken, so that it is done again after an error: the cluster may have come back empty.
        let kept_up = self.kept_up.take().filter(|at| now < *at + UPKEEP);
        if kept_up.is_none() {
            outbox.start(false)?;
            if outbox.is_dropping()? {
                self.start_afresh()?;
            }
            self.prepare()?;
            let first = self.first_day();
            self.drop_days(|day| day < first)?;
        }
        let was_busy = self.drain(false, stop)?;
        let has_more = outbox.queue_older()? || was_busy;
        self.kept_up = kept_up.or(Some(now));
        Ok(if has_more { Next::NOW } else { Next::After(Duration::from_millis(500)) })
    }
}

fn day(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

impl<'a> Mirror<'a> {
    pub(crate) fn new(ledger: &'a Ledger, masks: &'a Masks, settings: Option<&'a settings::Mirror>) -> Self {
        Self { ledger, masks, settings, indices: OnceCell::new(), kept_up: None }
    }

    fn indices(&self) -> Result<&Indices> {
        if let Some(indices) = self.indices.get() {
            return Ok(indices);
        }
        let missing = || Error::Usage("no search mirror is configured; add a [mirror] table".into());
        let indices = self.settings.ok_or_else(missing)?.indices()?;
        Ok(self.indices.get_or_init(|| indices))
    }

    /// Erases deleted letters from the mirror now, ahead of what else it has to hear.
    pub(super) fn send_deletions(&self) -> Result<()> {
        if self.ledger.mirror().backlog()?.is_none() {
            return Ok(());
        }
        self.prepare()?;
        self.drain(true, &Stop::default()).map(drop)
    }

    /// Drops the mirror's indices, and has `serve` send every letter again.
    pub fn rebuild(&self, actor: &str) -> Result<()> {
        self.indices()?;
        // From here on, `serve` finishes what a crash leaves undone.
        self.ledger.mirror().begin_dropping()?;
        self.ledger.audit().record(&Action::new(actor, "rebuild", "mirror"), None)?;
        self.start_afresh()
    }

    /// How many indices the mirror has.
    pub(crate) fn days(&self) -> Result<usize> {
        Ok(self.indices()?.days().map_err(Error::Remote)?.len())
    }

    fn start_afresh(&self) -> Result<()> {
        self.drop_days(|_| true)?;
        Ok(self.ledger.mirror().start(true)?)
    }

    fn prepare(&self) -> Result<()> {
        self.indices()?.put_template(&document::fields()).map_err(Error::Remote)
    }

    fn first_day(&self) -> Date {
        let since = self
            .settings
            .and_then(|settings| settings.keep.0)
            .and_then(|keep| self.ledger.clock().now().checked_sub(keep).ok());
        since.map_or(Date::MIN, day)
    }

    fn drop_days(&self, is_dropped: impl Fn(Date) -> bool) -> Result<()> {
        let mut days =
            self.indices()?.days().map_err(Error::Remote)?.into_iter().filter(|day| is_dropped(*day));
        days.try_for_each(|day| self.indices()?.drop_day(day).map_err(Error::Remote))
    }

    /// Goes through the outbox once. A refused change stays there, and holds up no other. Returns whether there were any.
    fn drain(&self, only_deleted: bool, stop: &Stop) -> Result<bool> {
        let (mut last, mut refusal) = (None, None);
        while !stop.is_set() {
            let mut changes = self.ledger.mirror().changes(last.as_ref(), only_deleted)?;
            if changes.changes.is_empty() {
                break;
            }
            refusal = self.send(&mut changes)?.or(refusal);
            last = Some(changes);
        }
        refusal.map_or(Ok(last.is_some()), |reason| {
            Err(Error::Remote(format!("a document was refused: {reason}")))
        })
    }

    /// Returns why a change was refused, if one was.
    fn send(&self, changes: &mut Changes) -> Result<Option<String>> {
        let first = self.first_day();
        let write = |Change { id, at, letter, .. }: &mut Change| {
            let day = Some(day(*at)).filter(|day| *day >= first)?;
            let document = letter.take().map(|mut letter| {
                self.masks.letter(&mut letter);
                document::of(&letter)
            });
            Some(Write { day, id: id.to_string(), document })
        };
        let writes = Vec::from_iter(changes.changes.iter_mut().map(write));
        // The snapshot's time keeps a writer that has lost its lease from undoing its successor's work.
        let answers = self.indices()?.write(&Vec::from_iter(writes.iter().flatten()), changes.read_at);
        let mut answers = answers.map_err(Error::Remote)?.into_iter();
        let refusals =
            Vec::from_iter(writes.iter().map(|write| write.as_ref().and_then(|_| answers.next()?.err())));
        fail_point("mirror.written");
        self.ledger.mirror().mirrored(changes, |index| refusals[index].is_none())?;
        Ok(refusals.into_iter().flatten().next())
    }
}
