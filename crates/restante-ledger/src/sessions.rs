//! What the instances must share about sessions, since any of them can check a cookie.

use jiff::Timestamp;
use restante_sql::sql;

use crate::{Result, Shared};

#[derive(Clone, Copy)]
pub struct Sessions<'a>(pub(crate) &'a Shared);

impl Sessions<'_> {
    /// `until` is when the session would have ended by itself. Returns whether this has ended it.
    pub fn end(&self, id: &str, until: Timestamp) -> Result<bool> {
        self.0.database.write_rows(|tx| {
            // An instance's clock may be behind the database's.
            let past = tx.now()? - crate::columns::DAY;
            tx.execute(&sql!("DELETE FROM ended_sessions WHERE until < ?", past))?;
            let until = until.as_millisecond();
            Ok(tx.execute(&sql!(
                "INSERT INTO ended_sessions VALUES (?, ?) ON CONFLICT DO NOTHING",
                id,
                until
            ))? > 0)
        })
    }

    /// The secret that seals people's sessions. The first to ask supplies it.
    pub fn key(&self, new: &str) -> Result<String> {
        self.0.database.write_rows(|tx| {
            tx.execute(&sql!("INSERT INTO session_key VALUES (1, ?) ON CONFLICT DO NOTHING", new))?;
            Ok(tx.one(&sql!("SELECT secret FROM session_key"))?)
        })
    }

    /// Leaves a session for a terminal to fetch within ten minutes.
    pub fn leave_for(&self, terminal: &str, session: &str) -> Result<()> {
        self.0.database.write_rows(|tx| {
            let now = tx.now()?;
            tx.execute(&sql!("DELETE FROM terminal_sessions WHERE until < ?", now))?;
            let row = sql!("?, ?, ?", terminal, session, now + 10 * crate::columns::MINUTE);
            Ok(tx
                .execute(&sql!("INSERT INTO terminal_sessions VALUES (?) ON CONFLICT DO NOTHING", row))
                .map(drop)?)
        })
    }

    /// It is given once. Anyone may ask, so nothing is written while there is none.
    pub fn fetch_for(&self, terminal: &str) -> Result<Option<String>> {
        if !self.0.database.read(|tx| {
            tx.one::<bool>(&sql!("SELECT COUNT(*) FROM terminal_sessions WHERE id = ?", terminal))
        })? {
            return Ok(None);
        }
        self.0.database.write_rows(|tx| {
            let now = tx.now()?;
            Ok(tx.optional(&sql!(
                "DELETE FROM terminal_sessions WHERE id = ? AND until > ? RETURNING session",
                terminal,
                now
            ))?)
        })
    }

    pub fn has_ended(&self, id: &str) -> Result<bool> {
        Ok(self
            .0
            .database
            .read(|tx| tx.one(&sql!("SELECT COUNT(*) FROM ended_sessions WHERE id = ?", id)))?)
    }
}
