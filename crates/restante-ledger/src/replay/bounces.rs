//! A bounce is a letter that carries a send's replay id, or whose origin is where a send landed; or, with neither, one
//! that has the sent key and value. The letter and the record of the send can arrive in either order, so each looks for
//! the other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::{LetterId, Place, State};
use restante_sql::Column::{Bytes, Int};
use restante_sql::{FromRow, Row, Sql, Tx, sql};
use strum::VariantArray;

use super::position::WATCHED_FOR;
use super::{Outcome, SentPosition};
use crate::columns::{HOUR, Id, hash, number, short};
use crate::entry::Inherited;
use crate::states::{touch, transition};
use crate::{Entry, Result};

/// How far a writer's clock may be behind the ledger's.
const SKEW_MS: i64 = 60_000;

/// A send that a letter may be the bounce of.
struct Send {
    replay: i64,
    claimed_at: i64,
    letter: LetterId,
    consumer: String,
    replays: u32,
    redirected: bool,
    place: Option<Vec<u8>>,
    landed: Option<(String, i32)>,
    digest: Option<i64>,
}

impl FromRow for Send {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self {
            replay: row.take()?,
            claimed_at: row.take()?,
            letter: row.take::<Id>()?.0,
            consumer: row.take()?,
            replays: row.take()?,
            redirected: row.take()?,
            place: row.take()?,
            landed: row.take::<Option<String>>()?.zip(row.take()?),
            digest: row.take()?,
        })
    }
}

fn sends(tx: &mut Tx, condition: Sql) -> Result<Vec<Send>> {
    Ok(tx.all(&sql!(
        "SELECT s.replay, r.created_at, s.letter, p.consumer, l.replays, s.redirected, s.place, g.topic, g.partition,
                s.digest
         FROM sends s JOIN letters l ON l.seq = s.seq JOIN dimension_sets p ON p.id = l.dimensions
         JOIN replays r ON r.seq = s.replay LEFT JOIN sent_positions g ON g.id = s.sent_position
         WHERE s.status IN ('sending', 'sent') AND ?",
        condition
    ))?)
}

/// The sends that landed at these places, by place.
fn landed_at(tx: &mut Tx, places: impl Iterator<Item = Place>) -> Result<HashMap<Vec<u8>, Vec<Send>>> {
    let places = Sql::list(places.map(|place| place.as_bytes().to_vec()));
    let mut by_place: HashMap<_, Vec<_>> = HashMap::new();
    for send in sends(tx, sql!("s.place IN ?", places))? {
        by_place.entry(send.place.clone().unwrap_or_default()).or_default().push(send);
    }
    Ok(by_place)
}

/// The sends of the record that has this replay id.
fn carried(tx: &mut Tx, replay_id: &str) -> Result<Vec<Send>> {
    let Some((job, lead)) = replay_id.split_once('.') else { return Ok(Vec::new()) };
    let lead = LetterId::from_text(lead);
    let (first, last) = lead.place().ids().into_inner();
    let of_job = sql!("s.replay = (SELECT seq FROM replays WHERE id = ?)", short(job));
    sends(tx, sql!("? AND s.letter BETWEEN ? AND ? AND s.lead = ?", of_job, Id(first), Id(last), Id(lead)))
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
fn alike(tx: &mut Tx, entries: &[&Entry]) -> Result<Vec<Option<Send>>> {
    if tx.optional::<i64>(&sql!("SELECT digest FROM sends WHERE digest IS NOT NULL LIMIT 1"))?.is_none() {
        return Ok(Vec::new());
    }
    let digests = Vec::from_iter(entries.iter().map(|entry| {
        let digest =
            || content_digest(&entry.dimensions.consumer, entry.key.as_deref(), entry.value.as_deref());
        (entry.offset.is_none() && entry.replay_id.is_none()).then(digest)
    }));
    let now = tx.now()?;
    // Long after a recovery, an equal letter is a new failure.
    let open = sql!(
        "s.digest IN ? AND r.created_at > ? AND (s.outcome IS NULL OR s.outcome = 'quiet' OR s.outcome = 'recovered' AND s.outcome_at > ?)",
        Sql::list(digests.iter().flatten().copied()),
        now - WATCHED_FOR,
        now - HOUR
    );
    let mut by_digest: HashMap<_, Vec<_>> = HashMap::new();
    sends(tx, open)?.into_iter().for_each(|send| by_digest.entry(send.digest).or_default().push(send));
    let take = |(entry, digest): (&&Entry, _)| {
        by_digest.get_mut(&digest)?.pop_if(|send| entry.failed_at + SKEW_MS >= send.claimed_at)
    };
    Ok(entries.iter().zip(digests).map(take).collect())
}

/// The sends that have bounced, by job.
#[derive(Default)]
struct Bounced(BTreeMap<i64, BTreeSet<LetterId>>);

impl Bounced {
    /// What a letter of `consumer` inherits from the sends of the record that it failed on. Another group's
    /// failure is no bounce, but counts as a replay, so that two groups cannot keep each other going.
    fn inherit<'a>(
        &mut self,
        sends: impl Iterator<Item = &'a Send> + Clone,
        consumer: &str,
        limit: u32,
    ) -> Option<Inherited> {
        let replays = sends.clone().map(|send| send.replays).max()?.saturating_add(1);
        let parent = sends
            .clone()
            .find(|send| send.consumer == consumer)
            .or_else(|| sends.clone().find(|send| send.redirected));
        if let Some(parent) = parent {
            self.0.entry(parent.replay).or_default().insert(parent.letter);
        }
        let replays = parent.map_or(replays, |parent| parent.replays.saturating_add(1));
        let state = if replays >= limit { State::Parked } else { State::Open };
        Some(Inherited { state, replays, parent: parent.map(|parent| parent.letter) })
    }

    /// A bounce overrides the other outcomes, which are only inferred.
    fn apply(self, tx: &mut Tx) -> Result<()> {
        for (job, letters) in self.0 {
            let now = tx.now()?;
            let which = sql!("replay = ? AND letter IN ?", job, Sql::list(letters.into_iter().map(Id)));
            let from = [State::Replaying, State::Replayed, State::Recovered];
            transition(tx, &sql!("(SELECT seq FROM sends WHERE ?)", &which), &from, State::Bounced)?;
            let bounce = sql!("UPDATE sends SET outcome = 'bounced', outcome_at = ? WHERE ?", now, which);
            let mut count = tx.execute(&sql!("? AND outcome IS NULL", &bounce))?;
            let mut counts = Vec::new();
            for name in Outcome::VARIANTS.iter().map(<&str>::from) {
                let overridden = tx.execute(&sql!("? AND outcome = ?", &bounce, name))?;
                counts.push(sql!("? = ? - ?", sql!(name), sql!(name), overridden));
                count += overridden;
            }
            let counts = sql!("?, bounced = bounced + ?", Sql::join(counts, ", "), count);
            tx.execute(&sql!("UPDATE replays SET ? WHERE seq = ?", counts, job))?;
        }
        Ok(())
    }
}

