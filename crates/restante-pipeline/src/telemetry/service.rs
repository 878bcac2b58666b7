//! The two halves, put together.

use std::sync::Arc;

use restante_core::{Alarm, Kind, Record};

use crate::telemetry::access::{Access, Admitted};
use crate::telemetry::command::Command;
use crate::telemetry::connection::{Address, Blame};
use crate::telemetry::event::Metrics;
use crate::telemetry::models::Models;
use crate::telemetry::store::Store;
use crate::telemetry::watched::Watched;
use crate::telemetry::{Labels, Rejection, Relay, Settings, Stage};

/// A good report's readings, and the labels for its letter if the store refuses it.
type Examined = (Vec<(Command, Metrics)>, Labels);

pub struct Telemetry {
    access: Access,
    models: Watched<Models>,
    store: Arc<Store>,
    store_address: Address,
}

impl Telemetry {
    /// Reads the models, and touches neither the registry nor the store.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let models = Watched::new(&settings.models, Models::load);
        models.get()?;
        Ok(Self {
            access: Access::new(settings)?,
            models,
            store: Arc::new(Store::new(settings.store.clone(), settings.events().is_some())),
            store_address: settings.store.clone(),
        })
    }

    /// Makes the store, and fails if it or the registry is set up wrongly. A database that is down may come back.
    pub fn open(&self) -> Result<(), String> {
        let store = || self.store.probe().map_err(|fault| (fault.blame, fault.to_string()));
        let pardon = |(blame, reason): (Blame, String)| match blame {
            Blame::Outage => {
                tracing::warn!("{reason}; waiting for it");
                Ok(())
            }
            _ => Err(reason),
        };
        self.access.probe().or_else(pardon)?;
        store().or_else(pardon)
    }

    /// What keeps it from storing reports now. Nothing is made.
    pub fn faults(&self) -> Vec<String> {
        let store = Store::existing(self.store_address.clone()).probe().err();
        let store = store.filter(|fault| fault.blame != Blame::Absence).map(|fault| fault.to_string());
        self.access.probe().err().map(|(_, reason)| reason).into_iter().chain(store).collect()
    }

    /// Stores the good reports in one transaction, and returns the others by their index.
    ///
    /// A failure of that transaction rejects all the good ones. It is transient if one of them may be to blame.
    pub fn take(&self, records: &[Record]) -> Vec<(usize, Rejection)> {
        let (mut good, mut places, mut rejections) = (Vec::new(), Vec::new(), Vec::new());
        for (index, examined) in self.examine(records).into_iter().enumerate() {
            match examined {
                Ok((readings, labels)) => {
                    good.extend(readings);
                    places.push((index, labels));
                }
                Err(rejection) => rejections.push((index, rejection)),
            }
        }
        if let Err(fault) = self.store.record(&good) {
            let (kind, r#type) = match fault.blame {
                Blame::Work => (Kind::Transient, "StoreFailed"),
                _ => (Kind::Unavailable, "StoreUnavailable"),
            };
            let failed =
                |labels| Rejection { stage: Stage::Store, kind, r#type, message: fault.to_string(), labels };
            rejections.extend(places.into_iter().map(|(index, labels)| (index, failed(labels))));
        }
        rejections
    }

    /// Why the report would be refused before the store, if it would.
    pub fn refusal(&self, record: &Record) -> Option<Rejection> {
        self.examine(std::slice::from_ref(record)).pop()?.err()
    }

    /// The labels of a record's letter, with what the registry knows.
    pub fn labels(&self, record: &Record) -> Labels {
        let examined = self.examine(std::slice::from_ref(record)).pop();
        examined
            .map(|one| one.map_or_else(|rejection| rejection.labels, |(_, labels)| labels))
            .unwrap_or_default()
    }

    /// The labels that the record itself gives, for when the registry does not answer.
    pub fn claims(&self, record: &Record) -> Labels {
        self.access.claims(record)
    }

    /// Starts to relay the outbox to a topic. `alarm` is on while that fails.
    pub fn relay(
        &self,
        kafka: restante_rdkafka::Settings,
        topic: &str,
        alarm: Alarm,
    ) -> std::io::Result<Relay> {
        Relay::start(Arc::clone(&self.store), kafka, topic, alarm)
    }

    /// One bad reading rejects its report, so that the mended report stores none twice.
    fn examine(&self, records: &[Record]) -> Vec<Result<Examined, Rejection>> {
        let file = match self.models.get() {
            Ok(file) => file,
            Err(reason) => {
                let outage = Rejection::unavailable(Stage::Admission, "ModelsUnavailable", reason);
                return records
                    .iter()
                    .map(|record| Err(Rejection { labels: self.claims(record), ..outage.clone() }))
                    .collect();
            }
        };
        // Access admits only the models of the file, and each of those has a schema.
        let measure = |command: Command| {
            file.schemas[&command.model].apply(&command.reported.fields).map(|metrics| (command, metrics))
        };
        let examine = |Admitted { commands, labels }| match commands
            .and_then(|commands| commands.into_iter().map(measure).collect())
        {
            Ok(readings) => Ok((readings, labels)),
            Err(rejection) => Err(Rejection { labels, ..rejection }),
        };
        self.access.admit(records, &file.models).into_iter().map(examine).collect()
    }
}
