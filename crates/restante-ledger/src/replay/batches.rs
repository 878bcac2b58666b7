//! A batch is stored before anything is sent, so that after a crash the next process
//! knows which letters may be on a topic, and from where to look for them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use restante_core::{Letter, LetterId};
use restante_sql::sql;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::job::{self, JobStatus};
use super::release::{release_all, release_some};
use super::settling::{Settled, settle};
use super::{Lease, lease};
use crate::detail::Extent;
use crate::sends::{self, SendPages, Status};
use crate::{Addressee, Error, Result, Shared};

/// A letter's part in a batch.
#[derive(Clone, Debug)]
pub struct Sending {
    pub letter: LetterId,
    /// The letter that the record's replay id names.
    pub lead: LetterId,
    /// Whether the target is not the letter's origin.
    pub redirected: bool,
    /// Its [`content_digest`](super::content_digest), if a bounce would name neither its origin nor its replay id.
    pub digest: Option<i64>,
    /// Unless its group is unknown.
    pub addressee: Option<Addressee>,
}

/// A stored batch that no process has settled.
pub struct Batch {
    /// As given to [`Batches::begin`].
    pub marks: String,
    /// How much longer its sender, or the target, may still write it.
    pub lands_within: Duration,
    /// Whether the target was holding it up, so that it may land later still.
    pub was_slow: bool,
    /// Each letter, with its lead.
    pub letters: Vec<(Letter, LetterId)>,
    pub pages: SendPages,
}

/// What a sender knows of a batch that is under way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delay {
    pub is_slow: bool,
    /// How long the target has said that it leaves requests unread.
    pub throttled_for: Duration,
}

#[derive(Clone, Copy)]
pub struct Batches<'a>(pub(crate) &'a Shared);

impl Batches<'_> {
    /// Stores a batch, unless the job has stopped running. Only after `true` may it be sent.
    pub fn begin(&self, lease: &Lease, pages: &SendPages, sendings: &[Sending], marks: &str) -> Result<bool> {
        self.0.database.write(|tx| {
            let now = lease::renew(tx, lease)?;
            if job::get(tx, &lease.job)?.status != JobStatus::Running {
                return Ok(false);
            }
            let mut left = HashMap::<_, _, Xxh3DefaultBuilder>::from_iter(sendings.iter().map(|sending| (sending.letter, sending)));
            sends::change(tx, &pages.of_job(lease.seq), &mut |page| {
                for send in page.sends.iter_mut().filter(|send| send.status == Status::Pending) {
                    let Some(sending) = left.remove(&send.letter()) else { continue };
                    (send.status, send.redirected, send.digest) = (Status::Sending, sending.redirected, sending.digest);
                    send.set_lead(sending.lead);
                    send.addressee = sending.addressee;
                }
            })?;
            if let Some(letter) = left.keys().next() {
                return Err(Error::Refused(format!("replay {} does not hold letter {letter}", lease.job)));
            }
            tx.execute(&sql!(
                "UPDATE replays SET batch = ?, batch_at = ?, batch_until = lease_until, batch_slow = 0 WHERE seq = ?",
                marks,
                now,
                lease.seq
            ))?;
            Ok(true)
        })
    }

    /// Renews the lease, and lets the batch go on for as long.
    pub fn prolong(&self, lease: &Lease, delay: Delay) -> Result<()> {
        self.0.database.write_rows(|tx| {
            lease::renew(tx, lease)?;
            let millis = i64::try_from(delay.throttled_for.as_millis()).unwrap_or(i32::MAX.into());
            let change = sql!("batch_until = lease_until + ?, batch_slow = ?", millis, delay.is_slow);
            Ok(tx.execute(&sql!("UPDATE replays SET ? WHERE seq = ?", change, lease.seq)).map(drop)?)
        })
    }

    pub fn unsettled(&self, lease: &Lease) -> Result<Option<Batch>> {
        self.0.database.read(|tx| {
            let stored = sql!(
                "SELECT batch, batch_until, batch_slow FROM replays WHERE seq = ? AND batch IS NOT NULL",
                lease.seq
            );
            let Some((marks, until, was_slow)) = tx.optional::<(String, i64, bool)>(&stored)? else {
                return Ok(None);
            };
            let lands_within = Duration::from_millis((until - tx.now()?).try_into().unwrap_or_default());
            let (mut leads, mut pages) = (BTreeMap::new(), SendPages::default());
            sends::each(tx, &sql!("replay = ? AND held > 0 AND sending > 0", lease.seq), &mut |page| {
                pages.0.insert(page.id);
                leads.extend(
                    page.take(|send| send.status == Status::Sending).map(|(_, send)| (send.seq, send.lead())),
                );
            })?;
            let rows = self.0.rows(tx, &Vec::from_iter(leads.keys().copied()), Extent::ToSend)?;
            Ok(Some(Batch {
                marks,
                lands_within,
                was_slow,
                letters: rows.into_iter().map(|row| (row.letter, leads[&row.seq])).collect(),
                pages,
            }))
        })
    }

    /// Ends the batch that was begun on these pages, or with none only notes letters that cannot be sent.
    pub fn settle(&self, lease: &Lease, pages: &SendPages, settled: &Settled) -> Result<()> {
        let holds_more = self.0.database.write(|tx| {
            settle(tx, lease, pages, settled, self.0.replay_limit)?;
            release_some(tx, lease.seq)
        })?;
        if holds_more { release_all(self.0, lease.seq) } else { Ok(()) }
    }
}
