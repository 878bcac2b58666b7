//! Replays to one queue under their own routing keys. Under the queue's name as its key, a message that fails again
//! may find no binding for its dead letter, and be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use restante_core::lock;
use restante_formats::dialect::REPLAY_EXCHANGE;
use restante_formats::topic;

use super::clock::Counter;
use super::frame;
use super::frame::Argument::{Long, Short, U8, U16};
use super::publisher::{Addressed, Lasting};
use super::server::Server;
use crate::target::{Abilities, Delivery, Description, Evidence, Mark, Outgoing, Sent, Target, Waiting};
use crate::{Error, Result};

pub(super) struct RabbitTarget {
    pub(super) server: Arc<Server>,
    publisher: Lasting,
    /// Shared with its senders.
    counter: Arc<Mutex<Counter>>,
}

impl RabbitTarget {
    pub(super) fn new(server: &Arc<Server>) -> Self {
        Self { server: Arc::clone(server), publisher: Lasting::new(&server.address), counter: Arc::default() }
    }

    /// The keys that are the names of queues, which the default exchange would reach too.
    fn queues_among<'k>(&mut self, keys: BTreeSet<&'k [u8]>) -> Result<BTreeSet<&'k [u8]>> {
        // Asking for a queue that is missing costs a channel, and a line in the broker's log.
        let survey = self.server.survey().ok();
        let topology = survey.as_ref().and_then(|survey| survey.topology.as_ref().ok());
        let mut queues = BTreeSet::new();
        for key in keys {
            let is_queue = match topology {
                Some(topology) => str::from_utf8(key).is_ok_and(|key| topology.queues.contains_key(key)),
                None => self
                    .publisher
                    .has(key)
                    .or_else(|error| if error.may_pass() { Err(error) } else { Ok(true) })?,
            };
            queues.extend(is_queue.then_some(key));
        }
        Ok(queues)
    }

    /// An exchange that leads to the queue alone, and goes with it; or why the broker will not make it.
    fn own_exchange(&mut self, queue: &str) -> Result<Result<String, String>> {
        const AUTO_DELETE: u8 = 4;
        let (name, connection) = (format!("{REPLAY_EXCHANGE}{queue}"), self.publisher.connection()?);
        if name.len() > 255 {
            return Ok(Err(format!(
                "its routing key is another queue's name, and the name of {queue} is too long for an exchange"
            )));
        }
        let declare = [U16(0), Short(name.as_bytes()), Short(b"fanout"), U8(AUTO_DELETE), Long(b"")];
        let bind = [U16(0), Short(queue.as_bytes()), Short(name.as_bytes()), Short(b""), U8(0), Long(b"")];
        let made = match connection.declare(frame::EXCHANGE_DECLARE, &declare)? {
            Ok(_) => connection.declare(frame::QUEUE_BIND, &bind)?,
            refused => refused,
        };
        Ok(made.map(|_| name.clone()).map_err(|(_, text)| {
            format!("its routing key is another queue's name, so it needs the exchange {name}: {text}")
        }))
    }
}

impl Target for RabbitTarget {
    fn describe(&mut self, queue: &str) -> Result<Result<Description, String>> {
        let is_collected = self.server.survey().is_ok_and(|survey| survey.sorted.dead.contains(queue));
        if is_collected || topic::is_usual_queue(queue) {
            return Ok(Err(format!("{queue} is a dead-letter queue")));
        }
        Ok(match self.server.counts(queue) {
            // All of a queue's consumers share its messages, as one group.
            Ok(Some(_)) => Ok(Description {
                partitions: 1,
                readers: Some([queue.to_owned()].into()),
                ..Description::default()
            }),
            Ok(None) => Err(format!("the queue {queue} does not exist")),
            Err(Error::Failed(reason)) => Err(reason),
            Err(error) => return Err(error),
        })
    }

    fn mark(&mut self, batch: &[Outgoing]) -> Result<Option<Vec<Mark>>> {
        for queue in BTreeSet::from_iter(batch.iter().map(|one| one.topic.as_str())) {
            if !self.publisher.has(queue.as_bytes())? {
                return Ok(None);
            }
        }
        Ok(Some(Vec::new()))
    }

    fn send(&mut self, batch: &[Outgoing], go_on: &mut dyn FnMut(Waiting) -> bool) -> Result<Sent> {
        fn key(one: &Outgoing) -> &[u8] {
            one.record.key.as_deref().unwrap_or(one.topic.as_bytes())
        }
        let is_foreign = |one: &&Outgoing| key(one) != one.topic.as_bytes();
        let (taken, mut exchanges) =
            (self.queues_among(batch.iter().filter(is_foreign).map(key).collect())?, BTreeMap::new());
        let needs_exchange = |one: &&Outgoing| is_foreign(one) && taken.contains(key(one));
        for queue in BTreeSet::from_iter(batch.iter().filter(needs_exchange).map(|one| one.topic.as_str())) {
            exchanges.insert(queue, self.own_exchange(queue)?);
        }
        let exchange = |one: &Outgoing| {
            exchanges
                .get(one.topic.as_str())
                .filter(|_| needs_exchange(&one))
                .map_or(Ok(""), Result::as_deref)
        };
        let addressed = batch.iter().filter_map(|one| {
            Some(Addressed {
                record: &one.record,
                queue: &one.topic,
                exchange: exchange(one).ok()?,
                routing_key: key(one),
            })
        });
        let mut answers = self.publisher.publish(&Vec::from_iter(addressed), go_on)?.into_iter();
        let delivery = |one| match exchange(one).map(|_| answers.next()) {
            // Numbered only now, so that a queue that was empty at that time has handed the message on.
            Ok(Some(Delivery::Written { partition, .. })) => {
                Delivery::Written { partition, offset: lock(&self.counter).next() }
            }
            Ok(answer) => answer.unwrap_or(Delivery::Unsent),
            Err(reason) => Delivery::Refused(reason.clone()),
        };
        Ok(Sent { deliveries: batch.iter().map(delivery).collect(), ..Sent::default() })
    }

    fn sender(&self) -> Option<Box<dyn Target + Send>> {
        let (server, counter) = (Arc::clone(&self.server), Arc::clone(&self.counter));
        Some(Box::new(Self { server, publisher: self.publisher.another(), counter }))
    }

    fn evidence(&self) -> Option<&dyn Evidence> {
        Some(self)
    }

    fn abilities(&self) -> Abilities {
        // A queue cannot be read back, so a crash repeats one batch.
        Abilities { most_in_batch: 2500, stops_cleanly: false }
    }
}
