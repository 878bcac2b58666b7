//! Forms that have been sent, so that a second submit does nothing, on any instance.

use restante_sql::sql;

use crate::columns::DAY;
use crate::{Result, Shared};

const KEPT: i64 = 30 * DAY;

#[derive(Debug, PartialEq, Eq)]
pub enum Submission {
    New,
    /// It is being carried out, or its process has died.
    Begun,
    Done(String),
}

#[derive(Clone, Copy)]
pub struct Submissions<'a>(pub(crate) &'a Shared);

impl Submissions<'_> {
    pub fn get(&self, id: &str) -> Result<Submission> {
        let result = self
            .0
            .database
            .read(|tx| tx.optional(&sql!("SELECT result FROM submissions WHERE id = ?", id)))?;
        Ok(result
            .map_or(Submission::New, |result: Option<_>| result.map_or(Submission::Begun, Submission::Done)))
    }

    /// Returns whether the caller is the first, and so is to carry it out.
    pub fn begin(&self, id: &str) -> Result<bool> {
        self.0.database.write_rows(|tx| {
            let now = tx.now()?;
            tx.execute(&sql!("DELETE FROM submissions WHERE at < ?", now - KEPT))?;
            Ok(tx.execute(&sql!(
                "INSERT INTO submissions VALUES (?, ?, NULL) ON CONFLICT DO NOTHING",
                id,
                now
            ))? > 0)
        })
    }

    /// The result holds none of users' text. With none, nothing was done, and the form can be sent again.
    pub fn end(&self, id: &str, result: Option<&str>) -> Result<()> {
        let change = match result {
            Some(result) => sql!("UPDATE submissions SET result = ? WHERE id = ?", result, id),
            None => sql!("DELETE FROM submissions WHERE id = ?", id),
        };
        Ok(self.0.database.write_rows(|tx| tx.execute(&change).map(drop))?)
    }
}
