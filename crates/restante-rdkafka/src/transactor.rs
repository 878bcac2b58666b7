use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, Producer};
use restante_core::Record;

use crate::client::{Connected, connect};
use crate::cluster::offset_list;
use crate::raw::event::Queue;
use crate::raw::message::produce;
use crate::settings::{DURABLE, REPORTING, UNSET};
use crate::{Error, ErrorKind, Member, Offsets, Result, Settings};

/// For each call. One that times out leaves it unknown whether the transaction has ended.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Writes records and a group's offsets together, one transaction at a time.
pub struct Transactor {
    producer: Connected<BaseProducer>,
    /// The topic of the first record of this transaction that failed, and why. Others fail because it did.
    failure: Option<(String, Code)>,
}

/// Why a transaction was not committed.
#[derive(Debug)]
pub enum Uncommitted {
    /// Nothing of it is visible, and the next may begin.
    Aborted(Error),
    /// It may have been committed. This producer is of no more use.
    Unknown(Error),
    /// The same, since another producer has its id or the transaction took too long.
    Fenced(Error),
}

impl Transactor {
    /// Ends any transaction that an earlier producer of this id has left open.
    pub fn new(settings: &Settings, id: &str) -> Result<Self> {
        let defaults = [
            ("partitioner", "murmur2_random"),
            ("message.max.bytes", "1000000000"),
            ("batch.size", "500000"),
            ("linger.ms", "2"),
            ("topic.metadata.propagation.max.ms", "3000"),
            // A transaction that a crash leaves open holds up its readers, and the group, for this long.
            ("transaction.timeout.ms", "10000"),
            ("allow.auto.create.topics", "false"),
        ];
        let forced =
            [("transactional.id", id), ("delivery.report.only.error", "true"), ("message.timeout.ms", UNSET)];
        let config = settings.client(&defaults, &[DURABLE, REPORTING, &forced].concat());
        let producer: Connected<BaseProducer> = connect(settings, config, ClientConfig::create)?;
        producer.init_transactions(TIMEOUT).map_err(|error| {
            let error = Error::from(error);
            let needs = format!(". It needs WRITE and DESCRIBE on the transactional id {id}");
            let needs = if error.kind == ErrorKind::Denied { &needs } else { "" };
            Error::new(error.kind, format!("Kafka begins no transaction: {error}{needs}"))
        })?;
        Ok(Self { producer, failure: None })
    }

    pub fn begin(&mut self) -> Result<(), Uncommitted> {
        self.failure = None;
        self.check(self.producer.begin_transaction())
    }

    /// Queues a copy of the record. With no partition, the key decides.
    pub fn send(&mut self, topic: &str, partition: Option<i32>, record: &Record) {
        if self.failure.is_none()
            && let Err(code) = produce(self.producer.client(), topic, partition, record, 0)
        {
            // An earlier record's report may say why.
            self.flush();
            self.failure.get_or_insert((topic.into(), code));
        }
    }

    /// Waits for every answer, which the transaction's timeout bounds. What is sent next shares no batch with these.
    pub fn flush(&mut self) {
        let Some(queue) = Queue::main(self.producer.client()) else { return };
        while self.producer.in_flight_count() > 0 {
            let Some(mut event) = queue.poll(Duration::from_millis(1)) else { continue };
            for message in event.messages().filter(|message| message.code() != Code::NoError) {
                if matches!(self.failure, None | Some((_, Code::PurgeQueue | Code::PurgeInflight))) {
                    self.failure = Some((message.topic(), message.code()));
                }
            }
        }
    }

    pub fn commit(&mut self, offsets: &Offsets, member: &Member) -> Result<(), Uncommitted> {
        self.flush();
        let unknown = || Error::new(ErrorKind::Other, "the consumer has no group");
        let (group, offsets) = match member
            .group_metadata()
            .ok_or_else(unknown)
            .and_then(|group| Ok((group, offset_list(offsets)?)))
        {
            Ok(both) => both,
            Err(error) => return Err(self.abort(error)),
        };
        let added = self.producer.send_offsets_to_transaction(&offsets, &group, TIMEOUT);
        if let Some((topic, code)) = self.failure.take() {
            // librdkafka reports a refused batch as purged, and keeps the broker's reason with the transaction.
            let code = match (code, added) {
                (
                    Code::PurgeQueue | Code::PurgeInflight | Code::State,
                    Err(KafkaError::Transaction(error)),
                ) => error.code(),
                _ => code,
            };
            return Err(self.abort(refusal(code, format!("{topic} did not take it: {code}"))));
        }
        self.check(added)?;
        // librdkafka repeats a request whose answer was lost, so even a refusal can follow a commit.
        self.producer.commit_transaction(TIMEOUT).map_err(|error| self.lost(error))
    }

    fn check(&mut self, result: KafkaResult<()>) -> Result<(), Uncommitted> {
        match result {
            Ok(()) => Ok(()),
            Err(KafkaError::Transaction(error)) if error.txn_requires_abort() => {
                Err(self.abort(refusal(error.code(), error.string())))
            }
            Err(error) => Err(self.lost(error)),
        }
    }

    fn abort(&mut self, reason: Error) -> Uncommitted {
        self.flush();
        self.producer
            .abort_transaction(TIMEOUT)
            .map_or_else(|error| self.lost(error), |()| Uncommitted::Aborted(reason))
    }

    fn lost(&self, error: KafkaError) -> Uncommitted {
        match self.producer.client().fatal_error() {
            Some((code @ (Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch), reason)) => {
                Uncommitted::Fenced(Error::coded(code, reason))
            }
            Some((code, reason)) => Uncommitted::Unknown(Error::coded(code, reason)),
            None => Uncommitted::Unknown(error.into()),
        }
    }
}

fn refusal(code: Code, message: String) -> Error {
    match code {
        Code::OutOfOrderSequenceNumber => Error::new(ErrorKind::OutOfSequence, message),
        _ => Error::coded(code, message),
    }
}
