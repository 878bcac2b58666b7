//! A `redis://` or `rediss://` URL, and the commands that are asked there.

use std::str::FromStr;
use std::time::Duration;

use ::redis::{Client, Cmd, FromRedisValue, RedisError, Value};
use restante_core::{Header, Record, Timestamp};
use restante_formats::stream;
use url::Url;

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Address {
    client: Client,
    id: String,
}

impl FromStr for Address {
    type Err = String;

    /// No error repeats the text, which has a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let advice =
            "Redis's URL is like rediss://USER:PASSWORD@HOST:6379/0, with / in a password written %2F";
        let url = Url::parse(text)
            .ok()
            .filter(|url| ["redis", "rediss", "valkey", "valkeys"].contains(&url.scheme()));
        let url = url.filter(|url| url.query().or(url.fragment()).is_none()).ok_or(advice)?;
        let database = Some(url.path().trim_matches('/')).filter(|path| !path.is_empty()).unwrap_or("0");
        let id =
            format!("redis://{}:{}/{database}", url.host_str().ok_or(advice)?, url.port().unwrap_or(6379));
        Ok(Self { client: Client::open(text).map_err(|_| advice)?, id })
    }
}

impl Address {
    pub fn id(&self) -> String {
        self.id.clone()
    }
}

/// It connects when that is needed, and again after an error.
pub(super) struct Connection {
    pub(super) address: Address,
    open: Option<::redis::Connection>,
}

/// An id, with its fields unless it has been deleted.
pub(super) type Entry = (String, Option<Record>);

impl Connection {
    pub(super) fn new(address: &Address) -> Self {
        Self { address: address.clone(), open: None }
    }

    /// For a command that may be sent twice. A connection that has lain idle may have ended long ago.
    pub(super) fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        let was_open = self.open.is_some();
        self.send(command)
            .or_else(|error| if was_open && self.open.is_none() { self.send(command) } else { Err(error) })
    }

    pub(super) fn send<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        let connect = || {
            let open = self.address.client.get_connection_with_timeout(TIMEOUT / 4)?;
            open.set_read_timeout(Some(TIMEOUT)).and(open.set_write_timeout(Some(TIMEOUT))).map(|()| open)
        };
        let answer =
            self.open.take().map_or_else(connect, Ok).and_then(|open| command.query(self.open.insert(open)));
        answer.map_err(|error| self.fail(&error))
    }

    fn fail(&mut self, error: &RedisError) -> Error {
        let may_pass = error.is_io_error() || error.code().is_some_and(may_pass);
        self.open.take_if(|_| may_pass || error.code().is_none());
        match error.code() {
            _ if may_pass => Error::Remote(format!("{} cannot be reached: {error}", self.address.id)),
            Some("MOVED" | "CROSSSLOT") => Error::Failed(format!(
                "{} is a Redis Cluster, and only a single server is supported",
                self.address.id
            )),
            _ => Error::Failed(format!("{} refuses: {error}", self.address.id)),
        }
    }

    pub(super) fn is_stream(&mut self, name: &str) -> Result<bool> {
        Ok(self.ask::<String>(::redis::cmd("TYPE").arg(name))? == "stream")
    }

    /// Past its last entry.
    pub(super) fn end(&mut self, name: &str) -> Result<i64> {
        let last = entries(self.ask(::redis::cmd("XREVRANGE").arg((name, "+", "-", "COUNT", 1)))?).pop();
        last.map_or(Ok(0), |(id, _)| offset(name, &id).map(|offset| offset + 1))
    }
}

/// Whether an error that begins so is the server's state, and not the command's fault.
pub(super) fn may_pass(error: &str) -> bool {
    ["OOM", "READONLY", "LOADING", "BUSY ", "MASTERDOWN", "MISCONF", "NOREPLICAS"]
        .iter()
        .any(|code| error.starts_with(code))
        || error == "BUSY"
}

pub(super) fn offset(name: &str, id: &str) -> Result<i64> {
    stream::offset(id).ok_or_else(|| {
        Error::Failed(format!(
            "{name} has the entry {id}, and only ids that Redis makes itself are supported"
        ))
    })
}

pub(super) fn items(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}

/// The client's own type for these drops the order of fields, and those that repeat.
pub(super) fn entries(value: Value) -> Vec<Entry> {
    let bytes = |value| if let Value::BulkString(bytes) = value { Some(bytes) } else { None };
    let entry = |entry| {
        let [id, fields] = items(entry).try_into().ok()?;
        let id = String::from_utf8(bytes(id)?).ok()?;
        let (mut record, mut fields) = (Record::default(), items(fields).into_iter().filter_map(bytes));
        record.headers = std::iter::from_fn(|| Some(Header::new(fields.next()?, fields.next()?))).collect();
        record.timestamp =
            stream::offset(&id).and_then(|offset| Timestamp::from_millisecond(stream::millis(offset)).ok());
        Some((id, Some(record).filter(|record| !record.headers.is_empty())))
    };
    items(value).into_iter().filter_map(entry).collect()
}

/// Of `XREAD` and `XREADGROUP`, by stream.
pub(super) fn streams(value: Value) -> Vec<(String, Vec<Entry>)> {
    let stream = |stream| {
        let [name, all] = items(stream).try_into().ok()?;
        Some((String::from_redis_value(name).ok()?, entries(all)))
    };
    items(value).into_iter().filter_map(stream).collect()
}
