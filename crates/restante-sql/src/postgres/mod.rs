//! Statements on PostgreSQL. They are not prepared: each is planned for its own values, in one round trip.

mod bulk;
mod client;
mod errors;

use std::fmt::Write;
use std::pin::pin;

pub(crate) use bulk::{copy, unnest, with_arrays};
pub(crate) use client::Client;
use futures_util::TryStreamExt;
use tokio_postgres::types::{ToSql, Type};

use crate::{Engine, Result, Sql, Value};

// Every setting is local to its transaction, since behind a pooler the next one is another client's. JIT is off
// because compiling a statement with a long list takes more time than running it.

pub(crate) const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off";

/// A commit waits for the disk and for synchronous standbys, whatever the server's default. The timeout frees the
/// locks of a process that freezes or is cut off.
pub(crate) const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> 'remote_apply';
    SET LOCAL idle_in_transaction_session_timeout = '30s'";

// The writers' lock. Its key is "restante".
pub(crate) const LOCK_ALONE: &str = "SELECT pg_advisory_xact_lock(8243121636836734053)";
pub(crate) const LOCK_SHARED: &str = "SELECT pg_advisory_xact_lock_shared(8243121636836734053)";

/// Rows are taken from the connection up to so many, or so many bytes, at a time.
const AT_ONCE: (usize, usize) = (256, 1 << 20);

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

fn bind<'s>(client: &Client, sql: &'s Sql) -> (String, Vec<Parameter<'s>>, usize) {
    let mut text = client.marked("");
    for (number, piece) in sql.text(Engine::Postgres).split('?').enumerate() {
        if number > 0 {
            write!(text, "${number}").ok();
        }
        text.push_str(piece);
    }
    let parameters = sql.values.iter().map(|value| -> Parameter<'_> {
        match value {
            Value::Null => (&None::<&str>, Type::UNKNOWN),
            Value::Int(number) => (number, Type::INT8),
            Value::Text(text) => (text, Type::TEXT),
            Value::Bytes(bytes) => (bytes, Type::BYTEA),
        }
    });
    (text, parameters.collect(), sql.values.iter().map(Value::size).sum())
}

pub(crate) fn script(client: &Client, script: &str) -> Result<()> {
    client.wait(0, client.driver()?.batch_execute(&client.marked(script)))
}

pub(crate) fn execute(client: &Client, sql: &Sql) -> Result<u64> {
    let (text, parameters, bytes) = bind(client, sql);
    client.wait(bytes, client.driver()?.execute_typed(&text, &parameters))
}

pub(crate) fn query(
    client: &Client,
    sql: &Sql,
    go_on: &mut dyn FnMut(Vec<Value<'static>>) -> bool,
) -> Result<()> {
    let (text, parameters, bytes) = bind(client, sql);
    let mut stream = pin!(client.wait(bytes, client.driver()?.query_typed_raw(&text, parameters))?);
    let (mut rows, mut has_more) = (Vec::new(), true);
    while has_more {
        has_more = client.wait(0, async {
            let mut bytes = 0;
            while rows.len() < AT_ONCE.0 && bytes < AT_ONCE.1 {
                let Some(row) = stream.try_next().await? else { return Ok(false) };
                bytes += row.raw_size_bytes();
                rows.push(values(&row)?);
            }
            Ok(true)
        })?;
        has_more &= rows.drain(..).all(&mut *go_on);
    }
    Ok(())
}

fn values(row: &tokio_postgres::Row) -> Result<Vec<Value<'static>>, tokio_postgres::Error> {
    let mut values = Vec::with_capacity(row.len());
    for (index, column) in row.columns().iter().enumerate() {
        values.push(match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(index)?.into(),
            Type::INT4 => row.try_get::<_, Option<i32>>(index)?.into(),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.into(),
            _ => {
                row.try_get::<_, Option<String>>(index)?.map_or(Value::Null, |text| Value::Text(text.into()))
            }
        });
    }
    Ok(values)
}
