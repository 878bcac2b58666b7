//! Reading letters.

use restante_core::{Bytes, Letter};
use restante_sql::{FromRow, Row, Sql, Tx, sql};

use crate::columns::{Id, InState, PAGE_BYTES, Time};
use crate::compress::{Decompressor, Known};
use crate::detail::Extent;
use crate::original::Original;
use crate::{Cursor, Error, Query, Result, Shared, decoded, history};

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
    labels: String,
    /// Its value's name, if that is a large one.
    pub(crate) object: Option<String>,
}

impl Stored {
    pub(crate) fn labelled(mut self) -> Letter {
        self.letter.labels = serde_json::from_str(&self.labels).unwrap_or_default();
        self.letter
    }
}

struct Packed {
    seq: i64,
    dictionary: Vec<u8>,
    detail: Vec<u8>,
    rest: Row,
}

impl FromRow for Packed {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self { seq: row.take()?, dictionary: row.take()?, detail: row.take()?, rest: row.rest() })
    }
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

    /// Only the numbers of the letters are sorted and held in one snapshot; `visit` reads each page afresh.
    pub(crate) fn pages<E: From<Error>>(
        &self,
        query: &Query,
        order: Order,
        limit: Option<u64>,
        mut visit: impl FnMut(&[i64]) -> Result<(), E>,
    ) -> Result<(), E> {
        let order = match order {
            Order::Newest => sql!("l.failed_at DESC, l.seq DESC"),
            Order::Stored => sql!("l.seq"),
            Order::Position => sql!("l.id"),
        };
        let (mut page, mut bytes, mut failure) = (Vec::new(), 0, None);
        let scanned = self.database.read(|tx| {
            let (matching, limit) = (self.condition(tx, query)?, limit.unwrap_or(u64::MAX));
            let seqs = sql!(
                "SELECT l.seq, l.size FROM letters l WHERE ? ORDER BY ? LIMIT ?",
                matching,
                order,
                limit
            );
            tx.each(&seqs, |(seq, size): (i64, usize)| {
                page.push(seq);
                bytes += size;
                if page.len() >= PAGE_LETTERS || bytes >= PAGE_BYTES {
                    failure = visit(&std::mem::take(&mut page)).err();
                    bytes = 0;
                }
                if failure.is_some() { Err(Error::Refused("the scan was stopped".into())) } else { Ok(()) }
            })
        });
        failure.map_or_else(|| Ok(scanned?), Err)?;
        if page.is_empty() { Ok(()) } else { visit(&page) }
    }

    /// These letters, in this order.
    pub(crate) fn rows(&self, tx: &mut Tx, seqs: &[i64], extent: Extent) -> Result<Vec<Stored>> {
        let mut rows = self.rows_in_ledger(tx, seqs, extent)?;
        self.read_large(
            rows.iter_mut().filter_map(|row| Some((&mut row.letter, row.object.as_deref()?))).collect(),
        )?;
        Ok(rows)
    }

    /// The same without large values, and so with no need of their store.
    pub(crate) fn rows_in_ledger(&self, tx: &mut Tx, seqs: &[i64], extent: Extent) -> Result<Vec<Stored>> {
        let mut packed: Vec<Packed> = tx.all(&sql!(
            "SELECT l.seq, c.dictionary, c.detail, c.failure, c.trace_id,
                    l.id, l.state, p.cause, l.replays, l.repeats, l.parent, l.stored_at,
                    c.key, c.value, c.decoded, c.decoded_value, c.original, c.original_key, c.original_value,
                    c.labels, c.object
             FROM letters l JOIN contents c ON c.seq = l.seq JOIN dimension_sets p ON p.id = l.dimensions WHERE l.seq IN ?",
            Sql::list(seqs.iter().copied())
        ))?;
        let ranks: std::collections::HashMap<_, _> = seqs.iter().zip(0_usize..).collect();
        packed.sort_by_cached_key(|row| ranks.get(&row.seq).copied());
        let mut decompressor = Decompressor::default();
        let unpack = |Packed { seq, dictionary, detail, mut rest }| {
            let (failure, trace_id): (Vec<u8>, Option<String>) = FromRow::from_row(&mut rest)?;
            let dictionary = &self.dictionaries.get(tx, &dictionary)?;
            let known = Known { dictionary, failure: &failure, trace_id: trace_id.as_deref() };
            let mut letter = decompressor.decompress(&detail, &known, extent)?;
            letter.trace_id = trace_id;
            letter.id = Some(rest.take::<Id>()?.0);
            letter.state = rest.take::<InState>()?.0;
            letter.cause = rest.take()?;
            letter.replays = rest.take()?;
            letter.repeats = rest.take::<u64>()?.try_into().unwrap_or(u32::MAX);
            letter.parent = rest.take::<Option<Id>>()?.map(|id| id.0);
            letter.stored_at = Some(rest.take::<Time>()?.0);

            letter.record.key = rest.take::<Option<Vec<u8>>>()?.map(Bytes::from);
            letter.record.value = rest.take::<Option<Vec<u8>>>()?.map(Bytes::from);
            decoded::restore(&mut letter, rest.take()?, rest.take()?);
            letter.original = Original::from_row(&mut rest)?.unpack()?;
            Ok(Stored { seq, letter, labels: rest.take()?, object: rest.take()? })
        };
        packed.into_iter().map(unpack).collect()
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
            "SELECT l.failed_at, l.seq, l.size FROM letters l WHERE ? ORDER BY l.failed_at DESC, l.seq DESC LIMIT ?",
            matching,
            limit
        ))?;
        Ok(rows.into_iter().map(|(failed_at, seq, size)| (Cursor { failed_at, seq }, size)).collect())
    }
}
