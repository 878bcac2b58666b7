//! RabbitMQ, as a [`Broker`].

mod address;
mod check;
mod clock;
mod connection;
mod consumer;
mod cut_off;
mod discovery;
mod evidence;
mod frame;
mod inbox;
mod management;
mod message;
mod progress;
mod publisher;
mod queues;
mod server;
mod session;
mod socket;
mod subscription;
mod target;
#[cfg(test)]
mod tests;
mod topology;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use address::Address;
use restante_core::{BrokerKind, lock};
use restante_formats::dialect::Dialects;
use restante_ledger::{Ledger, Positions};
use server::Server;

use crate::inbox::Inbox;
use crate::kafka::Collect;
use crate::target::Target;
use crate::{Broker, Finding, Level, Mode, Result, Seen};

pub struct RabbitMq {
    name: String,
    server: Arc<Server>,
}

impl RabbitMq {
    pub fn new(
        name: &str,
        address: Address,
        queues: Vec<String>,
        collect: Collect,
        dialects: Dialects,
    ) -> Self {
        Self { name: name.into(), server: Arc::new(Server::new(address, queues, collect, dialects)) }
    }
}

impl Broker for RabbitMq {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> BrokerKind {
        BrokerKind::RabbitMq
    }

    fn id(&self) -> Result<String> {
        Ok(self.server.id.clone())
    }

    fn is_connected(&self) -> bool {
        true
    }

    fn inbox<'a>(&'a self, ledger: &'a Ledger, mode: Mode) -> Box<dyn Inbox + 'a> {
        Box::new(inbox::RabbitInbox::new(&self.name, &self.server, ledger, mode))
    }

    fn target(&self, _: &Ledger) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::RabbitTarget::new(&self.server)))
    }

    fn waiting(&self, _: &Positions) -> Result<BTreeMap<String, u64>> {
        let mut waiting = BTreeMap::new();
        for queue in &self.server.survey()?.sorted.dead {
            waiting.extend(self.server.counts(queue)?.map(|counts| (queue.clone(), counts.ready.into())));
        }
        Ok(waiting)
    }

    fn seen(&self) -> Seen {
        lock(&self.server.seen).clone()
    }

    fn check(&self) -> Vec<Finding> {
        let subject = format!("cluster {}", self.name);
        check::findings(&self.server, &subject)
            .unwrap_or_else(|error| vec![Finding::new(Level::Error, &subject, error)])
    }
}
