//! What the processes on one ledger know of each other. It only shares the work out: no guarantee rests on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use restante_sql::Column::{Int, Text};
use restante_sql::{LeaseColumns, sql};

use crate::{Result, Shared};

/// A process that has been silent this long is taken to be gone.
pub const SILENCE: Duration = Duration::from_secs(10);
const SILENCE_MS: i64 = SILENCE.as_millis() as i64;
const LEADER: LeaseColumns =
    LeaseColumns { table: "leader_leases", holder: "owner", until: "until", term: SILENCE };

/// A dead-letter topic that has been collected.
#[derive(Clone, Debug)]
pub struct Followed {
    pub cluster_id: String,
    /// Its name in the configuration.
    pub cluster: String,
    pub topic: String,
    pub partitions: u64,
    /// Whether a lasting collector follows it now.
    pub attended: bool,
}

#[derive(Clone, Copy)]
pub struct Leases<'a>(pub(crate) &'a Shared);

impl Leases<'_> {
    /// Says that this process follows these topics and no others, which it must say every few seconds. Returns, for
    /// each, this process's rank among those that follow it, and their number.
    pub fn attend(&self, cluster: &str, topics: &[&str]) -> Result<BTreeMap<String, (u64, u64)>> {
        self.0.database.write_rows(|tx| {
            let now = tx.now()?;
            let outdated = sql!("collector = ? OR at <= ?", &self.0.process, now - SILENCE_MS);
            tx.execute(&sql!("DELETE FROM collectors WHERE cluster = ? AND (?)", cluster, outdated))?;
            let rows = topics
                .iter()
                .map(|topic| [cluster.into(), (*topic).into(), (&self.0.process).into(), now.into()]);
            tx.insert(
                "collectors",
                [Text("cluster"), Text("topic"), Text("collector"), Int("at")],
                "",
                rows,
            )?;
            let ranks = tx.all(&sql!(
                "SELECT topic, COUNT(CASE WHEN collector < ? THEN 1 END), COUNT(*) FROM collectors
                 WHERE cluster = ? GROUP BY topic",
                &self.0.process,
                cluster
            ))?;
            Ok(ranks.into_iter().map(|(topic, rank, of)| (topic, (rank, of))).collect())
        })
    }

    /// The topics that a lasting collector follows.
    pub fn attended(&self, cluster: &str) -> Result<BTreeSet<String>> {
        self.0.database.read(|tx| {
            let since = tx.now()? - SILENCE_MS;
            let topics = sql!("SELECT topic FROM collectors WHERE cluster = ? AND at > ?", cluster, since);
            Ok(tx.all::<String>(&topics)?.into_iter().collect())
        })
    }

    pub fn followed(&self) -> Result<Vec<Followed>> {
        self.0.database.read(|tx| {
            let since = tx.now()? - SILENCE_MS;
            let rows = tx.all(&sql!(
                "SELECT p.cluster, COALESCE(k.name, p.cluster), p.topic, COUNT(*),
                        (SELECT COUNT(*) FROM collectors c WHERE c.cluster = p.cluster AND c.topic = p.topic AND c.at > ?)
                 FROM positions p LEFT JOIN clusters k ON k.id = p.cluster GROUP BY 1, 2, 3 ORDER BY 2, 3",
                since
            ))?;
            let followed = |(cluster_id, cluster, topic, partitions, collectors): (_, _, _, _, u64)| Followed {
                cluster_id, cluster, topic, partitions, attended: collectors > 0,
            };
            Ok(rows.into_iter().map(followed).collect())
        })
    }

    /// Takes or keeps the lease on work that one process at a time does, unless another has it.
    pub fn lead(&self, work: &str) -> Result<bool> {
        Ok(self.0.database.write_rows(|tx| {
            tx.execute(&sql!("INSERT INTO leader_leases VALUES (?, '', 0) ON CONFLICT DO NOTHING", work))?;
            LEADER.take(tx, &sql!("name = ?", work), &self.0.process)
        })?)
    }

    /// Lets others take this process's partitions and leases at once.
    pub fn leave(&self) -> Result<()> {
        self.0.database.write_rows(|tx| {
            tx.execute(&sql!("DELETE FROM collectors WHERE collector = ?", &self.0.process))?;
            Ok(LEADER.release(tx, &sql!("TRUE"), &self.0.process)?)
        })
    }
}
