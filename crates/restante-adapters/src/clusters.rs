//! The configured clusters, before any is reached.

use std::collections::BTreeMap;
use std::sync::Arc;

use restante_core::BrokerKind;
use restante_formats::dialect::Dialects;

use crate::kafka::{Collect, Kafka};
use crate::queues::Queues;
use crate::{Broker, Brokers, rabbitmq, redis, table};

/// By name.
#[derive(Clone, Default)]
pub struct Clusters {
    pub kafka: BTreeMap<String, restante_rdkafka::Settings>,
    pub others: BTreeMap<String, Server>,
    pub inboxes: BTreeMap<String, table::Settings>,
}

/// Each with the dead-letter queues that are named for it.
#[derive(Clone)]
pub enum Server {
    RabbitMq(rabbitmq::Address, Vec<String>),
    Redis(redis::Address, Vec<String>),
}

impl Server {
    pub fn kind(&self) -> BrokerKind {
        match self {
            Self::RabbitMq(..) => BrokerKind::RabbitMq,
            Self::Redis(..) => BrokerKind::Redis,
        }
    }

    pub fn id(&self) -> String {
        match self {
            Self::RabbitMq(address, _) => address.id(),
            Self::Redis(address, _) => address.id(),
        }
    }
}

impl Clusters {
    pub fn brokers(&self, collect: &Collect, dialects: &Dialects) -> Brokers {
        let kafka = self.kafka.iter().map(|(name, settings)| -> Arc<dyn Broker> {
            Arc::new(Kafka::new(name, settings.clone(), collect.clone(), dialects.clone()))
        });
        let others = self.others.iter().map(|(name, server)| -> Arc<dyn Broker> {
            let (collect, dialects) = (collect.clone(), dialects.clone());
            match server.clone() {
                Server::RabbitMq(address, named) => {
                    Arc::new(rabbitmq::RabbitMq::new(name, address, named, collect, dialects))
                }
                Server::Redis(address, named) => {
                    Arc::new(redis::Redis::new(name, address, named, collect, dialects))
                }
            }
        });
        let brokers = Vec::from_iter(kafka.chain(others));
        let tables = self.inboxes.iter().map(|(name, settings)| -> Arc<dyn Broker> {
            Arc::new(table::Table::new(name, settings.clone(), &brokers, dialects.clone()))
        });
        Brokers::new(brokers.iter().cloned().chain(tables))
    }

    /// Refuses an inbox that has a cluster's name, or names a cluster that is not there.
    pub fn check_inboxes(&self) -> Result<(), String> {
        let is_cluster = |name: &String| self.kafka.contains_key(name) || self.others.contains_key(name);
        self.inboxes.iter().try_for_each(|(name, inbox)| match &inbox.cluster {
            _ if is_cluster(name) => {
                Err(format!("[inbox.{name}] has the name of a cluster; give it another"))
            }
            Some(cluster) if !is_cluster(cluster) => {
                Err(format!("[inbox.{name}]: there is no cluster `{cluster}`"))
            }
            _ => Ok(()),
        })
    }

    /// The table that `inbox:NAME` writes letters to.
    pub fn place(&self, name: &str) -> Result<table::Place, String> {
        let settings = self.inboxes.get(name).ok_or_else(|| format!("there is no [inbox.{name}] table"))?;
        table::Place::new(name, settings)
    }

    /// The Kafka of this name; the only one, if the name is none or that of another broker.
    pub fn choose_kafka(&self, name: Option<&str>) -> Result<restante_rdkafka::Settings, String> {
        let all = self.kafka.iter().map(|(name, settings)| (name.as_str(), settings));
        self.choose(all.collect(), name, "Kafka", "--brokers HOST:PORT").cloned()
    }

    /// The same for RabbitMQ or Redis.
    pub fn choose_queues(&self, kind: BrokerKind, name: Option<&str>) -> Result<Arc<dyn Queues>, String> {
        let all = self
            .others
            .iter()
            .filter(|(_, server)| server.kind() == kind)
            .map(|(name, server)| (name.as_str(), server));
        let words = if kind == BrokerKind::Redis { "Redis" } else { "RabbitMQ" };
        Ok(match self.choose(all.collect(), name, words, &format!("--{} URL", kind.scheme()))?.clone() {
            Server::RabbitMq(address, _) => Arc::new(address),
            Server::Redis(address, _) => Arc::new(address),
        })
    }

    fn choose<T>(
        &self,
        mut all: BTreeMap<&str, T>,
        name: Option<&str>,
        kind: &str,
        flag: &str,
    ) -> Result<T, String> {
        if let Some(name) = name {
            match all.remove(name) {
                Some(named) => return Ok(named),
                None if self.kafka.contains_key(name) || self.others.contains_key(name) => {}
                None => return Err(format!("there is no cluster `{name}`")),
            }
        }
        match all.pop_first() {
            None => Err(format!("no {kind} is named; give {flag}, or a [cluster.NAME] table")),
            Some((_, only)) if all.is_empty() => Ok(only),
            Some(_) => Err(format!(
                "several clusters are configured; `cluster` or {} chooses one",
                flag.split(' ').next().unwrap_or(flag)
            )),
        }
    }
}
