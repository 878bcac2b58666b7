//! What a run's source, sink and places are opened with.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use restante_adapters::Clusters;
use restante_adapters::queues::Queues;
use restante_core::Health;

use crate::telemetry::Telemetry;
use crate::{Queue, Settings};

/// How much of its source a run reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// Waits for more at the end.
    pub follow: bool,
    /// Forgets how far earlier runs came.
    pub from_start: bool,
}

/// What the binary gives to a run.
pub struct Home<L> {
    pub ledger: L,
    pub buckets: restante_adapters::Buckets,
    /// A glob may match these, and they are not read.
    pub ledger_files: Vec<PathBuf>,
    /// The folder for checkpoints, unless the settings name one.
    pub checkpoints: PathBuf,
    /// The topic for the receipts of replayed records.
    pub receipts: String,
}

pub(crate) struct Setup<'a> {
    pub(crate) name: &'a str,
    pub(crate) settings: &'a Settings,
    pub(crate) clusters: &'a Clusters,
    pub(crate) telemetry: &'a Option<Arc<Telemetry>>,
    pub(crate) health: &'a Health,
}

impl Setup<'_> {
    pub(crate) fn kafka(&self) -> Result<restante_rdkafka::Settings> {
        self.clusters.choose_kafka(self.settings.cluster.as_deref()).map_err(|reason| anyhow!(reason))
    }

    pub(crate) fn server_of(&self, queue: &Queue) -> Result<Arc<dyn Queues>> {
        self.clusters
            .choose_queues(queue.kind, self.settings.cluster.as_deref())
            .map_err(|reason| anyhow!(reason))
    }
}
