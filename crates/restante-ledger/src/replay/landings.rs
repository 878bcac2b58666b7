//! From where sends landed to their pages.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::Place;
use restante_sql::{Sql, Tx, sql};

use crate::Result;
use crate::sends::{self, At, Send};

/// The lowest and the highest offset, by sent position and page.
pub(crate) type Ranges = BTreeMap<(i64, i64), (i64, i64)>;

pub(crate) fn widen(ranges: &mut Ranges, page: i64, (sent_position, offset): (i64, i64)) {
    let (low, high) = ranges.entry((sent_position, page)).or_insert((offset, offset));
    (*low, *high) = (offset.min(*low), offset.max(*high));
}

pub(crate) fn add(tx: &mut Tx, ranges: Ranges) -> Result<()> {
    for ((sent_position, page), (low, high)) in ranges {
        tx.execute(&sql!(
            "INSERT INTO landings SELECT topic, partition, ?, ?, id, ? FROM sent_positions WHERE id = ?",
            low,
            high,
            page,
            sent_position
        ))?;
    }
    Ok(())
}

/// The sends that landed at these offsets of a partition, on any cluster, each with its place.
pub(super) fn at(
    tx: &mut Tx,
    topic: &str,
    partition: i32,
    offsets: &BTreeSet<i64>,
) -> Result<Vec<(Place, At, Send)>> {
    let near: Vec<(i64, i64, i64, i64, String)> = tx.all(&sql!(
        "SELECT r.page, r.low, r.high, g.id, g.cluster FROM landings r JOIN sent_positions g ON g.id = r.sent_position
         WHERE r.topic = ? AND r.partition = ? AND r.high >= ? AND r.low <= ?",
        topic,
        partition,
        offsets.first().copied(),
        offsets.last().copied()
    ))?;
    let near = near.into_iter().filter(|(_, low, high, ..)| offsets.range(low..=high).next().is_some());
    let (pages, clusters): (BTreeSet<_>, HashMap<_, _>) =
        near.map(|(page, .., id, cluster)| (page, (id, cluster))).unzip();
    let place = |send: &Send| {
        let (sent_position, offset) = send.landed.filter(|(_, offset)| offsets.contains(offset))?;
        Some(Place::kafka(Some(clusters.get(&sent_position)?), topic, partition, offset))
    };
    let mut found = Vec::new();
    if !pages.is_empty() {
        sends::each(tx, &Sql::among("id", &Vec::from_iter(pages)), &mut |page| {
            found.extend(page.take(|_| true).filter_map(|(at, send)| Some((place(&send)?, at, send))));
        })?;
    }
    Ok(found)
}
