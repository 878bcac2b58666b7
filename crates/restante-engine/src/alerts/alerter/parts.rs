//! The alerter's lasting work.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use restante_adapters::{Broker, Brokers};
use restante_core::lock;

use super::{Alerter, Scope};
use crate::alerts::lag::{Lag, Reading};
use crate::supervisor::{Part, Supervisor};
use crate::{Result, Stop};

impl Alerter {
    /// Alerts until `stop` is set. `brokers` are those that this process collects from.
    pub fn keep(&self, brokers: &Brokers, stop: &Stop) {
        let every = self.settings.alerts.general.every.0.unsigned_abs();
        let soon = every.min(Duration::from_secs(1));
        // If the ledger is away, the second says so, and what the others have waits.
        let mut parts = vec![
            Part::repeating("reporting health", move |(): &mut (), _| {
                Ok(self.report_faults(Timestamp::now()).map_or(soon, |()| every))
            }),
            Part::repeating("watching the ledger", move |(): &mut (), _| {
                self.guard(Timestamp::now());
                Ok(soon)
            }),
        ];
        if self.scope == Scope::All {
            let check = move |(): &mut (), _: &Stop| self.check_and_rest(every, soon);
            parts.push(Part::repeating("checking alert rules", check).retry_after(every));
            parts.push(
                Part::repeating("making reports", |(): &mut (), _| {
                    match self.queue_reports(Timestamp::now()) {
                        Err(error) if !error.is_missing() => Err(error.into()),
                        _ => Ok(Duration::from_mins(1)),
                    }
                })
                .retry_after(Duration::from_mins(1)),
            );
        }
        parts.extend(brokers.iter().map(|broker| {
            Part::repeating(format!("cluster {}: measuring lag", broker.name()), move |lag, _| {
                self.measure(broker, lag);
                Ok(every)
            })
        }));
        parts.extend(self.settings.alerts.channels.iter().map(|(name, channel)| {
            Part::repeating(format!("channel {name}"), move |(): &mut (), _| {
                self.deliver(name, channel, Timestamp::now()).ok();
                Ok(soon)
            })
        }));
        // None of them ends by an error.
        Supervisor::new(&self.parts).run(&parts, stop).ok();
        if self.scope == Scope::Pipelines {
            self.finish();
        }
    }

    fn check_and_rest(&self, every: Duration, soon: Duration) -> Result<Duration> {
        let began = Instant::now();
        match self.check_letters(Timestamp::now(), true) {
            Err(error) if error.is_missing() => Ok(soon),
            // On a large ledger, looking takes a small share of the time.
            checked => Ok(checked.map(|()| (began.elapsed() * 5).min(Duration::from_secs(60)).max(every))?),
        }
    }

    fn measure(&self, broker: &dyn Broker, lag: &mut Lag) {
        let reading = Reading::take(broker, self.ledger().ok());
        let found = lag.judge(broker.name(), reading, &self.settings.alerts.general, Timestamp::now());
        lock(&self.faults).of_clusters.insert(broker.name().into(), found);
    }
}
