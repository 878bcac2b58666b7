//! What consumers say of replayed records. A send is stored before it leaves, so its receipt always finds it. Receipts
//! and their positions change in one transaction, so each counts once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::{LetterId, State};
use restante_sql::{Sql, Tx, sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outcomes;
use crate::columns::{HOUR, Id};
use crate::sends::{self, Send};
use crate::states::{list, transition_each};
use crate::{Addressee, Error, Outcome, Position, Positions, Result, Shared};

/// Longer than any name that a broker allows.
const LONGEST: usize = 1024;

#[derive(Clone, Debug)]
pub struct Receipt {
    job: String,
    lead: LetterId,
    topic: String,
    group: String,
    is_handled: bool,
}

impl Receipt {
    /// Nothing if it is malformed.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let restante_core::replay::Receipt { replay_id, topic, group, outcome, .. } =
            serde_json::from_slice(bytes).ok()?;
        let is_name = |name: &String| (1..=LONGEST).contains(&name.len()) && !name.contains(char::is_control);
        let (job, lead) =
            replay_id.split_once('.').filter(|_| [&replay_id, &topic, &group].into_iter().all(is_name))?;
        let is_handled = outcome == restante_core::replay::Outcome::Handled;
        Some(Self { job: job.into(), lead: LetterId::from_text(lead), topic, group, is_handled })
    }
}

/// What became of a receipt.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReceiptResult {
    Handled,
    Skipped,
    /// A group has skipped a record that was for others, as it should.
    Filtered,
    /// It names a group or a topic that the record was not sent to.
    OtherGroup,
    UnknownReplay,
    Malformed,
}

pub type ReceiptCounts = BTreeMap<ReceiptResult, u64>;

#[derive(Clone, Copy)]
pub struct Receipts<'a>(pub(crate) &'a Shared);

impl Receipts<'_> {
    pub fn positions(&self, cluster: &str, topic: &str) -> Result<Positions> {
        self.0.database.read(|tx| positions(tx, cluster, topic))
    }

    /// Takes in the receipts between two sets of positions, unless another reader has moved those.
    pub fn store(
        &self,
        (cluster, topic): (&str, &str),
        receipts: &[Option<Receipt>],
        from: &Positions,
        to: &Positions,
    ) -> Result<()> {
        self.0.database.write(|tx| {
            if positions(tx, cluster, topic)? != *from {
                return Err(Error::PositionMoved(topic.into()));
            }
            tx.execute(&sql!(
                "DELETE FROM receipt_positions WHERE cluster = ? AND topic = ?",
                cluster,
                topic
            ))?;
            for ((_, partition), Position { topic_id, next }) in to {
                let row = sql!("?, ?, ?, ?, ?", cluster, topic, *partition, topic_id.as_ref(), *next);
                tx.execute(&sql!("INSERT INTO receipt_positions VALUES (?)", row))?;
            }
            apply(tx, cluster, receipts)
        })?;
        self.0.database.give_way();
        Ok(())
    }

    pub fn counts(&self) -> Result<ReceiptCounts> {
        let rows: Vec<(String, u64)> =
            self.0.database.read(|tx| tx.all(&sql!("SELECT result, n FROM receipt_counts")))?;
        Ok(rows.into_iter().filter_map(|(result, n)| Some((result.parse().ok()?, n))).collect())
    }

    /// Whether a receipt of this group has been seen.
    pub fn are_sent_by(&self, cluster: &str, group: &str) -> Result<bool> {
        let senders =
            sql!("SELECT COUNT(*) FROM receipt_senders WHERE cluster = ? AND name = ?", cluster, group);
        Ok(self.0.database.read(|tx| tx.one::<u64>(&senders))? > 0)
    }

    /// The groups that skip a topic's replays for others. One that has been silent about a later replay for an hour may
    /// have lost its filter.
    pub fn filtering(&self, cluster: &str, topic: &str) -> Result<BTreeSet<String>> {
        self.0.database.read(|tx| {
            let long_ago = tx.now()? - HOUR;
            let groups = sql!(
                "SELECT s.name FROM receipt_senders s WHERE s.cluster = ? AND s.topic = ? AND s.filtered IS NOT NULL AND NOT EXISTS (
                   SELECT 1 FROM sent_positions g WHERE g.topic = s.topic AND g.replay > s.filtered AND g.cluster = s.cluster
                     AND g.watched_group <> s.name AND g.sent_at < ?)",
                cluster,
                topic,
                long_ago
            );
            Ok(tx.all(&groups)?.into_iter().collect())
        })
    }
}

