use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{panic, thread};

use rdkafka::ClientConfig;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, Producer};
use restante_core::Record;

use crate::client::{Connected, connect};
use crate::raw::event::Queue;
use crate::raw::message::produce;
use crate::settings::{DURABLE, REPORTING};
use crate::{Delivery, Error, ErrorKind, Result, Settings};

/// Sends records without blocking, and reports on each from a thread of its own. The caller bounds how many wait.
///
/// Dropping it abandons the records that have no report yet.
pub struct Sender(Arc<Shared>);

type Report = Box<dyn FnOnce(Delivery) + Send>;

struct Shared {
    producer: Connected<BaseProducer>,
    tags: AtomicUsize,
    waiting: Mutex<HashMap<usize, Report>>,
    dropped: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// An application's records. Its properties may weaken the defaults.
    Records,
    /// Dead letters, on whose acknowledgement an offset moves.
    Letters,
    /// Receipts, which nobody waits for.
    Receipts,
}

impl Sender {
    pub fn new(settings: &Settings, purpose: Purpose) -> Result<Self> {
        let mut defaults = vec![
            ("partitioner", "murmur2_random"),
            // The broker applies its own limit. Batches stay well under the default one, so that a large record
            // is refused alone.
            ("message.max.bytes", "1000000000"),
            ("batch.size", "500000"),
            ("topic.metadata.propagation.max.ms", "3000"),
        ];
        let mut forced = REPORTING.to_vec();
        match purpose {
            Purpose::Records => {
                defaults.extend([("message.timeout.ms", "30000"), ("allow.auto.create.topics", "false")]);
                defaults.extend(allows_idempotence(settings).then_some(("enable.idempotence", "true")));
            }
            Purpose::Letters => {
                forced.extend([DURABLE, &[("message.timeout.ms", "5000"), ("linger.ms", "1")]].concat())
            }
            Purpose::Receipts => {
                forced.extend([DURABLE, &[("message.timeout.ms", "30000"), ("linger.ms", "5")]].concat())
            }
        }
        let shared = Arc::new(Shared {
            producer: connect(settings, settings.client(&defaults, &forced), ClientConfig::create)?,
            tags: AtomicUsize::new(0),
            waiting: Mutex::default(),
            dropped: AtomicBool::new(false),
        });
        let reporter = Arc::clone(&shared);
        thread::Builder::new()
            .name("restante-sender".into())
            .spawn(move || reporter.report())
            .map_err(|error| Error::new(ErrorKind::Other, format!("cannot start a thread: {error}")))?;
        Ok(Self(shared))
    }

    /// Queues a copy of the record. With no partition, the key decides. `report` must not block, and is called here
    /// if the record is refused at once.
    pub fn send(
        &self,
        topic: &str,
        partition: Option<i32>,
        record: &Record,
        report: impl FnOnce(Delivery) + Send + 'static,
    ) {
        let tag = self.0.tags.fetch_add(1, Ordering::Relaxed);
        self.0.waiting().insert(tag, Box::new(report));
        if let Err(code) = produce(self.0.producer.client(), topic, partition, record, tag) {
            let reason = self.fault().unwrap_or_else(|| code.to_string());
            self.0.answer(tag, Delivery::Refused(Error::coded(code, reason)));
        }
    }

    /// Why this sender can send no more, if so.
    pub fn fault(&self) -> Option<String> {
        self.0.producer.client().fatal_error().map(|(_, reason)| reason)
    }
}

/// librdkafka refuses idempotence beside weaker properties, and those are the user's choice.
fn allows_idempotence(settings: &Settings) -> bool {
    let number = |name| settings.property(name)?.parse::<i64>().ok();
    number("acks").is_none_or(|acks| acks == -1)
        && number("retries") != Some(0)
        && number("max.in.flight").is_none_or(|requests| requests <= 5)
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.0.dropped.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn waiting(&self) -> MutexGuard<'_, HashMap<usize, Report>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, tag: usize, delivery: Delivery) {
        let report = self.waiting().remove(&tag);
        // A report that panics must not silence all later ones.
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| report.map(|report| report(delivery))));
    }

    fn report(&self) {
        let Some(queue) = Queue::main(self.producer.client()) else { return };
        // A record only times out; why the broker cannot be reached comes as an event.
        let mut trouble = None;
        while !self.dropped.load(Ordering::Relaxed) {
            let Some(mut event) = queue.poll(Duration::from_millis(100)) else { continue };
            if let Some(fault) = event.fault().filter(|fault| fault.code != RDKafkaErrorCode::AllBrokersDown)
            {
                tracing::debug!("{}", fault.text);
                trouble = Some(fault.text);
            }
            for message in event.messages() {
                let error = message.error().map(|error| match &trouble {
                    Some(trouble) if error.kind == ErrorKind::Other => {
                        Error::new(error.kind, format!("{error}, after: {trouble}"))
                    }
                    _ => error,
                });
                let delivery = match error {
                    None => {
                        trouble = None;
                        Delivery::Written { partition: message.partition(), offset: message.offset() }
                    }
                    Some(error) if message.may_be_written() => Delivery::Unknown(error),
                    Some(error) => Delivery::Refused(error),
                };
                self.answer(message.tag(), delivery);
            }
        }
    }
}
