use std::time::Instant;

use crate::value::Column;
use crate::{Engine, Error, FromRow, Result, Row, Sql, Value, postgres, sql, sqlite};

/// For fewer bytes, `COPY` costs more round trips than it saves.
const LEAST_COPIED: usize = 16 << 10;

/// A connection, lent out for the length of one transaction.
pub struct Tx {
    pub(crate) connection: Connection,
    /// If a test has set it.
    pub(crate) time: Option<jiff::Timestamp>,
    pub(crate) company: Company,
}

pub(crate) enum Connection {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
}

/// Whether others may be writing. See [`Database::write_shared`](crate::Database::write_shared).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Company {
    /// Its writes need not heed any.
    None,
    Shared,
    /// It was shared, and must be done again alone.
    Refused,
}

impl Tx {
    pub fn engine(&self) -> Engine {
        match self.connection {
            Connection::Sqlite(_) => Engine::Sqlite,
            Connection::Postgres(_) => Engine::Postgres,
        }
    }

    /// Milliseconds since the epoch, by the one clock that all users of the database share.
    pub fn now(&mut self) -> Result<i64> {
        if let Some(fixed) = self.time {
            return Ok(fixed.as_millisecond());
        }
        self.one(&match self.engine() {
            Engine::Sqlite => sql!("SELECT CAST(round(unixepoch('subsec') * 1000) AS INTEGER)"),
            Engine::Postgres => sql!("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"),
        })
    }

    pub fn has_table(&mut self, name: &str) -> Result<bool> {
        self.one(&match self.engine() {
            Engine::Sqlite => sql!("SELECT COUNT(*) FROM sqlite_schema WHERE name = ?", name),
            Engine::Postgres => sql!(
                "SELECT COUNT(*) FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()",
                name
            ),
        })
    }

    /// Fails in a shared transaction, which is then done again alone.
    pub fn require_alone(&mut self) -> Result<()> {
        if self.company == Company::None {
            return Ok(());
        }
        self.company = Company::Refused;
        Err(Error::Failed("this needs the writers' lock".into()))
    }

