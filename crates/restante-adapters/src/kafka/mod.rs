//! Kafka, as a [`Broker`].

mod access;
mod check;
mod connection;
mod discovery;
mod evidence;
mod inbox;
mod log;
mod retries;
mod session;
mod settings;
mod start;
mod target;
mod topic_ids;

use std::sync::{Arc, OnceLock};

use connection::Connection;
use discovery::Discovery;
use restante_formats::dialect::Dialects;
use restante_ledger::Ledger;
use restante_rdkafka::{Settings, Topic};
pub use settings::{Collect, Names};

use crate::inbox::Inbox;
use crate::target::Target;
use crate::{Broker, Extent, Finding, Level, Mode, Result, Seen};

pub struct Kafka {
    name: String,
    connection: Connection,
    discovery: Arc<Discovery>,
}

impl Kafka {
    pub fn new(name: &str, settings: Settings, collect: Collect, dialects: Dialects) -> Self {
        let connection = Connection { settings, made: OnceLock::new() };
        Self { name: name.into(), connection, discovery: Arc::new(Discovery::new(collect, dialects)) }
    }
}

impl Broker for Kafka {
    fn name(&self) -> &str {
        &self.name
    }

    fn id(&self) -> Result<String> {
        Ok(self.connection.cluster()?.id().into())
    }

    fn is_connected(&self) -> bool {
        self.connection.made.get().is_some()
    }

    fn inbox<'a>(&'a self, ledger: &'a Ledger, mode: Mode) -> Box<dyn Inbox + 'a> {
        let (announced, out_of_range, ends, unreadable) = Default::default();
        let memory = session::Memory {
            name: &self.name,
            ledger,
            discovery: &self.discovery,
            mode,
            announced,
            out_of_range,
            ends,
            unreadable,
        };
        Box::new(inbox::KafkaInbox { connection: &self.connection, memory, session: None, has_ended: false })
    }

    fn target(&self, ledger: &Ledger) -> Result<Box<dyn Target>> {
        let (cluster, group) = (self.connection.cluster()?, self.discovery.group(ledger));
        Ok(Box::new(target::KafkaTarget::new(cluster, Arc::clone(&self.discovery), group)))
    }

    fn refusal(&self, topic: &str) -> Option<String> {
        let is_live = || self.discovery.is_live(&*self.connection.cluster()?, topic);
        self.discovery.refusal(topic, || is_live().unwrap_or(false))
    }

    fn extent(&self, topics: Option<&[&str]>) -> Result<Extent> {
        let cluster = self.connection.cluster()?;
        let all = cluster.topics()?;
        let topics = match topics {
            Some(names) => all.iter().filter(|topic| names.contains(&topic.name.as_str())).collect(),
            None => self.discovery.sort(&cluster, &all)?.0,
        };
        let partitions = || topics.iter().copied().flat_map(Topic::each_partition);
        Ok(Extent { starts: cluster.starts(partitions())?, ends: cluster.ends(partitions())? })
    }

    fn seen(&self) -> Seen {
        restante_core::lock(&self.discovery.seen).clone()
    }

    fn check(&self) -> Vec<Finding> {
        let subject = format!("cluster {}", self.name);
        let findings =
            self.connection.cluster().and_then(|cluster| check::cluster(&cluster, &subject, &self.discovery));
        findings.unwrap_or_else(|error| vec![Finding::new(Level::Error, &subject, error)])
    }
}
