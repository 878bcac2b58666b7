//! A queue or a stream, as a sink and as a place for letters.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use restante_adapters::Fault;
use restante_adapters::queues::Writer;
use restante_adapters::target::Delivery;
use restante_core::{Kind, Letter, LetterSink, Record, Refusal};
use restante_formats::dialect::placed;

use crate::setup::Setup;
use crate::{Queue, lock};

pub(crate) struct QueueWriter {
    name: String,
    writer: Arc<Mutex<Box<dyn Writer>>>,
    timeout: Duration,
}

impl QueueWriter {
    pub(crate) fn open(pipeline: &Setup<'_>, queue: &Queue, creates: bool) -> anyhow::Result<Self> {
        let writer = Arc::new(Mutex::new(pipeline.server_of(queue)?.writer(&queue.name, creates)));
        Ok(Self { name: queue.to_string(), writer, timeout: pipeline.settings.timeout() })
    }

    /// Those that were not written, by index. An error stands for all.
    pub(crate) async fn write(&self, records: Vec<Record>) -> Result<Vec<(usize, Fault)>, Fault> {
        let (writer, timeout) = (Arc::clone(&self.writer), self.timeout);
        let away = |reason: &dyn std::fmt::Display| {
            Fault::new(
                Kind::Unavailable,
                "Unreachable",
                format_args!("{} did not take it: {reason}", self.name),
            )
        };
        let written = tokio::task::spawn_blocking(move || lock(&writer).write(&records, timeout)).await;
        let fault = |delivery| match delivery {
            Delivery::Written { .. } | Delivery::Handled => None,
            Delivery::Refused(reason) => Some(Fault::new(Kind::Permanent, "Refused", reason)),
            Delivery::Unknown(reason) => Some(away(&reason)),
            Delivery::Unsent => Some(away(&"an earlier one had no answer")),
        };
        let deliveries = written.map_err(|error| away(&error))?.map_err(|error| away(&error))?;
        Ok(deliveries
            .into_iter()
            .enumerate()
            .filter_map(|(index, delivery)| Some((index, fault(delivery)?)))
            .collect())
    }
}

impl LetterSink for QueueWriter {
    fn name(&self) -> &str {
        &self.name
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        let records = letters.iter().map(placed::wrap).collect::<Result<_, _>>()?;
        let faults = self.write(records).await.map_err(|fault| Refusal::from(fault.failure.message))?;
        let Some((_, first)) = faults.first() else { return Ok(()) };
        Err(Refusal::from(first.failure.message.clone()).only(faults.iter().map(|(index, _)| *index)))
    }
}
