//! A replay's way through a pipeline: the same stages, sink and retries, on records that are given to it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use restante_adapters::target::{Abilities, Delivery, Outgoing, Sent, Target, Waiting};
use restante_core::source::{Entry, Feed, Source};
use restante_core::{BoxError, Letter, LetterSink, Origin, Record, Refusal};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::sink::Output;
use crate::source::drain;
use crate::{Pipeline, lock};

pub struct ReplayTarget {
    pipeline: Pipeline,
    /// Opened for the first records, since a preview must not touch the sink.
    open: Option<(Arc<Output>, Runtime)>,
}

/// What became of the records.
#[derive(Default)]
struct Passed {
    /// So many of the first were delivered, were filtered, or have a letter here.
    finished: usize,
    letters: Vec<Letter>,
}

impl ReplayTarget {
    pub fn new(pipeline: Pipeline) -> Self {
        Self { pipeline, open: None }
    }

    /// Blocks until every record is finished, or until `is_interrupted`.
    fn run(
        &mut self,
        records: Vec<(Record, Option<Origin>)>,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> Result<Passed> {
        let (output, runtime) = match &mut self.open {
            Some(open) => open,
            closed => {
                let runtime = Runtime::new()?;
                closed.insert((
                    Arc::new(runtime.block_on(Output::open(&self.pipeline.setup(), false))?),
                    runtime,
                ))
            }
        };
        let has_keys = records.iter().any(|(record, _)| record.key.is_some());
        let passed = Shared::default();
        let (interrupt, interrupted) = oneshot::channel::<()>();
        let given = Given { name: self.pipeline.name().into(), records, passed: passed.clone() };
        let handler = self.pipeline.handler(output);
        let stop = async { interrupted.await.unwrap_or_default() };
        let running = self.pipeline.runner(has_keys).run(given, handler, passed.clone(), stop);
        let (mut running, mut interrupt) = (runtime.spawn(running), Some(interrupt));
        loop {
            match runtime.block_on(async { timeout(Duration::from_millis(200), &mut running).await }) {
                Ok(ended) => break ended??,
                // Outside the runtime, since it may block on a database.
                Err(_) => drop(interrupt.take_if(|_| is_interrupted())),
            }
        }
        // The records are safe in the sink, and a running pipeline will pass them on.
        runtime.block_on(output.flush()).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        Ok(std::mem::take(&mut *lock(&passed.0)))
    }
}

impl Target for ReplayTarget {
    /// It touches no sink.
    fn refusal(&self, Outgoing { record, origin, .. }: &Outgoing) -> Option<String> {
        if let Some(telemetry) = &self.pipeline.telemetry {
            let rejection = telemetry.refusal(record)?;
            return Some(format!("{}: {}", rejection.stage.name(), rejection.message));
        }
        let rejection = self.pipeline.stages.apply(record, origin.as_ref()).err()?;
        Some(format!("{}: {}", rejection.stage, rejection.failure.message))
    }

    fn parsed(&self, record: &Record) -> Option<Record> {
        self.pipeline.stages.parsed(record)
    }

    fn send(
        &mut self,
        batch: &[Outgoing],
        go_on: &mut dyn FnMut(Waiting) -> bool,
    ) -> restante_adapters::Result<Sent> {
        let records = batch.iter().map(|Outgoing { record, origin, .. }| {
            // Telemetry needs the time of arrival. A topic could refuse an old time, or delete the record at once.
            let mut record = record.clone();
            record.timestamp.take_if(|_| self.pipeline.telemetry.is_none());
            (record, origin.clone())
        });
        let records = records.collect();
        let passed = self.run(records, &mut || !go_on(Waiting::default()));
        let Passed { finished, letters } =
            passed.map_err(|error| restante_adapters::Error::Failed(format!("{error:#}")))?;
        let deliveries =
            (0..batch.len()).map(|index| if index < finished { Delivery::Handled } else { Delivery::Unsent });
        Ok(Sent { deliveries: deliveries.collect(), bounces: letters, ..Sent::default() })
    }

    fn abilities(&self) -> Abilities {
        // A sink cannot be read back, so a crash repeats one batch; and a job is not halted within one.
        Abilities { most_in_batch: 500, stops_cleanly: true }
    }
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Passed>>);

/// The letters that are being replayed stay claimed until these are stored, so memory is enough.
impl LetterSink for Shared {
    fn name(&self) -> &str {
        "replay"
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        lock(&self.0).letters.extend_from_slice(letters);
        Ok(())
    }
}

struct Given {
    name: String,
    records: Vec<(Record, Option<Origin>)>,
    passed: Shared,
}

impl Source for Given {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        let (records, origins): (Vec<_>, Vec<_>) = self.records.into_iter().unzip();
        let end = records.len() as u64;
        let lane = feed.open(self.name, -1, move |entry| origins.get(entry.position as usize)?.clone());
        lane.push((0..).zip(records).map(|(position, record)| Entry::new(position, record)).collect(), end);
        drain(&feed, &lane, true).await;
        lock(&self.passed.0).finished = lane.finished().unwrap_or_default() as usize;
        Ok(())
    }
}
