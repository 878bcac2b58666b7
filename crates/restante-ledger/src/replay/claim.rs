use std::collections::{HashMap, HashSet};
use std::time::Duration;

use restante_core::fail_point::fail_point;
use restante_core::{LetterId, State};
use restante_sql::{Sql, Tx, sql};

use super::{Lease, job, lease};
use crate::columns::{self, Id, InState};
use crate::lineage::LONGEST_LINE;
use crate::sends::{self, Send};
use crate::states::{self, transition_each};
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

/// A letter's turn, and its seq.
type Selected = (LetterId, i64);

/// A job while it claims.
struct Claiming {
    lease: Lease,
    audit: Option<i64>,
}

/// What a step of a claim has come to.
enum Step {
    Done,
    /// Another job is claiming. Two that took turns could share the letters of one key.
    Waits,
    Cancelled,
}

impl Replays<'_> {
    /// Makes a job of the open and parked letters that match, and leases it to the caller. A letter can be
    /// claimed by one job only; if none is left to claim, there is no job. Many are claimed in steps, and a job that a
    /// crash leaves between those is cancelled.
    pub fn claim(&self, new: &NewJob<'_>) -> Result<Option<Lease>> {
        let (version, selected) = self.0.database.read(|tx| -> Result<(i64, _)> {
            let matching = self.0.condition(tx, new.query)?;
            Ok((tx.one(&sql!("SELECT version FROM ledger"))?, select(tx, &matching, new)?))
        })?;
        // A claim writes no history, and so takes half as long as other changes.
        let (mut rest, mut job, most) = (&selected[..], None, 2 * columns::step(self.0.database.engine()));
        while !rest.is_empty() {
            let (letters, after) = rest.split_at(rest.len().min(most));
            match self.0.database.write(|tx| step(tx, new, &mut job, (letters, version), after.is_empty()))? {
                Step::Done if after.is_empty() => break,
                Step::Done => {
                    fail_point("replay.claiming");
                    self.0.database.give_way();
                    rest = after;
                }
                Step::Waits => std::thread::sleep(Duration::from_millis(50)),
                Step::Cancelled => break,
            }
        }
        Ok(job.map(|job| job.lease))
    }
}

/// In the order in which they are sent.
fn select(tx: &mut Tx, matching: &Sql, new: &NewJob<'_>) -> Result<Vec<Selected>> {
    let (skipped, mut selected, mut bounces, mut all) =
        (HashSet::<&LetterId>::from_iter(new.skipped), Vec::new(), Vec::new(), 0);
    let rows = sql!(
        "SELECT l.id, l.seq, l.parent FROM letters l WHERE ? AND l.state IN ?",
        matching,
        states::list(REPLAYABLE)
    );
    tx.each(&rows, |(Id(id), seq, parent): (_, _, Option<Id>)| -> Result<()> {
        all += 1;
        if !skipped.contains(&id) {
            bounces.extend(parent.as_ref().map(|_| selected.len()));
            selected.push((parent.map_or(id, |parent| parent.0), seq));
        }
        Ok(())
    })?;
    Error::refuse_more(all, new.previewed)?;
    // A bounce lies at the end of its partition, and is as old as the record that first failed. So it goes in that one's turn.
    for bounces in bounces.chunks(10_000) {
        for _ in 0..LONGEST_LINE {
            let reached = Sql::list(bounces.iter().map(|index| Id(selected[*index].0)));
            let earlier: Vec<(Id, Id)> = tx
                .all(&sql!("SELECT id, parent FROM letters WHERE id IN ? AND parent IS NOT NULL", reached))?;
            if earlier.is_empty() {
                break;
            }
            let earlier =
                HashMap::<_, _>::from_iter(earlier.into_iter().map(|(id, parent)| (id.0, parent.0)));
            bounces.iter().for_each(|index| {
                selected[*index].0 = *earlier.get(&selected[*index].0).unwrap_or(&selected[*index].0)
            });
        }
    }
    selected.sort_unstable();
    Ok(selected)
}

