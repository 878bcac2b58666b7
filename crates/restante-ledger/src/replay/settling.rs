//! Recording what became of a batch.

use std::collections::{BTreeMap, HashMap};

use restante_core::{LetterId, State};
use restante_sql::{Tx, sql};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::release::{give_back, release};
use super::{Lease, SentPosition, bounces, landings, lease, refusals};
use crate::columns::{hash, number};
use crate::sends::{self, Page, Send, SendPages, Status};
use crate::states::transition;
use crate::{Outcome, Result};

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
    /// Whether a later batch is under way. Letters that are not named here then stay as they are.
    pub is_followed: bool,
}

#[derive(Clone, Copy)]
enum Fate<'a> {
    Landed((i64, i64)),
    Recovered,
    Failed(&'a str),
    Skipped,
}

/// The letters whose sends have changed.
#[derive(Default)]
struct Changes<'a> {
    ranges: landings::Ranges,
    sent: Vec<i64>,
    /// How many of those were not seen to land.
    proven: u64,
    recovered: Vec<i64>,
    failed: (Vec<Send>, Vec<&'a str>),
    skipped: Vec<Send>,
}

impl<'a> Changes<'a> {
    fn settle(
        &mut self,
        page: &mut Page,
        fate: impl Fn(&Send) -> Option<Fate<'a>>,
        is_followed: bool,
        now: i64,
    ) {
        for send in page.sends.iter_mut().filter(|send| send.status == Status::Sending) {
            match fate(send) {
                None if is_followed => continue,
                Some(Fate::Landed(landed)) => {
                    landings::widen(&mut self.ranges, page.id, *send.landed.insert(landed))
                }
                Some(Fate::Recovered) if send.outcome.is_none() => {
                    send.outcome = Some((Outcome::Recovered, now));
                    self.recovered.push(send.seq);
                }
                _ => {}
            }
            // An outcome proves that a send arrived, even if it cannot be found.
            if send.landed.is_some() || send.outcome.is_some() {
                (send.status, send.ended_at) = (Status::Sent, Some(now));
                self.proven += u64::from(send.landed.is_none());
                self.sent.push(send.seq);
            } else {
                (send.status, send.digest) = (Status::Pending, None);
            }
        }
        page.sends.retain_mut(|send| {
            match (send.status == Status::Pending).then(|| fate(send)).flatten() {
                Some(Fate::Failed(reason)) => {
                    (send.status, send.ended_at) = (Status::Failed, Some(now));
                    self.failed.extend([(send.clone(), reason)]);
                }
                Some(Fate::Skipped) => {
                    self.skipped.push(send.clone());
                    return false;
                }
                _ => {}
            }
            true
        });
    }
}

pub(super) fn settle(
    tx: &mut Tx,
    lease: &Lease,
    pages: &SendPages,
    settled: &Settled,
    replay_limit: u32,
) -> Result<()> {
    let (now, job, mut fates) =
        (lease::renew(tx, lease)?, lease.seq, HashMap::<_, _, Xxh3DefaultBuilder>::default());
    fates.extend(settled.failed.iter().map(|(letter, reason)| (*letter, Fate::Failed(reason))));
    fates.extend(settled.skipped.iter().map(|letter| (*letter, Fate::Skipped)));
    fates.extend(settled.recovered.iter().map(|letter| (*letter, Fate::Recovered)));
    for (sent_position, sends) in &settled.sent {
        let id = store_position(tx, job, sent_position, sends, now)?;
        fates.extend(sends.iter().map(|(letter, offset)| (*letter, Fate::Landed((id, *offset)))));
    }
    let mut changes = Changes::default();
    sends::change(tx, &pages.of_job(job), &mut |page| {
        changes.settle(page, |send| fates.get(&send.letter()).copied(), settled.is_followed, now)
    })?;

    let Changes { ranges, sent, proven, recovered, failed: (failed, reasons), skipped } = changes;
    let began: Option<i64> = tx.one(&sql!(
        "UPDATE replays SET batch = CASE WHEN ? THEN batch END, sent = sent + ?, records = records + ?, failed = failed + ?,
                            unverified = unverified + ?, recovered = recovered + ? WHERE seq = ? RETURNING batch_at",
        if settled.is_followed { sql!("TRUE") } else { sql!("FALSE") },
        sent.len(),
        settled.records + proven,
        failed.len(),
        settled.unverified,
        recovered.len(),
        job
    ))?;
    landings::add(tx, ranges)?;
    transition(tx, recovered, &[State::Replaying], State::Recovered)?;
    transition(tx, sent, &[State::Replaying], State::Replayed)?;
    for (sent_position, sends) in &settled.sent {
        bounces::link_landed(tx, sent_position, sends, began.unwrap_or_default(), replay_limit)?;
    }
    release(tx, job, &skipped)?;
    give_back(tx, &failed, false)?;
    refusals::add(tx, job, failed.iter().map(|send| send.seq).zip(reasons))
}

/// Returns its id.
fn store_position(
    tx: &mut Tx,
    job: i64,
    sent_position: &SentPosition,
    sends: &[(LetterId, i64)],
    now: i64,
) -> Result<i64> {
    let SentPosition { cluster, topic, partition, consumer, group, dlt, dialect, attempts } = sent_position;
    let numbers = format!("{job} {partition} {attempts}");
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
        job,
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
    Ok(id)
}
