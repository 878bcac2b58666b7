use jiff::Timestamp;
use restante_core::State;
use restante_sql::{FromRow, Row, Sql, Tx, sql};

use super::SentPosition;
use super::position::WATCHED_FOR;
use crate::columns::Time;
use crate::states::transition;
use crate::{Outcome, Replays, Result, sends};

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
        while self.0.database.write(|tx| decide_some(tx, unsettled, before, outcome))? {
            self.0.database.give_way();
        }
        Ok(())
    }
}

/// Returns whether there may be more.
fn decide_some(
    tx: &mut Tx,
    Unsettled { id, sent_position, .. }: &Unsettled,
    before: i64,
    outcome: Outcome,
) -> Result<bool> {
    let (job, from, sent_to): (i64, i64, i64) =
        tx.one(&sql!("SELECT replay, settled_to, sent_to FROM sent_positions WHERE id = ?", *id))?;
    let (now, end) = (tx.now()?, before.min(sent_to).max(from));
    let landings = sql!(
        "FROM landings WHERE topic = ? AND partition = ? AND sent_position = ? AND high >= ?",
        &sent_position.topic,
        sent_position.partition,
        *id,
        from
    );
    let step: Option<i64> =
        tx.optional(&sql!("SELECT high + 1 ? ORDER BY high LIMIT 1 OFFSET 2", &landings))?;
    let (to, mut seqs) = (step.map_or(end, |step| step.min(end)), Vec::new());
    sends::change(tx, &sql!("id IN (SELECT page ? AND low < ?)", landings, to), &mut |page| {
        for send in &mut page.sends {
            if send.outcome.is_none()
                && send.landed.is_some_and(|(at, offset)| at == *id && (from..to).contains(&offset))
            {
                send.outcome = Some((outcome, now));
                seqs.push(send.seq);
            }
        }
    })?;
    count(tx, job, outcome, seqs.len() as i64)?;
    if outcome == Outcome::Recovered {
        transition(tx, seqs, &[State::Replayed], State::Recovered)?;
    }
    tx.execute(&sql!("UPDATE sent_positions SET settled_to = ? WHERE id = ?", to, *id))?;
    Ok(to < end)
}

pub(super) fn count(tx: &mut Tx, job: i64, outcome: Outcome, more: i64) -> Result<()> {
    for outcome in [outcome].into_iter().chain((outcome == Outcome::Confirmed).then_some(Outcome::Recovered))
    {
        let column = Sql::new(outcome.into(), []);
        tx.execute(&sql!("UPDATE replays SET ? = ? + ? WHERE seq = ?", &column, &column, more, job))?;
    }
    Ok(())
}