    /// Writes that are right whatever other shared transactions do. If they meet one, all is done again alone.
    pub fn beside_others<T, E>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let company = std::mem::replace(&mut self.company, Company::None);
        let done = work(self);
        self.company = if done.is_err() && company == Company::Shared { Company::Refused } else { company };
        done
    }

    pub(crate) fn script(&mut self, script: &str) -> Result<()> {
        match &mut self.connection {
            Connection::Sqlite(connection) => Ok(connection.execute_batch(script)?),
            Connection::Postgres(client) => postgres::script(client, script),
        }
    }

    /// Returns the number of rows changed.
    pub fn execute(&mut self, sql: &Sql) -> Result<u64> {
        self.require_alone()?;
        match &mut self.connection {
            Connection::Sqlite(connection) => sqlite::execute(connection, sql),
            Connection::Postgres(client) => postgres::execute(client, sql),
        }
    }

    /// Shows `visit` one row at a time, in flat memory.
    pub fn each<T: FromRow, E: From<Error>>(
        &mut self,
        sql: &Sql,
        mut visit: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut failure = None;
        self.rows(sql, &mut |values| {
            failure = T::from_row(&mut Row(values.into_iter())).map_err(E::from).and_then(&mut visit).err();
            failure.is_none()
        })?;
        failure.map_or(Ok(()), Err)
    }

    pub(crate) fn rows(
        &mut self,
        sql: &Sql,
        go_on: &mut dyn FnMut(Vec<Value<'static>>) -> bool,
    ) -> Result<()> {
        match &mut self.connection {
            Connection::Sqlite(connection) => sqlite::query(connection, sql, go_on),
            Connection::Postgres(client) => postgres::query(client, sql, go_on),
        }
    }

    pub fn all<T: FromRow>(&mut self, sql: &Sql) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, |row| -> Result<()> {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    pub fn optional<T: FromRow>(&mut self, sql: &Sql) -> Result<Option<T>> {
        Ok(self.all(sql)?.into_iter().next())
    }

    pub fn one<T: FromRow>(&mut self, sql: &Sql) -> Result<T> {
        self.optional(sql)?.ok_or_else(|| Error::Failed("a row that must exist is missing".into()))
    }

    /// Inserts many rows. `conflict` is empty or an `ON CONFLICT` clause, and no two rows may have the same key.
    pub fn insert<'a, const N: usize>(
        &mut self,
        table: &'static str,
        columns: [Column<'static>; N],
        conflict: &'static str,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<()> {
        self.insert_cells(table, &columns, conflict, Vec::from_iter(rows).as_flattened())
    }

    pub(crate) fn insert_cells(
        &mut self,
        table: &str,
        columns: &[Column<'_>],
        conflict: &str,
        cells: &[Value<'_>],
    ) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        self.require_alone()?;
        let names = Vec::from_iter(columns.iter().map(|column| column.name())).join(", ");
        match &mut self.connection {
            Connection::Sqlite(connection) => {
                let text = format!(
                    "INSERT INTO {table} ({names}) VALUES ({}) {conflict}",
                    vec!["?"; columns.len()].join(", ")
                );
                sqlite::repeat(connection, &text, cells.chunks(columns.len()))
            }
            Connection::Postgres(client)
                if conflict.is_empty() && cells.iter().map(Value::size).sum::<usize>() >= LEAST_COPIED =>
            {
                postgres::copy(client, &format!("COPY {table} ({names}) FROM STDIN BINARY"), columns, cells)
            }
            Connection::Postgres(client) => {
                let text = format!(
                    "INSERT INTO {table} ({names}) SELECT * FROM {} {conflict}",
                    postgres::unnest(columns.len())
                );
                postgres::with_arrays(client, &text, columns, cells)
            }
        }
    }

    /// Updates many rows. The first `keys` columns find a row, and the others are set.
    pub fn update<'a, const N: usize>(
        &mut self,
        table: &'static str,
        keys: usize,
        columns: [Column<'static>; N],
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<()> {
        self.update_cells(table, keys, &columns, Vec::from_iter(rows).as_flattened())
    }

    fn update_cells(
        &mut self,
        table: &str,
        keys: usize,
        columns: &[Column<'_>],
        cells: &[Value<'_>],
    ) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        self.require_alone()?;
        let clauses = |source: fn(usize) -> String| {
            let pairs: Vec<_> = (1..)
                .zip(columns)
                .map(|(at, column)| format!("{} = {}", column.name(), source(at)))
                .collect();
            (pairs[keys..].join(", "), pairs[..keys].join(" AND "))
        };
        match &mut self.connection {
            Connection::Sqlite(connection) => {
                let (set, find) = clauses(|at| format!("?{at}"));
                sqlite::repeat(
                    connection,
                    &format!("UPDATE {table} SET {set} WHERE {find}"),
                    cells.chunks(columns.len()),
                )
            }
            Connection::Postgres(client) => {
                let (set, find) = clauses(|at| format!("c{at}"));
                let text =
                    format!("UPDATE {table} SET {set} FROM {} WHERE {find}", postgres::unnest(columns.len()));
                postgres::with_arrays(client, &text, columns, cells)
            }
        }
    }

    /// Applies the thread's deadline to the transaction that has just begun, if it only reads.
    pub(crate) fn watch_deadline(&mut self, reads: bool) -> Result<()> {
        match (&mut self.connection, crate::deadline::current().filter(|_| reads)) {
            (Connection::Sqlite(connection), deadline) => {
                Ok(connection.progress_handler(1000, deadline.map(|at| move || Instant::now() >= at))?)
            }
            (Connection::Postgres(_), Some(at)) => {
                let left = at.saturating_duration_since(Instant::now()).as_millis().clamp(1, 1 << 30);
                self.script(&format!("SET LOCAL statement_timeout = {left}"))
            }
            (Connection::Postgres(_), None) => Ok(()),
        }
    }
}
