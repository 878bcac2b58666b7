//! Health alerts. They go through the ledger's alert state while it answers, so that instances tell of them once. While
//! it does not, each instance goes on with an alert state in memory, which the ledger gets when it is back.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use restante_core::lock;
use restante_ledger::Result;
use restante_ledger::alerts::{
    AlertState, AlertStatus, Delivery, DeliveryStatus, FLOOD_WINDOW, Load, Tracked,
};

use super::{Alerter, Scope};
use crate::alerts::alert_state::{self, End};
use crate::alerts::finding::Finding;
use crate::alerts::health::{self, Fault};
use crate::alerts::rule::DAY;
use crate::alerts::{describe, notifier};
use crate::meters::taps;

#[derive(Default)]
pub(super) struct Faults {
    /// The latest findings for each cluster.
    pub(super) of_clusters: BTreeMap<String, Vec<(Fault, Finding)>>,
    /// What has been found since it was last put on an alert state, by id. A fallback can be over by the next round.
    noticed: BTreeMap<String, Tracked>,
    /// This instance's own alerts.
    alert_state: AlertState,
    /// Whether that alert state has changes that the ledger lacks.
    apart: bool,
    /// Deliveries that the ledger does not have.
    mail: Vec<Delivery>,
    /// When the first write began that the ledger has not taken.
    asking_since: Option<Timestamp>,
    refusal: Option<Refusal>,
}

struct Refusal {
    reason: String,
    /// There is no ledger, which a pipeline can do without.
    missing: bool,
}

impl Faults {
    fn has_untried_mail(&self) -> bool {
        self.mail.iter().any(|delivery| delivery.attempts == 0)
    }

    /// Drops the deliveries that the ledger has taken. Returns those whose attempt has ended since, which the ledger
    /// must hear of: their claims would block their channels, and then they would be sent again.
    fn drop_handed(&mut self, handed: &[Delivery]) -> Vec<Delivery> {
        let copy = |delivery: &Delivery| handed.iter().find(|copy| copy.id == delivery.id);
        let has_ended = |delivery: &Delivery| {
            !delivery.is_claimed() && copy(delivery).is_some_and(|copy| copy.next_at != delivery.next_at)
        };
        self.mail.extract_if(.., |delivery| copy(delivery).is_some()).filter(has_ended).collect()
    }

    /// Adds the deliveries that are in memory.
    fn loads(&self, mut loads: BTreeMap<String, Load>, now: Timestamp) -> BTreeMap<String, Load> {
        for delivery in &self.mail {
            let load = loads.entry(delivery.channel.clone()).or_default();
            load.pending += u64::from(delivery.status == DeliveryStatus::Pending);
            load.recent += u64::from(delivery.created_at > now - FLOOD_WINDOW);
        }
        loads
    }
}

impl Alerter {
    fn describe(&self, (fault, finding): &(Fault, Finding), now: Timestamp) -> Option<Tracked> {
        Some(describe::alert(&self.settings, &self.settings.alerts.voice_of_fault(*fault)?, finding, now))
    }

    /// Looks at this process's pipelines and clusters.
    fn notice(&self, now: Timestamp) {
        let general = &self.settings.alerts.general;
        let mut found = Vec::new();
        for (name, health) in lock(&self.pipelines).iter() {
            // A fallback that lasts is found again below, with its reason.
            found.extend(health::of_fallbacks(name, &taps::take_fallbacks(name)));
            found.extend(health::of_pipeline(name, &health.problems(), general, now));
        }
        found.extend(self.parts.failed().iter().filter(|part| part.is_down(now)).map(health::of_part));
        found.extend(lock(&self.faults).of_clusters.values().flatten().cloned());
        self.note(&found, now);
    }

    fn note(&self, found: &[(Fault, Finding)], now: Timestamp) {
        let described = found.iter().filter_map(|found| self.describe(found, now));
        lock(&self.faults).noticed.extend(described.map(|tracked| (tracked.alert.id.clone(), tracked)));
    }

    /// A short run must not end before it has tried to tell of its fallback and its spool.
    pub(super) fn finish(&self) {
        let names = Vec::from_iter(lock(&self.pipelines).iter().map(|(name, _)| name.clone()));
        let spools = names.iter().filter(|name| taps::has_spooled(name));
        let spools = spools.map(|name| Fault::Spool.of_pipeline(name, "has ended with letters in its spool"));
        self.note(&Vec::from_iter(spools), Timestamp::now());
        self.notice(Timestamp::now());
        let noticed = !lock(&self.faults).noticed.is_empty();
        // What the ledger holds goes first, or news would wait behind it.
        self.deliver_due().ok();
        if noticed && self.report_faults(Timestamp::now()).is_ok() {
            self.deliver_due().ok();
        }
        self.guard(Timestamp::now());
        // It waits for a channel's pause.
        while lock(&self.faults).has_untried_mail() {
            std::thread::sleep(Duration::from_millis(100));
            self.guard(Timestamp::now());
        }
    }

    fn end_faults(&self, alert_state: &mut AlertState, now: Timestamp) {
        let general = &self.settings.alerts.general;
        // Another instance's alert must outlast the time between two of its rounds.
        let after = general.resolve_after.0.max(general.every.0 * 3);
        let end =
            |tracked: &Tracked| if tracked.telling.manner.health { End::Resolve(after) } else { End::Never };
        alert_state::end_unseen(alert_state, now, end);
    }

    /// Puts what has been noticed on the ledger's alert state. That write is also the test of the ledger.
    pub(in crate::alerts) fn report_faults(&self, now: Timestamp) -> Result<()> {
        lock(&self.faults).asking_since.get_or_insert(now);
        self.notice(now);
        self.store_faults(now).inspect_err(|error| {
            lock(&self.faults).refusal =
                Some(Refusal { reason: error.to_string(), missing: error.is_missing() });
        })
    }

