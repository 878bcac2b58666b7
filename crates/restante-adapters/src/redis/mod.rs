//! Redis or Valkey with streams, as a [`Broker`].

mod add;
mod address;
mod inbox;
mod queues;
mod server;
mod target;

use std::collections::BTreeMap;
use std::sync::Arc;

use ::redis::cmd;
pub use address::Address;
use address::Connection;
use restante_core::{BrokerKind, FoundAt, lock};
use restante_formats::dialect::Dialects;
use restante_formats::stream;
use restante_ledger::{Ledger, Positions};
use server::Server;

use crate::inbox::Inbox;
use crate::kafka::Collect;
use crate::target::Target;
use crate::{Broker, Finding, Level, Mode, Result, Seen};

/// Redis cannot count a range without reading it. Past this many, the stream's length stands in.
const MOST_COUNTED: u64 = 1000;

pub struct Redis {
    name: String,
    server: Arc<Server>,
}

impl Redis {
    pub fn new(
        name: &str,
        address: Address,
        streams: Vec<String>,
        collect: Collect,
        dialects: Dialects,
    ) -> Self {
        Self { name: name.into(), server: Arc::new(Server::new(address, streams, collect, dialects)) }
    }

    fn findings(&self, subject: &str) -> Result<Vec<Finding>> {
        lock(&self.server.control).ask::<()>(&cmd("PING"))?;
        let dead = self.server.dead_letter_streams()?;
        let level = if dead.is_empty() { Level::Warning } else { Level::Ok };
        let mut findings = vec![Finding::new(
            level,
            subject,
            format!("{}; {} of its streams hold dead letters", self.server.id, dead.len()),
        )];
        for name in dead {
            let first = lock(&self.server.control)
                .ask(cmd("XRANGE").arg((&name, "-", "+", "COUNT", 1)))
                .map(address::entries);
            let mut found = FoundAt::new(&name, 0, 0);
            found.cluster = Some(self.server.id.clone());
            let letter = first.map(|mut entries| Some(self.server.dialects.read(entries.pop()?.1?, found)));
            findings.push(match letter {
                Err(error) => Finding::new(Level::Error, &name, error),
                Ok(Some(letter)) if letter.dialect().is_none() => Finding::new(
                    Level::Warning,
                    &name,
                    "no field of its first entry is known to hold an error; a [dialect.NAME] table names one",
                ),
                Ok(_) => Finding::new(Level::Ok, &name, "it can be read"),
            });
        }
        Ok(findings)
    }
}

impl Broker for Redis {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> BrokerKind {
        BrokerKind::Redis
    }

    fn id(&self) -> Result<String> {
        Ok(self.server.id.clone())
    }

    fn is_connected(&self) -> bool {
        true
    }

    fn inbox<'a>(&'a self, ledger: &'a Ledger, mode: Mode) -> Box<dyn Inbox + 'a> {
        let (connection, (positions, announced, error)) =
            (Connection::new(&self.server.address), Default::default());
        Box::new(inbox::RedisInbox {
            name: &self.name,
            server: &self.server,
            ledger,
            mode,
            connection,
            positions,
            announced,
            error,
        })
    }

    fn target(&self, _: &Ledger) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::RedisTarget {
            server: Arc::clone(&self.server),
            connection: Connection::new(&self.server.address),
        }))
    }

    fn waiting(&self, positions: &Positions) -> Result<BTreeMap<String, u64>> {
        let waiting = |name: String| {
            let from = stream::id(positions.get(&(name.clone(), 0)).map_or(0, |position| position.next));
            let mut control = lock(&self.server.control);
            let count =
                address::items(control.ask(cmd("XRANGE").arg((&name, from, "+", "COUNT", MOST_COUNTED)))?)
                    .len() as u64;
            let count = if count < MOST_COUNTED { count } else { control.ask(cmd("XLEN").arg(&name))? };
            Ok((name, count))
        };
        self.server.dead_letter_streams()?.into_iter().map(waiting).collect()
    }

    fn seen(&self) -> Seen {
        lock(&self.server.seen).clone()
    }

    fn check(&self) -> Vec<Finding> {
        let subject = format!("cluster {}", self.name);
        self.findings(&subject).unwrap_or_else(|error| vec![Finding::new(Level::Error, &subject, error)])
    }
}