fn positions(tx: &mut Tx, cluster: &str, topic: &str) -> Result<Positions> {
    let rows = tx.all(&sql!(
        "SELECT partition, topic_id, next FROM receipt_positions WHERE cluster = ? AND topic = ?",
        cluster,
        topic
    ))?;
    Ok(rows
        .into_iter()
        .map(|(partition, topic_id, next)| ((topic.into(), partition), Position { topic_id, next }))
        .collect())
}

/// What the sends of its record say of a receipt.
#[derive(Clone, Copy, Default)]
struct Found {
    job: Option<i64>,
    is_addressee: bool,
    /// Whether the record went with no address, which tells nothing of a filter.
    is_for_all: bool,
}

/// The sends whose outcomes have changed.
#[derive(Default)]
struct Changes {
    counts: BTreeMap<(i64, Outcome), i64>,
    /// By page and new outcome.
    seqs: BTreeMap<(i64, Outcome), Vec<i64>>,
}

fn apply(tx: &mut Tx, cluster: &str, receipts: &[Option<Receipt>]) -> Result<()> {
    let valid = Vec::from_iter(receipts.iter().flatten());
    let (found, changes) = change_sends(tx, cluster, &valid)?;
    changes.store(tx)?;
    let mut counts = ReceiptCounts::from([(ReceiptResult::Malformed, (receipts.len() - valid.len()) as u64)]);
    // With whether each has shown a filter, or that it has none.
    let mut senders = BTreeMap::<_, Option<Option<i64>>>::new();
    for (receipt, found) in valid.into_iter().zip(found) {
        let result = match (found.job, found.is_addressee, receipt.is_handled) {
            (None, ..) => ReceiptResult::UnknownReplay,
            (_, true, true) => ReceiptResult::Handled,
            (_, true, false) => ReceiptResult::Skipped,
            (_, false, false) if !found.is_for_all => ReceiptResult::Filtered,
            (_, false, _) => ReceiptResult::OtherGroup,
        };
        *counts.entry(result).or_default() += 1;
        let sender = (&receipt.group, &receipt.topic);
        match result {
            ReceiptResult::Handled | ReceiptResult::Skipped => _ = senders.entry(sender).or_default(),
            ReceiptResult::Filtered => _ = senders.insert(sender, Some(found.job)),
            ReceiptResult::OtherGroup if !found.is_for_all => _ = senders.insert(sender, Some(None)),
            _ => {}
        }
    }
    for ((group, topic), filtered) in senders {
        if filtered != Some(None) {
            tx.execute(&sql!(
                "INSERT INTO receipt_senders VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING",
                cluster,
                group,
                topic
            ))?;
        }
        if let Some(job) = filtered {
            tx.execute(&sql!(
                "UPDATE receipt_senders SET filtered = ? WHERE cluster = ? AND name = ? AND topic = ?",
                job,
                cluster,
                group,
                topic
            ))?;
        }
    }
    for (result, n) in counts.into_iter().filter(|(_, n)| *n > 0) {
        tx.execute(&sql!(
            "INSERT INTO receipt_counts VALUES (?, ?) ON CONFLICT (result) DO UPDATE SET n = receipt_counts.n + excluded.n",
            result.to_string(),
            n
        ))?;
    }
    Ok(())
}

