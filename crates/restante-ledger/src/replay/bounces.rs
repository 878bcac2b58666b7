//! A bounce is a letter that carries a send's replay id, or whose origin is where a send landed; or, with neither, one
//! that has the sent key and value. The letter and the record of the send can arrive in either order, so each looks for
//! the other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::{LetterId, Place, State};
use restante_sql::Column::{Bytes, Int};
use restante_sql::{Sql, Tx, sql};

use super::position::WATCHED_FOR;
use super::{SentPosition, landings, outcomes};
use crate::columns::{HOUR, Id, hash, number, short};
use crate::entry::Inherited;
use crate::sends::{self, At, Send};
use crate::states::{touch, transition};
use crate::{Entry, Outcome, Result};

/// How far a writer's clock may be behind the ledger's.
const SKEW_MS: i64 = 60_000;

/// A send that a letter may be the bounce of.
struct Candidate {
    at: At,
    send: Send,
    job: String,
    claimed_at: i64,
    consumer: String,
    replays: u32,
}

/// Each by its key.
type Candidates<K> = HashMap<K, Vec<Candidate>>;

fn candidates<K: Eq + std::hash::Hash>(tx: &mut Tx, sends: Vec<(K, At, Send)>) -> Result<Candidates<K>> {
    let mut candidates = Candidates::new();
    if sends.is_empty() {
        return Ok(candidates);
    }
    // Each of them makes a bounce or counts as a replay.
    tx.require_alone()?;
    let (jobs, seqs): (BTreeSet<_>, BTreeSet<_>) =
        sends.iter().map(|(_, at, send)| (at.replay, send.seq)).unzip();
    let jobs = tx.all(&sql!(
        "SELECT seq, id, created_at FROM replays WHERE ?",
        Sql::among("seq", &Vec::from_iter(jobs))
    ))?;
    let jobs =
        HashMap::<i64, (String, i64)>::from_iter(jobs.into_iter().map(|(seq, id, at)| (seq, (id, at))));
    let letters = tx.all(&sql!(
        "SELECT l.seq, (SELECT p.consumer FROM dimension_sets p WHERE p.id = l.dimensions), l.replays FROM letters l WHERE ?",
        Sql::among("l.seq", &Vec::from_iter(seqs))
    ))?;
    let letters = HashMap::<i64, (String, u32)>::from_iter(
        letters.into_iter().map(|(seq, consumer, replays)| (seq, (consumer, replays))),
    );
    for (key, at, send) in sends {
        if let Some(((job, claimed_at), (consumer, replays))) =
            jobs.get(&at.replay).cloned().zip(letters.get(&send.seq).cloned())
        {
            candidates.entry(key).or_default().push(Candidate {
                at,
                send,
                job,
                claimed_at,
                consumer,
                replays,
            });
        }
    }
    Ok(candidates)
}

/// The sends that landed at these origins.
fn landed_at<'a>(
    tx: &mut Tx,
    origins: impl Iterator<Item = (&'a str, i32, i64)>,
) -> Result<Candidates<(&'a str, i32, Place)>> {
    let (mut partitions, mut sends) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
    origins.for_each(|(topic, partition, offset)| {
        _ = partitions.entry((topic, partition)).or_default().insert(offset)
    });
    for ((topic, partition), offsets) in partitions {
        sends.extend(
            landings::at(tx, topic, partition, &offsets)?
                .into_iter()
                .map(|(place, at, send)| ((topic, partition, place), at, send)),
        );
    }
    candidates(tx, sends)
}

/// A replay id's job and lead.
fn named(entry: &Entry) -> Option<(&str, LetterId)> {
    entry.replay_id.as_ref()?.split_once('.').map(|(job, lead)| (job, LetterId::from_text(lead)))
}

/// The sends of the records that have these leads, in any job.
fn carried(tx: &mut Tx, leads: impl Iterator<Item = LetterId>) -> Result<Candidates<LetterId>> {
    let (leads, mut seqs) = (BTreeSet::from_iter(leads), Vec::new());
    for place in BTreeSet::from_iter(leads.iter().map(LetterId::place)) {
        let (first, last) = place.ids().into_inner();
        seqs.extend(tx.all::<i64>(&sql!(
            "SELECT seq FROM letters WHERE id BETWEEN ? AND ?",
            Id(first),
            Id(last)
        ))?);
    }
    if seqs.is_empty() {
        return Ok(Candidates::new());
    }
    seqs.sort_unstable();
    let sends = sends::of_letters(tx, &Sql::among("l.seq", &seqs))?.into_iter();
    candidates(
        tx,
        sends
            .filter(|(_, send)| send.has_left() && leads.contains(&send.lead()))
            .map(|(at, send)| (send.lead(), at, send))
            .collect(),
    )
}

