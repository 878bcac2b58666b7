//! The watch keeps alerts going in one process. Whatever can hang, such as the ledger, Kafka or a channel, has a
//! thread of its own, so that the others can tell of it.

mod faults;
mod letters;

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use restante_core::Health;
use restante_ledger::alerts::{Delivery, DeliveryStatus};
use restante_ledger::{Ledger, Location, Open, Result};

use super::lag::{Lag, Reading};
use super::{Channel, notifier};
use crate::stop::Trouble;
use crate::{Clusters, Office, Settings, Stop, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// Every rule.
    All,
    /// The health of this process's pipelines. It shares the ledger's alert state if there is a ledger.
    Pipelines,
}

pub struct Watch {
    settings: Settings,
    duty: Duty,
    location: Location,
    /// Its own connections, since the ledger may be away from the start.
    ledger: OnceLock<Ledger>,
    pipelines: Mutex<Vec<(String, Health)>>,
    faults: Mutex<faults::Faults>,
    gathering: Mutex<Option<letters::Gathering>>,
    /// Attempts that the ledger has not heard the end of. Their claims hold up their channels.
    unsettled: Mutex<Vec<Delivery>>,
}

impl Watch {
    pub fn new(settings: Settings, location: Location, duty: Duty) -> Self {
        let (ledger, pipelines, faults, gathering, unsettled) = Default::default();
        Self { settings, duty, location, ledger, pipelines, faults, gathering, unsettled }
    }

    /// Raises alerts for a pipeline's problems from now on. Brief ones are seen only once
    /// [`meters`](crate::meters::install) are recorded.
    pub fn attend(&self, pipeline: &str, health: Health) {
        lock(&self.pipelines).push((pipeline.into(), health));
    }

    fn ledger(&self) -> Result<&Ledger> {
        if let Some(ledger) = self.ledger.get() {
            return Ok(ledger);
        }
        let ledger = Ledger::open(self.location.clone(), Open::Existing)?;
        let office = Office::new(ledger, self.settings.clone(), Clusters::default());
        Ok(self.ledger.get_or_init(|| office.ledger))
    }

    /// Watches until `stop` is set. `clusters` are those that this process collects from.
    pub fn keep(&self, clusters: &Clusters, stop: &Stop) {
        let every = self.settings.alerts.general.every.0.unsigned_abs();
        let soon = every.min(Duration::from_secs(1));
        std::thread::scope(|scope| {
            if self.duty == Duty::All {
                scope.spawn(|| self.keep_checking_letters(every, soon, stop));
            }
            for name in clusters.names().unwrap_or_default() {
                scope.spawn(move || self.keep_measuring(clusters, name, every, stop));
            }
            for (name, channel) in &self.settings.alerts.channels {
                scope.spawn(move || {
                    repeat(stop, || {
                        // If the ledger is away, the delivery stays there, and others say so.
                        self.deliver(name, channel, Timestamp::now()).ok();
                        soon
                    });
                });
            }
            scope.spawn(|| repeat(stop, || self.report_faults(Timestamp::now()).map_or(soon, |()| every)));
            repeat(stop, || {
                self.guard(Timestamp::now());
                soon
            });
        });
        if self.duty == Duty::Pipelines {
            self.finish();
        }
    }

    fn keep_checking_letters(&self, every: Duration, soon: Duration, stop: &Stop) {
        let mut trouble = Trouble::default();
        repeat(stop, || {
            let began = Instant::now();
            match self.check_letters(Timestamp::now(), true) {
                Ok(()) => trouble.end("alert rules are checked again"),
                Err(error) if error.is_missing() => return soon,
                Err(error) => drop(trouble.report(format_args!("alert rules cannot be checked: {error}"))),
            }
            // On a large ledger, looking takes a small share of the time.
            (began.elapsed() * 5).min(Duration::from_secs(60)).max(every)
        });
    }

    fn keep_measuring(&self, clusters: &Clusters, name: &str, every: Duration, stop: &Stop) {
        let (mut lag, discovery) = (Lag::default(), crate::collect::Discovery::new(&self.settings));
        repeat(stop, || {
            let cluster = clusters.named(name);
            let reading = cluster.and_then(|cluster| Reading::take(&cluster, &discovery, self.ledger().ok()));
            let found = lag.judge(name, reading, &self.settings.alerts.general, Timestamp::now());
            lock(&self.faults).of_clusters.insert(name.into(), found);
            every
        });
    }

    /// Checks the rules about letters once, and tries what is due on each channel.
    pub fn check_once(&self) -> Result<Vec<Delivery>> {
        // What an earlier check left goes first, or news would wait behind it.
        let mut tried = self.deliver_due()?;
        self.check_letters(Timestamp::now(), false)?;
        self.report_faults(Timestamp::now())?;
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

/// Calls `step` until `stop` is set, and waits as long as it says.
fn repeat(stop: &Stop, mut step: impl FnMut() -> Duration) {
    while !stop.wait(step()) {}
}
