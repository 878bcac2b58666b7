//! What the ledger knows of the records around a letter: how old a replayed one really is, and which ones failed.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use restante_core::{LetterId, Place};
use restante_sql::{Sql, sql};

use crate::columns::{Id, Time, short};
use crate::{Result, Shared};

/// Imported letters could name each other as parents.
pub(crate) const LONGEST_LINE: usize = 100;

/// Of the earliest letter in a line of bounces, as far back as that stays in one partition.
#[derive(Clone, Debug)]
pub struct FirstFailure {
    pub topic: Option<String>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    pub at: Timestamp,
}

#[derive(Clone, Copy)]
pub struct Lineage<'a>(pub(crate) &'a Shared);

impl Lineage<'_> {
    /// For each of these letters that is here.
    pub fn first_failures(&self, letters: &[LetterId]) -> Result<HashMap<LetterId, FirstFailure>> {
        self.0.database.read(|tx| {
            let (mut firsts, mut lines) =
                (HashMap::new(), Vec::from_iter(letters.iter().map(|id| (*id, *id))));
            for _ in 0..LONGEST_LINE {
                if lines.is_empty() {
                    break;
                }
                let mut rows = HashMap::new();
                let asked = sql!(
                    "SELECT l.id, l.parent, p.topic, l.partition, l.position, l.failed_at
                     FROM letters l JOIN dimension_sets p ON p.id = l.dimensions WHERE l.id IN ?",
                    Sql::list(lines.iter().map(|(_, reached)| Id(*reached)))
                );
                for (Id(id), parent, topic, partition, offset, Time(at)) in
                    tx.all::<(_, Option<Id>, _, _, _, _)>(&asked)?
                {
                    rows.insert(
                        id,
                        (parent.map(|parent| parent.0), FirstFailure { topic, partition, offset, at }),
                    );
                }
                let further = lines.into_iter().filter_map(|(letter, reached)| {
                    let (parent, failure) = rows.get(&reached)?;
                    let is_near = |later: &FirstFailure| {
                        (&later.topic, later.partition) == (&failure.topic, failure.partition)
                    };
                    firsts
                        .get(&letter)
                        .is_none_or(is_near)
                        .then(|| firsts.insert(letter, failure.clone()))?;
                    Some((letter, (*parent)?))
                });
                lines = further.collect();
            }
            Ok(firsts)
        })
    }

    /// The offsets of a partition on which any consumer failed.
    pub fn failed(
        &self,
        partition: (&str, &str, i32),
        offsets: &RangeInclusive<i64>,
    ) -> Result<HashSet<i64>> {
        self.offsets(&sql!("TRUE"), partition, offsets)
    }

    /// The offsets of a partition on which this consumer failed, and whose letters no replay has brought to it since.
    pub fn unhandled(
        &self,
        consumer: &str,
        partition: (&str, &str, i32),
        offsets: &RangeInclusive<i64>,
    ) -> Result<HashSet<i64>> {
        self.offsets(
            &sql!("p.consumer = ? AND l.state NOT IN ('replayed', 'recovered')", short(consumer)),
            partition,
            offsets,
        )
    }

    fn offsets(
        &self,
        letters: &Sql,
        (cluster, topic, partition): (&str, &str, i32),
        offsets: &RangeInclusive<i64>,
    ) -> Result<HashSet<i64>> {
        let mut found = HashSet::new();
        // An imported letter may name no cluster.
        for cluster in [Some(cluster), None] {
            let ids = |offset: &i64| Place::kafka(cluster, topic, partition, *offset).ids();
            let failed = sql!(
                "SELECT l.position FROM letters l JOIN dimension_sets p ON p.id = l.dimensions
                 WHERE l.id BETWEEN ? AND ? AND ? AND p.topic = ? AND l.partition = ? AND l.position IS NOT NULL",
                Id(*ids(offsets.start()).start()),
                Id(*ids(offsets.end()).end()),
letters, topic,
                partition
            );
            found.extend(self.0.database.read(|tx| tx.all::<i64>(&failed))?);
        }
        Ok(found)
    }
}
