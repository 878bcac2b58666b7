use std::time::Instant;

use crate::value::Column;
use crate::{Error, FromRow, Result, Row, Sql, Value, postgres, sql, sqlite};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    /// Whether a column of bytes holds `needle`, in either case of its ASCII letters.
    pub fn contains(self, bytes: Sql, needle: &str) -> Sql {
        let needle = needle.to_ascii_lowercase().into_bytes();
        match self {
            Self::Sqlite => sql!("contains(?, ?)", bytes, needle),
            Self::Postgres => {
                let lower = sql!(r#"decode(lower(encode(?, 'escape') COLLATE "C"), 'escape')"#, &bytes);
                let exact = sql!("position(? in ?) > 0", &needle[..], lower);
                // Lowering costs five times as much as looking, and an id's digits rule out most rows.
                let caseless = needle.split(u8::is_ascii_alphabetic).max_by_key(|run| run.len());
                match caseless.filter(|run| run.len() >= 3) {
                    Some(run) if run == needle => sql!("position(? in ?) > 0", run, bytes),
                    Some(run) => sql!("(position(? in ?) > 0 AND ?)", run, bytes, exact),
                    None => exact,
                }
            }
        }
    }

    /// Whether the bytes hold `hint` as [`contains`](Self::contains) finds it, or hold `\u`.
    pub fn may_contain(self, bytes: Sql, hint: &str) -> Sql {
        match self {
            Self::Sqlite => sql!("may_contain(?, ?)", bytes, hint.as_bytes()),
            Self::Postgres => {
                sql!("(? OR position(? in ?) > 0)", self.contains(bytes.clone(), hint), &br"\u"[..], bytes)
            }
        }
    }

    /// `LIKE` for a column of bytes, with a backslash as the escape.
    pub fn like_bytes(self, bytes: Sql, pattern: &str) -> Sql {
        match self {
            Self::Sqlite => sql!(r"CAST(? AS TEXT) LIKE ? ESCAPE '\'", bytes, pattern),
            Self::Postgres => sql!("? LIKE ?", bytes, pattern.as_bytes()),
        }
    }
}

/// A connection, lent out for the length of one transaction, and the time if a test has set it.
pub struct Tx(pub(crate) Connection, pub(crate) Option<jiff::Timestamp>);

pub(crate) enum Connection {
    Sqlite(rusqlite::Connection),
    Postgres(Box<::postgres::Client>),
}

impl Tx {
    pub fn engine(&self) -> Engine {
        match self.0 {
            Connection::Sqlite(_) => Engine::Sqlite,
            Connection::Postgres(_) => Engine::Postgres,
        }
    }

    /// Milliseconds since the epoch, by the one clock that all users of the database share.
    pub fn now(&mut self) -> Result<i64> {
        if let Some(fixed) = self.1 {
            return Ok(fixed.as_millisecond());
        }
        self.one(&match self.engine() {
            Engine::Sqlite => sql!("SELECT CAST(round(unixepoch('subsec') * 1000) AS INTEGER)"),
            Engine::Postgres => sql!("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"),
        })
    }

    /// For a table that has just changed much. With its old numbers, PostgreSQL can choose a plan that takes minutes.
    pub fn analyze(&mut self, table: &'static str) -> Result<()> {
        match self.engine() {
            Engine::Sqlite => Ok(()),
            Engine::Postgres => self.script(&format!("ANALYZE (SKIP_LOCKED) {table}")),
        }
    }

    pub(crate) fn script(&mut self, script: &str) -> Result<()> {
        match &mut self.0 {
            Connection::Sqlite(connection) => Ok(connection.execute_batch(script)?),
            Connection::Postgres(client) => Ok(client.batch_execute(script)?),
        }
    }

    /// Returns the number of rows changed.
    pub fn execute(&mut self, sql: &Sql) -> Result<u64> {
        match &mut self.0 {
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
        let mut go_on = |values: Vec<Value<'static>>| {
            failure = T::from_row(&mut Row(values.into_iter())).map_err(E::from).and_then(&mut visit).err();
            failure.is_none()
        };
        match &mut self.0 {
            Connection::Sqlite(connection) => sqlite::query(connection, sql, &mut go_on)?,
            Connection::Postgres(client) => postgres::query(client, sql, &mut go_on)?,
        }
        failure.map_or(Ok(()), Err)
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
        columns: [Column; N],
        conflict: &'static str,
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<()> {
        let names = columns.map(Column::name).join(", ");
        match &mut self.0 {
            Connection::Sqlite(connection) => {
                let text =
                    format!("INSERT INTO {table} ({names}) VALUES ({}) {conflict}", ["?"; N].join(", "));
                sqlite::repeat(connection, &text, rows)
            }
            Connection::Postgres(client) => {
                let text =
                    format!("INSERT INTO {table} ({names}) SELECT * FROM {} {conflict}", postgres::unnest(N));
                postgres::with_arrays(client, &text, columns, rows)
            }
        }
    }

    /// Updates many rows. The first `keys` columns find a row, and the others are set.
    pub fn update<'a, const N: usize>(
        &mut self,
        table: &'static str,
        keys: usize,
        columns: [Column; N],
        rows: impl IntoIterator<Item = [Value<'a>; N]>,
    ) -> Result<()> {
        let clauses = |source: fn(usize) -> String| {
            let pairs: Vec<_> = (1..)
                .zip(columns)
                .map(|(at, column)| format!("{} = {}", column.name(), source(at)))
                .collect();
            (pairs[keys..].join(", "), pairs[..keys].join(" AND "))
        };
        match &mut self.0 {
            Connection::Sqlite(connection) => {
                let (set, find) = clauses(|at| format!("?{at}"));
                sqlite::repeat(connection, &format!("UPDATE {table} SET {set} WHERE {find}"), rows)
            }
            Connection::Postgres(client) => {
                let (set, find) = clauses(|at| format!("c{at}"));
                let text = format!("UPDATE {table} SET {set} FROM {} WHERE {find}", postgres::unnest(N));
                postgres::with_arrays(client, &text, columns, rows)
            }
        }
    }
}

impl Tx {
    /// Applies the thread's deadline to the transaction that has just begun, if it only reads.
    pub(crate) fn watch_deadline(&mut self, reads: bool) -> Result<()> {
        match (&mut self.0, crate::deadline::current().filter(|_| reads)) {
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
