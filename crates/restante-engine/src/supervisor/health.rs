use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use restante_core::lock;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A part that fails again sooner than this after its start was never back.
const PROVEN_AFTER: SignedDuration = SignedDuration::from_secs(2);

/// How the parts of this process fare, by name.
#[derive(Clone, Debug, Default)]
pub struct PartHealth {
    /// Those that have ever failed.
    failed: Arc<Mutex<BTreeMap<String, FailedPart>>>,
    /// Those that run now and have taken a step.
    steps: Arc<Mutex<BTreeMap<String, Option<LastError>>>>,
}

/// What a source or a part last had to wait out.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LastError {
    pub reason: String,
    pub at: Timestamp,
    /// Unless it is over: since when it has lasted.
    pub since: Option<Timestamp>,
}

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
        lock(&self.failed).values().cloned().collect()
    }

    /// Each part that runs, with its last error if it has had one.
    pub fn running(&self) -> BTreeMap<String, Option<LastError>> {
        lock(&self.steps).clone()
    }

    pub(super) fn note_step(&self, name: &str, error: Option<String>) {
        let (mut steps, at) = (lock(&self.steps), Timestamp::now());
        let last = steps.entry(name.into()).or_default();
        match (error, &mut *last) {
            (Some(reason), _) => {
                let since = last.as_ref().and_then(|last| last.since).or(Some(at));
                *last = Some(LastError { reason, at, since });
            }
            (None, Some(last)) => last.since = None,
            (None, None) => {}
        }
    }

    pub(super) fn note_end(&self, name: &str) {
        lock(&self.steps).remove(name);
    }

    pub(crate) fn note(&self, name: &str, reason: String, failed_at: Timestamp, restart_at: Timestamp) {
        let mut parts = lock(&self.failed);
        let failures = parts.get(name).map_or(0, |earlier| earlier.failures) + 1;
        let back_at = restart_at + PROVEN_AFTER;
        parts.insert(name.into(), FailedPart { name: name.into(), reason, failed_at, failures, back_at });
    }
}
