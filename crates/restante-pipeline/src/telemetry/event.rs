use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::telemetry::command::Command;

/// One stored report. Consumers of the event topic rely on these names.
#[derive(Debug, Serialize)]
pub struct Event {
    pub id: String,
    /// Rises in the order in which a store took its events.
    pub sequence: i64,
    pub device_id: String,
    pub model: String,
    /// The report's, or else the registry's.
    pub firmware: Option<String>,
    pub registry_firmware: Option<String>,
    pub reported_at: Timestamp,
    pub stored_at: Timestamp,
    pub metrics: Metrics,
}

pub(crate) type Metrics = BTreeMap<String, Reading>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub value: Value,
    pub unit: Option<String>,
}

/// The same for a report whichever way it comes, and however often. Ids are stored, so this must not change.
pub(crate) fn id(Command { device_id, reported, .. }: &Command) -> String {
    // A device's id has no control character, so the two cannot run into each other.
    let mut hasher = blake3::Hasher::new();
    [device_id, "\0", &reported.raw, &reported.occurrence]
        .iter()
        .for_each(|part| _ = hasher.update(part.as_bytes()));
    hasher.finalize().to_hex()[..32].into()
}
