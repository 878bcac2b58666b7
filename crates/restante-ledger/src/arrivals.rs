use std::collections::{BTreeMap, HashMap, HashSet};

use restante_core::LetterId;
use restante_sql::Column::{Bytes, Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::columns::Id;
use crate::large::Written;
use crate::outbox::next_version;
use crate::states::Tally;
use crate::{
    Advance, Entry, Error, Query, Result, Shared, dictionary, dimensions, labels, outbox, positions, repeats,
    replay,
};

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
        self.storing(entries, |tx, written| {
            let passed = positions::advance(tx, advances)?;
            let is_due = |entry: &&Entry| {
                let found = entry.dimensions.dlt.as_deref().zip(entry.found);
                !found.is_some_and(|(topic, (partition, offset))| {
                    passed.get(&(topic, partition)).is_some_and(|next| offset < *next)
                })
            };
            let due: Vec<_> = entries.iter().filter(is_due).collect();
            let mut stored = Stored::default();
            for entries in due.chunks(10_000) {
                stored += self.store_chunk(tx, entries, written)?.0;
            }
            Ok(stored)
        })
    }

    /// Stores letters even if they have been deleted before.
    pub fn import(&self, entries: &[Entry]) -> Result<Stored> {
        self.storing(entries, |tx, written| {
            let mut stored = Stored::default();
            for entries in Vec::from_iter(entries).chunks(10_000) {
                if has_deleted(tx)? {
                    let ids = Sql::list(repeats::identify(tx, entries)?.into_iter().map(Id));
                    tx.execute(&sql!("DELETE FROM deleted WHERE id IN ?", ids))?;
                }
                stored += self.store_chunk(tx, entries, written)?.0;
            }
            Ok(stored)
        })
    }

    /// Stores all of the letters, or none if `scope` does not match each.
    pub fn store_within(&self, entries: &[Entry], scope: &Query) -> Result<Stored> {
        self.storing(entries, |tx, written| {
            let mut stored = Stored::default();
            for entries in Vec::from_iter(entries).chunks(10_000) {
                let (more, ids) = self.store_chunk(tx, entries, written)?;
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
        work: impl FnOnce(&mut Tx, &mut Written<'_>) -> Result<Stored>,
    ) -> Result<Stored> {
        self.0.database.location().keep_reserve();
        let mut written = self.0.write_large(entries)?;
        self.0.database.write(|tx| {
            let stored = work(tx, &mut written)?;
            written.let_go(tx).map(|()| stored)
        })
    }

    /// A letter that has been deleted counts as a repeat. Returns the letters' ids too.
    fn store_chunk(
        &self,
        tx: &mut Tx,
        entries: &[&Entry],
        written: &mut Written<'_>,
    ) -> Result<(Stored, Vec<LetterId>)> {
        let own = repeats::identify(tx, entries)?;
        let ids = Sql::list(own.iter().copied().map(Id));
        let mut known: Vec<Id> = tx.all(&sql!("SELECT id FROM letters WHERE id IN ?", &ids))?;
        if has_deleted(tx)? {
            known.extend(tx.all::<Id>(&sql!("SELECT id FROM deleted WHERE id IN ?", ids))?);
        }
        let mut seen: HashSet<_> = known.into_iter().map(|id| id.0).collect();
        let (new, repeats): (Vec<_>, Vec<_>) = own.iter().zip(entries).partition(|(id, _)| seen.insert(**id));
        let (ids, new): (Vec<LetterId>, Vec<&Entry>) = new.into_iter().unzip();
        if !new.is_empty() {
            self.insert(tx, &ids, &new, written)?;
            written.claim(tx, &new)?;
        }
        count_repeats(tx, repeats.iter().map(|(id, _)| **id))?;
        Ok((Stored { new: new.len() as u64, repeats: repeats.len() as u64 }, own))
    }

    fn insert(&self, tx: &mut Tx, ids: &[LetterId], entries: &[&Entry], written: &Written<'_>) -> Result<()> {
        let (now, version) = (tx.now()?, next_version(tx)?);
        let (last, rules_from): (i64, i64) = tx.one(&sql!(
            "UPDATE ledger SET letters = letters + ? RETURNING letters, rules_from",
            entries.len()
        ))?;
        let numbered = || (last + 1 - entries.len() as i64..).zip(entries.iter().copied());
        let dimension_sets =
            dimensions::store(tx, entries.iter().map(|entry| (&*entry.dimensions, entry.failed_at)), None)?;
        let lineages = replay::link_arrivals(tx, entries, self.0.replay_limit)?;

        #[rustfmt::skip]
        let columns = [
            Int("seq"), Bytes("id"), Int("dimensions"), Text("state"), Int("version"), Int("failed_at"), Int("stored_at"),
            Int("partition"), Int("position"), Int("size"), Int("replays"), Int("repeats"), Int("fresh"), Bytes("parent"),
            Int("changed_at"),
        ];
        let mut tally = Tally::default();
        let rows = numbered().zip(dimension_sets).zip(lineages).zip(ids).map(
            |((((seq, entry), dimensions), lineage), id)| {
                tally.add(entry.failed_at, dimensions, lineage.state, 1);
                [
                    seq.into(),
                    id.as_bytes()[..].into(),
                    dimensions.into(),
                    lineage.state.as_str().into(),
                    version.into(),
                    entry.failed_at.into(),
                    entry.stored_at.unwrap_or(now).into(),
                    entry.partition.into(),
                    entry.offset.into(),
                    entry.size.into(),
                    lineage.replays.into(),
                    entry.repeats.into(),
                    (entry.written_at >= rules_from).into(),
                    lineage.parent.map(Id).into(),
                    entry.changed_at.into(),
                ]
            },
        );
        tx.insert("letters", columns, "", rows)?;
        tally.apply(tx)?;
        outbox::note(tx, &sql!("seq > ?", last - entries.len() as i64))?;
        crate::counts::census::count_arrivals(tx, numbered())?;

        dictionary::store(tx, entries.iter().map(|entry| &*entry.dictionary))?;

        #[rustfmt::skip]
        let columns = [
            Int("seq"), Bytes("dictionary"), Text("trace_id"), Text("labels"), Bytes("key"), Bytes("failure"),
            Bytes("detail"), Text("object"), Bytes("value"),
            Int("awaits"), Text("decoded"), Bytes("decoded_key"), Bytes("decoded_value"),
            Bytes("original"), Bytes("original_key"), Bytes("original_value"),
        ];
        let rows = numbered().map(|(seq, entry)| {
            let [original, original_key, original_value] = entry.original.columns();
            [
                seq.into(),
                entry.dictionary.id[..].into(),
                entry.trace_id.as_ref().into(),
                labels::json(&entry.labels).into(),
                entry.key.as_deref().into(),
                entry.failure.as_bytes().into(),
                entry.detail[..].into(),
                written.name(entry).into(),
                entry.value.as_deref().filter(|_| written.name(entry).is_none()).into(),
                entry.decoded.awaits.into(),
                entry.decoded.rest.as_ref().into(),
                entry.decoded.key.as_deref().into(),
                entry.decoded.value.as_deref().into(),
                original,
                original_key,
                original_value,
            ]
        });
        tx.insert("contents", columns, "", rows)?;
        labels::add(tx, last + 1 - entries.len() as i64..last + 1, entries.iter().map(|entry| &entry.labels))
    }
}

fn has_deleted(tx: &mut Tx) -> Result<bool> {
    Ok(tx.optional::<i64>(&sql!("SELECT audit FROM deleted LIMIT 1"))?.is_some())
}

fn count_repeats(tx: &mut Tx, repeats: impl Iterator<Item = LetterId>) -> Result<()> {
    let mut times = HashMap::new();
    repeats.for_each(|id| *times.entry(id).or_insert(0_i64) += 1);
    let mut by_times: BTreeMap<i64, Vec<Id>> = BTreeMap::new();
    times.into_iter().for_each(|(id, times)| by_times.entry(times).or_default().push(Id(id)));
    for (times, ids) in by_times {
        tx.execute(&sql!("UPDATE letters SET repeats = repeats + ? WHERE id IN ?", times, Sql::list(ids)))?;
    }
    Ok(())
}
