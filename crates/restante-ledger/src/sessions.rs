//! Console sessions that were ended before their time. Every instance can check a cookie, so each must hear of that.

use jiff::Timestamp;
use restante_sql::sql;

use crate::{Result, Shared};

#[derive(Clone, Copy)]
pub struct Sessions<'a>(pub(crate) &'a Shared);

impl Sessions<'_> {
    /// `until` is when the session would have ended by itself.
    pub fn end(&self, id: &str, until: Timestamp) -> Result<()> {
        self.0.database.write_rows(|tx| {
            // An instance's clock may be behind the database's.
            let past = tx.now()? - crate::columns::DAY;
            tx.execute(&sql!("DELETE FROM ended_sessions WHERE until < ?", past))?;
            let until = until.as_millisecond();
            tx.execute(&sql!("INSERT INTO ended_sessions VALUES (?, ?) ON CONFLICT DO NOTHING", id, until))?;
            Ok(())
        })
    }

    pub fn has_ended(&self, id: &str) -> Result<bool> {
        Ok(self
            .0
            .database
            .read(|tx| tx.one(&sql!("SELECT COUNT(*) FROM ended_sessions WHERE id = ?", id)))?)
    }
}
