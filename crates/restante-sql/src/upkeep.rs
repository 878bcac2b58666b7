//! What cannot be done in a transaction.

use std::path::Path;

use crate::tx::Connection;
use crate::{Database, Engine, Error, Result, sql};

impl Database {
    /// Frees what deleted rows of these tables took. SQLite gives it back to the disk and leaves no copy of them;
    /// PostgreSQL keeps it for new rows. Returns false if a reader has kept SQLite from emptying its log.
    pub fn reclaim(&self, tables: &[&'static str]) -> Result<bool> {
        let mut connection = self.another_connection()?;
        if connection.engine() == Engine::Postgres {
            return connection
                .script(&format!("VACUUM (ANALYZE, SKIP_LOCKED) {}", tables.join(", ")))
                .map(|()| true);
        }
        let mut before = i64::MAX;
        loop {
            let free: i64 = connection.one(&sql!("PRAGMA freelist_count"))?;
            if free == 0 || free >= std::mem::replace(&mut before, free) {
                break;
            }
            // In steps, between which a waiting writer gets its turn.
            connection.each(&sql!("PRAGMA incremental_vacuum(1000)"), |NoColumn| Ok::<_, Error>(()))?;
            self.give_way();
        }
        // It keeps writers out while it waits for readers, so it does not wait long.
        connection.script("PRAGMA busy_timeout = 1000")?;
        connection.one::<bool>(&sql!("PRAGMA wal_checkpoint(TRUNCATE)")).map(|is_busy| !is_busy)
    }

    /// Writes one snapshot of a SQLite database to a file that is missing or empty, unless `is_stopped` says so
    /// first. Writers go on meanwhile.
    pub fn copy_to(&self, path: &Path, is_stopped: impl FnMut() -> bool + Send + 'static) -> Result<()> {
        let path = path.to_str().ok_or_else(|| Error::Failed("the path is not UTF-8".into()))?;
        let mut tx = self.another_connection()?;
        if let Connection::Sqlite(connection) = &mut tx.connection {
            connection.progress_handler(1000, Some(is_stopped))?;
        }
        tx.execute(&sql!("VACUUM INTO ?", path)).map(drop)
    }
}

struct NoColumn;

impl crate::FromRow for NoColumn {
    fn from_row(_: &mut crate::Row) -> Result<Self> {
        Ok(Self)
    }
}
