//! Changes of state, and the counts that follow them.

use std::collections::BTreeMap;

use restante_core::State;
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};

use crate::columns::{GRAINS, InState, MINUTE};
use crate::outbox::next_version;
use crate::{Result, outbox};

/// Changes to the counts, by minute. They are applied in key order.
#[derive(Default)]
pub(crate) struct Tally(BTreeMap<(i64, i64, &'static str), i64>);

impl Tally {
    pub(crate) fn add(&mut self, failed_at: i64, dimensions: i64, state: State, letters: i64) {
        *self.0.entry((failed_at / MINUTE * MINUTE, dimensions, state.as_str())).or_default() += letters;
    }

    pub(crate) fn apply(self, tx: &mut Tx) -> Result<()> {
        let mut grains = BTreeMap::new();
        for ((minute, dimensions, state), n) in self.0 {
            for grain in GRAINS {
                *grains.entry((grain, minute / grain * grain, dimensions, state)).or_insert(0) += n;
            }
        }
        let rows = grains.into_iter().map(|((grain, start, dimensions, state), n)| {
            [grain.into(), start.into(), dimensions.into(), state.into(), n.into()]
        });
        let columns = [Int("grain"), Int("start"), Int("dimensions"), Text("state"), Int("n")];
        let add = "ON CONFLICT (grain, start, dimensions, state) DO UPDATE SET n = counts.n + excluded.n";
        Ok(tx.insert("counts", columns, add, rows)?)
    }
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
        "SELECT failed_at / ?, dimensions, state, COUNT(*) FROM letters WHERE ? GROUP BY 1, 2, 3",
        MINUTE,
        &which
    ))?;
    if groups.is_empty() {
        return Ok(0);
    }
    let mut tally = Tally::default();
    for (minute, dimensions, InState(state), letters) in groups {
        tally.add(minute * MINUTE, dimensions, state, -letters);
        tally.add(minute * MINUTE, dimensions, to, letters);
    }
    tally.apply(tx)?;
    outbox::note(tx, &which)?;
    let (version, now) = (next_version(tx)?, tx.now()?);
    let change = sql!("state = ?, version = ?, changed_at = ?", to.as_str(), version, now);
    Ok(tx.execute(&sql!("UPDATE letters SET ? WHERE ?", change, which))?)
}
