//! Which letter an arrival is. With a position, its id alone says so.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use restante_core::LetterId;
use restante_sql::{Sql, Tx, sql};

use crate::columns::{DAY, Id};
use crate::occurrence::Occurrence;
use crate::{Entry, Result};

/// The id that each arrival is stored under, or repeats.
pub(crate) fn identify(tx: &mut Tx, entries: &[&Entry]) -> Result<Vec<LetterId>> {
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
    let latest: Option<Id> = tx.optional(&sql!(
        "SELECT l.id FROM letters l JOIN dimension_sets p ON p.id = l.dimensions JOIN contents c ON c.seq = l.seq
         WHERE l.id BETWEEN ? AND ? AND p.consumer = ? AND (l.state = 'open' OR l.failed_at >= ?)
           AND c.key = ? AND (c.value = ? OR c.object IS NOT NULL) ORDER BY l.seq DESC LIMIT 1",
        Id(*of.start()),
        Id(*of.end()),
        &entry.dimensions.consumer,
        since,
        entry.key.as_deref().unwrap_or_default(),
        entry.value.as_deref().unwrap_or_default()
    ))?;
    Ok(latest.map(|id| id.0))
}
