use restante_core::{Bytes, FoundAt, Letter, Record, Timestamp};
use restante_formats::amqp;

use super::frame::Incoming;
use super::server::{Server, Survey};

/// A delivery. Its clones share its bytes.
#[derive(Clone)]
pub(super) struct Message {
    pub(super) channel: u16,
    pub(super) tag: u64,
    pub(super) is_redelivered: bool,
    pub(super) exchange: Bytes,
    pub(super) routing_key: Bytes,
    pub(super) properties: Bytes,
    pub(super) body: Bytes,
    pub(super) arrived_at: Option<Timestamp>,
}

impl Message {
    pub(super) fn of(delivery: Incoming) -> Option<Self> {
        let (tag, is_redelivered, exchange, routing_key) = delivery.delivery()?;
        let Incoming { channel, properties, body, .. } = delivery;
        Some(Self {
            channel,
            tag,
            is_redelivered,
            exchange,
            routing_key,
            properties: properties.into(),
            body: body.into(),
            arrived_at: Some(Timestamp::now()),
        })
    }

    pub(super) fn size(&self) -> usize {
        self.properties.len() + self.body.len()
    }

    pub(super) fn record(&self) -> Record {
        let mut record = Record::new(self.body.clone()).with_key(self.routing_key.clone());
        (record.headers, record.timestamp) = (amqp::read(&self.properties), self.arrived_at);
        record
    }

    pub(super) fn letter(&self, server: &Server, survey: &Survey, queue: &str, offset: i64) -> Letter {
        let (mut record, mut found) = (self.record(), FoundAt::new(queue, 0, offset));
        record.headers.push(amqp::property(amqp::EXCHANGE, self.exchange.clone()));
        found.cluster = Some(server.id.clone());
        let mut letter = server.dialects.read(record, found);
        survey.topology.iter().for_each(|topology| topology.complete(&mut letter));
        letter
    }
}
