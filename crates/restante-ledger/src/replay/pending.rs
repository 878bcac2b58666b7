//! Which of a job's letters go next. They go by origin position, and a bounce in the turn of its first failure.

use std::collections::{BTreeMap, HashMap, HashSet};

use restante_core::{Letter, LetterId};
use restante_sql::{Sql, Tx, sql};
use xxhash_rust::xxh3::{Xxh3DefaultBuilder, xxh3_64_with_seed};

use super::{Batches, Lease};
use crate::Result;
use crate::columns::PAGE_BYTES;
use crate::contents::{self, Part, Section};
use crate::detail::Extent;
use crate::rows::heads;
use crate::sends::{self, At, Send, SendPages, Status};

/// More groups than this on one record are sent in two batches.
const SIBLINGS: usize = 100;

/// Letters that wait to be sent. Those of one origin record are next to each other.
#[derive(Default)]
pub struct Pending {
    pub letters: Vec<Letter>,
    pub pages: SendPages,
    /// The last one's page and turn.
    last: Option<(i64, LetterId)>,
}

/// Where a [`Pending`] ended.
#[derive(Clone, Copy, Default)]
pub struct After(Option<(i64, LetterId)>);

impl Pending {
    pub fn end(&self) -> After {
        After(self.last)
    }
}

fn is_sibling((_, a): &(At, Send), (_, b): &(At, Send)) -> bool {
    a.turn().place() == b.turn().place()
}

impl Batches<'_> {
    /// The job's next letters.
    pub fn pending(&self, lease: &Lease, After(after): After, limit: usize) -> Result<Pending> {
        self.0.database.read(|tx| {
            let (mut sends, mut next) = (Vec::new(), Some(after.map_or(0, |(page, _)| page)));
            let is_due = |send: &Send| {
                send.status == Status::Pending && after.is_none_or(|(_, turn)| send.turn() > turn)
            };
            while let Some(from) = next.take().filter(|_| sends.len() < limit + SIBLINGS) {
                let page = sql!("replay = ? AND held > 0 AND id >= ? ORDER BY id LIMIT 1", lease.seq, from);
                sends::each(tx, &page, &mut |page| {
                    next = Some(page.id + 1);
                    sends.extend(page.take(is_due));
                })?;
            }
            sends.truncate(limit + SIBLINGS);
            self.read(tx, sends.chunk_by(is_sibling), limit)
        })
    }

    /// Pending letters of about `places` origin records, from each of the job's causes in turn, counting those that
    /// are sent. Of each key, only the oldest.
    pub fn draw(&self, lease: &Lease, places: usize) -> Result<Pending> {
        self.0.database.read(|tx| {
            let sets: Vec<(i64, String, Option<String>)> =
                tx.all(&sql!("SELECT id, cause, topic FROM dimension_sets"))?;
            let sets = HashMap::<_, _>::from_iter(sets.iter().map(|(id, cause, topic)| {
                (*id, (cause, xxh3_64_with_seed(topic.as_deref().unwrap_or_default().as_bytes(), 0)))
            }));
            // How many of each cause are sent, and its first pending ones.
            let (mut causes, mut keys) = (
                BTreeMap::<_, (usize, Vec<(i64, Send)>)>::new(),
                HashSet::<_, Xxh3DefaultBuilder>::default(),
            );
            for ids in tx
                .all::<i64>(&sql!("SELECT id FROM send_pages WHERE replay = ? ORDER BY id", lease.seq))?
                .chunks(10)
            {
                let mut sends = Vec::new();
                sends::each(tx, &sql!("? ORDER BY id", Sql::among("id", ids)), &mut |page| {
                    sends.extend(page.take(|_| true))
                })?;
                let facts = facts(tx, &sends)?;
                for (at, send) in sends {
                    let Some(((cause, topic), partition, key)) = facts
                        .get(&send.seq)
                        .and_then(|(set, partition, key)| Some((sets.get(set)?, partition, key)))
                    else {
                        continue;
                    };
                    let (sent, first) = causes.entry(*cause).or_default();
                    *sent += usize::from(send.status == Status::Sent);
                    let is_oldest = send.status == Status::Pending
                        && key.is_none_or(|key| {
                            keys.insert(key ^ topic.wrapping_add(partition.unwrap_or(-1).cast_unsigned()))
                        });
                    first.extend((is_oldest && first.len() < places).then_some((at.page, send)));
                }
            }
            let ranked = causes.into_values().flat_map(|(sent, first)| (sent..).zip(first));
            let (mut drawn, mut seen) = (Vec::from_iter(ranked), HashSet::new());
            drawn.sort_by_key(|(rank, _)| *rank);
            drawn.truncate(places);
            drawn.retain(|(_, (_, send))| seen.insert(send.turn().place()));

            // Siblings can lie on the next page.
            let (near, mut siblings) =
                (drawn.iter().flat_map(|(_, (page, _))| page - 1..=page + 1), HashMap::<_, Vec<_>>::new());
            sends::each(
                tx,
                &sql!("? ORDER BY id", SendPages(near.collect()).of_job(lease.seq)),
                &mut |page| {
                    for (at, send) in page
                        .take(|send| send.status == Status::Pending && seen.contains(&send.turn().place()))
                    {
                        siblings.entry(send.turn().place()).or_default().push((at, send));
                    }
                },
            )?;
            let groups = drawn.iter().filter_map(|(_, (_, send))| siblings.get(&send.turn().place()));
            self.read(tx, groups.map(|group| &group[..group.len().min(SIBLINGS)]), usize::MAX)
        })
    }

    /// Takes whole groups, until they come to the limit or are large enough.
    fn read<'s>(
        &self,
        tx: &mut Tx,
        groups: impl Iterator<Item = &'s [(At, Send)]> + Clone,
        limit: usize,
    ) -> Result<Pending> {
        let mut heads = heads(tx, &Vec::from_iter(groups.clone().flatten().map(|(_, send)| send.seq)))?;
        let (mut pending, mut taken, mut bytes) = (Pending::default(), 0, 0);
        for group in groups {
            if taken >= limit || bytes >= 2 * PAGE_BYTES {
                break;
            }
            bytes += heads.iter().skip(taken).take(group.len()).map(|head| head.size).sum::<usize>();
            taken += group.len();
            pending.pages.0.extend(group.iter().map(|(at, _)| at.page));
            pending.last = group.last().map(|(at, send)| (at.page, send.turn()));
        }
        heads.truncate(taken);
        pending.letters =
            self.0.rows_of(tx, &heads, Extent::ToSend)?.into_iter().map(|row| row.letter).collect();
        Ok(pending)
    }
}

/// A letter's dimension set, its partition and a hash of its key.
type Facts = (i64, Option<i64>, Option<u64>);

fn facts(tx: &mut Tx, sends: &[(At, Send)]) -> Result<HashMap<i64, Facts, Xxh3DefaultBuilder>> {
    let mut seqs = Vec::from_iter(sends.iter().map(|(_, send)| send.seq));
    seqs.sort_unstable();
    let these = Sql::among("l.seq", &seqs);
    let rows = tx.all(&sql!("SELECT l.seq, l.dimensions, l.partition FROM letters l WHERE ?", &these))?;
    let mut facts =
        HashMap::from_iter(rows.into_iter().map(|(seq, set, partition)| (seq, (set, partition, None))));
    contents::scan(tx, &these, &[Section::Names], &mut |seq, content| {
        facts.entry(seq).and_modify(|facts: &mut Facts| {
            facts.2 = content[Part::Key].map(|key| xxh3_64_with_seed(key, 1))
        });
    })?;
    Ok(facts)
}
