//! Where the collector stands in each dead-letter partition.

use std::collections::{BTreeMap, HashMap, HashSet};

use restante_core::{LetterId, Timestamp};
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::{Action, Error, Result, Shared, audit, repeats};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// What the offset counts in. A table keeps its bookmark here.
    pub topic_id: Option<String>,
    /// Every record before this offset is a letter.
    pub next: i64,
}

/// By topic and partition.
pub type Positions = BTreeMap<(String, i32), Position>;

/// The offsets of one partition that a batch covers.
#[derive(Clone, Debug)]
pub struct Advance {
    pub cluster: String,
    pub partition: (String, i32),
    pub from: Position,
    pub to: i64,
}

fn key(cluster: &str, (topic, partition): &(String, i32)) -> Sql {
    sql!("cluster = ? AND topic = ? AND partition = ?", cluster, topic, *partition)
}

fn get(tx: &mut Tx, key: &Sql) -> Result<Option<Position>> {
    let stored = tx.optional(&sql!("SELECT topic_id, next FROM positions WHERE ?", key))?;
    Ok(stored.map(|(topic_id, next)| Position { topic_id, next }))
}

/// Moves the positions, and returns where they stood. Another collector may be ahead, but a position that is
/// behind the batch would leave a gap.
pub(crate) fn advance<'a>(tx: &mut Tx, advances: &'a [Advance]) -> Result<HashMap<(&'a str, i32), i64>> {
    let (mut stood, mut rows, mut advances) = (HashMap::new(), Vec::new(), Vec::from_iter(advances));
    // Rows are locked in one order, and stay so until the commit.
    advances.sort_by_key(|advance| (&advance.cluster, &advance.partition));
    for Advance { cluster, partition, from, to } in advances {
        let lock = sql!(
            "UPDATE positions SET next = next WHERE ? RETURNING topic_id, next",
            key(cluster, partition)
        );
        let stored = tx
            .optional::<(Option<String>, i64)>(&lock)?
            .filter(|(topic_id, next)| *topic_id == from.topic_id && *next >= from.next);
        let (_, next) = stored.ok_or_else(|| Error::PositionMoved(partition.0.clone()))?;
        rows.push([cluster.into(), (&partition.0).into(), partition.1.into(), next.max(*to).into()]);
        stood.insert((partition.0.as_str(), partition.1), next);
    }
    tx.update("positions", 3, [Text("cluster"), Text("topic"), Int("partition"), Int("next")], rows)?;
    Ok(stood)
}

#[derive(Clone, Copy)]
pub struct Collected<'a>(pub(crate) &'a Shared);

impl Collected<'_> {
    pub fn positions(&self, cluster: &str) -> Result<Positions> {
        let stored =
            sql!("SELECT topic, partition, topic_id, next FROM positions WHERE cluster = ?", cluster);
        let rows = self.0.database.read(|tx| tx.all(&stored))?.into_iter();
        Ok(rows
            .map(|(topic, partition, topic_id, next)| ((topic, partition), Position { topic_id, next }))
            .collect())
    }

    /// Sets positions without storing letters, each only if it still is as in `before`. `notes` say why.
    pub fn reposition(
        &self,
        cluster: &str,
        before: &Positions,
        after: &Positions,
        notes: &[Action],
    ) -> Result<()> {
        self.0.database.write(|tx| {
            for (partition, Position { topic_id, next }) in after {
                let key = key(cluster, partition);
                if get(tx, &key)?.as_ref() != before.get(partition) {
                    return Err(Error::PositionMoved(partition.0.clone()));
                }
                tx.execute(&sql!("DELETE FROM positions WHERE ?", key))?;
                let row = sql!("?, ?, ?, ?, ?", cluster, &partition.0, partition.1, topic_id.as_ref(), *next);
                tx.execute(&sql!(
                    "INSERT INTO positions (cluster, topic, partition, topic_id, next) VALUES (?)",
                    row
                ))?;
            }
            notes.iter().try_for_each(|note| audit::record(tx, note, None))
        })
    }

    /// Those of the letters that are stored, or were deleted and are remembered.
    pub fn known(&self, ids: &[LetterId]) -> Result<HashSet<LetterId>> {
        self.0.database.read(|tx| repeats::known(tx, ids))
    }

    /// By the one clock that all processes on this ledger share.
    pub fn now(&self) -> Result<Timestamp> {
        Ok(Timestamp::from_millisecond(self.0.database.read(Tx::now)?).unwrap_or_default())
    }

    /// Lets queries call the cluster by its configured name.
    pub fn name_cluster(&self, cluster: &str, name: &str) -> Result<()> {
        let name = sql!(
            "INSERT INTO clusters VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET name = excluded.name",
            cluster,
            name
        );
        Ok(self.0.database.write_rows(|tx| tx.execute(&name).map(drop))?)
    }

    /// The id and the name of each cluster that has been collected from.
    pub fn clusters(&self) -> Result<Vec<(String, String)>> {
        Ok(self.0.database.read(|tx| tx.all(&sql!("SELECT id, name FROM clusters")))?)
    }

    /// Notes that this ledger is an older copy of itself. It cannot know what was replayed since, so automatic
    /// rules leave alone all that it holds and all that failed before now.
    pub fn note_restored(&self, note: &Action) -> Result<()> {
        self.0.database.write(|tx| {
            let now = tx.now()?;
            tx.execute(&sql!("UPDATE ledger SET rules_from = ?", now))?;
            tx.execute(&sql!("UPDATE letters SET fresh = 0 WHERE fresh = 1 AND state = 'open'"))?;
            audit::record(tx, note, None)
        })
    }
}
