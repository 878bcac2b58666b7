//! A stream as a pipeline's source, sink or place.

use std::collections::VecDeque;
use std::time::Duration;

use ::redis::cmd;
use restante_core::Record;
use restante_formats::stream;

use super::add::add;
use super::address::{self, Address, Connection};
use crate::queues::{Queues, Reader, Writer};
use crate::target::Delivery;
use crate::{Error, Result};

/// One name for every process, so that each finds what an earlier one left pending.
const CONSUMER: &str = "restante";
const MOST_READ: usize = 256;

impl Queues for Address {
    fn has(&self, name: &str) -> Result<bool> {
        Connection::new(self).is_stream(name)
    }

    fn reader(&self, name: &str, group: &str, from_start: bool) -> Result<Box<dyn Reader>> {
        let mut connection = Connection::new(self);
        if !connection.is_stream(name)? {
            return Err(Error::Failed(format!("the stream {name} does not exist")));
        }
        match connection.ask::<()>(cmd("XGROUP").arg(("CREATE", name, group, "0"))) {
            Err(error) if error.to_string().contains("BUSYGROUP") => {}
            created => created?,
        }
        if from_start {
            connection.ask::<()>(cmd("XGROUP").arg(("SETID", name, group, "0")))?;
        }
        let (stream, group, pending_after) = (name.into(), group.into(), (!from_start).then(|| "0".into()));
        Ok(Box::new(Consumer {
            connection,
            stream,
            group,
            pending_after,
            given: VecDeque::new(),
            is_drained: false,
        }))
    }

    fn writer(&self, name: &str, _: bool) -> Box<dyn Writer> {
        Box::new(Producer(Connection::new(self), name.into()))
    }
}

struct Consumer {
    connection: Connection,
    stream: String,
    group: String,
    /// While it reads what an earlier run left pending.
    pending_after: Option<String>,
    given: VecDeque<String>,
    is_drained: bool,
}

impl Reader for Consumer {
    fn read(&mut self, has_room: bool) -> Result<Vec<Record>> {
        if !has_room {
            return Ok(Vec::new());
        }
        let mut command = cmd("XREADGROUP");
        command.arg((
            "GROUP",
            &self.group,
            CONSUMER,
            "COUNT",
            MOST_READ,
            "BLOCK",
            20,
            "STREAMS",
            &self.stream,
            self.pending_after.as_deref().unwrap_or(">"),
        ));
        let entries = address::streams(self.connection.send(&command)?)
            .pop()
            .map(|(_, entries)| entries)
            .unwrap_or_default();
        self.is_drained = entries.is_empty() && self.pending_after.is_none();
        self.pending_after = self.pending_after.take().and(entries.last().map(|(id, _)| id.clone()));
        let mut records = Vec::new();
        for (id, record) in entries {
            let Some(mut record) = record else {
                tracing::warn!("{}: the entry {id} was deleted before it was handled", self.stream);
                self.connection.ask::<()>(cmd("XACK").arg((&self.stream, &self.group, id)))?;
                continue;
            };
            stream::split(&mut record, None);
            self.given.push_back(id.clone());
            records.push(record.with_key(id));
        }
        Ok(records)
    }

    fn ack(&mut self, records: usize) -> Result<()> {
        let ids = Vec::from_iter(self.given.drain(..records.min(self.given.len())));
        self.connection.ask(cmd("XACK").arg((&self.stream, &self.group, ids)))
    }

    fn is_drained(&mut self) -> Result<bool> {
        Ok(self.is_drained)
    }
}

/// A stream is made by its first entry, as is usual in Redis.
struct Producer(Connection, String);

impl Writer for Producer {
    fn write(&mut self, records: &[Record], _: Duration) -> Result<Vec<Delivery>> {
        self.0.ask::<()>(&cmd("PING"))?;
        let batch = Vec::from_iter(records.iter().map(|record| (self.1.as_str(), record)));
        Ok(batch.chunks(1000).flat_map(|chunk| add(&mut self.0, chunk, None, true)).collect())
    }
}
