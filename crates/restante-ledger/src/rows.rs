//! Reading letters.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::{Bytes, Letter, LetterId, State};
use restante_sql::{FromRow, Row, Sql, Tx, sql};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::columns::{Id, InState, PAGE_BYTES, Time};
use crate::contents::{self, Content, Part};
use crate::detail::Extent;
use crate::encoding::Decoder;
use crate::original::Original;
use crate::{Cursor, Error, Query, Result, Shared, decoded, history, varint};

/// A page ends at whichever of these comes first.
const PAGE_LETTERS: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// The latest failure first.
    Newest,
    /// As they arrived, so parents before their bounces.
    Stored,
    /// By origin partition and offset, as a replay sends them.
    Position,
}

/// A stored letter, with the labels that it arrived with.
pub(crate) struct Stored {
    pub(crate) seq: i64,
    pub(crate) letter: Letter,
    /// As JSON.
    pub(crate) labels: String,
    /// Its value's name, if that is a large one.
    pub(crate) object: Option<String>,
}

impl Stored {
    pub(crate) fn labelled(mut self) -> Letter {
        self.letter.labels = serde_json::from_str(&self.labels).unwrap_or_default();
        self.letter
    }
}

/// A letter's row.
pub(crate) struct Head {
    pub(crate) seq: i64,
    block: i64,
    pub(crate) size: usize,
    dimensions: i64,
    id: LetterId,
    state: State,
    replays: u32,
    repeats: u64,
    parent: Option<Id>,
    stored_at: Time,
}

impl FromRow for Head {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let (seq, block, size, dimensions, Id(id), InState(state)) = FromRow::from_row(row)?;
        let (replays, repeats, parent, stored_at) = FromRow::from_row(row)?;
        Ok(Self { seq, block, size, dimensions, id, state, replays, repeats, parent, stored_at })
    }
}

/// Of those of these letters that are there, in this order.
pub(crate) fn heads(tx: &mut Tx, seqs: &[i64]) -> Result<Vec<Head>> {
    let mut ranked = Vec::from_iter(seqs.iter().copied().zip(0_usize..));
    ranked.sort_unstable();
    let mut heads = Vec::from_iter(seqs.iter().map(|_| None));
    let these = Sql::among("seq", &Vec::from_iter(ranked.iter().map(|(seq, _)| *seq)));
    let rows = sql!(
        "SELECT seq, block, size, dimensions, id, state, replays, repeats, parent, stored_at FROM letters WHERE ?",
        these
    );
    tx.each(&rows, |head: Head| -> Result<()> {
        if let Ok(at) = ranked.binary_search_by_key(&head.seq, |(seq, _)| *seq) {
            heads[ranked[at].1] = Some(head);
        }
        Ok(())
    })?;
    Ok(heads.into_iter().flatten().collect())
}

impl Shared {
    pub(crate) fn to_send(&self, tx: &mut Tx, seqs: &[i64]) -> Result<Vec<Letter>> {
        Ok(self.rows(tx, seqs, Extent::ToSend)?.into_iter().map(|row| row.letter).collect())
    }

    pub(crate) fn with_history(&self, tx: &mut Tx, seqs: &[i64]) -> Result<Vec<Letter>> {
        let mut events = history::of(tx, seqs)?;
        let letters = self.rows(tx, seqs, Extent::Whole)?.into_iter().map(|mut row| {
            row.letter.history.extend(events.remove(&row.seq).unwrap_or_default());
            row.labelled()
        });
        Ok(letters.collect())
    }

