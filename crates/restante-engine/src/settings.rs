//! The engine's part of the configuration. `docs/configuration.md` describes each key.

use std::collections::BTreeMap;

pub use restante_adapters::kafka::{Collect, Names};
use restante_formats::dialect::{self, Dialects};
use restante_formats::mask::Masks;
use restante_formats::trace::Frames;
use restante_formats::{cause, label};
use restante_ledger::{LargeValues, Ledger};

use crate::alerts;
pub use crate::replay::{Consumer, Pipelines, Replay};
pub use crate::rules::{Rule, RuleAction};
use crate::storage::Values;
pub use crate::values::{Percent, Sink, Wait};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub collect: Collect,
    pub labels: Vec<label::Rule>,
    pub causes: Vec<cause::Rule>,
    pub frames: Frames,
    pub dialects: BTreeMap<String, dialect::Custom>,
    pub pipelines: Pipelines,
    pub consumers: BTreeMap<String, Consumer>,
    pub replay: Replay,
    pub rules: Vec<Rule>,
    pub alerts: alerts::Alerts,
    pub masks: Masks,
    pub storage: crate::storage::settings::Storage,
    pub schemas: restante_adapters::Schemas,
    /// The clusters of the pipelines that name one.
    pub pipeline_clusters: BTreeMap<String, String>,
    /// The labels that pipelines take themselves.
    pub pipeline_labels: Vec<String>,
    /// Where people reach the console, with no slash at its end.
    pub public_url: Option<String>,
}

impl Settings {
    pub fn dialects(&self) -> Dialects {
        Dialects::new(self.dialects.clone(), self.replay.strip.clone())
    }

    pub fn for_alerts(&self) -> alerts::Settings {
        alerts::Settings {
            alerts: self.alerts.clone(),
            masks: self.masks.clone(),
            public_url: self.public_url.clone(),
        }
    }

    pub(crate) fn configure(&self, ledger: Ledger) -> Ledger {
        let labels = self.labels.iter().flat_map(|rule| rule.names()).map(String::from);
        let large = self.storage.large_values.clone();
        ledger
            .with_replay_limit(self.replay.limit.get())
            .with_masks(self.masks.clone())
            .with_labels(labels.chain(self.pipeline_labels.iter().cloned()).collect())
            .with_large_values(large.map(|(above, store)| LargeValues::new(above, Values(store))))
    }
}
