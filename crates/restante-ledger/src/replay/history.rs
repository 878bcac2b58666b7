//! How a job has gone so far, and what holds it up.

use std::collections::BTreeMap;

use jiff::Timestamp;
use restante_sql::sql;

use super::Lease;
use super::job::{self, Job};
use crate::columns::Time;
use crate::sends::{self, Status};
use crate::{Outcome, Replays, Result};

/// Letters, by what has become of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub sent: u64,
    pub recovered: u64,
    pub bounced: u64,
}

/// All of it is read at one moment, so its numbers agree.
pub struct History {
    pub job: Job,
    /// By the millisecond at which they were sent, with their outcomes since.
    pub batches: BTreeMap<i64, Moment>,
    /// By the millisecond at which each send or outcome was recorded.
    pub events: BTreeMap<i64, Moment>,
    /// Since when its target has not answered for a batch.
    pub sending_since: Option<Timestamp>,
    pub has_process: bool,
}

impl Moment {
    fn count(&mut self, outcome: Outcome) {
        self.recovered += u64::from(matches!(outcome, Outcome::Recovered | Outcome::Confirmed));
        self.bounced += u64::from(outcome == Outcome::Bounced);
    }
}

impl std::ops::AddAssign for Moment {
    fn add_assign(&mut self, other: Self) {
        self.sent += other.sent;
        self.recovered += other.recovered;
        self.bounced += other.bounced;
    }
}

impl Replays<'_> {
    pub fn history(&self, id: &str) -> Result<History> {
        self.0.database.read(|tx| {
            let (job, now) = (job::get(tx, id)?, tx.now()?);
            let (sending_since, lease_until): (Option<Time>, i64) = tx.one(&sql!(
                "SELECT CASE WHEN batch IS NOT NULL THEN batch_at END, lease_until FROM replays WHERE seq = ?",
                job.seq
            ))?;
            let (mut batches, mut events) = (BTreeMap::<_, Moment>::new(), BTreeMap::<_, Moment>::new());
            sends::each(tx, &sql!("replay = ?", job.seq), &mut |page| {
                for send in page.sends.iter().filter(|send| send.status == Status::Sent) {
                    let sent_at = send.ended_at.unwrap_or(now);
                    let batch = batches.entry(sent_at).or_default();
                    batch.sent += 1;
                    events.entry(sent_at).or_default().sent += 1;
                    if let Some((outcome, at)) = send.outcome {
                        batch.count(outcome);
                        events.entry(at.max(sent_at)).or_default().count(outcome);
                    }
                }
            })?;
            let sending_since = sending_since.map(|time| time.0);
            Ok(History { job, batches, events, sending_since, has_process: lease_until > now })
        })
    }

    /// Says which error the job's process is waiting out, or that it goes on.
    pub fn note_trouble(&self, lease: &Lease, error: Option<&str>) -> Result<()> {
        let change = sql!("UPDATE replays SET trouble = ? WHERE seq = ?", error, lease.seq);
        Ok(self.0.database.write_rows(|tx| tx.execute(&change).map(drop))?)
    }
}