/// Of what a bounce has in common with its send. A writer may have serialized JSON again.
pub fn content_digest(consumer: &str, key: Option<&[u8]>, value: Option<&[u8]>) -> i64 {
    let plain = |bytes: &[u8]| {
        serde_json::from_slice::<serde_json::Value>(bytes).map_or_else(
            |_| blake3::hash(bytes).to_string(),
            |mut json| {
                json.sort_all_objects();
                json.to_string()
            },
        )
    };
    number(hash([Some(short(consumer)), key.map(plain).as_deref(), value.map(plain).as_deref()]))
}

/// For each letter that says nothing of its origin, a send of the same content that has not bounced yet.
fn alike(tx: &mut Tx, entries: &[&Entry]) -> Result<Vec<Option<Candidate>>> {
    if tx.optional::<i64>(&sql!("SELECT digest FROM send_digests LIMIT 1"))?.is_none() {
        return Ok(Vec::new());
    }
    let digests = Vec::from_iter(entries.iter().map(|entry| {
        let digest =
            || content_digest(&entry.dimensions.consumer, entry.key.as_deref(), entry.value.as_deref());
        (entry.offset.is_none() && entry.replay_id.is_none()).then(digest)
    }));
    let (now, wanted, mut sends) =
        (tx.now()?, BTreeSet::from_iter(digests.iter().flatten().copied()), Vec::new());
    // Long after a recovery, an equal letter is a new failure.
    let is_open = |send: &Send| match send.outcome {
        None | Some((Outcome::Quiet | Outcome::Unconfirmed, _)) => send.has_left(),
        Some((outcome, at)) => outcome == Outcome::Recovered && at > now - HOUR,
    };
    let pages = sql!(
        "id IN (SELECT page FROM send_digests WHERE digest IN ?) AND (SELECT created_at FROM replays WHERE seq = replay) > ? ORDER BY id",
        Sql::list(wanted.iter().copied()),
        now - WATCHED_FOR
    );
    sends::each(tx, &pages, &mut |page| {
        sends.extend(page.take(is_open).filter_map(|(at, send)| {
            Some((send.digest.filter(|digest| wanted.contains(digest))?, at, send))
        }));
    })?;
    let mut by_digest = candidates(tx, sends)?;
    let take = |(entry, digest): (&&Entry, Option<i64>)| {
        by_digest.get_mut(&digest?)?.pop_if(|send| entry.failed_at + SKEW_MS >= send.claimed_at)
    };
    Ok(entries.iter().zip(digests).map(take).collect())
}

/// The seqs of the sends that have bounced, by page.
#[derive(Default)]
struct Bounced(BTreeMap<i64, BTreeSet<i64>>);

impl Bounced {
    /// What a letter of `consumer` inherits from the sends of the record that it failed on. Another group's
    /// failure is no bounce, but counts as a replay, so that two groups cannot keep each other going.
    fn inherit<'a>(
        &mut self,
        sends: impl Iterator<Item = &'a Candidate> + Clone,
        consumer: &str,
        limit: u32,
    ) -> Option<Inherited> {
        let replays = sends.clone().map(|send| send.replays).max()?.saturating_add(1);
        let parent = sends
            .clone()
            .find(|send| send.consumer == consumer)
            .or_else(|| sends.clone().find(|one| one.send.redirected));
        if let Some(parent) = parent {
            self.0.entry(parent.at.page).or_default().insert(parent.send.seq);
        }
        let replays = parent.map_or(replays, |parent| parent.replays.saturating_add(1));
        let state = if replays >= limit { State::Parked } else { State::Open };
        Some(Inherited { state, replays, parent: parent.map(|parent| parent.send.letter()) })
    }

    fn apply(self, tx: &mut Tx) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (now, mut counts) = (tx.now()?, BTreeMap::new());
        sends::change(tx, &Sql::among("id", &Vec::from_iter(self.0.keys().copied())), &mut |page| {
            let is_new = |send: &&mut Send| {
                self.0.get(&page.id).is_some_and(|seqs| seqs.contains(&send.seq))
                    && !matches!(send.outcome, Some((Outcome::Bounced, _)))
            };
            for send in page.sends.iter_mut().filter(is_new) {
                let overridden =
                    send.outcome.replace((Outcome::Bounced, now)).map(|(outcome, _)| (outcome, -1));
                overridden
                    .into_iter()
                    .chain([(Outcome::Bounced, 1)])
                    .for_each(|(outcome, more)| *counts.entry((page.replay, outcome)).or_insert(0) += more);
            }
        })?;
        counts.into_iter().try_for_each(|((job, outcome), more)| outcomes::count(tx, job, outcome, more))?;
        let seqs = BTreeSet::from_iter(self.0.into_values().flatten());
        transition(
            tx,
            Vec::from_iter(seqs),
            &[State::Replaying, State::Replayed, State::Recovered],
            State::Bounced,
        )
        .map(drop)
    }
}

