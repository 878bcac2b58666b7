//! A batch is stored before anything is sent, so that after a crash the next process
//! knows which letters may be on a topic, and from where to look for them.

use std::collections::BTreeMap;
use std::time::Duration;

use restante_core::{Letter, LetterId, Place, State};
use restante_sql::Column::{Bytes, Int, Text};
use restante_sql::{Sql, Tx, sql};

use super::job::{self, JobStatus};
use super::{Lease, SentPosition, bounces, lease};
use crate::columns::{Id, hash, number};
use crate::detail::Extent;
use crate::states::transition;
use crate::{Result, Shared};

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
}

/// What a sender knows of a batch that is under way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delay {
    pub is_slow: bool,
    /// How long the target has said that it leaves requests unread.
    pub throttled_for: Duration,
}

/// What became of the letters of a batch. Those not named here wait to be sent again.
#[derive(Default)]
pub struct Settled {
    /// With each letter's offset.
    pub sent: BTreeMap<SentPosition, Vec<(LetterId, i64)>>,
    pub records: u64,
    /// Went through a pipeline to its end. Each has recovered, unless its bounce is stored.
    pub recovered: Vec<LetterId>,
    /// With the reason.
    pub failed: Vec<(LetterId, String)>,
    /// Have come to have a risk that the job skips.
    pub skipped: Vec<LetterId>,
    /// How many wait to be sent again although they may have arrived.
    pub unverified: u64,
}

fn of(lease: &Lease, letters: impl Iterator<Item = LetterId>) -> Sql {
    sql!("replay = ? AND letter IN ?", lease.seq, Sql::list(letters.map(Id)))
}

#[derive(Clone, Copy)]
pub struct Batches<'a>(pub(crate) &'a Shared);

