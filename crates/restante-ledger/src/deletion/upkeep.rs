//! Freeing what deleted letters leave behind, and backups.

use std::collections::BTreeSet;

use restante_sql::{Sql, sql};

use crate::columns::EVER;
use crate::{Deletions, Result, contents};

const AT_ONCE: usize = 10_000;

impl Deletions<'_> {
    /// Forgets the deleted letters that have been remembered long enough.
    pub fn forget_deleted(&self) -> Result<()> {
        let mut after = Vec::new();
        loop {
            // The long search is a read, so that collecting goes on.
            let due: Vec<Vec<u8>> = self.0.database.read(|tx| {
                let now = tx.now()?;
                tx.all(&sql!(
                    "SELECT id FROM deleted WHERE id > ? AND until <= ? ORDER BY id LIMIT ?",
                    &after[..],
                    now,
                    AT_ONCE
                ))
            })?;
            let Some(last) = due.last().cloned() else { return Ok(()) };
            self.0.database.write(|tx| {
                let now = tx.now()?;
                tx.execute(&sql!("DELETE FROM deleted WHERE id IN ? AND until <= ?", Sql::list(due), now))
            })?;
            after = last;
        }
    }

    /// Deletes the causes, dictionaries and sent positions that no letter has any more. A muted cause stays.
    pub fn tidy(&self) -> Result<()> {
        let (last, version): (i64, i64) =
            self.0.database.read_settled(|tx| tx.one(&sql!("SELECT letters, version FROM ledger")))?;
        let unused = self.0.database.read(|tx| -> Result<_> {
            let mut ids = BTreeSet::from_iter(tx.all(&sql!("SELECT id FROM dictionaries"))?);
            contents::keep_unused(tx, &mut ids, 0).map(|()| Vec::from_iter(ids))
        })?;
        for unused in unused.chunks(AT_ONCE) {
            self.0.database.write(|tx| -> Result<_> {
                let mut ids = BTreeSet::from_iter(unused.iter().cloned());
                contents::keep_unused(tx, &mut ids, last)?;
                Ok(tx.execute(&sql!(
                    "DELETE FROM dictionaries WHERE id IN ? AND (SELECT repacked FROM ledger) <= ?",
                    Sql::list(ids),
                    version
                ))?)
            })?;
        }
        self.0.database.write(|tx| {
            let now = tx.now()?;
            tx.execute(&sql!("DELETE FROM dimension_sets WHERE id NOT IN (SELECT dimensions FROM counts WHERE grain = ? AND n > 0)", EVER))?;
            tx.execute(&sql!("DELETE FROM causes WHERE id NOT IN (SELECT cause FROM dimension_sets) AND COALESCE(muted_until, 0) <= ?", now))?;
            tx.execute(&sql!("DELETE FROM merged_causes WHERE cause NOT IN (SELECT id FROM causes)"))?;
            // One that a person or the learner has placed stays for as long as its cause.
            tx.execute(&sql!(
                "DELETE FROM fingerprints WHERE cause NOT IN (SELECT cause FROM dimension_sets) AND cause NOT IN (SELECT id FROM causes)
                 OR kind IN ('plain', 'overflow') AND home IS NULL AND cause IN (SELECT cause FROM dimension_sets)
                    AND NOT EXISTS (SELECT 1 FROM dimension_sets p WHERE p.fingerprint = fingerprints.id)"
            ))?;
            tx.execute(&sql!("DELETE FROM landings WHERE NOT EXISTS (SELECT 1 FROM send_pages s WHERE s.id = landings.page)"))?;
            tx.execute(&sql!("DELETE FROM sent_positions WHERE NOT EXISTS (SELECT 1 FROM send_pages s WHERE s.replay = sent_positions.replay)"))?;
            Ok(())
        })
    }

    /// Frees the space of deleted letters. Returns whether no copy of them is left in SQLite's log.
    pub fn reclaim(&self) -> Result<bool> {
        Ok(self.0.database.reclaim(&[
            "letters",
            "blocks",
            "labels",
            "counts",
            "history",
            "send_pages",
            "deleted",
            "outbox",
        ])?)
    }
}
