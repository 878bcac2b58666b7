//! Reading the topic that a letter came from, for someone who is waiting.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use restante_adapters::Brokers;
use restante_adapters::target::Target;
use restante_core::{Letter, Record, lock};
use restante_formats::dialect::Dialects;
use restante_ledger::{Ledger, Query};

use crate::Result;
use crate::intake::Intake;
use crate::replay::is_posted;

/// How long a broker that was away is left alone, so that it does not cost each page a timeout.
const PAUSE: Duration = Duration::from_secs(60);

/// The cluster that was last away, when, and the error.
#[derive(Default)]
pub(crate) struct Outage(Mutex<Option<(Option<String>, Instant, String)>>);

#[derive(Clone, Copy)]
pub(crate) struct Origins<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) intake: Intake<'a>,
    pub(crate) brokers: &'a Brokers,
    pub(crate) dialects: &'a Dialects,
    pub(crate) outage: &'a Outage,
}

pub(super) struct Opened<'a> {
    pub(super) cluster: String,
    pub(super) topic: &'a str,
    pub(super) target: Box<dyn Target>,
}

pub(super) fn position(letter: &Letter) -> Option<(i32, i64)> {
    letter.kafka_origin()?.position().map(|(_, partition, offset)| (partition, offset))
}

impl Origins<'_> {
    /// What `read` finds in the letter's topic; or why that is not read. It gives nothing if there is no such topic.
    pub(super) fn read<T>(
        &self,
        letter: &Letter,
        scope: &Query,
        read: impl FnOnce(Opened<'_>) -> Result<Option<T>>,
    ) -> Result<T, String> {
        if letter.queue.is_some() {
            return Err("healthy messages are read from Kafka only".into());
        }
        let topic = letter
            .kafka_origin()
            .and_then(|origin| origin.topic.as_deref())
            .ok_or("the letters name no topic")?;
        if !scope.takes_whole_topics() || is_posted(letter) && !scope.is_empty() && !scope.requires("topic") {
            return Err(format!("the token may not see all of {topic}"));
        }
        self.brokers.require().map_err(|_| "no Kafka is configured")?;
        let named = letter.cluster().map(String::from);
        if let Some((.., error)) =
            lock(&self.outage.0).as_ref().filter(|(cluster, at, _)| *cluster == named && at.elapsed() < PAUSE)
        {
            return Err(error.clone());
        }
        let found = self.brokers.with_id(named.as_deref()).and_then(|broker| {
            let Some(broker) = broker else {
                return Ok(Err("the letters' cluster is not configured".into()));
            };
            let opened = Opened { cluster: broker.id()?, topic, target: broker.target(self.ledger)? };
            Ok(read(opened)?.ok_or_else(|| format!("there is no topic {topic}")))
        });
        found.unwrap_or_else(|error| {
            if error.may_pass() {
                *lock(&self.outage.0) = Some((named, Instant::now(), error.to_string()));
            }
            Err(error.to_string())
        })
    }

    /// Without dead-letter, retry and replay headers.
    pub(super) fn stripped(&self, mut record: Record) -> Record {
        record.headers.retain(|header| !self.dialects.is_own(header));
        record
    }
}
