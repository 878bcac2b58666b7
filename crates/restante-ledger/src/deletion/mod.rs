//! Deleting letters, a batch to a transaction.

mod objects;
mod upkeep;

use std::collections::BTreeSet;
use std::time::Duration;

use restante_core::{Letter, LetterId};
use restante_sql::Column::{Bytes, Int};
use restante_sql::{Sql, Tx, sql};

use crate::columns::{GRAINS, Id, InState, PAGE_BYTES, step};
use crate::contents::{self, Edit, Part, Section};
use crate::states::Tally;
use crate::{Action, Audit, Query, Result, Shared, audit, labels, loose, outbox, sends};

/// On a disk that is nearly full, a batch must fit in the reserve.
const SMALL_BATCH: usize = 100;

/// One run of deleting, which is one entry in the audit trail.
pub struct Deletion {
    query: Query,
    action: Action,
    /// How long the letters are kept from coming back; with none, for good.
    remember: Option<Duration>,
    entry: Option<i64>,
    /// No letter that failed before this is left.
    reached: i64,
    pub deleted: u64,
    /// Whether the disk is nearly full.
    pub is_tight: bool,
}

impl Deletion {
    pub fn new(query: Query, action: Action, remember: Option<Duration>) -> Self {
        Self { query, action, remember, entry: None, reached: 0, deleted: 0, is_tight: false }
    }
}

/// The next letters of a deletion, as one snapshot had them.
pub struct DeletionBatch {
    seqs: Vec<i64>,
    version: i64,
    last_failed_at: i64,
    /// Empty unless they were asked for.
    pub letters: Vec<Letter>,
}

#[derive(Clone, Copy)]
pub struct Deletions<'a>(pub(crate) &'a Shared);