fn change_sends(tx: &mut Tx, cluster: &str, receipts: &[&Receipt]) -> Result<(Vec<Found>, Changes)> {
    let (mut found, mut changes) = (vec![Found::default(); receipts.len()], Changes::default());
    if receipts.is_empty() {
        return Ok((found, changes));
    }
    let names = Sql::list(BTreeSet::from_iter(receipts.iter().map(|receipt| receipt.job.as_str())));
    let jobs =
        HashMap::<String, i64>::from_iter(tx.all(&sql!("SELECT id, seq FROM replays WHERE id IN ?", names))?);
    let mut of_record = HashMap::<_, Vec<usize>>::new();
    for (index, receipt) in receipts.iter().enumerate() {
        jobs.get(&receipt.job)
            .into_iter()
            .for_each(|job| of_record.entry((*job, receipt.lead)).or_default().push(index));
    }
    if of_record.is_empty() {
        return Ok((found, changes));
    }
    let leads =
        sends::of_letters(tx, &sql!("l.id IN ?", Sql::list(of_record.keys().map(|(_, lead)| Id(*lead)))))?;
    // The other letters of a record are its lead's neighbours, and can lie on the next page.
    let leads = leads.iter().filter(|(at, send)| of_record.contains_key(&(at.replay, send.letter())));
    let (pages, now) = (BTreeSet::from_iter(leads.flat_map(|(at, _)| at.page - 1..=at.page + 1)), tx.now()?);
    if pages.is_empty() {
        return Ok((found, changes));
    }
    sends::change(tx, &Sql::among("id", &Vec::from_iter(pages)), &mut |page| {
        for send in page.sends.iter_mut().filter(|send| send.has_left() || send.addressee.is_some()) {
            for &index in of_record.get(&(page.replay, send.lead())).into_iter().flatten() {
                let (receipt, found) = (receipts[index], &mut found[index]);
                let is_addressee =
                    send.addressee == Some(Addressee::new(cluster, &receipt.topic, &receipt.group));
                found.job = Some(page.replay);
                found.is_addressee |= is_addressee;
                found.is_for_all |= send.addressee.is_none();
                if is_addressee && send.has_left() {
                    let outcome = if receipt.is_handled { Outcome::Confirmed } else { Outcome::Skipped };
                    changes.note((page.replay, page.id), send, outcome, now);
                }
            }
        }
    })?;
    Ok((found, changes))
}

impl Changes {
    /// A receipt overrides what was inferred. A record that came twice was handled if either receipt says so.
    fn note(&mut self, (job, page): (i64, i64), send: &mut Send, outcome: Outcome, now: i64) {
        let before = send.outcome.map(|(outcome, _)| outcome);
        if matches!(before, Some(Outcome::Bounced | Outcome::Confirmed)) || before == Some(outcome) {
            return;
        }
        send.outcome = Some((outcome, now));
        before.into_iter().for_each(|before| *self.counts.entry((job, before)).or_default() -= 1);
        *self.counts.entry((job, outcome)).or_default() += 1;
        self.seqs.entry((page, outcome)).or_default().push(send.seq);
    }

    fn store(mut self, tx: &mut Tx) -> Result<()> {
        self.counts
            .into_iter()
            .try_for_each(|((job, outcome), more)| outcomes::count(tx, job, outcome, more))?;
        self.seqs.values_mut().for_each(|seqs| seqs.sort_unstable());
        for (outcome, from, to) in [
            (Outcome::Skipped, &[State::Recovered][..], State::Replayed),
            // An open one was restored for want of this receipt.
            (Outcome::Confirmed, &[State::Replaying, State::Replayed, State::Open], State::Recovered),
        ] {
            // A letter that a later job has claimed is that job's.
            let parts = self.seqs.iter().filter(|((_, of), _)| *of == outcome).map(|((page, _), seqs)| {
                (sql!("? AND send_page = ? AND state IN ?", Sql::among("seq", seqs), *page, list(from)), None)
            });
            transition_each(tx, &Vec::from_iter(parts), to)?;
        }
        Ok(())
    }
}