/// The lineage of each new letter. Their parents become `bounced`.
pub(crate) fn link_arrivals(tx: &mut Tx, entries: &[&Entry], limit: u32) -> Result<Vec<Inherited>> {
    if tx.optional::<i64>(&sql!("SELECT seq FROM replays LIMIT 1"))?.is_none() {
        return Ok(entries.iter().map(|entry| entry.lineage).collect());
    }
    fn origin(entry: &Entry) -> Option<(&str, i32, i64)> {
        // A pipeline's bounce has its parent's origin, where an earlier send may have landed.
        let is_in_place = named(entry).is_some_and(|(_, lead)| lead.place() == entry.id.place());
        Some((entry.dimensions.topic.as_deref()?, entry.partition?, entry.offset?)).filter(|_| !is_in_place)
    }
    let (by_place, mut bounced) =
        (landed_at(tx, entries.iter().filter_map(|entry| origin(entry)))?, Bounced::default());
    let landed = entries.iter().map(|entry| {
        let landed = origin(entry)
            .and_then(|(topic, partition, _)| by_place.get(&(topic, partition, entry.id.place())));
        // An older letter is from a topic of the same name that has been made again since.
        let landed = landed.into_iter().flatten().filter(|send| entry.failed_at + SKEW_MS >= send.claimed_at);
        bounced.inherit(landed, &entry.dimensions.consumer, limit)
    });
    let landed = Vec::from_iter(landed);
    let others = entries.iter().zip(&landed).filter(|(_, inherited)| inherited.is_none());
    let (by_lead, alike) =
        (carried(tx, others.filter_map(|(entry, _)| Some(named(entry)?.1)))?, alike(tx, entries)?);
    let mut lineages = Vec::with_capacity(entries.len());
    for (index, (entry, inherited)) in entries.iter().zip(landed).enumerate() {
        let consumer = &entry.dimensions.consumer;
        let inherited = inherited.or_else(|| match named(entry) {
            Some((job, lead)) => bounced.inherit(
                by_lead.get(&lead).into_iter().flatten().filter(|send| send.job == job),
                consumer,
                limit,
            ),
            None => bounced.inherit(alike.get(index).into_iter().flatten(), consumer, limit),
        });
        // An imported letter that has been dealt with stays as it is.
        lineages.push(inherited.filter(|_| entry.lineage.state == State::Open).unwrap_or(entry.lineage));
    }
    bounced.apply(tx)?;
    Ok(lineages)
}

/// Links the letters that were stored after a batch `began`, but before it was known where its sends landed.
pub(super) fn link_landed(
    tx: &mut Tx,
    sent_position: &SentPosition,
    sends: &[(LetterId, i64)],
    began: i64,
    limit: u32,
) -> Result<()> {
    let place = |offset| {
        Place::kafka(Some(&sent_position.cluster), &sent_position.topic, sent_position.partition, offset)
    };
    let offsets = || sends.iter().map(|(_, offset)| *offset);
    let Some((first, last)) = offsets().min().zip(offsets().max()) else { return Ok(()) };
    let early: Vec<(i64, Id, String, i64)> = tx.all(&sql!(
        "SELECT l.seq, l.id, p.consumer, l.position FROM letters l JOIN dimension_sets p ON p.id = l.dimensions
         WHERE l.id BETWEEN ? AND ? AND l.stored_at >= ? AND l.parent IS NULL AND l.position IS NOT NULL
           AND p.topic = ? AND l.partition = ?",
        Id(*place(first).ids().start()),
        Id(*place(last).ids().end()), began,
        &sent_position.topic,
        sent_position.partition
    ))?;
    let (topic, partition) = (sent_position.topic.as_str(), sent_position.partition);
    for early in early.chunks(10_000) {
        let by_place = landed_at(tx, early.iter().map(|(.., offset)| (topic, partition, *offset)))?;
        let (mut bounced, mut rows, mut parked) = (Bounced::default(), Vec::new(), Vec::new());
        for (seq, Id(id), consumer, _) in early {
            let landed = by_place.get(&(topic, partition, id.place())).into_iter().flatten();
            let Some(lineage) = bounced.inherit(landed, consumer, limit) else {
                continue;
            };
            rows.push([(*seq).into(), lineage.replays.into(), lineage.parent.map(Id).into()]);
            parked.extend((lineage.state == State::Parked).then_some(*seq));
        }
        tx.update("letters", 1, [Int("seq"), Int("replays"), Bytes("parent")], rows)?;
        touch(tx, &Vec::from_iter(early.iter().map(|(seq, ..)| *seq)))?;
        transition(tx, parked, &[State::Open], State::Parked)?;
        bounced.apply(tx)?;
    }
    Ok(())
}
