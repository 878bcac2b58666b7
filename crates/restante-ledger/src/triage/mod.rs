//! Changes that a person or a rule makes to the letters of a query.

pub(crate) mod reclassify;
mod repack;

use restante_core::State;
use restante_sql::sql;

use crate::states::{list, transition};
use crate::{Action, Query, Result, Shared, audit};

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
        self.0.database.write(|tx| {
            let (entry, matching) = (audit::next(tx)?, self.0.condition(tx, query)?);
            let noted = tx.execute(&sql!(
                "INSERT INTO history SELECT l.seq, ?, ? FROM letters l WHERE ? AND l.state IN ? AND (l.state <> 'replayed'
                   OR (SELECT s.outcome FROM sends s WHERE s.seq = l.seq ORDER BY s.replay DESC LIMIT 1) = 'reset')",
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
