//! The life of an alert, and when a channel hears of it. It is the same with the ledger and without.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use restante_ledger::alerts::{AlertState, AlertStatus, Delivery, Load, Manner, Severity, Tracked};

use super::notification::{ALERTS, Change, Item, Notification};
use crate::alerts::Settings;

/// A channel that has had this many notifications lately gets the next only when the oldest has aged, as a digest.
const FLOOD: u64 = 5;
/// A channel hears again when an alert has so many times the letters that it last heard of.
const GROWTH: u64 = 10;

/// Notes that an alert is found.
pub(super) fn see(alert_state: &mut AlertState, Tracked { mut alert, mut telling }: Tracked) {
    // Another instance may have ended it since this was noted.
    let is_past = |old: &Tracked| old.alert.resolved_at.is_some() && alert.seen_at <= old.alert.seen_at;
    if alert_state.alerts.get(&alert.id).is_some_and(is_past) {
        return;
    }
    let old = alert_state.alerts.remove(&alert.id).unwrap_or_default();
    let goes_on = !old.alert.id.is_empty() && old.alert.status != AlertStatus::Resolved;
    if goes_on {
        (alert.started_at, alert.seen_at) = (old.alert.started_at, alert.seen_at.max(old.alert.seen_at));
    }
    if !goes_on || old.alert.status != alert.status {
        tracing::info!("alert {} is {}: {}", alert.rule, alert.status, alert.summary);
    }
    // A channel that has not heard of an end need not hear of the new beginning, but one that it is worse.
    if alert.severity <= old.alert.severity {
        (telling.told, telling.letters_told) = (old.telling.told, old.telling.letters_told);
    }
    for channel in telling.told.keys() {
        telling.letters_told.entry(channel.clone()).or_insert(old.alert.letters.unwrap_or_default());
    }
    alert_state.alerts.insert(alert.id.clone(), Tracked { alert, telling });
}

/// How an instance can end an alert that it does not find.
pub(super) enum End {
    /// When no instance has found it for this long.
    Resolve(SignedDuration),
    /// The same, without a word.
    Drop(SignedDuration),
    Never,
}

pub(super) fn end_unseen(alert_state: &mut AlertState, now: Timestamp, end: impl Fn(&Tracked) -> End) {
    for tracked in
        alert_state.alerts.values_mut().filter(|tracked| tracked.alert.status != AlertStatus::Resolved)
    {
        let (after, aloud) = match end(tracked) {
            End::Resolve(after) => (after, true),
            End::Drop(after) => (after, false),
            End::Never => continue,
        };
        let Tracked { alert, telling } = tracked;
        if alert.seen_at >= now || now.duration_since(alert.seen_at) < after {
            continue;
        }
        if aloud && alert.status == AlertStatus::Firing && !telling.manner.notice {
            telling.owed.clone_from(&telling.manner.channels);
        } else {
            // An incident stays open until it is resolved. That of a notice is for a person to close.
            let Manner { paging, notice, .. } = &telling.manner;
            telling.told.retain(|channel, _| paging.contains(channel) && !notice);
            telling.owed = telling.told.keys().cloned().collect();
        }
        (alert.status, alert.resolved_at) = (AlertStatus::Resolved, Some(now));
        tracing::info!("alert {} is resolved: {}", alert.rule, alert.summary);
    }
}

fn grown_from(Tracked { alert, telling }: &Tracked, channel: &str) -> Option<u64> {
    let told =
        telling.letters_told.get(channel).copied().filter(|told| *told > 0 && !telling.manner.notice)?;
    (alert.letters? / GROWTH >= told).then_some(told)
}

/// What a channel is yet to hear of an alert. With `early`, a reminder that is half due counts.
fn news(tracked: &Tracked, channel: &str, early: bool, now: Timestamp) -> Option<Change> {
    let Tracked { alert, telling } = tracked;
    match (alert.status, telling.told.get(channel)) {
        (AlertStatus::Resolved, _) => telling.owed.contains(channel).then_some(Change::Resolved),
        (AlertStatus::Muted, _) => None,
        _ if !telling.manner.channels.contains(channel) => None,
        (AlertStatus::Firing, None) => Some(Change::Firing),
        (AlertStatus::Firing, Some(_)) if grown_from(tracked, channel).is_some() => Some(Change::Reminder),
        (AlertStatus::Firing, Some(told)) => {
            let remind = telling.manner.remind.filter(|_| !telling.manner.notice)?;
            // One that is no longer found is about to end.
            let due = *told + if early { remind / 2 } else { remind };
            (now >= due && alert.seen_at >= due).then_some(Change::Reminder)
        }
    }
}

/// One notification for each channel that has news and room, with all of its news.
pub(super) fn tell(
    alert_state: &mut AlertState,
    settings: &Settings,
    loads: &BTreeMap<String, Load>,
    now: Timestamp,
) -> Vec<Delivery> {
    let mut deliveries = Vec::new();
    for (channel, service) in &settings.alerts.channels {
        let due = |tracked: &Tracked| Some((news(tracked, channel, false, now)?, tracked.alert.severity));
        let due = Vec::from_iter(alert_state.alerts.values().filter_map(due));
        let load = loads.get(channel).copied().unwrap_or_default();
        let urgent = due.contains(&(Change::Firing, Severity::Critical));
        if due.is_empty() || load.pending > 0 || (load.recent >= FLOOD && !urgent) {
            continue;
        }
        // Reminders draw together, until they come as one.
        let early = due.iter().any(|(change, _)| *change == Change::Reminder);
        let mut items = Vec::new();
        for tracked in alert_state.alerts.values_mut() {
            // Each alert is an incident of its own there, so none may be left out of a digest. The rest go next.
            if service.is_paging() && items.len() == ALERTS {
                break;
            }
            let Some(change) = news(tracked, channel, early, now) else { continue };
            let grown_from = grown_from(tracked, channel).filter(|_| change == Change::Reminder);
            let Tracked { alert, telling } = tracked;
            if change == Change::Resolved {
                telling.owed.remove(channel);
                telling.told.remove(channel);
                telling.end_told.insert(channel.clone(), now);
            } else {
                telling.told.insert(channel.clone(), now);
                telling.letters_told.insert(channel.clone(), alert.letters.unwrap_or_default());
            }
            items.push(Item { change, grown_from, alert: alert.clone() });
        }
        deliveries
            .push(Notification::new(items, super::describe::link(settings, "/alerts"), now).to(channel));
    }
    deliveries
}
