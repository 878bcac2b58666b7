//! The search mirror: the ledger's outbox, drained into Elasticsearch or OpenSearch.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use restante_adapters::{Indices, Write};
use restante_ledger::{Action, Change, Changes};

use super::document;
use super::settings::Mirror;
use crate::stop::Trouble;
use crate::{Error, Office, Result, Stop};

/// How often the template is put and old indices are dropped.
const UPKEEP: Duration = Duration::from_secs(60);

struct Mirroring<'a> {
    office: &'a Office,
    settings: &'a Mirror,
    indices: Indices,
}

fn day(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

impl Office {
    fn mirroring(&self) -> Result<Mirroring<'_>> {
        let missing = || Error::Usage("no search mirror is configured; add a [mirror] table".into());
        let settings = self.settings.storage.mirror.as_ref().ok_or_else(missing)?;
        Ok(Mirroring { office: self, settings, indices: settings.indices()? })
    }

    pub(crate) fn keep_mirror(&self, stop: &Stop) {
        let mut trouble = Trouble::default();
        while let Err(error) = self.mirroring().and_then(|mirror| mirror.follow(&mut trouble, stop)) {
            trouble.report(format_args!("the mirror is behind, and will catch up: {error}"));
            if stop.wait(Duration::from_secs(2)) {
                return;
            }
        }
    }

    /// Erases deleted letters from the mirror now, ahead of what else it has to hear.
    pub(super) fn mirror_deletions(&self) -> Result<()> {
        if self.ledger.mirror().backlog()?.is_none() {
            return Ok(());
        }
        let mirror = self.mirroring()?;
        mirror.prepare()?;
        mirror.drain(true, &Stop::default()).map(drop)
    }

    /// Drops the mirror's indices, and has `serve` send every letter again.
    pub fn rebuild_mirror(&self, actor: &str) -> Result<()> {
        let mirroring = self.mirroring()?;
        // From here on, `serve` finishes what a crash leaves undone.
        self.ledger.mirror().begin_dropping()?;
        self.ledger.audit().record(&Action::new(actor, "rebuild", "mirror"), None)?;
        mirroring.start_afresh()
    }

    /// How many indices the mirror has.
    pub(crate) fn mirror_days(&self) -> Result<usize> {
        Ok(self.mirroring()?.indices.days().map_err(Error::Remote)?.len())
    }
}

impl Mirroring<'_> {
    fn start_afresh(&self) -> Result<()> {
        self.drop_days(|_| true)?;
        Ok(self.office.ledger.mirror().start(true)?)
    }

    fn follow(&self, trouble: &mut Trouble, stop: &Stop) -> Result<()> {
        let (ledger, mut prepared) = (&self.office.ledger, None::<Instant>);
        while !stop.is_set() {
            if prepared.is_none_or(|at| at.elapsed() >= UPKEEP) {
                ledger.mirror().start(false)?;
                if ledger.mirror().is_dropping()? {
                    self.start_afresh()?;
                }
                self.prepare()?;
                let first = self.first_day();
                self.drop_days(|day| day < first)?;
                prepared = Some(Instant::now());
            }
            let was_busy = self.drain(false, stop)?;
            trouble.end("the mirror follows again");
            if !ledger.mirror().queue_older()? && !was_busy {
                stop.wait(Duration::from_millis(500));
            }
        }
        Ok(())
    }

    fn prepare(&self) -> Result<()> {
        self.indices.put_template(&document::fields()).map_err(Error::Remote)
    }

    fn first_day(&self) -> Date {
        let since = self.settings.keep.0.and_then(|keep| Timestamp::now().checked_sub(keep).ok());
        since.map_or(Date::MIN, day)
    }

    fn drop_days(&self, is_dropped: impl Fn(Date) -> bool) -> Result<()> {
        let mut days = self.indices.days().map_err(Error::Remote)?.into_iter().filter(|day| is_dropped(*day));
        days.try_for_each(|day| self.indices.drop_day(day)).map_err(Error::Remote)
    }

    /// Goes through the outbox once. A refused change stays there, and holds up no other. Returns whether there were any.
    fn drain(&self, only_deleted: bool, stop: &Stop) -> Result<bool> {
        let (mut last, mut refusal) = (None, None);
        while !stop.is_set() {
            let mut changes = self.office.ledger.mirror().changes(last.as_ref(), only_deleted)?;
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
                self.office.settings.masks.letter(&mut letter);
                document::of(&letter)
            });
            Some(Write { day, id: id.to_string(), document })
        };
        let writes = Vec::from_iter(changes.changes.iter_mut().map(write));
        // The snapshot's time keeps a writer that has lost its duty from undoing its successor's work.
        let answers = self.indices.write(&Vec::from_iter(writes.iter().flatten()), changes.read_at);
        let mut answers = answers.map_err(Error::Remote)?.into_iter();
        let refusals =
            Vec::from_iter(writes.iter().map(|write| write.as_ref().and_then(|_| answers.next()?.err())));
        // A crash before this line has the same documents written again.
        self.office.ledger.mirror().mirrored(changes, |index| refusals[index].is_none())?;
        Ok(refusals.into_iter().flatten().next())
    }
}
