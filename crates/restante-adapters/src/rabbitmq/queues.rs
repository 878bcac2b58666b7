//! A queue as a pipeline's source, sink or place.

use std::time::{Duration, Instant};

use restante_core::Record;
use restante_formats::amqp;

use super::connection::{Connection, refused};
use super::consumer::Consumer;
use super::frame::Argument::{Long, Short, U8, U16};
use super::message::Message;
use super::publisher::{Addressed, FULL, Lasting, MISSING};
use super::{Address, frame};
use crate::queues::{Queues, Reader, Writer};
use crate::target::Delivery;
use crate::{Error, Result};

const MOST_READ_BYTES: usize = 1 << 20;

impl Queues for Address {
    fn has(&self, name: &str) -> Result<bool> {
        Lasting::new(self).has(name.as_bytes())
    }

    fn reader(&self, name: &str, _: &str, from_start: bool) -> Result<Box<dyn Reader>> {
        if from_start {
            return Err(Error::Usage("a queue cannot be read again from its start".into()));
        }
        let mut connection = Connection::open(self, true)?;
        let consumer = Consumer::start(&mut connection, name)?;
        Ok(Box::new(QueueReader { connection, consumer, acknowledged: 0 }))
    }

    fn writer(&self, name: &str, creates: bool) -> Box<dyn Writer> {
        Box::new(Producer { publisher: Lasting::new(self), queue: name.into(), creates })
    }
}

struct QueueReader {
    connection: Connection,
    consumer: Consumer,
    /// A channel numbers its deliveries from 1.
    acknowledged: u64,
}

impl Reader for QueueReader {
    fn read(&mut self, has_room: bool) -> Result<Vec<Record>> {
        let (mut records, mut bytes, began) = (Vec::new(), 0, Instant::now());
        self.connection.flush()?;
        while has_room && bytes < MOST_READ_BYTES && began.elapsed() < Duration::from_millis(20) {
            let Some(incoming) = self.connection.receive()? else { break };
            match incoming.name {
                frame::DELIVER => {
                    let mut record = Message::of(incoming)
                        .ok_or_else(|| self.connection.socket.lost("a delivery cannot be read"))?
                        .record();
                    record.headers.retain(|header| !amqp::is_count(header));
                    bytes += record.size();
                    self.consumer.note(record.size());
                    records.push(record);
                }
                frame::CANCEL => {
                    return Err(Error::Remote(format!("the queue {} has gone", self.consumer.queue)));
                }
                frame::CHANNEL_CLOSE => return Err(self.connection.socket.lost(incoming.reply().1)),
                _ => {}
            }
        }
        Ok(records)
    }

    fn ack(&mut self, records: usize) -> Result<()> {
        self.acknowledged += records as u64;
        self.consumer.ack(&mut self.connection, self.acknowledged)
    }

    fn is_drained(&mut self) -> Result<bool> {
        Ok(self.connection.counts(self.consumer.queue.as_bytes())?.is_none_or(|counts| counts.ready == 0))
    }
}

struct Producer {
    publisher: Lasting,
    queue: String,
    creates: bool,
}

impl Writer for Producer {
    fn write(&mut self, records: &[Record], timeout: Duration) -> Result<Vec<Delivery>> {
        const DURABLE: u8 = 2;
        let queue = self.queue.as_str();
        match (self.publisher.has(queue.as_bytes())?, self.creates) {
            (true, _) => {}
            (false, true) => {
                let declare = [U16(0), Short(queue.as_bytes()), U8(DURABLE), Long(b"")];
                self.publisher.connection()?.declare(frame::QUEUE_DECLARE, &declare)?.map_err(refused)?;
            }
            (false, false) => return Err(Error::Remote(format!("the queue {queue} does not exist"))),
        }
        let batch = Vec::from_iter(records.iter().map(|record| Addressed {
            record,
            queue,
            exchange: "",
            routing_key: queue.as_bytes(),
        }));
        let deliveries = self.publisher.publish(&batch, &mut |waiting| waiting.silent_for < timeout)?;
        // A queue that is full or gone refuses every record alike, which is an outage.
        let as_outage = |delivery| match delivery {
            Delivery::Refused(reason)
                if reason.ends_with(FULL)
                    || reason.ends_with(MISSING)
                    || reason.contains("ACCESS_REFUSED") =>
            {
                Delivery::Unknown(reason)
            }
            other => other,
        };
        Ok(deliveries.into_iter().map(as_outage).collect())
    }
}
