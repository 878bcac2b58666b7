use std::cmp::Reverse;

use jiff::Timestamp;
use restante_ledger::alerts::{Alert, Delivery, DeliveryStatus};
use serde::{Deserialize, Serialize};

use crate::words;

/// A digest holds this many alerts, and counts the rest.
pub(super) const ALERTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Change {
    Firing,
    Reminder,
    Resolved,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Item {
    pub(super) change: Change,
    /// Of a reminder that comes because the letters have grown tenfold: how many the channel last heard of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) grown_from: Option<u64>,
    #[serde(flatten)]
    pub(super) alert: Alert,
}

impl Item {
    pub(super) fn heading(&self) -> String {
        let Alert { severity, summary, .. } = &self.alert;
        match self.change {
            Change::Firing => format!("[{severity}] {summary}"),
            Change::Reminder if let Some(before) = self.grown_from => {
                format!("[{severity}, up from {}] {summary}", words::number(before))
            }
            Change::Reminder => format!("[{severity}, still] {summary}"),
            Change::Resolved if let Some(end) = words::end_of(&self.alert) => format!("[ended] {end}"),
            Change::Resolved => format!("[resolved] {summary}"),
        }
    }
}

/// One message to a channel. This is a webhook's body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Notification {
    format: u32,
    /// The same on each attempt.
    pub(super) id: String,
    r#type: Type,
    pub(super) timestamp: Timestamp,
    pub(super) title: String,
    /// The most pressing first.
    pub(super) alerts: Vec<Item>,
    pub(super) omitted: usize,
    /// Of a report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) lines: Vec<String>,
    pub(super) url: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Alerts,
    Test,
    Report,
}

impl Notification {
    pub(super) fn new(mut alerts: Vec<Item>, url: String, now: Timestamp) -> Self {
        alerts.sort_by_key(|Item { change, alert, .. }| {
            (*change == Change::Resolved, Reverse(alert.severity), *change, Reverse(alert.letters))
        });
        let title = match alerts.as_slice() {
            [] => String::new(),
            [only] => only.heading(),
            [first, rest @ ..] => format!("{} (and {} more)", first.heading(), rest.len()),
        };
        let omitted = alerts.len().saturating_sub(ALERTS);
        alerts.truncate(ALERTS);
        let id = format!("{:032x}", fastrand::u128(..));
        Self {
            format: 1,
            id,
            r#type: Type::Alerts,
            timestamp: now,
            title,
            alerts,
            omitted,
            lines: Vec::new(),
            url,
        }
    }

    pub(super) fn test(url: String, now: Timestamp) -> Self {
        let title = "[test] This channel works; nothing is wrong".into();
        Self { r#type: Type::Test, title, ..Self::new(Vec::new(), url, now) }
    }

    pub(super) fn report(id: String, title: String, lines: Vec<String>, url: String, now: Timestamp) -> Self {
        Self { id, r#type: Type::Report, title, lines, ..Self::new(Vec::new(), url, now) }
    }

    pub(super) fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn to(self, channel: &str) -> Delivery {
        Delivery {
            notification: self.json(),
            id: self.id,
            channel: channel.into(),
            title: self.title,
            status: DeliveryStatus::Pending,
            attempts: 0,
            created_at: self.timestamp,
            tried_at: None,
            next_at: Some(self.timestamp),
            error: None,
        }
    }
}
