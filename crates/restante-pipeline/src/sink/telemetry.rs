//! Telemetry as a sink: each record is a report, which it stores or refuses at a stage of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use restante_adapters::Fault;
use restante_core::{Kind, Letter, Trouble};
use tokio::sync::Semaphore;
use tokio::task::{block_in_place, spawn_blocking};

use super::{Item, Sent, topic};
use crate::setup::Setup;
use crate::telemetry::{Rejection, Relay, Stage, Telemetry};

/// A call that has timed out goes on in its thread, so this also bounds what a database that hangs can tie up.
const MOST_CALLS: usize = 4;

pub(crate) struct Recorder {
    telemetry: Arc<Telemetry>,
    relay: Option<Arc<Relay>>,
    calls: Arc<Semaphore>,
    timeout: Duration,
}

impl Recorder {
    pub(super) async fn open(pipeline: &Setup<'_>) -> Result<Self> {
        let telemetry = pipeline.telemetry.clone().context("the pipeline has no telemetry table")?;
        block_in_place(|| telemetry.open()).map_err(|reason| anyhow!(reason))?;
        let mut relay = None;
        if let Some(events) = pipeline.settings.events() {
            topic::expect(pipeline.kafka()?, events).await?;
            let alarm = pipeline.health.alarm(Trouble::Outage, "outbox");
            relay = Some(Arc::new(telemetry.relay(pipeline.kafka()?, events, alarm)?));
        }
        let (calls, timeout) = (Arc::new(Semaphore::new(MOST_CALLS)), pipeline.settings.timeout());
        Ok(Self { telemetry, relay, calls, timeout })
    }

    pub(super) async fn send(&self, items: &[Item<'_>]) -> Sent {
        let record = |item: &Item<'_>| {
            let mut record = item.message.record().clone();
            record.value = item.value.as_deref().map(bytes::Bytes::copy_from_slice);
            record
        };
        let (records, telemetry) = (Vec::from_iter(items.iter().map(record)), Arc::clone(&self.telemetry));
        let taking = async {
            let permit = Arc::clone(&self.calls).acquire_owned().await;
            let take = move || {
                let _permit = permit;
                telemetry.take(&records)
            };
            spawn_blocking(take).await
        };
        let rejections = match tokio::time::timeout(self.timeout, taking).await {
            Ok(Ok(rejections)) => rejections,
            Ok(Err(panic)) => return Err(Fault::new(Kind::Transient, "panic", panic)),
            Err(_) => {
                let message = format!("the registry or the store gave no answer within {:?}", self.timeout);
                let silence = Rejection::unavailable(Stage::Store, "NoAnswer", message);
                let labelled = |item: &Item<'_>| Rejection {
                    labels: self.telemetry.claims(item.message.record()),
                    ..silence.clone()
                };
                items.iter().map(labelled).enumerate().collect()
            }
        };
        let mut faults = Vec::new();
        for (index, Rejection { stage, kind, r#type, message, labels }) in rejections {
            labels.into_iter().for_each(|(name, value)| items[index].message.label(name, value));
            let mut fault = Fault::new(kind, r#type, message);
            fault.failure.stage = Some(stage.name().into());
            // A transaction fails as a whole, and the runner splits the batch to find the report that is to blame.
            if kind == Kind::Transient && items.len() > 1 {
                return Err(fault);
            }
            faults.push((index, fault));
        }
        Ok(faults)
    }

    pub(super) async fn flush(&self) -> Result<()> {
        let Some(relay) = self.relay.clone() else { return Ok(()) };
        let flushed = spawn_blocking(move || relay.flush()).await?;
        flushed.map_err(|reason| anyhow!("events stay in the outbox until the pipeline runs again: {reason}"))
    }
}

pub(crate) fn stage_of(fault: &Fault) -> Option<&'static str> {
    Some(fault.failure.stage.as_deref()?.parse::<Stage>().ok()?.name())
}

/// Names the device of a record that its source could not read whole, and that therefore no sink has seen.
pub(crate) fn label_unread(telemetry: &Telemetry, letter: &mut Letter) {
    if letter.incomplete.is_some() {
        let labels = block_in_place(|| telemetry.labels(&letter.record));
        letter.labels.extend(labels.into_iter().map(|(name, value)| (name.into(), value)));
    }
}
