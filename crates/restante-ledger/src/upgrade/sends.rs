//! In format 1 each send was a row.

use std::collections::{BTreeMap, HashMap};

use restante_core::State;
use restante_sql::{FromRow, Row, Sql, Tx, sql};

use crate::columns::{Id, InState};
use crate::replay::{landings, refusals};
use crate::sends::{self, Send};
use crate::{Error, Result};

/// Its send, and its error.
struct Old(Send, Option<String>);

impl FromRow for Old {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let unknown = |word: String| restante_sql::Error::Failed(format!("a send is `{word}`"));
        let (seq, Id(letter), InState(was), status, lead, redirected): (
            _,
            _,
            _,
            String,
            Option<Id>,
            Option<bool>,
        ) = FromRow::from_row(row)?;
        let (position, offset, ended_at, error, outcome, at): (Option<_>, _, _, _, Option<String>, _) =
            FromRow::from_row(row)?;
        let outcome = outcome.map(|word| word.parse().map_err(|_| unknown(word))).transpose()?;
        let mut send = Send::new(seq, letter, was == State::Parked);
        send.status = status.parse().map_err(|_| unknown(status))?;
        send.set_lead(lead.map_or(letter, |lead| lead.0));
        (send.redirected, send.landed, send.ended_at, send.outcome) =
            (redirected == Some(true), position.zip(offset), ended_at, outcome.zip(at));
        Ok(Self(send, error))
    }
}

/// Moves a page of the oldest job. Returns how many sends that was.
pub(super) fn step(tx: &mut Tx) -> Result<usize> {
    let Some(job) = tx.one::<Option<i64>>(&sql!("SELECT MIN(replay) FROM sends"))? else { return Ok(0) };
    let rows: Vec<Old> = tx.all(&sql!(
        "SELECT seq, letter, was, status, lead, redirected, landing, position, ended_at, error, outcome, outcome_at
         FROM sends WHERE replay = ? ORDER BY letter LIMIT ?",
        job,
        sends::PAGE
    ))?;
    let last = rows.last().map(|old| old.0.letter()).ok_or_else(|| Error::packing("its sends are gone"))?;
    tx.execute(&sql!("DELETE FROM sends WHERE replay = ? AND letter <= ?", job, Id(last)))?;
    refusals::add(tx, job, rows.iter().filter_map(|Old(send, error)| Some((send.seq, error.as_deref()?))))?;

    let mut sends = Vec::from_iter(rows.into_iter().map(|old| old.0));
    let mut seqs = Vec::from_iter(sends.iter().map(|send| send.seq));
    seqs.sort_unstable();
    let these = Sql::among("seq", &seqs);
    let earlier = HashMap::<i64, i64>::from_iter(
        tx.all(&sql!("SELECT seq, send_page FROM letters WHERE ? AND send_page IS NOT NULL", &these))?,
    );
    sends.iter_mut().for_each(|send| send.earlier = earlier.get(&send.seq).copied());
    let page = sends::add(tx, job, &sends)?;
    tx.execute(&sql!("UPDATE letters SET send_page = ? WHERE ?", page, these))?;
    let mut ranges = BTreeMap::new();
    sends.iter().filter_map(|send| send.landed).for_each(|landed| landings::widen(&mut ranges, page, landed));
    landings::add(tx, ranges)?;
    Ok(sends.len())
}
