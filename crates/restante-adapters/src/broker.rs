//! A system that has dead letters and takes replays, and the configured ones together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use restante_core::{BrokerKind, Letter, Timestamp};
use restante_ledger::{Ledger, Positions};

use crate::inbox::Inbox;
use crate::target::{Offsets, Target};
use crate::{Error, Finding, Result};

/// It connects when that is first needed.
pub trait Broker: Send + Sync {
    /// In the configuration.
    fn name(&self) -> &str;

    fn kind(&self) -> BrokerKind {
        BrokerKind::Kafka
    }

    fn takes_replays(&self) -> bool {
        self.kind() != BrokerKind::Table
    }

    /// What letters know it by.
    fn id(&self) -> Result<String>;

    fn is_connected(&self) -> bool;

    fn inbox<'a>(&'a self, ledger: &'a Ledger, mode: Mode) -> Box<dyn Inbox + 'a>;

    fn target(&self, ledger: &Ledger) -> Result<Box<dyn Target>>;

    /// Why no replay may go to this topic, such as that it holds dead letters.
    fn refusal(&self, _topic: &str) -> Option<String> {
        None
    }

    /// What these topics hold; with none given, the dead-letter topics.
    fn extent(&self, _topics: Option<&[&str]>) -> Result<Extent> {
        Ok(Extent::default())
    }

    /// How many letters wait in each dead-letter queue, where offsets do not count them. `positions` are the ledger's.
    fn waiting(&self, _positions: &Positions) -> Result<BTreeMap<String, u64>> {
        Ok(BTreeMap::new())
    }

    /// What its inbox has seen of its topics, without asking.
    fn seen(&self) -> Seen {
        Seen::default()
    }

    /// Tests the connection, and looks for ways to lose letters.
    fn check(&self) -> Vec<Finding>;

    /// Where the configuration says how letters are read: the first, to show that it says so rightly.
    fn first_letter(&self) -> Option<Letter> {
        None
    }

    /// If this is its table: whether the ledger has every row that was there at that time, by the ledger's clock.
    fn is_collected(&self, _ledger: &Ledger, _table: &str, _time: Timestamp) -> Result<bool> {
        Ok(true)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Ends once it has read what was there when it began.
    UntilEnd,
    /// Follows, but fails if the broker cannot be reached at the start.
    Follow,
    /// Follows, and waits for the broker even at the start.
    Serve,
    /// Follows these dead-letter topics and those of these sources, unless another collector does.
    StandIn { dead_letter_topics: BTreeSet<String>, sources: BTreeSet<String> },
}

#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// All its topics, once it has been reached.
    pub topics: Option<BTreeSet<String>>,
    /// Why a topic could not be read, and when it last could not.
    pub errors: BTreeMap<String, (String, Timestamp)>,
}

#[derive(Debug, Default)]
pub struct Extent {
    pub starts: Offsets,
    pub ends: Offsets,
}

#[derive(Clone, Default)]
pub struct Brokers(Vec<Arc<dyn Broker>>);

impl Brokers {
    pub fn new(brokers: impl IntoIterator<Item = Arc<dyn Broker>>) -> Self {
        Self(brokers.into_iter().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Broker> + Clone {
        self.0.iter().map(|broker| &**broker)
    }

    /// Fails if there is nothing to collect from.
    pub fn require_inbox(&self) -> Result<()> {
        if self.0.is_empty() { self.require() } else { Ok(()) }
    }

    /// Fails if there is none that takes replays.
    pub fn require(&self) -> Result<()> {
        let advice = "no Kafka is named; give --brokers HOST:PORT, --rabbitmq URL, --redis URL or a [cluster.NAME] table";
        if self.iter().any(Broker::takes_replays) { Ok(()) } else { Err(Error::Usage(advice.into())) }
    }

    /// With no id, the only Kafka.
    pub fn with_id(&self, id: Option<&str>) -> Result<Option<&dyn Broker>> {
        self.find(id.map(BrokerKind::of_cluster).unwrap_or_default(), id)
    }

    /// With no id, the only one of the kind. A broker that is down matters only if no other fits.
    pub fn find(&self, kind: BrokerKind, id: Option<&str>) -> Result<Option<&dyn Broker>> {
        self.require()?;
        let (connected, others): (Vec<_>, Vec<_>) =
            self.iter().filter(|broker| broker.kind() == kind).partition(|broker| broker.is_connected());
        let (mut found, is_only) = (Ok(None), connected.len() + others.len() == 1);
        for broker in connected.into_iter().chain(others) {
            match broker.id() {
                Ok(own) if id.map_or(is_only, |id| own == id) => return Ok(Some(broker)),
                Ok(_) => {}
                Err(error) => found = Err(error),
            }
        }
        found
    }
}
