use restante_core::{Place, State};
use restante_sql::{FromRow, Row, sql};

use super::SentPosition;
use crate::columns::HOUR;
use crate::states::transition;
use crate::{Replays, Result};

/// A consumer that has not come by in this time is not waited for.
const WATCHED_FOR: i64 = 7 * 24 * HOUR;

/// A sent position with sends whose outcome is not known.
#[derive(Clone, Debug)]
pub struct Unsettled {
    id: i64,
    pub job: String,
    pub sent_position: SentPosition,
    /// The first offset with no outcome.
    pub from: i64,
}

impl FromRow for Unsettled {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self {
            id: row.take()?,
            job: row.take()?,
            from: row.take()?,
            sent_position: SentPosition {
                cluster: row.take()?,
                topic: row.take()?,
                partition: row.take()?,
                consumer: row.take()?,
                group: row.take()?,
                dlt: row.take()?,
                dialect: row.take()?,
                attempts: row.take()?,
            },
        })
    }
}

impl Replays<'_> {
    /// The sent positions whose outcome can be watched for.
    pub fn unsettled(&self) -> Result<Vec<Unsettled>> {
        self.0.database.read(|tx| {
            let since = tx.now()? - WATCHED_FOR;
            Ok(tx.all(&sql!(
                "SELECT g.id, r.id, g.settled_to, g.cluster, g.topic, g.partition, g.consumer, g.watched_group, g.dlt,
                        g.dialect, g.attempts
                 FROM sent_positions g JOIN replays r ON r.seq = g.replay
                 WHERE g.watched_group IS NOT NULL AND g.settled_to < g.sent_to AND g.sent_at > ?",
                since
            ))?)
        })
    }

    /// The sent position's sends before this offset that have not bounced become `recovered`. Returns how many.
    pub fn recover(&self, unsettled: &Unsettled, before: i64) -> Result<u64> {
        let SentPosition { cluster, topic, partition, .. } = &unsettled.sent_position;
        let place = |offset| Place::kafka(Some(cluster), topic, *partition, offset).as_bytes().to_vec();
        self.0.database.write(|tx| {
            let stored =
                sql!("SELECT replay, settled_to, sent_to FROM sent_positions WHERE id = ?", unsettled.id);
            let (job, from, sent_to): (i64, i64, i64) = tx.one(&stored)?;
            let (now, to) = (tx.now()?, before.min(sent_to).max(from));
            let which = sql!(
                "place >= ? AND place < ? AND sent_position = ? AND outcome IS NULL",
                place(from),
                place(to),
                unsettled.id
            );
            transition(
                tx,
                &sql!("(SELECT seq FROM sends WHERE ?)", &which),
                &[State::Replayed],
                State::Recovered,
            )?;
            let recovered = tx.execute(&sql!(
                "UPDATE sends SET outcome = 'recovered', outcome_at = ? WHERE ?",
                now,
                which
            ))?;
            tx.execute(&sql!("UPDATE replays SET recovered = recovered + ? WHERE seq = ?", recovered, job))?;
            tx.execute(&sql!("UPDATE sent_positions SET settled_to = ? WHERE id = ?", to, unsettled.id))?;
            Ok(recovered)
        })
    }
}
