//! One process at a time works on a job. Each of its writes checks that it still is that process.

use std::time::Duration;

use restante_sql::{LeaseColumns, Sql, Tx, sql};

use super::job::{self, Job, JobStatus};
use super::release::release_all;
use crate::{Error, ITSELF, Replays, Result, random_id};

/// The right to work on a job.
#[derive(Clone, Debug)]
pub struct Lease {
    pub job: String,
    pub(super) seq: i64,
    owner: String,
}

impl Lease {
    /// How long it lasts without a renewal.
    pub const TERM: Duration = Duration::from_secs(8);
    /// How often to renew it.
    pub const RENEWAL: Duration = Duration::from_secs(1);

    fn row(&self) -> Sql {
        sql!("seq = ?", self.seq)
    }
}

pub enum Claim {
    Granted(Lease),
    /// Another process holds the lease, until this.
    HeldUntil(i64),
}

const COLUMNS: LeaseColumns =
    LeaseColumns { table: "replays", holder: "owner", until: "lease_until", term: Lease::TERM };

pub(super) fn take(tx: &mut Tx, job: &Job) -> Result<Option<Lease>> {
    let lease = Lease { job: job.id.clone(), seq: job.seq, owner: random_id() };
    Ok(COLUMNS.take(tx, &lease.row(), &lease.owner)?.then_some(lease))
}

/// Returns the time.
pub(super) fn renew(tx: &mut Tx, lease: &Lease) -> Result<i64> {
    COLUMNS.renew(tx, &lease.row(), &lease.owner)?.ok_or_else(|| Error::LeaseLost(lease.job.clone()))
}

impl Replays<'_> {
    /// It first finishes what the last holder left half done.
    pub fn lease(&self, id: &str) -> Result<Claim> {
        let (claim, job) = self.0.database.write_rows(|tx| -> Result<_> {
            let job = job::get(tx, id)?;
            let until: i64 = tx.one(&sql!("SELECT lease_until FROM replays WHERE seq = ?", job.seq))?;
            Ok((take(tx, &job)?.map_or(Claim::HeldUntil(until), Claim::Granted), job.seq))
        })?;
        if let Claim::Granted(_) = claim {
            self.0.database.write(|tx| -> Result<()> {
                let was_claiming = tx
                    .execute(&sql!("UPDATE replays SET claiming = 0 WHERE seq = ? AND claiming = 1", job))?
                    > 0;
                let job = job::get(tx, id)?;
                if was_claiming && !job.status.has_ended() {
                    let note = "its process ended before it had claimed all its letters, so none was sent";
                    job::change_status(tx, &job, JobStatus::Cancelled, ITSELF, Some(note))?;
                }
                Ok(())
            })?;
            release_all(self.0, job)?;
        }
        Ok(claim)
    }

    pub fn renew(&self, lease: &Lease) -> Result<()> {
        self.0.database.write_rows(|tx| renew(tx, lease).map(drop))
    }

    /// For a process that has sent letters and then found its lease gone: its successor may have sent them too.
    pub fn doubt(&self, lease: &Lease, letters: usize) -> Result<()> {
        let doubt = sql!("UPDATE replays SET unverified = unverified + ? WHERE seq = ?", letters, lease.seq);
        Ok(self.0.database.write_rows(|tx| tx.execute(&doubt).map(drop))?)
    }

    /// Lets another process take the job at once.
    pub fn surrender(&self, lease: &Lease) -> Result<()> {
        Ok(self.0.database.write_rows(|tx| COLUMNS.release(tx, &lease.row(), &lease.owner))?)
    }

    /// Jobs that have work to do and no process: running ones, and any with a batch under way or letters to give back.
    pub fn orphans(&self) -> Result<Vec<Job>> {
        self.0.database.read(|tx| {
            let lapsed = sql!(
                "seq IN (SELECT seq FROM replays WHERE status = 'running' UNION SELECT replay FROM send_pages WHERE held > 0)
                 AND (status <> 'paused' OR batch IS NOT NULL) AND lease_until <= ?",
                tx.now()?
            );
            job::select(tx, lapsed, 100)
        })
    }

    pub fn pass_canary(&self, lease: &Lease) -> Result<()> {
        self.0.database.write(|tx| {
            renew(tx, lease)?;
            tx.execute(&sql!("UPDATE replays SET canary_passed = 1 WHERE seq = ?", lease.seq))?;
            Ok(())
        })
    }
}
