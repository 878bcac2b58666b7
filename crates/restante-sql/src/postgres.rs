use std::error::Error as _;
use std::fmt::Write;
use std::time::Duration;

use postgres::Client;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};

use crate::{Column, Error, Result, Server, Sql, Value};

// Every setting is local to its transaction, since behind a pooler the next one is another client's. JIT is off
// because compiling a statement with a long list takes more time than running it.

pub(crate) const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off";

/// A commit waits for the disk and for synchronous standbys, whatever the server's default. The timeout frees the
/// writers' lock when its holder freezes or is cut off. The lock's key is "restante".
pub(crate) const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> 'remote_apply';
    SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock(8243121636836734053)";

type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(crate) fn connect(server: &Server) -> Result<Client> {
    let mut config = server.config.clone();
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    config
        .application_name("restante")
        .keepalives_idle(Duration::from_secs(15))
        .tcp_user_timeout(Duration::from_secs(60));
    Ok(config.connect(server.connector()?)?)
}

/// Statements are not prepared: each is planned for its own values, in one round trip.
fn bind(sql: &Sql) -> (String, Vec<Parameter<'_>>) {
    let mut text = String::new();
    for (number, piece) in sql.text.split('?').enumerate() {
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
    (text, parameters.collect())
}

pub(crate) fn execute(client: &mut Client, sql: &Sql) -> Result<u64> {
    let (text, parameters) = bind(sql);
    Ok(client.execute_typed(&text, &parameters)?)
}

pub(crate) fn query(
    client: &mut Client,
    sql: &Sql,
    go_on: &mut dyn FnMut(Vec<Value<'static>>) -> bool,
) -> Result<()> {
    let (text, parameters) = bind(sql);
    let mut rows = client.query_typed_raw(&text, parameters)?;
    while let Some(row) = rows.next()? {
        let values = row.columns().iter().enumerate().map(|(index, column)| {
            Ok(match *column.type_() {
                Type::INT8 => row.try_get::<_, Option<i64>>(index)?.into(),
                Type::INT4 => row.try_get::<_, Option<i32>>(index)?.into(),
                Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.into(),
                _ => row
                    .try_get::<_, Option<String>>(index)?
                    .map_or(Value::Null, |text| Value::Text(text.into())),
            })
        });
        if !go_on(values.collect::<Result<_>>()?) {
            break;
        }
    }
    Ok(())
}

/// A table of the parameters of [`with_arrays`], whose columns are `c1`, `c2` and so on.
pub(crate) fn unnest(width: usize) -> String {
    let list =
        |prefix: &str| (1..=width).map(|number| format!("{prefix}{number}")).collect::<Vec<_>>().join(", ");
    format!("unnest({}) AS given ({})", list("$"), list("c"))
}

/// Runs a statement once, with an array for each column.
pub(crate) fn with_arrays<'a, const N: usize>(
    client: &mut Client,
    text: &str,
    columns: [Column; N],
    rows: impl IntoIterator<Item = [Value<'a>; N]>,
) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    if rows.is_empty() {
        return Ok(());
    }
    let arrays: [(Box<dyn ToSql + Sync>, Type); N] =
        std::array::from_fn(|index| -> (Box<dyn ToSql + Sync>, Type) {
            let cells = rows.iter().map(|row| &row[index]);
            match columns[index] {
                Column::Int(_) => {
                    let numbers =
                        cells.map(|cell| if let Value::Int(number) = cell { Some(*number) } else { None });
                    (Box::new(numbers.collect::<Vec<_>>()), Type::INT8_ARRAY)
                }
                Column::Text(_) => {
                    let texts =
                        cells.map(|cell| if let Value::Text(text) = cell { Some(&**text) } else { None });
                    (Box::new(texts.collect::<Vec<_>>()), Type::TEXT_ARRAY)
                }
                Column::Bytes(_) => {
                    let bytes =
                        cells.map(|cell| if let Value::Bytes(bytes) = cell { Some(&**bytes) } else { None });
                    (Box::new(bytes.collect::<Vec<_>>()), Type::BYTEA_ARRAY)
                }
            }
        });
    client.execute_typed(
        text,
        &arrays.each_ref().map(|(array, kind)| -> Parameter<'_> { (&**array, kind.clone()) }),
    )?;
    Ok(())
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let text =
                error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"));
            // A server that goes down can break off a handshake, but a certificate stays wrong.
            let is_cut_off = |source: &(dyn std::error::Error + 'static)| {
                source.is::<std::io::Error>()
                    || (source.is::<native_tls::Error>() && !text.contains("certificate"))
            };
            let lost = error.is_closed() || error.source().is_some_and(is_cut_off);
            return if lost { Self::Unavailable(text) } else { Self::Failed(text) };
        };
        if *refusal.code() == postgres::error::SqlState::QUERY_CANCELED && crate::deadline::has_passed() {
            return Self::TooSlow;
        }
        // Connection, read-only standby, rollback, resources, locks, shutdown, and I/O.
        let passing = ["08", "25", "40", "53", "55", "57", "58"]
            .iter()
            .any(|class| refusal.code().code().starts_with(class));
        if passing {
            Self::Unavailable(refusal.message().into())
        } else {
            Self::Failed(refusal.message().into())
        }
    }
}
