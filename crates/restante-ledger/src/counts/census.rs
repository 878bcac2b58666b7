//! The ledger in numbers, for metrics. It reads no letters.

use std::collections::BTreeMap;

use restante_sql::Column::{Int, Text};
use restante_sql::{Tx, Value, sql};

use crate::{Counts, Entry, Result};

/// A consumer and a topic, which is empty for letters that have none.
pub type Stream = (String, String);

pub struct Census {
    /// Letters ever stored, in the order in which each stream's first arrived.
    pub arrivals: Vec<(Stream, u64)>,
    /// Replays by status.
    pub replays: BTreeMap<String, u64>,
    /// Their letters that were sent, could not be, recovered and bounced.
    pub outcomes: [u64; 4],
    /// How often Kafka deleted records before they were collected.
    pub losses: u64,
    /// By channel and status.
    pub deliveries: BTreeMap<(String, String), u64>,
}

/// Counts new letters, each given with its seq.
pub(crate) fn count_arrivals<'a>(tx: &mut Tx, letters: impl Iterator<Item = (i64, &'a Entry)>) -> Result<()> {
    let mut streams = BTreeMap::new();
    for (seq, Entry { dimensions, .. }) in letters {
        let stream = (dimensions.consumer.as_str(), dimensions.topic.as_deref().unwrap_or_default());
        streams.entry(stream).or_insert((seq, 0_i64)).1 += 1;
    }
    let mut rows: Vec<[Value<'_>; 4]> = Vec::new();
    let add = "ON CONFLICT (consumer, topic) DO UPDATE SET n = arrivals.n + excluded.n";
    let mut insert =
        |rows| tx.insert("arrivals", [Text("consumer"), Text("topic"), Int("first"), Int("n")], add, rows);
    for ((consumer, topic), (first, letters)) in streams {
        let row = [consumer.into(), topic.into(), first.into(), letters.into()];
        // By itself, since two names can become one where they differ only in a NUL.
        if consumer.contains('\0') || topic.contains('\0') { insert(vec![row])? } else { rows.push(row) }
    }
    insert(rows)?;
    Ok(())
}

impl Counts<'_> {
    pub fn census(&self) -> Result<Census> {
        self.0.database.read(|tx| {
            let arrivals = tx.all(&sql!("SELECT consumer, topic, n FROM arrivals ORDER BY first"))?;
            let replays = tx.all(&sql!("SELECT status, COUNT(*) FROM replays GROUP BY status"))?;
            let [sent, failed, recovered, bounced] = ["sent", "failed", "recovered", "bounced"]
                .map(|column| sql!("CAST(COALESCE(SUM(?), 0) AS BIGINT)", sql!(column)));
            let outcomes: (u64, u64, u64, u64) =
                tx.one(&sql!("SELECT ?, ?, ?, ? FROM replays", sent, failed, recovered, bounced))?;
            let deliveries =
                tx.all(&sql!("SELECT channel, status, COUNT(*) FROM deliveries GROUP BY 1, 2"))?;
            Ok(Census {
                arrivals: arrivals.into_iter().map(|(consumer, topic, n)| ((consumer, topic), n)).collect(),
                replays: replays.into_iter().collect::<BTreeMap<String, u64>>(),
                outcomes: outcomes.into(),
                losses: tx.one(&sql!("SELECT COUNT(*) FROM audit WHERE action = 'lost'"))?,
                deliveries: deliveries
                    .into_iter()
                    .map(|(channel, status, n)| ((channel, status), n))
                    .collect(),
            })
        })
    }
}
