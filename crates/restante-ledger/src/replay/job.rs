use std::collections::BTreeSet;

use jiff::Timestamp;
use restante_core::LetterId;
use restante_sql::{FromRow, FromValue, Row, Sql, Tx, Value, sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::refusals;
use super::release::{release_all, release_some};
use crate::columns::Time;
use crate::{Action, Error, Result, Shared, Whose, audit, sends};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JobStatus {
    /// It has letters to send, whether or not a process is at it.
    Running,
    /// It keeps its letters until someone resumes or cancels it.
    Paused,
    /// It stopped because its letters came back. Those not sent are as they were before.
    Halted,
    /// Someone stopped it. Letters not sent are as they were before.
    Cancelled,
    /// Each letter was sent, or could not be.
    Done,
}

impl JobStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Running | Self::Paused)
    }
}

impl FromValue for JobStatus {
    fn from_value(value: Value<'static>) -> Option<Self> {
        String::from_value(value)?.parse().ok()
    }
}

/// A replay. Its numbers count letters, but for `records`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    #[serde(skip)]
    pub(crate) seq: i64,
    pub id: String,
    pub status: JobStatus,
    pub query: String,
    pub actor: String,
    pub reason: Option<String>,
    /// How to send, as the engine wrote it.
    pub plan: serde_json::Value,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// Why it is paused or halted.
    pub note: Option<String>,
    pub canary_passed: bool,
    pub total: u64,
    /// Records put on topics. One can stand for the letters of several groups.
    pub records: u64,
    pub sent: u64,
    /// Could not be sent.
    pub failed: u64,
    /// Given back unsent by a halt or a cancel, or for a risk that the job skips.
    pub released: u64,
    pub recovered: u64,
    /// Those of the recovered that a receipt confirms. The others are inferred.
    pub confirmed: u64,
    pub bounced: u64,
    /// A receipt says that their consumer skipped them. They stay `replayed`.
    pub skipped: u64,
    /// Their group sends receipts, and passed them with none. They stay `replayed`.
    pub unconfirmed: u64,
    /// No group could be read for them, and no bounce came in time. They stay `replayed`.
    pub quiet: u64,
    /// Their group's offsets passed them while it had no member, as in a reset. They stay `replayed`.
    pub reset: u64,
    /// Sent again although the first copy could not be ruled out; these may have arrived twice.
    pub unverified: u64,
    /// The error that it is waiting out, such as that Kafka cannot be reached.
    #[serde(default)]
    pub trouble: Option<String>,
}

impl Job {
    /// Letters that it still holds.
    pub fn left(&self) -> u64 {
        self.total.saturating_sub(self.sent + self.failed + self.released)
    }

    /// Sent letters with no outcome yet.
    pub fn undecided(&self) -> u64 {
        self.sent.saturating_sub(self.recovered + self.bounced)
    }

    /// Those of them of which more may be learnt by waiting.
    pub fn awaited(&self) -> u64 {
        self.undecided().saturating_sub(self.quiet + self.passed_over())
    }

    /// Sent letters that their consumer is past, and may not have handled.
    pub fn passed_over(&self) -> u64 {
        self.reset + self.skipped + self.unconfirmed
    }
}

impl FromRow for Job {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self {
            seq: row.take()?,
            id: row.take()?,
            status: row.take()?,
            query: row.take()?,
            actor: row.take()?,
            reason: row.take()?,
            plan: serde_json::from_str(&row.take::<String>()?).unwrap_or_default(),
            created_at: row.take::<Time>()?.0,
            ended_at: row.take::<Option<Time>>()?.map(|time| time.0),
            note: row.take()?,
            canary_passed: row.take()?,
            total: row.take()?,
            records: row.take()?,
            sent: row.take()?,
            failed: row.take()?,
            released: row.take()?,
            recovered: row.take()?,
            confirmed: row.take()?,
            bounced: row.take()?,
            skipped: row.take()?,
            unconfirmed: row.take()?,
            quiet: row.take()?,
            reset: row.take()?,
            unverified: row.take()?,
            trouble: row.take()?,
        })
    }
}

pub(super) fn select(tx: &mut Tx, condition: Sql, limit: u64) -> Result<Vec<Job>> {
    Ok(tx.all(&sql!(
        "SELECT seq, id, status, query, actor, reason, plan, created_at, ended_at, note, canary_passed, total, records,
                sent, failed, released, recovered, confirmed, bounced, skipped, unconfirmed, quiet, reset, unverified, trouble
         FROM replays WHERE ? ORDER BY seq DESC LIMIT ?",
        condition,
        limit
    ))?)
}