/// Claims those of the letters that have not changed since the version. The job is made with the first of them.
fn step(
    tx: &mut Tx,
    new: &NewJob<'_>,
    job: &mut Option<Claiming>,
    (letters, version): (&[Selected], i64),
    is_last: bool,
) -> Result<Step> {
    let now = match job {
        Some(job) => lease::renew(tx, &job.lease)?,
        None => tx.now()?,
    };
    let others = sql!(
        "SELECT COUNT(*) FROM replays WHERE status IN ('running', 'paused') AND claiming = 1 AND lease_until > ?",
        now
    );
    match job {
        None if tx.one(&others)? => return Ok(Step::Waits),
        Some(job) if job::get(tx, &job.lease.job)?.status.has_ended() => return Ok(Step::Cancelled),
        _ => {}
    }
    let sends = unchanged(tx, letters, version)?;
    let job = match job {
        Some(job) => job,
        None if sends.is_empty() => return Ok(Step::Done),
        None => job.insert(Claiming { lease: create(tx, new, now)?, audit: None }),
    };
    let mut parts = Vec::new();
    for sends in sends.chunks(sends::PAGE) {
        let mut seqs = Vec::from_iter(sends.iter().map(|send| send.seq));
        seqs.sort_unstable();
        parts.push((
            Sql::among("seq", &seqs),
            Some(sql!("send_page = ?", sends::add(tx, job.lease.seq, sends)?)),
        ));
    }
    transition_each(tx, &parts, State::Replaying)?;
    tx.execute(&sql!(
        "UPDATE replays SET total = total + ?, claiming = ? WHERE seq = ?",
        sends.len(),
        !is_last,
        job.lease.seq
    ))?;
    let query = new.query.text();
    let detail = new.summary.as_ref().map_or_else(|| query.into(), |summary| format!("{query}; {summary}"));
    let action = Action::new(new.actor, "replay", &job.lease.job).because(detail);
    job.audit = Some(audit::count(tx, job.audit, &action, sends.len() as u64)?);
    Ok(Step::Done)
}

fn unchanged(tx: &mut Tx, letters: &[Selected], version: i64) -> Result<Vec<Send>> {
    let mut seqs = Vec::from_iter(letters.iter().map(|(_, seq)| *seq));
    seqs.sort_unstable();
    let rows = sql!(
        "SELECT seq, id, state, send_page FROM letters WHERE ? AND version <= ?",
        Sql::among("seq", &seqs),
        version
    );
    let mut sends = vec![None; seqs.len()];
    tx.each(&rows, |(seq, Id(id), InState(state), earlier)| -> Result<()> {
        if let Ok(at) = seqs.binary_search(&seq) {
            sends[at].insert(Send::new(seq, id, state == State::Parked)).earlier = earlier;
        }
        Ok(())
    })?;
    let send = |(turn, seq): &Selected| {
        let mut send: Send = sends[seqs.binary_search(seq).ok()?].take()?;
        send.set_turn(*turn);
        Some(send)
    };
    Ok(letters.iter().filter_map(send).collect())
}

fn create(tx: &mut Tx, new: &NewJob<'_>, now: i64) -> Result<Lease> {
    let id = random_id();
    tx.execute(&sql!(
        "INSERT INTO replays (seq, id, status, query, actor, reason, plan, summary, created_at)
         SELECT COALESCE(MAX(seq), 0) + 1, ?, 'running', ?, ?, ?, ?, ?, ? FROM replays",
        &id,
        new.query.text(),
        new.actor,
        new.reason,
        new.plan.to_string(),
        new.summary.as_ref(),
        now
    ))?;
    let job = job::get(tx, &id)?;
    lease::take(tx, &job)?.ok_or(Error::LeaseLost(id))
}
