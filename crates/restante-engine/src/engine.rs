//! Wiring: it owns what the parts share, and gives each only what it uses.

use std::collections::BTreeMap;

use restante_adapters::Brokers;
use restante_formats::dialect::Dialects;
use restante_ledger::Ledger;

use crate::Settings;
use crate::decode::{self, Decoder};
use crate::inspect::{Explainer, Origins, Outage, Timelines};
use crate::intake::Intake;
use crate::outcomes::{Outcomes, ReceiptReader};
use crate::replay::{Passes, Replayer};
use crate::rules::Rules;
use crate::sources::RunningPipeline;
use crate::storage::{Mirror, Purge, Retention};
use crate::supervisor::PartHealth;

pub struct Engine {
    pub ledger: Ledger,
    pub settings: Settings,
    pub brokers: Brokers,
    /// Of the pipelines that run in this process, by name.
    pub running: BTreeMap<String, RunningPipeline>,
    pub parts: PartHealth,
    dialects: Dialects,
    schemas: decode::Memory,
    passes: Passes,
    outage: Outage,
}

impl Engine {
    pub fn new(ledger: Ledger, settings: Settings, brokers: Brokers) -> Self {
        let (running, parts, schemas, passes, outage) = Default::default();
        Self {
            ledger: settings.configure(ledger),
            dialects: settings.dialects(),
            settings,
            brokers,
            running,
            parts,
            schemas,
            passes,
            outage,
        }
    }

    pub fn intake(&self) -> Intake<'_> {
        let (ledger, Settings { schemas, pipeline_clusters, masks, labels, causes, frames, .. }) =
            (&self.ledger, &self.settings);
        let decoder = Decoder { ledger, schemas, pipeline_clusters, memory: &self.schemas };
        Intake { ledger, decoder, masks, labels, causes, frames, dialects: &self.dialects }
    }

    pub fn replayer(&self) -> Replayer<'_> {
        let (Self { ledger, brokers, dialects, passes, .. }, Settings { pipelines, consumers, replay, .. }) =
            (self, &self.settings);
        Replayer {
            ledger,
            intake: self.intake(),
            brokers,
            pipelines,
            consumers,
            settings: replay,
            dialects,
            passes,
        }
    }

    pub(crate) fn outcomes<'a>(&'a self, job: Option<&'a str>) -> Outcomes<'a> {
        let Self { ledger, brokers, settings, .. } = self;
        Outcomes {
            ledger,
            brokers,
            consumers: &settings.consumers,
            job,
            receipts: self.receipts(),
            watches: BTreeMap::new(),
        }
    }

    pub(crate) fn receipts(&self) -> ReceiptReader<'_> {
        ReceiptReader::new(&self.ledger, &self.brokers, &self.settings.collect.receipts)
    }

    pub(crate) fn rules(&self) -> Rules<'_> {
        Rules::new(&self.ledger, self.replayer(), &self.settings.rules)
    }

    fn origins(&self) -> Origins<'_> {
        let Self { ledger, brokers, dialects, outage, .. } = self;
        Origins { ledger, intake: self.intake(), brokers, dialects, outage }
    }

    pub fn explainer(&self) -> Explainer<'_> {
        Explainer(self.origins())
    }

    pub fn timelines(&self) -> Timelines<'_> {
        Timelines(self.origins())
    }

    pub fn retention(&self) -> Retention<'_> {
        Retention { ledger: &self.ledger, storage: &self.settings.storage }
    }

    pub fn mirror(&self) -> Mirror<'_> {
        Mirror::new(&self.ledger, &self.settings.masks, self.settings.storage.mirror.as_ref())
    }

    pub fn purge(&self) -> Purge<'_> {
        Purge {
            ledger: &self.ledger,
            intake: self.intake(),
            storage: &self.settings.storage,
            mirror: self.mirror(),
        }
    }
}
