//! Internal to Restante, with no stable interface: intake, collecting, replaying, rules, alerts and metrics.
//!
//! Everything here is synchronous. Lasting work runs on the caller's thread until its [`Stop`] is set.

pub mod alerts;
pub mod check;

mod clusters;
pub mod collect;
mod decode;
mod duty;
mod error;
pub mod import;
mod intake;
pub mod meters;
mod outcomes;
pub mod replay;
mod rules;
mod serve;
pub mod settings;
mod stop;
pub mod storage;
pub mod words;

use std::collections::BTreeMap;

pub use clusters::Clusters;
pub use error::{Error, Result};
use restante_core::Health;
use restante_formats::dialect::Dialects;
use restante_ledger::{LargeValues, Ledger};
pub use settings::Settings;
pub use stop::Stop;

/// The actor in the audit trail when Restante acts by itself.
const ITSELF: &str = "restante";

pub struct Office {
    pub ledger: Ledger,
    pub settings: Settings,
    pub clusters: Clusters,
    /// Of the pipelines that run in this process, by name.
    pub health: BTreeMap<String, Health>,

    dialects: Dialects,
    discovery: collect::Discovery,
    decoding: decode::Memory,
}

impl Office {
    pub fn new(ledger: Ledger, settings: Settings, clusters: Clusters) -> Self {
        let labels = settings.labels.iter().flat_map(|rule| rule.names()).map(String::from);
        let large = settings.storage.large_values.clone();
        let ledger = ledger
            .with_replay_limit(settings.replay.limit.get())
            .with_labels(labels.chain(settings.pipeline_labels.iter().cloned()).collect())
            .with_large_values(large.map(|(above, store)| LargeValues::new(above, storage::Values(store))));
        let dialects = Dialects::new(settings.dialects.clone(), settings.replay.strip.clone());
        Self {
            discovery: collect::Discovery::new(&settings),
            ledger,
            settings,
            clusters,
            health: BTreeMap::new(),

            dialects,
            decoding: decode::Memory::default(),
        }
    }
}

/// A poisoned lock must not end alerting.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