    fn store_faults(&self, now: Timestamp) -> Result<()> {
        let ledger = self.ledger()?;
        let losses = if self.scope == Scope::All { ledger.readings().losses(now - DAY)? } else { Vec::new() };
        let losses = losses
            .iter()
            .filter_map(|loss| self.describe(&health::of_loss(&loss.partition, &loss.detail), now));
        let (mut own, mut stored, mut handed) = (Vec::new(), BTreeMap::new(), Vec::new());
        let alert_state = ledger.alerts().change_state(now, |alert_state, loads| {
            let faults = lock(&self.faults);
            for (id, tracked) in faults.alert_state.alerts.iter().filter(|_| faults.apart) {
                if alert_state
                    .alerts
                    .get(id)
                    .is_none_or(|shared| shared.alert.seen_at <= tracked.alert.seen_at)
                {
                    alert_state.alerts.insert(id.clone(), tracked.clone());
                }
            }
            own.extend(faults.alert_state.alerts.keys().chain(faults.noticed.keys()).cloned());
            (stored, handed) = (faults.noticed.clone(), faults.mail.clone());
            stored.values().cloned().chain(losses).for_each(|tracked| alert_state::see(alert_state, tracked));
            self.end_faults(alert_state, now);
            let new = alert_state::tell(alert_state, &self.settings, &faults.loads(loads, now), now);
            handed.iter().cloned().chain(new).collect()
        })?;

        let mut faults = lock(&self.faults);
        let alerts = alert_state.alerts.into_iter();
        faults.alert_state.alerts = alerts
            .filter(|(id, tracked)| own.contains(id) && tracked.alert.status != AlertStatus::Resolved)
            .collect();
        faults.apart = false;
        faults.noticed.retain(|id, tracked| stored.get(id) != Some(tracked));
        lock(&self.unsettled).extend(faults.drop_handed(&handed));
        (faults.asking_since, faults.refusal) = (None, None);
        Ok(())
    }

    /// Stands in for the ledger while that refuses or is silent.
    pub(in crate::alerts) fn guard(&self, now: Timestamp) {
        self.notice(now);
        let mut faults = lock(&self.faults);
        let away = faults.asking_since.map(|since| now.duration_since(since));
        let lasting = away.is_some_and(|away| away >= self.settings.alerts.general.grace.0);
        if lasting || faults.refusal.is_some() {
            let needless = self.scope == Scope::Pipelines
                && faults.refusal.as_ref().is_some_and(|refusal| refusal.missing);
            let reason = faults.refusal.as_ref().map_or("it does not answer", |refusal| &refusal.reason);
            let unreachable =
                Fault::LedgerUnreachable.found(None, format!("The ledger cannot be written to: {reason}"));
            let unreachable = self.describe(&unreachable, now).filter(|_| lasting && !needless);
            for tracked in std::mem::take(&mut faults.noticed).into_values().chain(unreachable) {
                alert_state::see(&mut faults.alert_state, tracked);
            }
            self.end_faults(&mut faults.alert_state, now);
            faults.apart = true;
            faults.mail.retain(|delivery| {
                delivery.status == DeliveryStatus::Pending || delivery.created_at > now - DAY
            });
            let loads = faults.loads(BTreeMap::new(), now);
            let new = alert_state::tell(&mut faults.alert_state, &self.settings, &loads, now);
            faults.mail.extend(new);
        }
        drop(faults);
        self.deliver_mail(now);
    }

    fn deliver_mail(&self, now: Timestamp) {
        for (name, channel) in &self.settings.alerts.channels {
            let mut faults = lock(&self.faults);
            let mut its = Vec::from_iter(faults.mail.iter_mut().filter(|delivery| delivery.channel == *name));
            let rested =
                its.iter().all(|delivery| delivery.tried_at.is_none_or(|at| at + channel.pause() <= now));
            let next = its.iter_mut().find(|delivery| delivery.status == DeliveryStatus::Pending);
            let Some(next) = next.filter(|delivery| rested && delivery.next_at <= Some(now)) else {
                continue;
            };
            next.claim(now);
            let mut delivery = next.clone();
            drop(faults);

            notifier::attempt(channel, &mut delivery, now);
            let mut faults = lock(&self.faults);
            if let Some(kept) = faults.mail.iter_mut().find(|kept| kept.id == delivery.id) {
                *kept = delivery;
            } else {
                drop(faults);
                // The ledger has taken it meanwhile. If this fails, the claim runs out and it is sent again.
                self.ledger().and_then(|ledger| ledger.deliveries().settle(&delivery)).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attempt_that_ends_while_the_ledger_takes_its_delivery_is_not_forgotten() {
        let now = Timestamp::now();
        let new = |id: &str| Delivery {
            id: id.into(),
            channel: "hook".into(),
            title: String::new(),
            status: DeliveryStatus::Pending,
            attempts: 0,
            created_at: now,
            tried_at: None,
            next_at: Some(now),
            error: None,
            notification: String::new(),
        };
        let mut faults =
            Faults { mail: ["sent", "sending", "waiting", "later"].map(new).into(), ..Faults::default() };
        faults.mail[0].claim(now);
        let handed = faults.mail[..3].to_vec();
        (faults.mail[0].status, faults.mail[0].next_at) = (DeliveryStatus::Sent, None);
        faults.mail[1].claim(now);

        let ids = |deliveries: Vec<Delivery>| Vec::from_iter(deliveries.into_iter().map(|one| one.id));
        assert_eq!(ids(faults.drop_handed(&handed)), ["sent"]);
        assert_eq!(ids(faults.mail), ["later"]);
    }
}
