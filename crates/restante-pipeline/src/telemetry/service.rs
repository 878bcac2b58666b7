//! The two halves, put together.

use std::collections::BTreeMap;
use std::sync::Arc;

use restante_core::{Alarm, Kind, Record};

use crate::telemetry::access::{Access, Admitted};
use crate::telemetry::command::Command;
use crate::telemetry::connection::{Address, Blame};
use crate::telemetry::event::Metrics;
use crate::telemetry::models::Models;
use crate::telemetry::schema::Schema;
use crate::telemetry::store::Store;
use crate::telemetry::{Labels, Rejection, Relay, Settings, Stage};

pub struct Telemetry {
    access: Access,
    /// By the model's name.
    schemas: BTreeMap<String, Arc<Schema>>,
    store: Arc<Store>,
    store_address: Address,
}

impl Telemetry {
    /// Reads the models, and touches neither the registry nor the store.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let Models { models, schemas } = Models::load(&settings.models)?;
        Ok(Self {
            access: Access::new(settings, models)?,
            schemas,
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
        for (index, examined) in self.examine(records).enumerate() {
            match examined {
                Ok((command, metrics, labels)) => {
                    good.push((command, metrics));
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
        self.examine(std::slice::from_ref(record)).next()?.err()
    }

    /// The labels of a record's letter, with what the registry knows.
    pub fn labels(&self, record: &Record) -> Labels {
        let admitted = self.access.admit(std::slice::from_ref(record)).pop();
        admitted.map(|admitted| admitted.labels).unwrap_or_default()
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

    fn examine(
        &self,
        records: &[Record],
    ) -> impl Iterator<Item = Result<(Command, Metrics, Labels), Rejection>> {
        self.access.admit(records).into_iter().map(|Admitted { command, labels }| {
            let measured = command.and_then(|command| {
                // Access admits only the models of the file, and each of those has a schema.
                Ok((self.schemas[&command.model].apply(&command.fields)?, command))
            });
            match measured {
                Ok((metrics, command)) => Ok((command, metrics, labels)),
                Err(rejection) => Err(Rejection { labels, ..rejection }),
            }
        })
    }
}
