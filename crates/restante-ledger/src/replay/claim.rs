use restante_core::State;
use restante_sql::sql;

use super::{Lease, job, lease};
use crate::states::{self, transition};
use crate::{Action, Error, Query, Replays, Result, audit, random_id};

const REPLAYABLE: &[State] = &[State::Open, State::Parked];

pub struct NewJob<'a> {
    pub query: &'a Query,
    /// How many letters the preview showed.
    pub previewed: u64,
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
            let total = tx.execute(&sql!(
                "INSERT INTO sends (replay, letter, seq, was, status)
                 SELECT ?, l.id, l.seq, l.state, 'pending' FROM letters l WHERE ? AND l.state IN ? ORDER BY l.id",
                seq,
                matching,
                states::list(REPLAYABLE)
            ))?;
            if total == 0 {
                return Ok(None);
            }
            Error::refuse_more(total, new.previewed)?;
            if total > 1000 {
                tx.analyze("sends")?;
            }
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
