//! Changes that a person or a rule makes to the letters of a query.

pub(crate) mod reclassify;
mod repack;

use std::collections::{BTreeSet, HashMap};

use restante_core::State;
use restante_core::fail_point::fail_point;
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::columns::{InState, step};
use crate::states::{list, transition};
use crate::{Action, Outcome, Query, Result, Shared, audit, sends};

#[derive(Clone, Copy)]
pub struct Triage<'a>(pub(crate) &'a Shared);

impl Triage<'_> {
    /// Discards the open and parked letters that match. Returns how many.
    pub fn discard(&self, query: &Query, actor: &str, reason: &str) -> Result<u64> {
        let action = Action::new(actor, "discard", query.text()).because(reason);
        self.triage(query, &action, &[State::Open, State::Parked], State::Discarded)
    }

    /// Opens the matching letters that are discarded or parked, or that a reset of offsets passed over. Returns how many.
    pub fn restore(&self, query: &Query, actor: &str) -> Result<u64> {
        self.triage(
            query,
            &Action::new(actor, "restore", query.text()),
            &[State::Discarded, State::Parked, State::Replayed],
            State::Open,
        )
    }

    /// The query less the sent letters that [`Self::restore`] would leave as they are.
    pub fn restorable(&self, query: Query) -> Result<Query> {
        let staying = self.0.database.read(|tx| -> Result<_> {
            let sent = self.0.condition(tx, &query.clone().in_state(State::Replayed))?;
            let mut seqs =
                BTreeSet::from_iter(tx.all::<i64>(&sql!("SELECT l.seq FROM letters l WHERE ?", &sent))?);
            movable(tx, &sent)?.iter().for_each(|seq| _ = seqs.remove(seq));
            Ok(seqs)
        })?;
        Ok(if staying.is_empty() { query } else { query.less(Query::default().among(staying)) })
    }

    /// Parks the open letters that match. Returns how many.
    pub fn park(&self, query: &Query, actor: &str, reason: &str) -> Result<u64> {
        self.triage(
            query,
            &Action::new(actor, "park", query.text()).because(reason),
            &[State::Open],
            State::Parked,
        )
    }

    /// The letters are chosen once, and changed a step at a time. One that someone else changes meanwhile is left. A crash
    /// leaves some of them changed, and an audit entry that says how many.
    fn triage(&self, query: &Query, action: &Action, from: &[State], to: State) -> Result<u64> {
        let (version, mut seqs) = self.0.database.read(|tx| -> Result<(i64, Vec<i64>)> {
            let matching = self.0.condition(tx, query)?;
            let seqs = sql!("SELECT l.seq FROM letters l WHERE ? AND l.state IN ?", matching, list(from));
            Ok((tx.one(&sql!("SELECT version FROM ledger"))?, tx.all(&seqs)?))
        })?;
        seqs.sort_unstable();
        let (mut entry, mut changed) = (None, 0);
        for (index, seqs) in seqs.chunks(step(self.0.database.engine())).enumerate() {
            if index > 0 {
                fail_point("triage.stepped");
                self.0.database.give_way();
            }
            changed += self.0.database.write(|tx| -> Result<_> {
                let seqs = movable(tx, &sql!("? AND l.version <= ?", Sql::among("l.seq", seqs), version))?;
                if seqs.is_empty() {
                    return Ok(0);
                }
                let entry = *entry.insert(audit::count(tx, entry, action, seqs.len() as u64)?);
                let rows = seqs.iter().map(|seq| [(*seq).into(), entry.into(), to.as_str().into()]);
                tx.insert("history", [Int("seq"), Int("audit"), Text("state")], "", rows)?;
                transition(tx, seqs, from, to)
            })?;
        }
        Ok(changed)
    }
}

/// A letter that has been sent moves only if its consumer has passed over it.
fn movable(tx: &mut Tx, letters: &Sql) -> Result<Vec<i64>> {
    let rows: Vec<(i64, InState)> = tx.all(&sql!("SELECT l.seq, l.state FROM letters l WHERE ?", letters))?;
    let mut latest = HashMap::new();
    if rows.iter().any(|(_, state)| state.0 == State::Replayed) {
        latest.extend(
            sends::of_letters(tx, letters)?.into_iter().rev().map(|(_, send)| (send.seq, send.outcome)),
        );
    }
    let is_passed = |seq: &i64| {
        latest.get(seq).copied().flatten().is_some_and(|(outcome, _)| Outcome::is_passed_over(outcome))
    };
    Ok(rows
        .into_iter()
        .filter(|(seq, state)| state.0 != State::Replayed || is_passed(seq))
        .map(|(seq, _)| seq)
        .collect())
}
