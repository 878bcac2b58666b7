use restante_core::{LetterId, State};
use restante_sql::{Sql, Tx, sql};

use super::{Lease, job, lease};
use crate::columns::Id;
use crate::lineage::LONGEST_LINE;
use crate::states::{self, transition};
use crate::{Action, Error, Query, Replays, Result, audit, random_id};

const REPLAYABLE: &[State] = &[State::Open, State::Parked];

pub struct NewJob<'a> {
    pub query: &'a Query,
    /// How many letters the preview showed.
    pub previewed: u64,
    /// Of those, the ones to leave as they are.
    pub skipped: &'a [LetterId],
    pub actor: &'a str,
    pub reason: Option<&'a str>,
    pub plan: serde_json::Value,
    /// The reason and the plan in words, for the audit trail and each letter's history.
    pub summary: Option<String>,
}

impl Replays<'_> {
    /// Makes a job of the open and parked letters that match, and leases it to the caller. A letter can be
    /// claimed by one job only; if none is left to claim, there is no job.
    pub fn claim(&self, new: &NewJob<'_>) -> Result<Option<Lease>> {
        self.0.database.write(|tx| {
            let seq: i64 = tx.one(&sql!("SELECT COALESCE(MAX(seq), 0) + 1 FROM replays"))?;
            let matching = self.0.condition(tx, new.query)?;
            let mut total = tx.execute(&sql!(
                "INSERT INTO sends (replay, letter, seq, was, status)
                 SELECT ?, l.id, l.seq, l.state, 'pending' FROM letters l WHERE ? AND l.state IN ? ORDER BY l.id",
                seq,
                matching,
                states::list(REPLAYABLE)
            ))?;
            Error::refuse_more(total, new.previewed)?;
            for skipped in new.skipped.chunks(10_000) {
                let skipped = Sql::list(skipped.iter().copied().map(Id));
                total -= tx.execute(&sql!("DELETE FROM sends WHERE replay = ? AND letter IN ?", seq, skipped))?;
            }
            if total == 0 {
                return Ok(None);
            }
            if total > 1000 {
                tx.analyze("sends")?;
            }
            set_turns(tx, seq)?;
            transition(tx, &sql!("(SELECT seq FROM sends WHERE replay = ?)", seq), REPLAYABLE, State::Replaying)?;
            let (id, now, query) = (random_id(), tx.now()?, new.query.text());
            tx.execute(&sql!(
                "INSERT INTO replays (seq, id, status, query, actor, reason, plan, summary, created_at, total)
                 VALUES (?, ?, 'running', ?, ?, ?, ?, ?, ?, ?)",
                seq,
                &id,
                query,
                new.actor,
                new.reason,
                new.plan.to_string(),
                new.summary.as_ref(),
                now,
                total
            ))?;
            let detail = new.summary.as_ref().map_or_else(|| query.into(), |summary| format!("{query}; {summary}"));
            audit::record(tx, &Action::new(new.actor, "replay", &id).because(detail), Some(total))?;
            let job = job::get(tx, &id)?;
            lease::take(tx, &job)
        })
    }
}

/// A bounce lies at the end of its partition, and is as old as the record that first failed. So it goes in that one's turn.
fn set_turns(tx: &mut Tx, job: i64) -> Result<()> {
    let parent = sql!("(SELECT parent FROM letters WHERE seq = sends.seq)");
    let bounces = sql!("seq IN (SELECT seq FROM letters WHERE parent IS NOT NULL)");
    let mut moved =
        tx.execute(&sql!("UPDATE sends SET turn = ? WHERE replay = ? AND ?", parent, job, bounces))?;
    let earlier = sql!("(SELECT parent FROM letters WHERE id = sends.turn)");
    for _ in 0..LONGEST_LINE {
        if moved == 0 {
            break;
        }
        let further = sql!("replay = ? AND turn IS NOT NULL AND ? IS NOT NULL", job, &earlier);
        moved = tx.execute(&sql!("UPDATE sends SET turn = ? WHERE ?", &earlier, further))?;
    }
    Ok(())
}
