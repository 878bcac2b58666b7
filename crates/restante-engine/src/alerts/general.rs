//! `[alerts]`.

use jiff::SignedDuration;
use serde::Deserialize;

use crate::alerts::rule::{DAY, Length, Remind};

/// `[alerts]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct General {
    /// Built-in rules to turn off.
    pub(super) disable: Vec<String>,
    /// For rules that name none; else all.
    pub(super) channels: Option<Vec<String>>,
    /// The channels that get a weekly report of the whole ledger.
    pub(super) report: Vec<String>,
    pub(super) remind: Remind,
    pub(super) remind_critical: Remind,
    pub(super) every: Length,
    pub(super) resolve_after: Length,
    /// How long the ledger, a source or a sink can be away before that is an alert.
    pub(super) grace: Length,
    pub(super) collector_behind: Length,
}

impl Default for General {
    fn default() -> Self {
        Self {
            disable: Vec::new(),
            channels: None,
            report: Vec::new(),
            remind: Remind(Some(DAY)),
            remind_critical: Remind(Some(SignedDuration::from_hours(1))),
            every: Length(SignedDuration::from_secs(10)),
            resolve_after: Length(SignedDuration::from_mins(5)),
            grace: Length(SignedDuration::from_mins(1)),
            collector_behind: Length(SignedDuration::from_mins(5)),
        }
    }
}
