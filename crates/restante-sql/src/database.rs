use std::time::Duration;

use crate::pool::{MOST_CONNECTIONS, Pool, Slot};
use crate::tx::{Company, Connection};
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

    pub fn engine(&self) -> Engine {
        match self.location {
            Location::Sqlite(_) => Engine::Sqlite,
            Location::Postgres(_) => Engine::Postgres,
        }
    }

    fn version(&self, tx: &mut Tx, versions: &'static str, migrations: &[Migration]) -> Result<usize> {
        let found = if tx.has_table(versions)? {
            tx.one(&sql!("SELECT MAX(version) FROM ?", sql!(versions)))?
        } else {
            0
        };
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
        self.transaction(Kind::Read, work)
    }

    /// A read when no write is half done, so that all numbers that were given out are committed or given up.
    pub fn read_settled<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transaction(
            if matches!(self.location, Location::Sqlite(_)) { Kind::Read } else { Kind::Alone },
            work,
        )
    }

    /// Commits if `work` succeeds. An error from the commit itself leaves it unknown whether it happened.
    pub fn write<T, E: From<Error>>(&self, work: impl FnOnce(&mut Tx) -> Result<T, E>) -> Result<T, E> {
        self.transaction(Kind::Alone, work)
    }

    /// On PostgreSQL it runs beside others of its kind, as long as it writes only within [`Tx::beside_others`]. At any
    /// other write it is rolled back, and done again alone.
    pub fn write_shared<T, E: From<Error>>(
        &self,
        mut work: impl FnMut(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut is_refused = false;
        let done = self.transaction(Kind::Shared, |tx| {
            work(tx).inspect_err(|_| is_refused = tx.company == Company::Refused)
        });
        if is_refused { self.write(work) } else { done }
    }

    /// For work that needs only the locks of its own rows, such as a lease. On PostgreSQL it waits for no other writer.
    pub fn write_rows<T, E: From<Error>>(&self, work: impl FnOnce(&mut Tx) -> Result<T, E>) -> Result<T, E> {
        self.transaction(Kind::Rows, work)
    }

    /// Between the transactions of a long change. SQLite has no queue for its lock, so a writer needs a gap to find.
    pub fn give_way(&self) {
        if matches!(self.location, Location::Sqlite(_)) {
            std::thread::sleep(sqlite::GAP);
        }
    }

    fn transaction<T, E: From<Error>>(
        &self,
        kind: Kind,
        work: impl FnOnce(&mut Tx) -> Result<T, E>,
    ) -> Result<T, E> {
        let (slot, mut tx) = self.begin(kind)?;
        let done = work(&mut tx);
        if done.is_ok() {
            tx.watch_deadline(false)?;
            tx.script("COMMIT")?;
            slot.keep(tx);
        } else if tx.company == Company::Refused && tx.script("ROLLBACK").is_ok() {
            slot.keep(tx);
        }
        done
    }

    fn begin(&self, kind: Kind) -> Result<(Slot<'_, Tx>, Tx)> {
        let begin = |mut tx: Tx| {
            let script = match (tx.engine(), kind) {
                (Engine::Sqlite, Kind::Read) => sqlite::BEGIN_READ.into(),
                (Engine::Sqlite, _) => sqlite::BEGIN_WRITE.into(),
                (Engine::Postgres, Kind::Read) => postgres::BEGIN_READ.into(),
                (Engine::Postgres, Kind::Rows) => postgres::BEGIN_WRITE.into(),
                (Engine::Postgres, Kind::Shared) => {
                    format!("{}; {}", postgres::BEGIN_WRITE, postgres::LOCK_SHARED)
                }
                (Engine::Postgres, Kind::Alone) => {
                    format!("{}; {}", postgres::BEGIN_WRITE, postgres::LOCK_ALONE)
                }
            };
            tx.script(&script).map(|()| tx)
        };
        let (slot, pooled) = self.pool.take()?;
        let mut tx = match (pooled.map(begin), &self.location) {
            // The server may have closed a connection while it was idle.
            (None, _) | (Some(Err(_)), Location::Postgres(_)) => {
                begin(connect(&self.location, Open::Existing)?)?
            }
            (Some(begun), _) => begun?,
        };
        tx.watch_deadline(kind == Kind::Read)?;
        tx.time = self.clock.fixed();
        tx.company = if (tx.engine(), kind) == (Engine::Postgres, Kind::Shared) {
            Company::Shared
        } else {
            Company::None
        };
        Ok((slot, tx))
    }
}

/// How a transaction stands to the writers' lock.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Read,
    Rows,
    Shared,
    Alone,
}

fn connect(location: &Location, open: Open) -> Result<Tx> {
    let connection = match location {
        Location::Sqlite(path) => sqlite::connect(path, open).map(Connection::Sqlite),
        Location::Postgres(server) => {
            postgres::Client::connect(server).map(|client| Connection::Postgres(Box::new(client)))
        }
    };
    connection.map(|connection| Tx { connection, time: None, company: Company::None }).map_err(|error| {
        match error {
            Error::Unavailable(reason) => Error::Unavailable(format!("{location}: {reason}")),
            Error::Failed(reason) => Error::Failed(format!("{location}: {reason}")),
            other => other,
        }
    })
}
