//! From the outbox to Kafka, at least once.
//!
//! A device's event is sent only when its previous one is acknowledged. So whatever fails, and however many relays
//! run, the first copies of a device's events are in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use restante_core::fail_point::fail_point;
use restante_core::{Alarm, Record};
use restante_rdkafka::{Delivery, Outgoing, Settings, Writer};

use super::Store;
use super::outbox::Waiting;
use crate::lock;

/// Other processes fill the outbox too, so it is polled.
const POLL: Duration = Duration::from_millis(100);
const AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A round begins no further wave after this, so that it ends within its lease.
const LONGEST_ROUND: Duration = Duration::from_secs(2);

/// Relays on a thread of its own, until it is dropped.
pub struct Relay {
    sender: Arc<Mutex<Sender>>,
    _running: mpsc::Sender<()>,
}

struct Sender {
    store: Arc<Store>,
    kafka: Settings,
    topic: String,
    holder: i64,
    writer: Option<Writer>,
}

impl Relay {
    pub(crate) fn start(
        store: Arc<Store>,
        kafka: Settings,
        topic: &str,
        alarm: Alarm,
    ) -> std::io::Result<Self> {
        let sender = Sender { store, kafka, topic: topic.into(), holder: fastrand::i64(1..), writer: None };
        let (sender, (running, dropped)) = (Arc::new(Mutex::new(sender)), mpsc::channel());
        let shared = Arc::clone(&sender);
        thread::Builder::new().name("restante-relay".into()).spawn(move || {
            let mut pause = Duration::ZERO;
            while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let round = lock(&shared).round();
                pause = match round {
                    Ok(sent) => {
                        alarm.clear();
                        // A short pause lets the events of several batches share a round.
                        if sent > 0 { POLL / 10 } else { POLL }
                    }
                    Err(reason) => {
                        alarm.raise(reason);
                        AFTER_FAILURE
                    }
                };
            }
        })?;
        Ok(Self { sender, _running: running })
    }

    /// Relays the events that wait now, and gives up at the first failure.
    pub fn flush(&self) -> Result<(), String> {
        let mut sender = lock(&self.sender);
        let Some((_, last)) = sender.waiting()? else { return Ok(()) };
        while sender.waiting()?.is_some_and(|(first, _)| first <= last) {
            if sender.round()? == 0 {
                thread::sleep(POLL);
            }
        }
        Ok(())
    }
}

impl Sender {
    fn waiting(&self) -> Result<Option<(i64, i64)>, String> {
        self.store.waiting().map_err(|fault| fault.to_string())
    }

    /// Returns how many events it has relayed.
    fn round(&mut self) -> Result<usize, String> {
        // A read, so that an idle relay writes nothing.
        if self.waiting()?.is_none() {
            return Ok(0);
        }
        let claimed = self.store.claim(self.holder).map_err(|fault| fault.to_string())?;
        if claimed.is_empty() {
            return Ok(0);
        }
        let mut sent = Vec::new();
        let sending = self.send(claimed, &mut sent);
        fail_point("relay.sent");
        self.store.settle(self.holder, &sent).map_err(|fault| fault.to_string())?;
        sending.map(|()| sent.len()).map_err(|error| format!("{} does not take events: {error}", self.topic))
    }

    /// Sends waves, each with the next event of every device. One whose event fails has no part in the later waves.
    fn send(&mut self, claimed: Vec<Waiting>, sent: &mut Vec<i64>) -> restante_rdkafka::Result<()> {
        let mut by_device: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        for (sequence, device_id, message) in claimed {
            let record = Record::new(message).with_key(device_id.clone());
            let outgoing = Outgoing { topic: self.topic.clone(), partition: None, record };
            by_device.entry(device_id).or_default().push_back((sequence, outgoing));
        }
        let mut queues = Vec::from_iter(by_device.into_values());
        let mut writer = self.writer.take().map_or_else(|| Writer::new(&self.kafka), Ok)?;
        let (began, mut failure) = (Instant::now(), None);
        while !queues.is_empty() && began.elapsed() < LONGEST_ROUND {
            let deliveries = writer.send(queues.iter().filter_map(|queue| Some(&queue.front()?.1)));
            for (queue, delivery) in queues.iter_mut().zip(deliveries) {
                match delivery {
                    Delivery::Written { .. } => sent.extend(queue.pop_front().map(|(sequence, _)| sequence)),
                    Delivery::Refused(error) | Delivery::Unknown(error) => {
                        queue.clear();
                        failure = Some(error);
                    }
                }
            }
            queues.retain(|queue| !queue.is_empty());
        }
        // A writer that has failed may be broken for good.
        self.writer = failure.is_none().then_some(writer);
        failure.map_or(Ok(()), Err)
    }
}
