//! Changes of state, and the counts that follow them.

use std::collections::BTreeMap;

use restante_core::State;
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::columns::{GRAINS, InState, MINUTE};
use crate::{Action, Ledger, Query, Result, audit, outbox};

/// Changes to the counts, by minute. They are applied in key order.
#[derive(Default)]
pub(crate) struct Tally(BTreeMap<(i64, i64, &'static str), i64>);

impl Tally {
    pub(crate) fn add(&mut self, failed_at: i64, profile: i64, state: State, letters: i64) {
        *self.0.entry((failed_at / MINUTE * MINUTE, profile, state.as_str())).or_default() += letters;
    }

    pub(crate) fn apply(self, tx: &mut Tx) -> Result<()> {
        let mut grains = BTreeMap::new();
        for ((minute, profile, state), n) in self.0 {
            for grain in GRAINS {
                *grains.entry((grain, minute / grain * grain, profile, state)).or_insert(0) += n;
            }
        }
        let rows = grains.into_iter().map(|((grain, start, profile, state), n)| {
            [grain.into(), start.into(), profile.into(), state.into(), n.into()]
        });
        let columns = [Int("grain"), Int("start"), Int("profile"), Text("state"), Int("n")];
        let add = "ON CONFLICT (grain, start, profile, state) DO UPDATE SET n = counts.n + excluded.n";
        Ok(tx.insert("counts", columns, add, rows)?)
    }
}

pub(crate) fn next_version(tx: &mut Tx) -> Result<i64> {
    Ok(tx.one(&sql!("UPDATE ledger SET version = version + 1 RETURNING version"))?)
}

/// Notes a change in what queries see of these letters, so that no earlier preview takes them.
pub(crate) fn touch(tx: &mut Tx, seqs: &[i64]) -> Result<()> {
    if seqs.is_empty() {
        return Ok(());
    }
    let which = sql!("seq IN ?", Sql::list(seqs.iter().copied()));
    outbox::note(tx, &which)?;
    let version = next_version(tx)?;
    Ok(tx.execute(&sql!("UPDATE letters SET version = ? WHERE ?", version, which)).map(drop)?)
}

pub(crate) fn list(states: &[State]) -> Sql {
    Sql::list(states.iter().map(|state| state.as_str()))
}

/// The one way in which a stored letter's state changes. `seqs` is a list or a subquery; of those letters, the
/// ones in a `from` state move. Returns how many did.
pub(crate) fn transition(tx: &mut Tx, seqs: &Sql, from: &[State], to: State) -> Result<u64> {
    let which = sql!("seq IN ? AND state IN ?", seqs, list(from));
    let groups: Vec<(i64, i64, InState, i64)> = tx.all(&sql!(
        "SELECT failed_at / ?, profile, state, COUNT(*) FROM letters WHERE ? GROUP BY 1, 2, 3",
        MINUTE,
        &which
    ))?;
    if groups.is_empty() {
        return Ok(0);
    }
    let mut tally = Tally::default();
    for (minute, profile, InState(state), letters) in groups {
        tally.add(minute * MINUTE, profile, state, -letters);
        tally.add(minute * MINUTE, profile, to, letters);
    }
    tally.apply(tx)?;
    outbox::note(tx, &which)?;
    let (version, now) = (next_version(tx)?, tx.now()?);
    let change = sql!("state = ?, version = ?, changed_at = ?", to.as_str(), version, now);
    Ok(tx.execute(&sql!("UPDATE letters SET ? WHERE ?", change, which))?)
}

impl Ledger {
    /// Discards the open and parked letters that match. Returns how many.
    pub fn discard(&self, query: &Query, actor: &str, reason: &str) -> Result<u64> {
        let action = Action::new(actor, "discard", query.text()).because(reason);
        self.triage(query, &action, &[State::Open, State::Parked], State::Discarded)
    }

    /// Opens the discarded and parked letters that match. Returns how many.
    pub fn restore(&self, query: &Query, actor: &str) -> Result<u64> {
        self.triage(
            query,
            &Action::new(actor, "restore", query.text()),
            &[State::Discarded, State::Parked],
            State::Open,
        )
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

    fn triage(&self, query: &Query, action: &Action, from: &[State], to: State) -> Result<u64> {
        self.database.write(|tx| {
            let (entry, matching) = (audit::next(tx)?, self.condition(tx, query)?);
            let noted = tx.execute(&sql!(
                "INSERT INTO history SELECT l.seq, ?, ? FROM letters l WHERE ? AND l.state IN ?",
                entry,
                to.as_str(),
                &matching,
                list(from)
            ))?;
            if noted > 0 {
                audit::record(tx, action, Some(noted))?;
            }
            transition(tx, &sql!("(SELECT seq FROM history WHERE audit = ?)", entry), from, to)
        })
    }
}
