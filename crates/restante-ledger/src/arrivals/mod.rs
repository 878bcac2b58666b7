//! Storing new letters. On PostgreSQL several processes do that side by side, unless a batch brings a new cause, a bounce or a
//! repeat; then it takes its turn.

mod chunk;
mod insert;

use chunk::Chunk;
use restante_core::LetterId;
use restante_sql::{Sql, Tx, sql};

use crate::columns::Id;
use crate::large::Written;
use crate::{Advance, Entry, Error, Query, Result, Shared, positions, repeats};

/// What became of a batch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, utoipa::ToSchema,
)]
pub struct Stored {
    pub new: u64,
    /// Failures that the ledger had already.
    pub repeats: u64,
}

impl std::ops::AddAssign for Stored {
    fn add_assign(&mut self, other: Self) {
        self.new += other.new;
        self.repeats += other.repeats;
    }
}

#[derive(Clone, Copy)]
pub struct Arrivals<'a>(pub(crate) &'a Shared);

impl Arrivals<'_> {
    /// Stores letters and moves the collector's positions past them, both or neither. Calling it again after a
    /// commit whose answer was lost is safe: what lies before a stored position is passed over.
    pub fn store(&self, entries: &[Entry], advances: &[Advance]) -> Result<Stored> {
        self.storing(entries, |tx, chunks, written| {
            let passed = tx.beside_others(|tx| positions::advance(tx, advances))?;
            let is_due = |entry: &Entry| {
                let found = entry.dimensions.dlt.as_deref().zip(entry.found);
                found.is_none_or(|(topic, (partition, offset))| {
                    passed.get(&(topic, partition)).is_none_or(|next| offset >= *next)
                })
            };
            let mut stored = Stored::default();
            for chunk in chunks {
                stored += self.store_chunk(tx, chunk, &is_due, written)?.0;
            }
            Ok(stored)
        })
    }

    /// Stores letters even if they have been deleted before.
    pub fn import(&self, entries: &[Entry]) -> Result<Stored> {
        self.storing(entries, |tx, chunks, written| {
            let mut stored = Stored::default();
            for chunk in chunks {
                if tx.optional::<i64>(&sql!("SELECT audit FROM deleted LIMIT 1"))?.is_some() {
                    let ids =
                        Sql::list(repeats::identify(tx, &Vec::from_iter(chunk.entries))?.into_iter().map(Id));
                    tx.execute(&sql!("DELETE FROM deleted WHERE id IN ?", ids))?;
                }
                stored += self.store_chunk(tx, chunk, &|_| true, written)?.0;
            }
            Ok(stored)
        })
    }

    /// Stores all of the letters, or none if `scope` does not match each.
    pub fn store_within(&self, entries: &[Entry], scope: &Query) -> Result<Stored> {
        self.storing(entries, |tx, chunks, written| {
            let mut stored = Stored::default();
            for chunk in chunks {
                let (more, ids) = self.store_chunk(tx, chunk, &|_| true, written)?;
                stored += more;
                let foreign = Query::default().with_ids(ids).less(scope.clone());
                if !scope.is_empty() && self.0.total(tx, &foreign)? > 0 {
                    return Err(Error::Refused(format!(
                        "only letters that match `{}` are taken",
                        scope.text()
                    )));
                }
            }
            Ok(stored)
        })
    }

    /// A crash before the commit leaves the large values loose, and they are swept away.
    fn storing(
        &self,
        entries: &[Entry],
        work: impl Fn(&mut Tx, &[Chunk<'_>], &mut Written<'_>) -> Result<Stored>,
    ) -> Result<Stored> {
        self.0.database.location().keep_reserve();
        let written = self.0.write_large(entries)?;
        let chunks = Chunk::all(entries, &written)?;
        self.0.database.write_shared(|tx| {
            let mut written = written.clone();
            let stored = work(tx, &chunks, &mut written)?;
            written.let_go(tx).map(|()| stored)
        })
    }

    /// A letter that has been deleted counts as a repeat. Returns the ids of those that are due too.
    fn store_chunk(
        &self,
        tx: &mut Tx,
        chunk: &Chunk<'_>,
        is_due: &dyn Fn(&Entry) -> bool,
        written: &mut Written<'_>,
    ) -> Result<(Stored, Vec<LetterId>)> {
        let (indexes, due): (Vec<_>, Vec<_>) =
            chunk.entries.iter().enumerate().filter(|(_, entry)| is_due(entry)).unzip();
        let ids = repeats::identify(tx, &due)?;
        let (mut seen, mut new, mut repeated) = (repeats::known(tx, &ids)?, Vec::new(), Vec::new());
        for (index, id) in indexes.into_iter().zip(&ids) {
            if seen.insert(*id) { new.push((index, *id)) } else { repeated.push(*id) }
        }
        if !repeated.is_empty() || !written.is_empty() {
            tx.require_alone()?;
        }
        if !new.is_empty() {
            insert::insert(self.0, tx, chunk, &new, written)?;
        }
        repeats::count(tx, &repeated)?;
        Ok((Stored { new: new.len() as u64, repeats: repeated.len() as u64 }, ids))
    }
}
