use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode;
use restante_core::Record;

use crate::client::{Connected, connect};
use crate::raw::event::Queue;
use crate::raw::message::produce;
use crate::raw::producer::Producer;
use crate::settings::{DURABLE, REPORTING};
use crate::{Error, ErrorKind, Result, Settings};

/// Sends batches of records, in order, and tells what became of each.
pub struct Writer(Connected<Producer>);

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub topic: String,
    /// With none, the key decides, as in Java.
    pub partition: Option<i32>,
    pub record: Record,
}

#[derive(Clone, Debug)]
pub enum Delivery {
    Written {
        partition: i32,
        offset: i64,
    },
    /// Not written. With [`ErrorKind::Missing`] an earlier attempt may have been, if the broker has restarted since.
    Refused(Error),
    /// It may have been written.
    Unknown(Error),
}

/// How a batch stands while answers are missing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waiting {
    /// How long no answer has come, less the time that a broker has asked for.
    pub silent_for: Duration,
    /// How much longer a quota keeps a broker from reading.
    pub throttled_for: Duration,
}

impl Writer {
    pub fn new(settings: &Settings) -> Result<Self> {
        let defaults = [
            // The broker applies its own limit. Batches stay well under the default one, so that a large record
            // is refused alone.
            ("message.max.bytes", "1000000000"),
            ("batch.size", "500000"),
            ("linger.ms", "2"),
            ("topic.metadata.propagation.max.ms", "3000"),
        ];
        let forced = [
            ("partitioner", "murmur2_random"),
            ("allow.auto.create.topics", "false"),
            // After a timeout librdkafka starts a new sequence, and the broker no longer knows a repeated request.
            ("message.timeout.ms", "0"),
        ];
        connect(settings, settings.client(&defaults, &[DURABLE, REPORTING, &forced].concat()), Producer::new)
            .map(Self)
    }

    /// How much longer a quota keeps a broker from reading what this writer sends.
    pub fn throttled_for(&self) -> Duration {
        self.0
            .throttled_until()
            .map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }

    /// [`Writer::send_while`] the broker is not silent for 10 s.
    pub fn send<'a>(&mut self, batch: impl IntoIterator<Item = &'a Outgoing>) -> Vec<Delivery> {
        self.send_while(batch, |waiting| waiting.silent_for < Duration::from_secs(10))
    }

    /// Sends the batch, and waits for every answer while `go_on` says so, which is asked several times a second.
    /// After a [`Delivery::Unknown`], use a new writer.
    pub fn send_while<'a>(
        &mut self,
        batch: impl IntoIterator<Item = &'a Outgoing>,
        mut go_on: impl FnMut(Waiting) -> bool,
    ) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        let mut awaited = 0_usize;
        for (tag, Outgoing { topic, partition, record }) in batch.into_iter().enumerate() {
            deliveries.push(match produce(self.0.client(), topic, *partition, record, tag) {
                Ok(()) => {
                    awaited += 1;
                    None
                }
                Err(code) => Some(Delivery::Refused(Error::coded(code, code.to_string()))),
            });
        }
        let mut heard = Instant::now();
        let queue = Queue::main(self.0.client());
        while awaited > 0 {
            let silent_for = self.0.throttled_until().map_or(heard, |until| until.max(heard)).elapsed();
            if !go_on(Waiting { silent_for, throttled_for: self.throttled_for() }) {
                self.0.purge();
                break;
            }
            let Some(mut event) = queue.as_ref().and_then(|queue| queue.poll(Duration::from_millis(100)))
            else {
                continue;
            };
            if let Some(fault) = event.fault().filter(|fault| fault.code != RDKafkaErrorCode::AllBrokersDown)
            {
                tracing::debug!("{}", fault.text);
            }
            for message in event.messages() {
                let Some(slot @ None) = deliveries.get_mut(message.tag()) else { continue };
                (awaited, heard) = (awaited - 1, Instant::now());
                *slot = Some(match message.error() {
                    None if message.offset() >= 0 => {
                        Delivery::Written { partition: message.partition(), offset: message.offset() }
                    }
                    None => {
                        Delivery::Unknown(Error::new(ErrorKind::Other, "Kafka did not report the offset"))
                    }
                    Some(error) if message.may_be_written() => Delivery::Unknown(error),
                    Some(error) => Delivery::Refused(error),
                });
            }
        }
        let silence = || Delivery::Unknown(Error::new(ErrorKind::Other, "Kafka gave no answer in time"));
        deliveries.into_iter().map(|delivery| delivery.unwrap_or_else(silence)).collect()
    }
}