/// The lineage of each new letter. Their parents become `bounced`.
pub(crate) fn link_arrivals(tx: &mut Tx, entries: &[&Entry], limit: u32) -> Result<Vec<Inherited>> {
    if tx.optional::<i64>(&sql!("SELECT seq FROM replays LIMIT 1"))?.is_none() {
        return Ok(entries.iter().map(|entry| entry.lineage).collect());
    }
    let by_place = landed_at(tx, entries.iter().map(|entry| entry.id.place()))?;
    let mut bounced = Bounced::default();
    let mut lineages = Vec::with_capacity(entries.len());
    let alike = alike(tx, entries)?;
    for (index, entry) in entries.iter().enumerate() {
        let consumer = &entry.dimensions.consumer;
        let origin = entry.dimensions.topic.clone().zip(entry.partition);
        // An older letter is from a topic of the same name that has been made again since.
        let landed = by_place.get(&entry.id.place().as_bytes()[..]).into_iter().flatten();
        let landed = landed.filter(|send| entry.failed_at + SKEW_MS >= send.claimed_at);
        // A pipeline's bounce has its parent's origin, where an earlier send may have landed.
        let lead = entry.replay_id.as_ref().and_then(|id| id.split_once('.'));
        let is_in_place = lead.is_some_and(|(_, lead)| LetterId::from_text(lead).place() == entry.id.place());
        let landed = landed.filter(|_| !is_in_place);
        let inherited = match (
            bounced.inherit(landed.filter(|send| send.landed == origin), consumer, limit),
            &entry.replay_id,
        ) {
            (None, Some(replay_id)) => bounced.inherit(carried(tx, replay_id)?.iter(), consumer, limit),
            (None, None) => bounced.inherit(alike.get(index).into_iter().flatten(), consumer, limit),
            (inherited, _) => inherited,
        };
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
    let early: Vec<(i64, Id, String)> = tx.all(&sql!(
        "SELECT l.seq, l.id, p.consumer FROM letters l JOIN dimension_sets p ON p.id = l.dimensions
         WHERE l.id BETWEEN ? AND ? AND l.stored_at >= ? AND l.parent IS NULL AND p.topic = ? AND l.partition = ?",
        Id(*place(first).ids().start()),
        Id(*place(last).ids().end()), began,
        &sent_position.topic,
        sent_position.partition
    ))?;
    let target = Some((sent_position.topic.clone(), sent_position.partition));
    for early in early.chunks(10_000) {
        let by_place = landed_at(tx, early.iter().map(|(_, id, _)| id.0.place()))?;
        let (mut bounced, mut rows, mut parked) = (Bounced::default(), Vec::new(), Vec::new());
        for (seq, Id(id), consumer) in early {
            let landed = by_place.get(&id.place().as_bytes()[..]).into_iter().flatten();
            let Some(lineage) = bounced.inherit(landed.filter(|send| send.landed == target), consumer, limit)
            else {
                continue;
            };
            rows.push([(*seq).into(), lineage.replays.into(), lineage.parent.map(Id).into()]);
            parked.extend((lineage.state == State::Parked).then_some(*seq));
        }
        tx.update("letters", 1, [Int("seq"), Int("replays"), Bytes("parent")], rows)?;
        touch(tx, &Vec::from_iter(early.iter().map(|(seq, ..)| *seq)))?;
        transition(tx, &Sql::list(parked), &[State::Open], State::Parked)?;
        bounced.apply(tx)?;
    }
    Ok(())
}
