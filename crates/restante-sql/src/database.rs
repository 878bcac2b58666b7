use std::time::Duration;

use crate::pool::{MOST_CONNECTIONS, Pool};
use crate::tx::Connection;
use crate::{Clock, Engine, Error, Location, Open, Result, Tx, postgres, sql, sqlite};

/// One step of the schema. A database's version is the number of steps that it has had.
pub struct Migration {
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

/// A pool of connections. One that has failed is closed, so the next transaction connects afresh.
pub struct Database {
    location: Location,
    pool: Pool<Tx>,
    pub clock: Clock,
}

impl Database {
    /// Connects, and brings the ledger's schema up to date.
    pub fn open(location: Location, open: Open, migrations: &[Migration]) -> Result<Self> {
        Self::connect(location, open)?.migrated("restante_schema", open, migrations)
    }

    /// Connects, and leaves the tables as they are.
    pub fn connect(location: Location, open: Open) -> Result<Self> {
        if matches!(&location, Location::Sqlite(path) if open == Open::Existing && !path.exists()) {
            return Err(Error::Missing(location.to_string()));
        }
        let pool = Pool::new(connect(&location, open)?, MOST_CONNECTIONS, Duration::from_secs(30));
        Ok(Self { location, pool, clock: Clock::default() })
    }

    /// Brings one schema up to date. Each has its own table of `versions`, so that several can share a database.
    pub fn migrated(self, versions: &'static str, open: Open, migrations: &[Migration]) -> Result<Self> {
        let version = self.read(|tx| self.version(tx, versions, migrations))?;
        // What is there can still be read and worked off.
        if open == Open::Create || version == 0 {
            self.check_encoding()?;
        }
        match version {
            0 if open == Open::Existing => return Err(Error::Missing(self.location.to_string())),
            version if version == migrations.len() => {}
            _ => self.write(|tx| self.migrate(tx, versions, migrations))?,
        }
        Ok(self)
    }

    /// Refuses a database that would fail on the first text in another script.
    pub fn check_encoding(&self) -> Result<()> {
        let Location::Postgres(_) = self.location else { return Ok(()) };
        let encoding: String = self.read(|tx| tx.one(&sql!("SELECT current_setting('server_encoding')")))?;
        // SQL_ASCII keeps whatever bytes it is given.
        if ["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            return Ok(());
        }
        Err(Error::Encoding { at: self.location.to_string(), encoding })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    fn version(&self, tx: &mut Tx, versions: &'static str, migrations: &[Migration]) -> Result<usize> {
        let versioned: bool = tx.one(&match tx.engine() {
            Engine::Sqlite => sql!("SELECT COUNT(*) FROM sqlite_schema WHERE name = ?", versions),
            Engine::Postgres => {
                sql!(
                    "SELECT COUNT(*) FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()",
                    versions
                )
            }
        })?;
        let found = if versioned { tx.one(&sql!("SELECT MAX(version) FROM ?", sql!(versions)))? } else { 0 };
        if found > migrations.len() {
            return Err(Error::Newer { at: self.location.to_string(), found, known: migrations.len() });
        }
        Ok(found)
    }

    /// The version is read again under the writers' lock, since another instance may have been first.
    fn migrate(&self, tx: &mut Tx, versions: &'static str, migrations: &[Migration]) -> Result<()> {
        let version = self.version(tx, versions, migrations)?;
        tx.script(&format!("CREATE TABLE IF NOT EXISTS {versions} (version BIGINT NOT NULL)"))?;
        for (index, migration) in migrations.iter().enumerate().skip(version) {
            tx.script(if tx.engine() == Engine::Sqlite { migration.sqlite } else { migration.postgres })?;
            tx.execute(&sql!("INSERT INTO ? VALUES (?)", sql!(versions), index + 1))?;
        }
        Ok(())
    }

    pub(crate) fn another_connection(&self) -> Result<Tx> {
        connect(&self.location, Open::Existing)
    }

    pub fn read<T, E: From<Error>>(&self, work: impl FnOnce(&mut Tx) -> Result<T, E>) -> Result<T, E> {
        self.transaction([sqlite::BEGIN_READ, postgres::BEGIN_READ], work)
    }

    /// Commits if `work` succeeds. An error from the commit itself leaves it unknown whether it happened.
    pub fn write<T, E: From<Error>>(&self, work: impl FnOnce(&mut Tx) -> Result<T, E>) -> Result<T, E> {
        self.transaction([sqlite::BEGIN_WRITE, postgres::BEGIN_WRITE], work)
    }

    fn transaction<T, E: From<Error>>(
        &self,
        [on_sqlite, on_postgres]: [&str; 2],
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        let begin = |mut tx: Tx| {
            tx.script(if tx.engine() == Engine::Sqlite { on_sqlite } else { on_postgres }).map(|()| tx)
        };
        let (slot, pooled) = self.pool.take()?;
        let mut tx = match (pooled.map(begin), &self.location) {
            // The server may have closed a connection while it was idle.
            (None, _) | (Some(Err(_)), Location::Postgres(_)) => {
                begin(connect(&self.location, Open::Existing)?)?
            }
            (Some(begun), _) => begun?,
        };
        tx.watch_deadline(on_sqlite == sqlite::BEGIN_READ)?;
        tx.1 = self.clock.fixed();
        let answer = work(&mut tx)?;
        tx.watch_deadline(false)?;
        tx.script("COMMIT")?;
        slot.keep(tx);
        Ok(answer)
    }
}

fn connect(location: &Location, open: Open) -> Result<Tx> {
    let connection = match location {
        Location::Sqlite(path) => sqlite::connect(path, open).map(Connection::Sqlite),
        Location::Postgres(server) => {
            postgres::connect(server).map(|client| Connection::Postgres(Box::new(client)))
        }
    };
    connection.map(|connection| Tx(connection, None)).map_err(|error| match error {
        Error::Unavailable(reason) => Error::Unavailable(format!("{location}: {reason}")),
        Error::Failed(reason) => Error::Failed(format!("{location}: {reason}")),
        other => other,
    })
}
