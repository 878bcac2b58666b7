//! The alerter keeps alerts going in one process. Whatever can hang, such as the ledger, Kafka or a channel, has a
//! thread of its own, so that the others can tell of it.

mod faults;
mod letters;
mod parts;
mod reports;

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use restante_core::fail_point::fail_point;
use restante_core::{Health, lock};
use restante_ledger::alerts::{Delivery, DeliveryStatus};
use restante_ledger::{Ledger, Result};

use super::{Channel, Settings, notifier};
use crate::supervisor::PartHealth;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every rule.
    All,
    /// The health of this process's pipelines. It shares the ledger's alert state if there is a ledger.
    Pipelines,
}

/// What an alerter looks at.
pub(crate) trait Watched: Send + Sync {
    fn ledger(&self) -> &Ledger;

    /// What sets the cause's letters apart, among those of the query, masked.
    fn finding(&self, cause: &str, within: &str) -> Option<String>;
}

pub struct Alerter {
    settings: Settings,
    scope: Scope,
    open: Box<dyn Fn() -> Result<Box<dyn Watched>> + Send + Sync>,
    watched: OnceLock<Box<dyn Watched>>,
    pipelines: Mutex<Vec<(String, Health)>>,
    pub parts: PartHealth,
    faults: Mutex<faults::Faults>,
    /// By rule.
    gathering: Mutex<BTreeMap<String, letters::Gathering>>,
    /// Attempts that the ledger has not heard the end of. Their claims hold up their channels.
    unsettled: Mutex<Vec<Delivery>>,
}

impl Alerter {
    /// `open` is tried until it gives a ledger.
    pub(crate) fn new(
        settings: Settings,
        scope: Scope,
        open: impl Fn() -> Result<Box<dyn Watched>> + Send + Sync + 'static,
    ) -> Self {
        let (watched, pipelines, parts, faults, gathering, unsettled) = Default::default();
        Self {
            settings,
            scope,
            open: Box::new(open),
            watched,
            pipelines,
            parts,
            faults,
            gathering,
            unsettled,
        }
    }

    fn watched(&self) -> Result<&dyn Watched> {
        if let Some(watched) = self.watched.get() {
            return Ok(&**watched);
        }
        let watched = (self.open)()?;
        // Before anything that was stored under other masks is sent.
        watched.ledger().alerts().apply_masks()?;
        Ok(&**self.watched.get_or_init(|| watched))
    }

    fn ledger(&self) -> Result<&Ledger> {
        Ok(self.watched()?.ledger())
    }

    /// Raises alerts for a pipeline's problems from now on. Brief ones are seen only once
    /// [`meters`](crate::meters::install) are recorded.
    pub fn attend(&self, pipeline: &str, health: Health) {
        lock(&self.pipelines).push((pipeline.into(), health));
    }

    /// Checks the rules about letters once, and tries what is due on each channel.
    pub fn check_once(&self) -> Result<Vec<Delivery>> {
        // What an earlier check left goes first, or news would wait behind it.
        let mut tried = self.deliver_due()?;
        self.check_letters(Timestamp::now(), false)?;
        self.report_faults(Timestamp::now())?;
        self.queue_reports(Timestamp::now())?;
        tried.extend(self.deliver_due()?);
        Ok(tried)
    }

    fn deliver_due(&self) -> Result<Vec<Delivery>> {
        let mut tried = Vec::new();
        for (name, channel) in &self.settings.alerts.channels {
            // It waits out the channel's pause, but not the time before a retry.
            while self.ledger()?.deliveries().has_due(name, Timestamp::now())? {
                match self.deliver(name, channel, Timestamp::now())? {
                    Some(delivery) if delivery.status == DeliveryStatus::Sent => tried.push(delivery),
                    Some(delivery) => {
                        tried.push(delivery);
                        break;
                    }
                    None => std::thread::sleep(Duration::from_millis(100)),
                }
            }
        }
        Ok(tried)
    }

    /// Tries the channel's next delivery in the ledger, if one is due.
    pub(super) fn deliver(&self, name: &str, channel: &Channel, now: Timestamp) -> Result<Option<Delivery>> {
        let ledger = self.ledger()?;
        let earlier = lock(&self.unsettled).pop();
        earlier.map_or(Ok(()), |delivery| self.settle(&delivery))?;
        let Some(mut delivery) = ledger.deliveries().claim(name, channel.pause(), now)? else {
            return Ok(None);
        };
        notifier::attempt(channel, &mut delivery, now);
        fail_point("notification.sent");
        self.settle(&delivery)?;
        Ok(Some(delivery))
    }

    fn settle(&self, delivery: &Delivery) -> Result<()> {
        self.ledger()?
            .deliveries()
            .settle(delivery)
            .inspect_err(|_| lock(&self.unsettled).push(delivery.clone()))
    }
}
