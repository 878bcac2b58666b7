use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use crate::{Engine, Error, Open, Result, Sql, Value};

/// A waiting writer looks this often, so that it finds the gap between a collector's batches.
const BUSY_PAUSE: Duration = Duration::from_millis(1);
const BUSY_TRIES: i32 = 60_000;
pub(crate) const GAP: Duration = Duration::from_millis(2);

pub(crate) const BEGIN_READ: &str = "BEGIN";
pub(crate) const BEGIN_WRITE: &str = "BEGIN IMMEDIATE";

pub(crate) fn connect(path: &Path, open: Open) -> Result<Connection> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, open == Open::Create);
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(|tries| {
        sleep(BUSY_PAUSE);
        tries < BUSY_TRIES
    }))?;
    connection.set_prepared_statement_cache_capacity(64);
    let pure = FunctionFlags::SQLITE_DETERMINISTIC;
    // As PostgreSQL's.
    connection.create_scalar_function("get_bit", 2, pure, |context| {
        let at = usize::try_from(context.get::<i64>(1)?).unwrap_or(usize::MAX);
        Ok(context.get_raw(0).as_bytes().ok().and_then(|bits| Some(bits.get(at / 8)? >> (at % 8) & 1)))
    })?;
    if open == Open::Create {
        // Of two processes that turn a new file to WAL at once, one is refused without the busy handler.
        let mut tries = 0;
        let layout = "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL";
        while let Err(error) = connection.execute_batch(layout) {
            tries += 1;
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || tries > 1000 {
                return Err(error.into());
            }
            sleep(BUSY_PAUSE);
        }
    }
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA case_sensitive_like = ON; PRAGMA cache_size = -8192;
         PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 134217728; PRAGMA secure_delete = ON",
    )?;
    Ok(connection)
}

pub(crate) fn execute(connection: &Connection, sql: &Sql) -> Result<u64> {
    let text = sql.text(Engine::Sqlite);
    let mut statement = connection.prepare_cached(&text)?;
    let changed = statement.execute(params_from_iter(&sql.values))?;
    release(statement, &text);
    Ok(changed as u64)
}

pub(crate) fn query(
    connection: &Connection,
    sql: &Sql,
    go_on: &mut dyn FnMut(Vec<Value<'static>>) -> bool,
) -> Result<()> {
    let text = sql.text(Engine::Sqlite);
    let mut statement = connection.prepare_cached(&text)?;
    let width = statement.column_count();
    let mut rows = statement.query(params_from_iter(&sql.values))?;
    while let Some(row) = rows.next()? {
        let mut values = Vec::with_capacity(width);
        for column in 0..width {
            values.push(match row.get_ref(column)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => Value::Int(number),
                ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned().into()),
                ValueRef::Blob(bytes) => bytes.to_vec().into(),
                ValueRef::Real(_) => return Err(Error::Failed("a column holds a fraction".into())),
            });
        }
        if !go_on(values) {
            break;
        }
    }
    drop(rows);
    release(statement, &text);
    Ok(())
}

pub(crate) fn repeat<'r>(
    connection: &Connection,
    text: &str,
    rows: impl Iterator<Item = &'r [Value<'r>]>,
) -> Result<()> {
    let mut statement = connection.prepare_cached(text)?;
    for row in rows {
        statement.execute(params_from_iter(row))?;
    }
    Ok(())
}

/// One with a long list takes much memory, and does not come again.
fn release(statement: CachedStatement<'_>, text: &str) {
    if text.len() > 2000 {
        statement.discard();
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, to: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => rusqlite::types::Null.to_sql(to),
            Self::Int(number) => number.to_sql(to),
            Self::Text(text) => str::to_sql(text, to),
            Self::Bytes(bytes) => <[u8]>::to_sql(bytes, to),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{
            CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, OutOfMemory, ReadOnly, SystemIoFailure,
        };
        match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => Self::TooSlow,
            Some(SystemIoFailure) => Self::Unavailable(format!("{error}; is the disk full?")),
            Some(CannotOpen | DatabaseBusy | DatabaseLocked | DiskFull | OutOfMemory | ReadOnly) => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}
