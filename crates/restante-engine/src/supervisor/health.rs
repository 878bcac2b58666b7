use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use restante_core::lock;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A part that fails again sooner than this after its start was never back.
const PROVEN_AFTER: SignedDuration = SignedDuration::from_secs(2);

/// The parts of this process that have ever failed.
#[derive(Clone, Debug, Default)]
pub struct PartHealth(Arc<Mutex<BTreeMap<String, FailedPart>>>);

/// A part of `serve` that has failed, and is started again.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FailedPart {
    pub name: String,
    /// Of its last failure.
    pub reason: String,
    pub failed_at: Timestamp,
    pub failures: u64,
    /// From when it counts as working again, unless it fails before that.
    pub back_at: Timestamp,
}

impl FailedPart {
    pub fn is_down(&self, now: Timestamp) -> bool {
        now < self.back_at
    }
}

impl PartHealth {
    pub fn failed(&self) -> Vec<FailedPart> {
        lock(&self.0).values().cloned().collect()
    }

    pub(crate) fn note(&self, name: &str, reason: String, failed_at: Timestamp, restart_at: Timestamp) {
        let mut parts = lock(&self.0);
        let failures = parts.get(name).map_or(0, |earlier| earlier.failures) + 1;
        let back_at = restart_at + PROVEN_AFTER;
        parts.insert(name.into(), FailedPart { name: name.into(), reason, failed_at, failures, back_at });
    }
}