fn started_by(whose: Whose<'_>) -> Sql {
    if whose.teams.is_empty() {
        sql!("actor = ?", whose.actor)
    } else {
        sql!("id IN (SELECT subject FROM audit WHERE action = 'replay' AND ?)", whose.condition())
    }
}

pub(super) fn get(tx: &mut Tx, id: &str) -> Result<Job> {
    let job = select(tx, sql!("id = ?", id), 1)?.pop();
    job.ok_or_else(|| Error::NotFound(format!("there is no replay `{id}`; `restante replays` lists them")))
}

#[derive(Clone, Copy)]
pub struct Replays<'a>(pub(crate) &'a Shared);

impl Replays<'_> {
    pub fn get(&self, id: &str) -> Result<Job> {
        self.0.database.read(|tx| get(tx, id))
    }

    /// The newest jobs, of one actor or of all.
    pub fn list(&self, actor: Option<&str>, limit: Option<u64>) -> Result<Vec<Job>> {
        self.list_before(actor.map(|actor| Whose { actor, teams: &[] }), None, limit.unwrap_or(u64::MAX))
    }

    /// The same, from the one before the job with this id.
    pub fn list_before(
        &self,
        whose: Option<Whose<'_>>,
        before: Option<&str>,
        limit: u64,
    ) -> Result<Vec<Job>> {
        let whose = whose.map_or_else(|| sql!("TRUE"), started_by);
        self.0.database.read(|tx| {
            let before = before.map(|id| get(tx, id)).transpose()?.map_or(i64::MAX, |job| job.seq);
            select(tx, sql!("? AND seq < ?", whose, before), limit)
        })
    }

    pub fn is_of(&self, job: &Job, whose: Whose<'_>) -> Result<bool> {
        Ok(!self
            .0
            .database
            .read(|tx| select(tx, sql!("seq = ? AND ?", job.seq, started_by(whose)), 1))?
            .is_empty())
    }

    /// The origin topics of its letters, and their dead-letter topics.
    pub fn topics(&self, job: &Job) -> Result<[BTreeSet<String>; 2]> {
        let topics: Vec<(Option<String>, Option<String>)> = self.0.database.read(|tx| -> Result<_> {
            let letters = sends::letters_of(tx, &sql!("replay = ?", job.seq))?;
            Ok(tx.all(&sql!("SELECT topic, dlt FROM dimension_sets WHERE id IN (SELECT l.dimensions FROM letters l WHERE ?)", letters))?)
        })?;
        Ok([
            topics.iter().filter_map(|both| both.0.clone()).collect(),
            topics.into_iter().filter_map(|both| both.1).collect(),
        ])
    }

    /// Why letters could not be sent: each reason with its number of letters and one of them.
    pub fn failures(&self, job: &Job) -> Result<Vec<(String, u64, LetterId)>> {
        self.0.database.read(|tx| refusals::reasons(tx, job.seq))
    }

    /// Changes the status of a job that has not ended.
    pub fn set_status(&self, id: &str, status: JobStatus, actor: &str, note: Option<&str>) -> Result<Job> {
        let (job, holds_more) = self.0.database.write(|tx| {
            let job = get(tx, id)?;
            if job.status.has_ended() {
                return Err(Error::Refused(format!("replay {id} has ended: it is {}", job.status)));
            }
            if job.status != status {
                change_status(tx, &job, status, actor, note)?;
            }
            let holds_more = release_some(tx, job.seq)?;
            Ok((get(tx, id)?, holds_more))
        })?;
        if holds_more { release_all(self.0, job.seq).and_then(|()| self.get(id)) } else { Ok(job) }
    }
}

pub(super) fn change_status(
    tx: &mut Tx,
    job: &Job,
    status: JobStatus,
    actor: &str,
    note: Option<&str>,
) -> Result<()> {
    let ended_at = status.has_ended().then_some(tx.now()?);
    let change =
        sql!("status = ?, note = ?, ended_at = ?, trouble = NULL", status.to_string(), note, ended_at);
    tx.execute(&sql!("UPDATE replays SET ? WHERE seq = ?", change, job.seq))?;
    let verb = match status {
        JobStatus::Running => "resume",
        JobStatus::Paused => "pause",
        JobStatus::Halted => "halt",
        JobStatus::Cancelled => "cancel",
        JobStatus::Done => "finish",
    };
    let action = Action { detail: note.map(String::from), ..Action::new(actor, verb, &job.id) };
    audit::record(tx, &action, status.has_ended().then_some(job.sent))
}
