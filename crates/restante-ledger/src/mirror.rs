//! The search mirror's side of the outbox.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use restante_core::{Letter, LetterId};
use restante_sql::{Sql, sql};

use crate::columns::{Id, PAGE_BYTES, Time};
use crate::detail::Extent;
use crate::outbox::{note, unqueued};
use crate::rows::Stored;
use crate::{Result, Shared};

const BATCH: usize = 2000;
const QUEUED_AT_ONCE: i64 = 10_000;

/// A letter as it is now; one that has been deleted is only its id.
pub struct Change {
    seq: i64,
    pub id: LetterId,
    /// Its failure's time, or its arrival's if that is earlier. It never changes.
    pub at: Timestamp,
    pub letter: Option<Letter>,
}

/// The first of the outbox, in one snapshot.
pub struct Changes {
    version: i64,
    /// The snapshot's time, which also rises when the ledger is restored from a backup.
    pub read_at: i64,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy)]
pub struct Mirror<'a>(pub(crate) &'a Shared);

impl Mirror<'_> {
    /// From now on changes are noted, and the letters there are will follow. `afresh` does so even if they once did.
    /// Documents that were made under other masks are to be dropped.
    pub fn start(&self, afresh: bool) -> Result<()> {
        self.0.database.write(|tx| {
            let (masks, before) =
                (self.0.masks_digest(), tx.optional::<Option<i64>>(&sql!("SELECT masks FROM mirror"))?);
            if afresh || before != Some(masks) {
                tx.execute(&sql!("DELETE FROM mirror"))?;
                let drops = !afresh && before.is_some();
                tx.execute(&sql!(
                    "INSERT INTO mirror SELECT letters, ?, CAST(? AS BIGINT) FROM ledger",
                    drops,
                    masks
                ))?;
            }
            Ok(())
        })
    }

    /// Notes that the indices are about to be dropped. Starting afresh takes the note away.
    pub fn begin_dropping(&self) -> Result<()> {
        self.start(true)?;
        Ok(self.0.database.write(|tx| tx.execute(&sql!("UPDATE mirror SET dropping = 1")).map(drop))?)
    }

    pub fn is_dropping(&self) -> Result<bool> {
        Ok(self.0.database.read(|tx| tx.optional(&sql!("SELECT dropping FROM mirror")))?.unwrap_or(false))
    }

    pub fn stop(&self) -> Result<()> {
        self.0.database.write(|tx| {
            tx.execute(&sql!("DELETE FROM mirror"))?;
            tx.execute(&sql!("DELETE FROM outbox"))?;
            Ok(())
        })
    }

    /// At most how many letters the mirror lacks; nothing if there is none.
    pub fn backlog(&self) -> Result<Option<u64>> {
        Ok(self.0.database.read(|tx| {
            tx.optional(&sql!("SELECT unqueued + dropping + (SELECT COUNT(*) FROM outbox) FROM mirror"))
        })?)
    }

    /// Puts the newest of the letters that are older than the mirror in the outbox. Returns whether there were any.
    pub fn queue_older(&self) -> Result<bool> {
        if self.0.database.read(unqueued)?.unwrap_or_default() == 0 {
            return Ok(false);
        }
        self.0.database.write(|tx| {
            let last = unqueued(tx)?.unwrap_or_default();
            let before = sql!(
                "SELECT seq FROM letters WHERE seq <= ? ORDER BY seq DESC LIMIT 1 OFFSET ?",
                last,
                QUEUED_AT_ONCE
            );
            let before: i64 = tx.optional(&before)?.unwrap_or_default();
            note(tx, &sql!("seq > ? AND seq <= ?", before, last))?;
            tx.execute(&sql!("UPDATE mirror SET unqueued = ?", before))?;
            Ok(true)
        })
    }

    /// The changes that follow those of `after`.
    pub fn changes(&self, after: Option<&Changes>, only_deleted: bool) -> Result<Changes> {
        let after = after.and_then(|earlier| earlier.changes.last()).map_or(0, |last| last.seq);
        self.0.database.read(|tx| {
            let (version, read_at) = (tx.one(&sql!("SELECT version FROM ledger"))?, tx.now()?);
            let size = sql!("(SELECT l.size FROM letters l WHERE l.seq = o.seq)");
            let which = if only_deleted { sql!("? IS NULL", &size) } else { sql!("TRUE") };
            let mut rows: Vec<(i64, Id, Time, Option<usize>)> = tx.all(&sql!(
                "SELECT o.seq, o.id, o.at, ? FROM outbox o WHERE o.seq > ? AND ? ORDER BY o.seq LIMIT ?",
                size,
                after,
                which,
                BATCH
            ))?;
            let mut bytes = 0;
            rows.retain(|row| {
                let has_room = bytes < PAGE_BYTES;
                bytes += row.3.unwrap_or_default();
                has_room
            });
            // A deleted letter that has been imported again must not be deleted from the mirror afterwards.
            let deleted = Sql::list(rows.iter().filter(|row| row.3.is_none()).map(|row| Id(row.1.0)));
            let again: Vec<(Id, i64)> =
                tx.all(&sql!("SELECT id, seq FROM letters WHERE id IN ?", deleted))?;
            let seqs: HashSet<_> =
                rows.iter().map(|row| row.0).chain(again.iter().map(|row| row.1)).collect();
            let letters =
                self.0.rows(tx, &Vec::from_iter(seqs), Extent::Whole)?.into_iter().map(Stored::labelled);
            let letters: HashMap<_, _> = letters.map(|letter| (letter.id, letter)).collect();
            let change =
                |(seq, Id(id), Time(at), _)| Change { seq, id, at, letter: letters.get(&Some(id)).cloned() };
            Ok(Changes { version, read_at, changes: rows.into_iter().map(change).collect() })
        })
    }

    /// Takes the changes that `is_done` by their index out of the outbox, unless their letters have changed again.
    pub fn mirrored(&self, changes: &Changes, is_done: impl Fn(usize) -> bool) -> Result<()> {
        let done = changes
            .changes
            .iter()
            .enumerate()
            .filter(|(index, _)| is_done(*index))
            .map(|(_, change)| change.seq);
        let forget =
            sql!("DELETE FROM outbox WHERE seq IN ? AND version <= ?", Sql::list(done), changes.version);
        Ok(self.0.database.write_shared(|tx| tx.beside_others(|tx| tx.execute(&forget)).map(drop))?)
    }
}
