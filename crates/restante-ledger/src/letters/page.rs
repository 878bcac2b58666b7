//! The newest letters, a page at a time.

use jiff::Timestamp;
use restante_core::Letter;
use restante_sql::sql;

use crate::columns::{PAGE_BYTES, Time};
use crate::{Cursor, Letters, Query, Result};

impl Letters<'_> {
    /// The newest matches after the cursor, and the cursor of the next page. Large letters make a page shorter.
    pub fn page(
        &self,
        query: &Query,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<(Vec<Letter>, Option<Cursor>)> {
        let query = after.into_iter().fold(query.clone(), Query::before);
        self.0.database.read(|tx| {
            let (found, mut bytes) = (self.0.newest(tx, &query, limit + 1)?, 0);
            let fits = |(_, size): &&(Cursor, usize)| {
                let has_room = bytes < PAGE_BYTES;
                bytes += size;
                has_room
            };
            let seqs: Vec<_> = found.iter().take(limit).take_while(fits).map(|(at, _)| at.seq).collect();
            let next = found[..seqs.len()].last().filter(|_| seqs.len() < found.len()).map(|(at, _)| *at);
            Ok((self.0.with_history(tx, &seqs)?, next))
        })
    }

    /// When the oldest match failed.
    pub fn oldest(&self, query: &Query) -> Result<Option<Timestamp>> {
        self.0.database.read(|tx| {
            if query.is_countable() && self.0.total(tx, query)? == 0 {
                return Ok(None);
            }
            let matching = self.0.condition(tx, query)?;
            let first =
                sql!("SELECT l.failed_at FROM letters l WHERE ? ORDER BY l.failed_at LIMIT 1", matching);
            Ok(tx.optional::<Time>(&first)?.map(|time| time.0))
        })
    }
}
