//! A job's sends, about a thousand to a row. A letter names the page of its latest send, and each send that of the one before.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use restante_core::LetterId;
use restante_sql::Column::Int;
use restante_sql::{Sql, Tx, sql};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, columns};

pub(crate) const PAGE: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::FromRepr)]
#[serde(into = "u8", try_from = "u8")]
#[strum(serialize_all = "lowercase")]
#[repr(u8)]
pub(crate) enum Status {
    Pending,
    Sending,
    Sent,
    Failed,
}

impl From<Status> for u8 {
    fn from(status: Status) -> Self {
        status as Self
    }
}

impl TryFrom<u8> for Status {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        Self::from_repr(number).ok_or("no send has that status")
    }
}

/// What is learnt of a send. Each is also the name of a job's count.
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
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Recovered,
    /// No group can be read, and no bounce came in time.
    Quiet,
    /// The group's offsets passed it while the group had no member.
    Reset,
    /// It overrides the others.
    Bounced,
    /// A receipt says that it was handled. It counts as recovered too.
    Confirmed,
    /// A receipt says that its consumer passed over it.
    Skipped,
    /// A group that sends receipts has passed it, and sent none.
    Unconfirmed,
}

impl Outcome {
    /// Whether the consumer is past it and may not have handled it, so that a person may open its letter again.
    pub(crate) fn is_passed_over(self) -> bool {
        matches!(self, Self::Reset | Self::Skipped | Self::Unconfirmed)
    }
}

/// Stored without its fields' names, so a new one goes last.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Send {
    pub(crate) seq: i64,
    letter: u128,
    /// For a bounce, the first letter of its line, in whose turn it is sent.
    turn: Option<u128>,
    /// The letter that the replay id names, if that is another.
    lead: Option<u128>,
    pub(crate) was_parked: bool,
    pub(crate) earlier: Option<i64>,
    pub(crate) status: Status,
    /// Whether the target is not the origin.
    pub(crate) redirected: bool,
    pub(crate) digest: Option<i64>,
    /// The id of its sent position, and its offset.
    pub(crate) landed: Option<(i64, i64)>,
    pub(crate) ended_at: Option<i64>,
    /// With its time.
    pub(crate) outcome: Option<(Outcome, i64)>,
    /// Whose receipt counts for it.
    #[serde(default)]
    pub(crate) addressee: Option<Addressee>,
}

/// A digest of the cluster and the topic that a send went to, and the group that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addressee(i64);

impl Addressee {
    pub fn new(cluster: &str, topic: &str, group: &str) -> Self {
        Self(columns::number(columns::hash([cluster, topic, group].map(Some))))
    }
}

fn number(id: LetterId) -> u128 {
    u128::from_be_bytes(*id.as_bytes())
}

impl Send {
    pub(crate) fn new(seq: i64, letter: LetterId, was_parked: bool) -> Self {
        let (turn, lead, earlier, redirected, digest, landed, ended_at, outcome) = Default::default();
        Self {
            seq,
            letter: number(letter),
            turn,
            lead,
            was_parked,
            earlier,
            status: Status::Pending,
            redirected,
            digest,
            landed,
            ended_at,
            outcome,
            addressee: None,
        }
    }

    pub(crate) fn letter(&self) -> LetterId {
        LetterId::from_bytes(self.letter.to_be_bytes())
    }

    pub(crate) fn turn(&self) -> LetterId {
        LetterId::from_bytes(self.turn.unwrap_or(self.letter).to_be_bytes())
    }

    pub(crate) fn lead(&self) -> LetterId {
        LetterId::from_bytes(self.lead.unwrap_or(self.letter).to_be_bytes())
    }

    pub(crate) fn set_turn(&mut self, turn: LetterId) {
        self.turn = Some(number(turn)).filter(|turn| *turn != self.letter);
    }

    pub(crate) fn set_lead(&mut self, lead: LetterId) {
        self.lead = Some(number(lead)).filter(|lead| *lead != self.letter);
    }

    /// Whether it may have reached its target.
    pub(crate) fn has_left(&self) -> bool {
        matches!(self.status, Status::Sending | Status::Sent)
    }
}

/// The pages that some letters of a job were read from.
#[derive(Clone, Default)]
pub struct SendPages(pub(crate) BTreeSet<i64>);

impl SendPages {
    pub fn extend(&mut self, more: &Self) {
        self.0.extend(&more.0);
    }

    pub(crate) fn of_job(&self, job: i64) -> Sql {
        sql!("replay = ? AND id IN ?", job, Sql::list(self.0.iter().copied()))
    }
}

pub(crate) struct Page {
    pub(crate) id: i64,
    pub(crate) replay: i64,
    pub(crate) sends: Vec<Send>,
}

/// Where a send is.
#[derive(Clone, Copy)]
pub(crate) struct At {
    pub(crate) page: i64,
    pub(crate) replay: i64,
}

impl Page {
    fn read((id, replay, bytes): &(i64, i64, Vec<u8>)) -> Result<Self> {
        Ok(Self { id: *id, replay: *replay, sends: rmp_serde::from_slice(bytes).map_err(Error::packing)? })
    }

    /// Those of its sends that are wanted.
    pub(crate) fn take(self, is_wanted: impl Fn(&Send) -> bool) -> impl Iterator<Item = (At, Send)> {
        let at = At { page: self.id, replay: self.replay };
        self.sends.into_iter().filter(move |send| is_wanted(send)).map(move |send| (at, send))
    }

    fn digests(&self) -> BTreeSet<i64> {
        self.sends.iter().filter_map(|send| send.digest).collect()
    }
}

