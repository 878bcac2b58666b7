use std::sync::{Arc, Mutex};

use anyhow::Result;
use bytes::Bytes;
use restante_adapters::Fault;
use restante_core::{Kind, Record};
use restante_formats::mqtt;
use restante_rdkafka::{self as broker, Cluster, Delivery, ErrorKind, Purpose, Sender};
use tokio::sync::oneshot;

use super::{Item, Sent};
use crate::kafka::existing;
use crate::stage::{PARSED, csv};
use crate::{Settings, lock};

pub(crate) struct Topic {
    name: String,
    kafka: broker::Settings,
    sender: Mutex<Arc<Sender>>,
}

/// A cluster that is away is waited for, but a mistyped topic would be waited for in vain.
pub(super) async fn expect(kafka: broker::Settings, name: &str) -> Result<()> {
    match tokio::task::spawn_blocking(move || Cluster::connect(&kafka)?.topics()).await? {
        Ok(topics) => drop(existing(topics, &[name.into()])?),
        Err(error) => tracing::warn!("{error}; waiting for it"),
    }
    Ok(())
}

impl Topic {
    pub(super) async fn open(mut kafka: broker::Settings, name: &str, settings: &Settings) -> Result<Self> {
        let asked = kafka.clone();
        kafka.properties.remove("transactional.id");
        // The source moves on at the acknowledgement, so no property may weaken it.
        kafka.properties.remove("request.required.acks");
        kafka.properties.insert("acks".into(), "all".into());
        let timeout = settings.timeout().as_millis().to_string();
        kafka.properties.entry("message.timeout.ms".into()).or_insert(timeout);
        let sender = Sender::new(&kafka, Purpose::Records)?;
        expect(asked, name).await?;
        Ok(Self { name: name.into(), kafka, sender: Mutex::new(Arc::new(sender)) })
    }

    pub(super) async fn send(&self, items: &[Item<'_>]) -> Sent {
        let sender = self.sender().map_err(|error| self.fault(&error))?;
        let answers: Vec<_> = items.iter().map(|item| self.queue(&sender, item)).collect();
        let mut faults = Vec::new();
        for (index, answer) in answers.into_iter().enumerate() {
            faults.extend(answer.await.err().map(|fault| (index, fault)));
        }
        if faults.len() < 2 {
            return Ok(faults);
        }
        // The broker refuses a whole batch for one record, so only a record that it refuses alone has failed.
        let mut failed = Vec::new();
        for (index, fault) in faults {
            let alone = match fault.kind {
                Kind::Permanent => self.queue(&sender, &items[index]).await,
                _ => Err(fault),
            };
            failed.extend(alone.err().map(|fault| (index, fault)));
        }
        Ok(failed)
    }

    pub(crate) fn emit(&self, items: &[Item<'_>]) -> Sent {
        items.iter().for_each(|item| item.message.emit(&self.name, record_of(item)));
        Ok(Vec::new())
    }

    /// An idempotent producer can fail for good; the pipeline must not.
    fn sender(&self) -> broker::Result<Arc<Sender>> {
        let mut sender = lock(&self.sender);
        if sender.fault().is_some() {
            *sender = Arc::new(Sender::new(&self.kafka, Purpose::Records)?);
        }
        Ok(Arc::clone(&sender))
    }

    /// Queues the record at once; the future only waits for the answer.
    fn queue(&self, sender: &Sender, item: &Item<'_>) -> impl Future<Output = Result<(), Fault>> + use<'_> {
        let record = record_of(item);
        let (report, answer) = oneshot::channel();
        sender.send(&self.name, None, &record, move |delivery| drop(report.send(delivery)));
        async move {
            match answer.await {
                Ok(Delivery::Written { .. }) => Ok(()),
                Ok(Delivery::Refused(error) | Delivery::Unknown(error)) => Err(self.fault(&error)),
                Err(_) => Err(Fault::new(Kind::Unavailable, "Unreachable", "the producer gave no answer")),
            }
        }
    }

    fn fault(&self, error: &broker::Error) -> Fault {
        let (kind, r#type) = match error.kind {
            ErrorKind::TooLarge => (Kind::Permanent, "TooLarge"),
            ErrorKind::Invalid => (Kind::Permanent, "InvalidRecord"),
            _ => (Kind::Unavailable, "Unreachable"),
        };
        Fault::new(kind, r#type, format_args!("{} did not take it: {error}", self.name))
    }
}

pub(super) fn record_of(item: &Item<'_>) -> Record {
    let mut record = item.message.record().clone();
    record.value = item.value.as_deref().map(Bytes::copy_from_slice);
    record
        .headers
        .retain(|header| ![csv::HEADER, PARSED, mqtt::TOPIC_HEADER].iter().any(|own| header.name == own));
    record
}