    /// Only the numbers of the letters are read in one snapshot, which has ended when `visit` gets the first page.
    pub(crate) fn pages<E: From<Error>>(
        &self,
        query: &Query,
        order: Order,
        limit: Option<u64>,
        mut visit: impl FnMut(&[i64]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.select(query, order, limit)?.iter().try_for_each(|page| visit(&varint::unpack(page)))
    }

    /// The pages' seqs, packed.
    fn select(&self, query: &Query, order: Order, limit: Option<u64>) -> Result<Vec<Vec<u8>>> {
        let order = match order {
            Order::Newest => sql!("l.failed_at DESC, l.seq DESC"),
            Order::Stored => sql!("l.seq"),
            Order::Position => sql!("l.id"),
        };
        let (mut pages, mut page, mut bytes) = (Vec::new(), Vec::new(), 0);
        self.database.read(|tx| {
            let (matching, limit) = (self.condition(tx, query)?, limit.unwrap_or(u64::MAX));
            let seqs = sql!(
                "SELECT l.seq, l.size FROM letters l WHERE ? ORDER BY ? LIMIT ?",
                matching,
                order,
                limit
            );
            tx.each(&seqs, |(seq, size): (i64, usize)| -> Result<()> {
                page.push(seq);
                bytes += size;
                if page.len() >= PAGE_LETTERS || bytes >= PAGE_BYTES {
                    pages.push(varint::pack(&std::mem::take(&mut page)));
                    bytes = 0;
                }
                Ok(())
            })
        })?;
        pages.extend((!page.is_empty()).then(|| varint::pack(&page)));
        Ok(pages)
    }

    /// These letters, in this order.
    pub(crate) fn rows(&self, tx: &mut Tx, seqs: &[i64], extent: Extent) -> Result<Vec<Stored>> {
        let heads = heads(tx, seqs)?;
        self.rows_of(tx, &heads, extent)
    }

    pub(crate) fn rows_of(&self, tx: &mut Tx, heads: &[Head], extent: Extent) -> Result<Vec<Stored>> {
        let mut rows = self.rows_in_ledger(tx, heads, extent)?;
        self.read_large(
            rows.iter_mut().filter_map(|row| Some((&mut row.letter, row.object.as_deref()?))).collect(),
        )?;
        Ok(rows)
    }

    /// The same without large values, and so with no need of their store.
    pub(crate) fn rows_in_ledger(&self, tx: &mut Tx, heads: &[Head], extent: Extent) -> Result<Vec<Stored>> {
        if heads.is_empty() {
            return Ok(Vec::new());
        }
        let sets = Vec::from_iter(BTreeSet::from_iter(heads.iter().map(|head| head.dimensions)));
        let causes = BTreeMap::<i64, String>::from_iter(
            tx.all(&sql!("SELECT id, cause FROM dimension_sets WHERE id IN ?", Sql::list(sets)))?,
        );
        let ranks =
            HashMap::<_, _, Xxh3DefaultBuilder>::from_iter(heads.iter().map(|head| head.seq).zip(0_usize..));
        let (mut rows, mut decoder) = (Vec::from_iter(heads.iter().map(|_| None)), Decoder::default());
        let blocks = heads.iter().map(|head| head.block).collect();
        contents::read(tx, &self.dictionaries, blocks, extent.sections(), &mut |tx, _, seqs, contents| {
            for (rank, content) in
                seqs.iter().zip(contents).filter_map(|(seq, content)| Some((*ranks.get(seq)?, content)))
            {
                let letter = match extent {
                    Extent::ToSend => decoder.letter(content)?,
                    Extent::Whole => decoder.whole(
                        content,
                        &self.dictionaries.get(tx, content[Part::Dictionary].unwrap_or_default())?.shared,
                    )?,
                };
                rows[rank] =
                    Some(assemble(letter, &heads[rank], causes.get(&heads[rank].dimensions), content)?);
            }
            Ok(())
        })?;
        rows.into_iter().map(|row| row.ok_or_else(|| Error::packing("its block lacks it"))).collect()
    }

    /// Each with its size. Letters are inspected in growing stretches, so that the first page of a common word reads few.
    pub(crate) fn newest(&self, tx: &mut Tx, query: &Query, limit: usize) -> Result<Vec<(Cursor, usize)>> {
        let (mut found, mut rest, mut length) = (Vec::new(), query.clone(), limit.max(250) * 4);
        while query.needs_inspection() && found.len() < limit {
            let others = self.condition(tx, &rest.uninspected())?;
            let last = sql!(
                "SELECT l.failed_at, l.seq FROM letters l WHERE ? ORDER BY l.failed_at DESC, l.seq DESC LIMIT 1 OFFSET ?",
                others,
                length
            );
            let Some((failed_at, seq)) = tx.optional(&last)? else { break };
            let last = Cursor { failed_at, seq };
            found.extend(self.newest_at_once(tx, &rest.clone().down_to(last), limit - found.len())?);
            (rest, length) = (rest.before(last), length.saturating_mul(16));
        }
        if found.len() < limit {
            found.extend(self.newest_at_once(tx, &rest, limit - found.len())?);
        }
        Ok(found)
    }

    fn newest_at_once(&self, tx: &mut Tx, query: &Query, limit: usize) -> Result<Vec<(Cursor, usize)>> {
        let matching = self.condition(tx, query)?;
        let rows = tx.all(&sql!(
            // With the size in the inner query, SQLite reads the row of each letter that it sorts.
            "SELECT n.failed_at, n.seq, (SELECT size FROM letters WHERE seq = n.seq) FROM (
               SELECT l.failed_at, l.seq FROM letters l WHERE ? ORDER BY l.failed_at DESC, l.seq DESC LIMIT ?) n
             ORDER BY 1 DESC, 2 DESC",
            matching,
            limit
        ))?;
        Ok(rows.into_iter().map(|(failed_at, seq, size)| (Cursor { failed_at, seq }, size)).collect())
    }
}

fn assemble(
    mut letter: Letter,
    head: &Head,
    cause: Option<&String>,
    content: &Content<'_>,
) -> Result<Stored> {
    (letter.id, letter.state, letter.cause) = (Some(head.id), head.state, cause.cloned());
    (letter.replays, letter.repeats) = (head.replays, head.repeats.try_into().unwrap_or(u32::MAX));
    (letter.parent, letter.stored_at) = (head.parent.as_ref().map(|parent| parent.0), Some(head.stored_at.0));
    letter.trace_id = content.text(Part::TraceId).map(String::from);
    [letter.record.key, letter.record.value] =
        [Part::Key, Part::Value].map(|part| content[part].map(Bytes::copy_from_slice));
    decoded::restore(&mut letter, content);
    letter.original = Original::unpack(content)?;
    let (labels, object) =
        (content.text(Part::Labels).unwrap_or_default().into(), content.text(Part::Object).map(String::from));
    Ok(Stored { seq: head.seq, letter, labels, object })
}