/// `held`, `sending` and `sends`.
fn columns(sends: &[Send]) -> Result<(usize, usize, Vec<u8>)> {
    let count = |status| sends.iter().filter(|send| send.status == status).count();
    let mut bytes = Vec::with_capacity(sends.len() * 64);
    rmp_serde::encode::write(&mut bytes, sends).map_err(Error::packing)?;
    Ok((count(Status::Pending) + count(Status::Sending), count(Status::Sending), bytes))
}

/// Stores a job's next page, and returns its id.
pub(crate) fn add(tx: &mut Tx, job: i64, sends: &[Send]) -> Result<i64> {
    let (held, sending, bytes) = columns(sends)?;
    Ok(tx.one(&sql!(
        "INSERT INTO send_pages SELECT COALESCE(MAX(id), 0) + 1, ?, ?, ?, ? FROM send_pages RETURNING id",
        job,
        held,
        sending,
        bytes
    ))?)
}

/// Shows `visit` the pages that pass a condition, which may end with their order.
pub(crate) fn each(tx: &mut Tx, pages: &Sql, visit: &mut dyn FnMut(Page)) -> Result<()> {
    tx.each(&sql!("SELECT id, replay, sends FROM send_pages WHERE ?", pages), |row| {
        Page::read(&row).map(&mut *visit)
    })
}

/// Lets `change` work on each of those pages, and stores what it has changed.
pub(crate) fn change(tx: &mut Tx, pages: &Sql, change: &mut dyn FnMut(&mut Page)) -> Result<()> {
    for id in tx.all::<i64>(&sql!("SELECT id FROM send_pages WHERE ?", pages))? {
        let row = tx.one(&sql!("SELECT id, replay, sends FROM send_pages WHERE id = ?", id))?;
        let mut page = Page::read(&row)?;
        let before = page.digests();
        change(&mut page);
        let ((held, sending, bytes), after) = (columns(&page.sends)?, page.digests());
        if page.sends.is_empty() {
            tx.execute(&sql!("DELETE FROM send_pages WHERE id = ?", id))?;
        } else if bytes != row.2 {
            tx.execute(&sql!(
                "UPDATE send_pages SET held = ?, sending = ?, sends = ? WHERE id = ?",
                held,
                sending,
                bytes,
                id
            ))?;
        }
        if !before.is_subset(&after) {
            tx.execute(&sql!(
                "DELETE FROM send_digests WHERE page = ? AND digest IN ?",
                id,
                Sql::list(before.difference(&after).copied())
            ))?;
        }
        tx.insert(
            "send_digests",
            [Int("digest"), Int("page")],
            "",
            after.difference(&before).map(|digest| [(*digest).into(), id.into()]),
        )?;
    }
    Ok(())
}

/// All sends of the letters that pass a condition on `letters l`; of each letter, the latest first.
pub(crate) fn of_letters(tx: &mut Tx, letters: &Sql) -> Result<Vec<(At, Send)>> {
    let mut next: Vec<(i64, i64)> = tx.all(&sql!(
        "SELECT l.send_page, l.seq FROM letters l WHERE ? AND l.send_page IS NOT NULL",
        letters
    ))?;
    let mut found = Vec::new();
    while !next.is_empty() {
        let (mut wanted, start) = (BTreeMap::<i64, BTreeSet<i64>>::new(), found.len());
        next.into_iter().for_each(|(page, seq)| _ = wanted.entry(page).or_default().insert(seq));
        each(tx, &Sql::among("id", &Vec::from_iter(wanted.keys().copied())), &mut |page| {
            let seqs = wanted.remove(&page.id).unwrap_or_default();
            found.extend(page.take(|send| seqs.contains(&send.seq)));
        })?;
        next = found[start..]
            .iter()
            .filter_map(|(at, send)| Some((send.earlier.filter(|page| *page < at.page)?, send.seq)))
            .collect();
    }
    Ok(found)
}

/// A condition on `letters l` for the letters of those pages.
pub(crate) fn letters_of(tx: &mut Tx, pages: &Sql) -> Result<Sql> {
    let mut seqs = Vec::new();
    each(tx, pages, &mut |page| seqs.extend(page.sends.iter().map(|send| send.seq)))?;
    seqs.sort_unstable();
    seqs.dedup();
    Ok(Sql::among("l.seq", &seqs))
}

/// The letters whose sends in those pages have bounced, in order.
pub(crate) fn bounced(tx: &mut Tx, pages: &Sql) -> Result<Vec<i64>> {
    let (mut seqs, has_bounced) =
        (BTreeSet::new(), |send: &Send| matches!(send.outcome, Some((Outcome::Bounced, _))));
    each(tx, pages, &mut |page| seqs.extend(page.take(has_bounced).map(|(_, send)| send.seq)))?;
    Ok(seqs.into_iter().collect())
}

/// The letters of the batches that are being sent, in order.
pub(crate) fn under_way(tx: &mut Tx) -> Result<Vec<i64>> {
    let mut seqs = Vec::new();
    each(tx, &sql!("held > 0 AND sending > 0"), &mut |page| {
        seqs.extend(page.take(|send| send.status == Status::Sending).map(|(_, send)| send.seq))
    })?;
    seqs.sort_unstable();
    Ok(seqs)
}

/// Deletes the sends of these letters. Returns their jobs.
pub(crate) fn erase(tx: &mut Tx, letters: &Sql) -> Result<BTreeSet<i64>> {
    let sends = of_letters(tx, letters)?;
    let (pages, seqs): (BTreeSet<_>, HashSet<_>) = sends.iter().map(|(at, send)| (at.page, send.seq)).unzip();
    change(tx, &Sql::among("id", &Vec::from_iter(pages)), &mut |page| {
        page.sends.retain(|send| !seqs.contains(&send.seq))
    })?;
    Ok(sends.iter().map(|(at, _)| at.replay).collect())
}
