//! The targets of one preview or job, each opened when it is first needed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use restante_adapters::target::{Log, Target};
use restante_core::BrokerKind;

use super::origin::Logs;
use super::replayer::Replayer;
use super::settings::pipeline;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum TargetName {
    /// By its id.
    Broker(String),
    Pipeline(String),
}

/// A target's second connection.
pub(super) struct Sender {
    pub(super) name: TargetName,
    pub(super) target: Box<dyn Target + Send>,
}

pub(super) struct Targets<'a> {
    replayer: Replayer<'a>,
    open: HashMap<TargetName, Box<dyn Target>>,
}

impl<'a> Targets<'a> {
    pub(super) fn new(replayer: Replayer<'a>) -> Self {
        Self { replayer, open: HashMap::new() }
    }

    /// The id of the broker that a letter names, if that is configured; of the only one of the kind, if it names none.
    pub(super) fn broker_id(&self, kind: BrokerKind, named: Option<&str>) -> Result<Option<String>> {
        self.replayer.brokers.find(kind, named)?.map(|broker| broker.id()).transpose()
    }

    pub(super) fn get(&mut self, name: &TargetName) -> Result<&mut Box<dyn Target>> {
        let Replayer { ledger, brokers, pipelines, .. } = self.replayer;
        Ok(match self.open.entry(name.clone()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(closed) => closed.insert(match name {
                TargetName::Broker(id) => {
                    let missing = || {
                        Error::Failed(format!("the replay's cluster, {id}, is not one of those configured"))
                    };
                    brokers.with_id(Some(id))?.ok_or_else(missing)?.target(ledger)?
                }
                TargetName::Pipeline(name) => pipeline(pipelines, name)?.open()?,
            }),
        })
    }
}

impl Logs for Targets<'_> {
    fn of(&mut self, cluster: Option<&str>) -> Result<Option<(String, &mut dyn Log)>> {
        if self.replayer.brokers.require().is_err() {
            return Ok(None);
        }
        let Some(id) = self.broker_id(BrokerKind::Kafka, cluster)? else { return Ok(None) };
        Ok(self.get(&TargetName::Broker(id.clone()))?.log().map(|log| (id, log)))
    }
}