impl Deletions<'_> {
    /// The oldest letters that are left, less those that a replay holds.
    pub fn next_batch(&self, deletion: &mut Deletion, with_letters: bool) -> Result<Option<DeletionBatch>> {
        deletion.is_tight = self.0.database.location().make_room();
        let (most, most_bytes) = if deletion.is_tight {
            (SMALL_BATCH, 1 << 20)
        } else {
            (step(self.0.database.engine()), PAGE_BYTES)
        };
        self.0.database.read(|tx| {
            // Once, and not for each batch.
            deletion.query = self.0.resolve(tx, &deletion.query)?.into_owned();
            let version = tx.one(&sql!("SELECT version FROM ledger"))?;
            let matching = self.0.condition(tx, &deletion.query)?;
            let oldest = sql!(
                "SELECT l.seq, l.failed_at, l.size FROM letters l WHERE ? AND l.failed_at >= ?
                 AND l.state <> 'replaying' AND NOT COALESCE(?, FALSE)
                 ORDER BY l.failed_at LIMIT ?",
                matching,
                deletion.reached,
                Sql::among("l.seq", &sends::under_way(tx)?),
                most
            );
            let rows: Vec<(i64, i64, usize)> = tx.all(&oldest)?;
            let (mut seqs, mut bytes, mut last) = (Vec::new(), 0, None);
            for (seq, failed_at, size) in rows {
                if bytes < most_bytes {
                    seqs.push(seq);
                    (bytes, last) = (bytes + size, Some(failed_at));
                }
            }
            let letters = if with_letters { self.0.with_history(tx, &seqs)? } else { Vec::new() };
            Ok(last.map(|last_failed_at| DeletionBatch { seqs, version, last_failed_at, letters }))
        })
    }

    /// Deletes them all, or none if one has changed since. `archived` is a store and the announced objects that
    /// hold them, which stay only if the letters go.
    pub fn delete(
        &self,
        deletion: &mut Deletion,
        selected: &DeletionBatch,
        archived: Option<(&str, &[&str])>,
    ) -> Result<()> {
        let count = selected.seqs.len() as u64;
        let entry = self.0.database.write(|tx| -> Result<_> {
            let seqs = Sql::list(selected.seqs.iter().copied());
            let unchanged =
                sql!("SELECT COUNT(*) FROM letters WHERE seq IN ? AND version <= ?", &seqs, selected.version);
            if tx.one::<u64>(&unchanged)? < count {
                return archived
                    .map_or(Ok(()), |(store, names)| loose::list(tx, store, names, 0))
                    .map(|()| None);
            }
            archived.map_or(Ok(()), |(store, names)| loose::claim(tx, store, names))?;
            let entry = audit::count(tx, deletion.entry, &deletion.action, count)?;
            let now = tx.now()?;
            let until = deletion
                .remember
                .map(|time| now.saturating_add(time.as_millis().try_into().unwrap_or(i64::MAX)));
            tx.execute(&sql!(
                "INSERT INTO deleted SELECT id, ?, CAST(? AS BIGINT) FROM letters WHERE seq IN ? ORDER BY id",
                entry,
                until,
                &seqs
            ))?;
            self.erase(tx, &selected.seqs).map(|()| Some(entry))
        })?;
        if entry.is_some() {
            (deletion.entry, deletion.reached) = (entry, selected.last_failed_at);
            deletion.deleted += count;
            self.0.database.give_way();
        }
        Ok(())
    }

    fn erase(&self, tx: &mut Tx, seqs: &[i64]) -> Result<()> {
        let these = sql!("seq IN ?", Sql::list(seqs.iter().copied()));
        outbox::note(tx, &these)?;
        let mut objects = Vec::new();
        contents::scan(tx, &these, &[Section::Payloads], &mut |_, content| {
            objects.extend(content.text(Part::Object).map(String::from))
        })?;
        if !objects.is_empty() {
            loose::list(
                tx,
                self.0.value_store()?.name(),
                &Vec::from_iter(objects.iter().map(String::as_str)),
                0,
            )?;
        }

        let rows: Vec<(i64, i64, InState)> =
            tx.all(&sql!("SELECT failed_at, dimensions, state FROM letters WHERE ?", &these))?;
        let mut tally = Tally::default();
        rows.iter()
            .for_each(|(failed_at, dimensions, state)| tally.add(*failed_at, *dimensions, state.0, -1));
        tally.apply(tx)?;
        for grain in GRAINS {
            let starts: BTreeSet<_> = rows.iter().map(|row| row.0 / grain * grain).collect();
            tx.execute(&sql!(
                "DELETE FROM counts WHERE grain = ? AND start IN ? AND n = 0",
                grain,
                Sql::list(starts)
            ))?;
        }

        // A replay keeps its numbers, but not a value that was edited for one of these letters.
        let jobs = sql!("SELECT seq, plan FROM replays WHERE seq IN ?", Sql::list(sends::erase(tx, &these)?));
        for (job, plan) in tx.all::<(i64, String)>(&jobs)? {
            let mut plan: serde_json::Value = serde_json::from_str(&plan).unwrap_or_default();
            if plan.pointer_mut("/fix/edited").is_some_and(|edited| !edited.take().is_null()) {
                tx.execute(&sql!("UPDATE replays SET plan = ? WHERE seq = ?", plan.to_string(), job))?;
            }
        }
        labels::remove(tx, seqs)?;
        contents::rewrite(tx, &self.0.dictionaries, &seqs.iter().map(|seq| (*seq, Edit::Erase)).collect())?;
        for table in ["history", "refusals", "awaiting", "letters"] {
            tx.execute(&sql!("DELETE FROM ? WHERE ?", sql!(table), &these))?;
        }
        Ok(())
    }

    /// Records that letters are erased from an archive, and keeps them from coming back for good.
    pub fn record_erasure(&self, action: &Action, ids: &BTreeSet<LetterId>) -> Result<()> {
        self.0.database.write(|tx| {
            let entry = audit::next(tx)?;
            audit::record(tx, action, Some(ids.len() as u64))?;
            for ids in Vec::from_iter(ids.iter().copied()).chunks(step(tx.engine())) {
                let held =
                    sql!("SELECT id FROM letters WHERE id IN ?", Sql::list(ids.iter().copied().map(Id)));
                let held: BTreeSet<_> = tx.all::<Id>(&held)?.into_iter().map(|id| id.0).collect();
                let rows =
                    ids.iter().filter(|id| !held.contains(id)).map(|id| [Id(*id).into(), entry.into()]);
                let renew = "ON CONFLICT (id) DO UPDATE SET audit = excluded.audit, until = NULL";
                tx.insert("deleted", [Bytes("id"), Int("audit")], renew, rows)?;
            }
            Ok(())
        })
    }

    /// Why this letter is gone, for as long as that is remembered.
    pub fn of(&self, id: LetterId) -> Result<Option<Audit>> {
        Ok(audit::entries(self.0, sql!("seq = (SELECT audit FROM deleted WHERE id = ?)", Id(id)), 1)?.pop())
    }
}
