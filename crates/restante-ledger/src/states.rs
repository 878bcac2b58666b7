//! Changes of state, and the counts that follow them.

use std::collections::{BTreeMap, HashMap};

use restante_core::State;
use restante_sql::Column::{Int, Text};
use restante_sql::{Sql, Tx, sql};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::columns::{GRAINS, InState, MINUTE};
use crate::outbox::next_version;
use crate::{Result, outbox};

/// Changes to the counts, by minute. They are applied in key order.
#[derive(Default)]
pub(crate) struct Tally(HashMap<(i64, i64, State), i64, Xxh3DefaultBuilder>);

impl Tally {
    pub(crate) fn add(&mut self, failed_at: i64, dimensions: i64, state: State, letters: i64) {
        *self.0.entry((failed_at / MINUTE * MINUTE, dimensions, state)).or_default() += letters;
    }

    pub(crate) fn apply(self, tx: &mut Tx) -> Result<()> {
        let mut grains = BTreeMap::new();
        for ((minute, dimensions, state), n) in self.0 {
            for grain in GRAINS {
                *grains.entry((grain, minute / grain * grain, dimensions, state.as_str())).or_insert(0) += n;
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

/// Of the letters of these seqs, those in a `from` state move. Returns how many did.
pub(crate) fn transition(tx: &mut Tx, mut seqs: Vec<i64>, from: &[State], to: State) -> Result<u64> {
    if seqs.is_empty() {
        return Ok(0);
    }
    seqs.sort_unstable();
    transition_each(tx, &[(sql!("? AND state IN ?", Sql::among("seq", &seqs), list(from)), None)], to)
}

/// The one way in which a stored letter's state changes. Each condition takes other letters, and may have more to set.
pub(crate) fn transition_each(tx: &mut Tx, parts: &[(Sql, Option<Sql>)], to: State) -> Result<u64> {
    let mut tally = Tally::default();
    for (which, _) in parts {
        tx.each(
            &sql!("SELECT failed_at, dimensions, state FROM letters WHERE ?", which),
            |(failed_at, dimensions, InState(state))| -> Result<()> {
                tally.add(failed_at, dimensions, state, -1);
                tally.add(failed_at, dimensions, to, 1);
                Ok(())
            },
        )?;
    }
    if tally.0.is_empty() {
        return Ok(0);
    }
    tally.apply(tx)?;
    parts.iter().try_for_each(|(which, _)| outbox::note(tx, which))?;
    let (version, now, mut moved) = (next_version(tx)?, tx.now()?, 0);
    for (which, more) in parts {
        let change = [sql!("state = ?, version = ?, changed_at = ?", to.as_str(), version, now)]
            .into_iter()
            .chain(more.clone());
        moved += tx.execute(&sql!("UPDATE letters SET ? WHERE ?", Sql::join(change, ", "), which))?;
    }
    Ok(moved)
}