impl Batches<'_> {
    /// Stores a batch, unless the job has stopped running. Only after `true` may it be sent.
    pub fn begin(&self, lease: &Lease, sendings: &[Sending], marks: &str) -> Result<bool> {
        self.0.database.write(|tx| {
            let now = lease::renew(tx, lease)?;
            if job::get(tx, &lease.job)?.status != JobStatus::Running {
                return Ok(false);
            }
            let columns = [Int("replay"), Bytes("letter"), Text("status"), Bytes("lead"), Int("redirected"), Int("digest")];
            let rows = sendings.iter().map(|send| {
                [
                    lease.seq.into(),
                    Id(send.letter).into(),
                    "sending".into(),
                    Id(send.lead).into(),
                    send.redirected.into(), send.digest.into(),
                ]
            });
            tx.update("sends", 2, columns, rows)?;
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
        self.0.database.write(|tx| {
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
            let sending =
                sql!("SELECT seq, lead FROM sends WHERE replay = ? AND status = 'sending'", lease.seq);
            let leads: BTreeMap<i64, Id> = tx.all(&sending)?.into_iter().collect();
            let rows = self.0.rows(tx, &Vec::from_iter(leads.keys().copied()), Extent::ToSend)?;
            Ok(Some(Batch {
                marks,
                lands_within,
                was_slow,
                letters: rows.into_iter().map(|row| (row.letter, leads[&row.seq].0)).collect(),
            }))
        })
    }

    /// Ends the batch of the letters `begun`, or with none only notes letters that cannot be sent.
    pub fn settle(&self, lease: &Lease, begun: &[LetterId], settled: &Settled) -> Result<()> {
        self.0.database.write(|tx| {
            let now = lease::renew(tx, lease)?;
            let mut sent = 0;
            for (sent_position, sends) in &settled.sent {
                land(tx, lease, sent_position, sends, now)?;
                sent += sends.len() as u64;
            }
            let begun = of(lease, begun.iter().copied());
            let passed = sql!("? AND outcome IS NULL", of(lease, settled.recovered.iter().copied()));
            transition(
                tx,
                &sql!("(SELECT seq FROM sends WHERE ?)", &passed),
                &[State::Replaying],
                State::Recovered,
            )?;
            let recovered = tx.execute(&sql!(
                "UPDATE sends SET outcome = 'recovered', outcome_at = ? WHERE ?",
                now,
                passed
            ))?;
            // An outcome proves that a send arrived, even if it cannot be found.
            let proven = sql!("? AND status = 'sending' AND outcome IS NOT NULL", &begun);
            let proven =
                tx.execute(&sql!("UPDATE sends SET status = 'sent', ended_at = ? WHERE ?", now, proven))?;
            tx.execute(&sql!("UPDATE sends SET status = 'pending' WHERE ? AND status = 'sending'", &begun))?;
            transition(
                tx,
                &sql!("(SELECT seq FROM sends WHERE ? AND status = 'sent')", begun),
                &[State::Replaying],
                State::Replayed,
            )?;
            for (sent_position, sends) in &settled.sent {
                let began = tx.one(&sql!("SELECT batch_at FROM replays WHERE seq = ?", lease.seq))?;
                bounces::link_landed(tx, sent_position, sends, began, self.0.replay_limit)?;
            }
            if !settled.skipped.is_empty() {
                job::release(tx, lease.seq, &of(lease, settled.skipped.iter().copied()))?;
            }
            let failed = fail(tx, lease, &settled.failed, now)?;
            tx.execute(&sql!(
                "UPDATE replays SET batch = NULL, sent = sent + ?, records = records + ?, failed = failed + ?,
                                    unverified = unverified + ?, recovered = recovered + ? WHERE seq = ?",
                sent + proven,
                settled.records + proven,
                failed,
                settled.unverified,
                recovered,
                lease.seq
            ))?;
            if job::get(tx, &lease.job)?.status.has_ended() {
                job::release(tx, lease.seq, &sql!("TRUE"))?;
            }
            Ok(())
        })
    }
}

fn land(
    tx: &mut Tx,
    lease: &Lease,
    sent_position: &SentPosition,
    sends: &[(LetterId, i64)],
    now: i64,
) -> Result<()> {
    let SentPosition { cluster, topic, partition, consumer, group, dlt, dialect, attempts } = sent_position;
    let numbers = format!("{} {partition} {attempts}", lease.seq);
    let names = [
        Some(&numbers),
        Some(cluster),
        Some(topic),
        Some(consumer),
        group.as_ref(),
        dlt.as_ref(),
        dialect.as_ref(),
    ];
    let id = number(hash(names.map(|name| name.map(String::as_str))));
    let offsets = || sends.iter().map(|(_, offset)| *offset);
    tx.execute(&sql!(
        "INSERT INTO sent_positions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT (id) DO UPDATE SET sent_to = excluded.sent_to, sent_at = excluded.sent_at",
        id,
        lease.seq,
        cluster,
        topic,
        *partition,
        consumer,
        group.as_ref(),
        dlt.as_ref(),
        dialect.as_ref(),
        *attempts,
        offsets().min(),
        offsets().max().map(|last| last + 1),
        now
    ))?;
    #[rustfmt::skip]
    let columns = [
        Int("replay"), Bytes("letter"), Text("status"), Int("sent_position"), Int("position"), Bytes("place"), Int("ended_at"),
    ];
    let rows = sends.iter().map(|&(letter, offset)| {
        let place = Place::kafka(Some(cluster), topic, *partition, offset).as_bytes().to_vec();
        [
            lease.seq.into(),
            Id(letter).into(),
            "sent".into(),
            id.into(),
            offset.into(),
            place.into(),
            now.into(),
        ]
    });
    Ok(tx.update("sends", 2, columns, rows)?)
}

/// Returns how many the job still held; a cancel may have released the others.
fn fail(tx: &mut Tx, lease: &Lease, failed: &[(LetterId, String)], now: i64) -> Result<u64> {
    if failed.is_empty() {
        return Ok(0);
    }
    let held = sql!("? AND status = 'pending'", of(lease, failed.iter().map(|(letter, _)| *letter)));
    job::give_back(tx, lease.seq, &held)?;
    let rows = failed.iter().map(|(letter, reason)| [lease.seq.into(), Id(*letter).into(), reason.into()]);
    tx.update("sends", 2, [Int("replay"), Bytes("letter"), Text("error")], rows)?;
    Ok(tx.execute(&sql!("UPDATE sends SET status = 'failed', ended_at = ? WHERE ?", now, held))?)
}
