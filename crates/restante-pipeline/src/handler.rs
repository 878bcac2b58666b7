//! The runner's handler: stages, then the sink.

use std::borrow::Cow;
use std::sync::Arc;

use restante_adapters::Fault;
use restante_core::fail_point::fail_point;
use restante_core::handler::Batch;
use restante_core::{Handler, HandlerError, Kind, Link, Message, Origin};
use restante_formats::mqtt;
use serde::de::IgnoredAny;

use crate::first_refusals::FirstRefusals;
use crate::sink::{Item, Output, telemetry};
use crate::stage::{Rejection, Staged, Stages};
use crate::tally::Tally;

const DELIVER: &str = "deliver";

fn stage_of(fault: &Fault) -> &'static str {
    telemetry::stage_of(fault).unwrap_or(DELIVER)
}

pub(crate) struct RecordHandler {
    pub(crate) stages: Arc<Stages>,
    pub(crate) output: Arc<Output>,
    pub(crate) tally: Arc<Tally>,
    pub(crate) batch_size: usize,
    pub(crate) takes_lines: bool,
    /// Whether an MQTT message is sent in its envelope.
    pub(crate) wraps: bool,
    /// Whether the source's transaction writes the records, in place of the sink.
    pub(crate) emits: bool,
    pub(crate) first_refusals: Option<Arc<FirstRefusals>>,
}

impl Handler for RecordHandler {
    async fn handle(&self, batch: Batch<'_>) -> Result<(), HandlerError> {
        let messages: Vec<_> = batch.collect();
        let (mut items, mut filtered) = (Vec::with_capacity(messages.len()), 0);
        let mut stage = || {
            for message in &messages {
                match self.prepare(message) {
                    Ok(Staged::Kept(value)) => items.push(Item { message, value }),
                    Ok(Staged::Filtered) => filtered += 1,
                    Err(Rejection { kind, stage, failure }) => {
                        // In an outage nothing is sent, so that no later record overtakes this one.
                        let outage = (kind == Kind::Unavailable).then(|| (*failure).clone());
                        self.reject(message, stage, HandlerError::described(kind, *failure));
                        outage.map_or(Ok(()), |failure| Err(HandlerError::described(kind, failure)))?;
                    }
                }
            }
            Ok::<_, HandlerError>(())
        };
        if self.stages.may_block() { tokio::task::block_in_place(stage) } else { stage() }?;
        let sent = match &*self.output {
            _ if items.is_empty() => Ok(Vec::new()),
            Output::Topic(topic) if self.emits => topic.emit(&items),
            output => output.send(&items).await,
        };
        fail_point("pipeline.delivered");
        let faults = match sent {
            Ok(faults) => {
                self.first_refusals.iter().filter(|_| !items.is_empty()).for_each(|first| first.note_taken());
                faults
            }
            Err(fault) if items.len() == 1 => {
                vec![(0, self.first_refusals.iter().fold(fault, |fault, first| first.judge(fault)))]
            }
            Err(fault) => return Err(self.fail(&items, fault)),
        };
        // Only now, since after an error every record comes again.
        self.tally.add(items.len() - faults.len(), filtered);
        for (index, fault) in faults {
            self.reject(items[index].message, stage_of(&fault), fault.into_error());
        }
        Ok(())
    }

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    fn name(&self) -> &str {
        "pipeline"
    }
}

impl RecordHandler {
    fn prepare<'a>(&self, message: &'a Message) -> Result<Staged<'a>, Rejection> {
        // The header is looked for first, since an origin is made anew for each record.
        let topic = mqtt::topic(message.record())
            .filter(|_| self.wraps && matches!(message.origin(), Some(Origin::Mqtt(_))));
        match (self.stages.apply(message.record(), self.stages.origin(message).as_ref())?, topic) {
            (Staged::Kept(Some(value)), Some(topic)) => {
                Ok(Staged::Kept(Some(mqtt::wrap(topic, &value).into())))
            }
            (Staged::Kept(Some(value)), None) if self.takes_lines => {
                Ok(Staged::Kept(Some(self.on_one_line(value)?)))
            }
            (staged, _) => Ok(staged),
        }
    }

    /// In JSON a line break is only white space.
    fn on_one_line<'a>(&self, value: Cow<'a, [u8]>) -> Result<Cow<'a, [u8]>, Rejection> {
        if memchr::memchr(b'\n', &value).is_none() {
            return Ok(value);
        }
        if !self.stages.gives_json() && serde_json::from_slice::<IgnoredAny>(&value).is_err() {
            let message = "it holds a line break, and the sink takes lines; --parse text makes JSON of it";
            return Err(Rejection::new(DELIVER, "NotOneLine", message));
        }
        Ok(value.split(|byte| *byte == b'\n').flat_map(<[u8]>::trim_ascii).copied().collect())
    }

    fn reject(&self, message: &Message, stage: &'static str, error: HandlerError) {
        self.stages.describe(message);
        message.stage(stage);
        message.reject(error);
    }

    /// The runner splits a batch whose error names no record. In an outage, the first stands for it.
    fn fail(&self, items: &[Item<'_>], mut fault: Fault) -> HandlerError {
        if !self.tally.masks.is_empty() {
            // A letter's masks know only its own record.
            let withheld =
                "the answer to a batch is withheld, since it may quote masked text of other records";
            fault.failure.set_chain(vec![Link::new(fault.failure.r#type.clone(), withheld)]);
            fault.failure.trace = None;
        }
        if let Some(first) = items.first().filter(|_| fault.kind == Kind::Unavailable) {
            self.reject(first.message, stage_of(&fault), fault.clone().into_error());
        }
        fault.into_error()
    }
}
