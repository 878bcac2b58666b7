use jiff::Timestamp;
use restante_core::{Place, State};
use restante_sql::{FromRow, Row, sql};

use super::SentPosition;
use super::position::WATCHED_FOR;
use crate::columns::Time;
use crate::states::transition;
use crate::{Replays, Result};

/// What is learnt of a send that has not bounced. Each is also the name of a job's count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Recovered,
    /// No group can be read, and no bounce came in time.
    Quiet,
    /// The group's offsets passed it while the group had no member.
    Reset,
}

/// A sent position with sends whose outcome is not known.
#[derive(Clone, Debug)]
pub struct Unsettled {
    id: i64,
    pub job: String,
    pub sent_position: SentPosition,
    /// The first offset with no outcome.
    pub from: i64,
    /// Past the last send.
    pub to: i64,
    /// When the job began.
    pub since: Timestamp,
}

impl FromRow for Unsettled {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self {
            id: row.take()?,
            job: row.take()?,
            from: row.take()?,
            to: row.take()?,
            since: row.take::<Time>()?.0,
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
                "SELECT g.id, r.id, g.settled_to, g.sent_to, r.created_at, g.cluster, g.topic, g.partition, g.consumer,
                        g.watched_group, g.dlt, g.dialect, g.attempts
                 FROM sent_positions g JOIN replays r ON r.seq = g.replay
                 WHERE g.settled_to < g.sent_to AND g.sent_at > ?",
                since
            ))?)
        })
    }

    /// The sent position's sends before this offset that have not bounced get this outcome.
    pub fn decide(&self, unsettled: &Unsettled, before: i64, outcome: Outcome) -> Result<()> {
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
            if outcome == Outcome::Recovered {
                transition(
                    tx,
                    &sql!("(SELECT seq FROM sends WHERE ?)", &which),
                    &[State::Replayed],
                    State::Recovered,
                )?;
            }
            let name: &str = outcome.into();
            let count =
                tx.execute(&sql!("UPDATE sends SET outcome = ?, outcome_at = ? WHERE ?", name, now, which))?;
            tx.execute(&sql!(
                "UPDATE replays SET ? = ? + ? WHERE seq = ?",
                sql!(name),
                sql!(name),
                count,
                job
            ))?;
            tx.execute(&sql!("UPDATE sent_positions SET settled_to = ? WHERE id = ?", to, unsettled.id))?;
            Ok(())
        })
    }
}
