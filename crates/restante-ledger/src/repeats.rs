//! Which letter an arrival is. With a position, its id alone says so.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use restante_core::LetterId;
use restante_sql::{Sql, Tx, sql};

use crate::columns::{DAY, Id};
use crate::contents::{self, Part, Section};
use crate::occurrence::Occurrence;
use crate::{Entry, Result};

/// The id that each arrival is stored under, or repeats.
pub(crate) fn identify(tx: &mut Tx, entries: &[&Entry]) -> Result<Vec<LetterId>> {
    // Two that look the same get the same id, and so meet when they are inserted. Redeliveries do not.
    if entries.iter().any(|entry| matches!(entry.occurrence, Occurrence::Redelivery { .. })) {
        tx.require_alone()?;
    }
    let timed = entries.iter().filter_map(|entry| match entry.occurrence {
        Occurrence::At { id, .. } => Some([entry.id, id]),
        _ => None,
    });
    let mut times = Times::read(tx, timed.flatten().collect())?;
    let identify = |entry: &&Entry| match &entry.occurrence {
        Occurrence::Unique => Ok(entry.id),
        Occurrence::At { failed_at, id } => Ok(times.choose(entry, *failed_at, *id)),
        Occurrence::Redelivery { of, is_retained } => {
            Ok(delivered(tx, entry, of, *is_retained)?.unwrap_or(entry.id))
        }
    };
    entries.iter().map(identify).collect()
}

/// When the letters of some ids can have failed. Of a deleted one, only that it was before its deletion is known.
struct Times(HashMap<LetterId, RangeInclusive<i64>>);

impl Times {
    fn read(tx: &mut Tx, ids: HashSet<LetterId>) -> Result<Self> {
        if ids.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let ids = Sql::list(ids.into_iter().map(Id));
        let stored = sql!("SELECT id, failed_at, failed_at FROM letters WHERE id IN ?", &ids);
        let deleted =
            sql!("SELECT d.id, 0, a.at FROM deleted d JOIN audit a ON a.seq = d.audit WHERE d.id IN ?", ids);
        let rows = [tx.all(&deleted)?, tx.all(&stored)?].into_iter().flatten();
        Ok(Self(rows.map(|(Id(id), first, last)| (id, first..=last)).collect()))
    }

    fn choose(&mut self, entry: &Entry, stated: i64, other: LetterId) -> LetterId {
        // A time in the future is not stored as it was stated, so it could not be compared later.
        let is_plain = !self.0.contains_key(&other)
            && self.0.get(&entry.id).map_or(entry.failed_at == stated, |times| times.contains(&stated));
        let id = if is_plain { entry.id } else { other };
        self.0.entry(id).or_insert(stated..=stated);
        id
    }
}

/// A broker gives a packet's id out again, so a letter that was closed long ago is not that of a packet sent twice.
fn delivered(
    tx: &mut Tx,
    entry: &Entry,
    of: &RangeInclusive<LetterId>,
    is_retained: bool,
) -> Result<Option<LetterId>> {
    let since = if is_retained { 0 } else { entry.failed_at - DAY };
    let alike = sql!(
        "l.id BETWEEN ? AND ? AND (SELECT p.consumer FROM dimension_sets p WHERE p.id = l.dimensions) = ? AND (l.state = 'open' OR l.failed_at >= ?)",
        Id(*of.start()),
        Id(*of.end()),
        &entry.dimensions.consumer,
        since
    );
    let ([key, value], mut latest) =
        ([&entry.key, &entry.value].map(|bytes| Some(bytes.as_deref().unwrap_or_default())), None);
    contents::scan(tx, &alike, &[Section::Names, Section::Payloads], &mut |seq, content| {
        let is_same =
            content[Part::Key] == key && (content[Part::Value] == value || content[Part::Object].is_some());
        latest = latest.max(is_same.then_some(seq));
    })?;
    Ok(tx.optional::<Id>(&sql!("SELECT id FROM letters WHERE seq = ?", latest))?.map(|id| id.0))
}

/// Those of the ids that are stored, or were deleted.
pub(crate) fn known(tx: &mut Tx, ids: &[LetterId]) -> Result<HashSet<LetterId>> {
    let (mut ids, mut known) = (ids.to_vec(), HashSet::new());
    ids.sort_unstable();
    for table in [sql!("letters"), sql!("deleted")] {
        let mut doubtful = Vec::new();
        if tx.optional::<i64>(&sql!("SELECT 1 FROM ? LIMIT 1", &table))?.is_none() {
            continue;
        }
        // Letters of one partition are neighbours, and mostly lie past all that are stored.
        for near in ids.chunk_by(|a, b| a.as_bytes()[..3] == b.as_bytes()[..3]) {
            let between = || {
                sql!(
                    "SELECT id FROM ? WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 1",
                    &table,
                    Id(near[0]),
                    Id(near[near.len() - 1])
                )
            };
            if near.len() < 32 || tx.optional::<Id>(&between())?.is_some() {
                doubtful.extend(near.iter().copied().map(Id));
            }
        }
        if !doubtful.is_empty() {
            known.extend(
                tx.all::<Id>(&sql!("SELECT id FROM ? WHERE id IN ?", table, Sql::list(doubtful)))?
                    .into_iter()
                    .map(|id| id.0),
            );
        }
    }
    Ok(known)
}

pub(crate) fn count(tx: &mut Tx, repeats: &[LetterId]) -> Result<()> {
    let mut times = HashMap::new();
    repeats.iter().for_each(|id| *times.entry(*id).or_insert(0_i64) += 1);
    let mut by_times: BTreeMap<i64, Vec<Id>> = BTreeMap::new();
    times.into_iter().for_each(|(id, times)| by_times.entry(times).or_default().push(Id(id)));
    for (times, ids) in by_times {
        tx.execute(&sql!("UPDATE letters SET repeats = repeats + ? WHERE id IN ?", times, Sql::list(ids)))?;
    }
    Ok(())
}
