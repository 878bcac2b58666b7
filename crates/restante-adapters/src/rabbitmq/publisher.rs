//! Publishing with confirms, so that each message is known to be in its queue, or to be refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use restante_core::{Header, Record, replay};
use restante_formats::amqp;

use super::Address;
use super::connection::Connection;
use super::frame::Argument::{Short, U8, U16};
use super::frame::{self, Incoming};
use crate::Result;
use crate::target::{Delivery, Waiting};

const WINDOW_BYTES: usize = 4 << 20;
/// More only lengthen the broker's own queues, which slows it.
const MOST_UNCONFIRMED: usize = 750;
/// The broker can begin on these while the rest is encoded.
const FLUSH_EVERY: usize = 125;
const MANDATORY: u8 = 1;
pub(super) const FULL: &str = "refused it; it may be full";
pub(super) const MISSING: &str = "does not exist";

/// A record with its way to one queue.
pub(super) struct Addressed<'a> {
    pub(super) record: &'a Record,
    pub(super) queue: &'a str,
    pub(super) exchange: &'a str,
    pub(super) routing_key: &'a [u8],
}

struct Publisher {
    connection: Connection,
    user: String,
    /// With the number of messages that it has had.
    channel: Option<(u16, u64)>,
    /// The broker closes the channel over a body that is too large, and tells nothing of the messages beside it.
    alone_above: Arc<AtomicUsize>,
}

impl Publisher {
    fn open(address: &Address, alone_above: Arc<AtomicUsize>) -> Result<Self> {
        let connection = Connection::open(address, false)?;
        Ok(Self { connection, user: address.user.clone(), channel: None, alone_above })
    }

    /// One for each, with no offset yet. After an `Unknown`, this publisher must not be used again.
    fn publish(&mut self, batch: &[Addressed<'_>], go_on: &mut dyn FnMut(Waiting) -> bool) -> Vec<Delivery> {
        let size = |one: &Addressed<'_>| one.record.value.as_ref().map_or(0, |value| value.len());
        let mut all = Vec::with_capacity(batch.len());
        while all.len() < batch.len() && !all.iter().any(|one| matches!(one, Delivery::Unknown(_))) {
            let (rest, mut bytes) = (&batch[all.len()..], 0);
            let fitting = rest.iter().take_while(|one| {
                bytes += one.record.size();
                bytes <= WINDOW_BYTES && size(one) <= self.alone_above.load(Ordering::Relaxed)
            });
            let window = &rest[..fitting.count().max(1)];
            let mut deliveries = vec![Delivery::Unsent; window.len()];
            if let Err(error) = self.publish_window(window, &mut deliveries, go_on) {
                deliveries
                    .iter_mut()
                    .filter(|one| **one == Delivery::Unsent)
                    .for_each(|one| *one = Delivery::Unknown(error.to_string()));
            }
            all.extend(deliveries);
        }
        all.resize(batch.len(), Delivery::Unsent);
        all
    }

    /// Those that stay `Unsent` after an error may have arrived.
    fn publish_window(
        &mut self,
        window: &[Addressed<'_>],
        deliveries: &mut [Delivery],
        go_on: &mut dyn FnMut(Waiting) -> bool,
    ) -> Result<()> {
        let (channel, before) = match self.channel {
            Some(open) => open,
            None => self.connection.open_channel().and_then(|channel| {
                self.connection.require(channel, frame::CONFIRM, &[U8(0)]).map(|_| (channel, 0))
            })?,
        };
        let (mut sent, mut unput) = (Vec::with_capacity(window.len()), window.iter().enumerate());
        let (mut is_answered, mut first_open, mut returned, mut heard) = (Vec::new(), 0, 0, Instant::now());
        loop {
            while sent.len() - first_open < MOST_UNCONFIRMED
                && let Some((index, one)) = unput.next()
            {
                match self.put(channel, one) {
                    Ok(()) => sent.push(index),
                    Err(reason) => deliveries[index] = Delivery::Refused(reason),
                }
                if (index + 1) % FLUSH_EVERY == 0 {
                    self.connection.flush()?;
                }
            }
            self.channel = Some((channel, before + sent.len() as u64));
            is_answered.resize(sent.len(), false);
            if first_open == sent.len() {
                break;
            }
            let Some(answer) = self.connection.receive()? else {
                if go_on(Waiting { silent_for: heard.elapsed(), throttled_for: Duration::ZERO }) {
                    continue;
                }
                return Err(self
                    .connection
                    .socket
                    .lost("it confirms nothing, as under a memory or disk alarm"));
            };
            heard = Instant::now();
            match answer.name {
                frame::ACK | frame::NACK => {
                    let mut cursor = answer.cursor();
                    let end = usize::try_from(cursor.u64().unwrap_or_default().saturating_sub(before))
                        .unwrap_or(usize::MAX)
                        .min(sent.len());
                    let start = if cursor.u8().is_some_and(|flags| flags & 1 == 1) {
                        first_open
                    } else {
                        end.saturating_sub(1)
                    };
                    for at in start..end {
                        let index = sent[at];
                        if !std::mem::replace(&mut is_answered[at], true)
                            && deliveries[index] == Delivery::Unsent
                        {
                            deliveries[index] = match answer.name {
                                frame::ACK => Delivery::Written { partition: 0, offset: 0 },
                                _ => Delivery::Refused(format!("{} {FULL}", window[index].queue)),
                            };
                        }
                    }
                    first_open += is_answered[first_open..].iter().take_while(|is| **is).count();
                }
                // It comes before its message's confirm, and has no number.
                frame::RETURN => {
                    let at = (returned.max(first_open)..sent.len())
                        .find(|at| !is_answered[*at] && is_return_of(&answer, window[sent[*at]].record));
                    let at = at.ok_or_else(|| {
                        self.connection.socket.lost("it has returned a message that was not sent")
                    })?;
                    (deliveries[sent[at]], returned) = (
                        Delivery::Refused(format!("the queue {} {MISSING}", window[sent[at]].queue)),
                        at + 1,
                    );
                }
                frame::CHANNEL_CLOSE => {
                    self.connection.forget(channel);
                    self.channel = None;
                    let (code, text) = answer.reply();
                    // Its text ends with the limit.
                    if code == 406 {
                        let limit = text.rsplit(' ').next().and_then(|limit| limit.parse().ok());
                        self.alone_above.fetch_min(limit.unwrap_or(0), Ordering::Relaxed);
                    }
                    let is_denied = code == 403
                        && !is_answered.contains(&true)
                        && window.iter().all(|one| one.exchange == window[0].exchange);
                    if sent.len() + unput.len() > 1 && !is_denied {
                        return Err(self.connection.socket.lost(text));
                    }
                    for index in sent.into_iter().chain(unput.map(|(index, _)| index)) {
                        deliveries[index] = Delivery::Refused(format!("RabbitMQ refuses it: {text}"));
                    }
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn put(
        &mut self,
        channel: u16,
        &Addressed { record, queue, exchange, routing_key }: &Addressed<'_>,
    ) -> Result<(), String> {
        // A message that the broker forgot in a restart would count as recovered.
        let mut added = vec![amqp::property(amqp::DELIVERY_MODE, "2")];
        if exchange.is_empty() && routing_key != queue.as_bytes() {
            added.push(
                Header::new("BCC", serde_json::json!([queue]).to_string())
                    .typed(restante_core::HeaderType::Array),
            );
        }
        // The broker refuses another user's id.
        let is_sent = |header: &&Header| {
            !amqp::is_brokers(header)
                && (!amqp::is_property(header, amqp::USER_ID)
                    || header.value.as_deref() == Some(self.user.as_bytes()))
        };
        let body = record.value.as_deref().unwrap_or_default();
        let mut header = [&[0, 60, 0, 0][..], &(body.len() as u64).to_be_bytes()].concat();
        amqp::write(record.headers.iter().filter(is_sent).chain(&added), &mut header)?;
        let (out, largest) = (&mut self.connection.socket.out, self.connection.largest_payload);
        if header.len() > largest {
            return Err(format!("its headers are larger than the {largest} bytes that RabbitMQ takes"));
        }
        let publish = [U16(0), Short(exchange.as_bytes()), Short(routing_key), U8(MANDATORY)];
        frame::put_method(out, channel, frame::PUBLISH, &publish)
            .ok_or("its key has over the 255 bytes of a routing key")?;
        for (kind, payload) in [(frame::HEADER, &header[..])]
            .into_iter()
            .chain(body.chunks(largest).map(|chunk| (frame::BODY, chunk)))
        {
            frame::put(out, kind, channel, |out| frame::put_bytes(out, &[payload]));
        }
        Ok(())
    }
}

fn is_return_of(returned: &Incoming, record: &Record) -> bool {
    let id = || {
        amqp::read(&returned.properties).into_iter().rfind(|header| header.name == replay::ID_HEADER)?.value
    };
    record.value.as_deref().unwrap_or_default() == returned.body
        && id().as_deref() == record.header(replay::ID_HEADER)
}

/// A publisher that is opened anew when it has ended, and keeps what it has learnt of the broker's limit.
pub(super) struct Lasting {
    address: Address,
    open: Option<Publisher>,
    alone_above: Arc<AtomicUsize>,
}

impl Lasting {
    pub(super) fn new(address: &Address) -> Self {
        Self { address: address.clone(), open: None, alone_above: Arc::new((1 << 20).into()) }
    }

    /// It has a connection of its own. What either learns of the limit, both know.
    pub(super) fn another(&self) -> Self {
        Self { address: self.address.clone(), open: None, alone_above: Arc::clone(&self.alone_above) }
    }

    /// Whether the queue is there. Asking also finds a connection that has ended while it was idle.
    pub(super) fn has(&mut self, queue: &[u8]) -> Result<bool> {
        if let Some(Ok(counts)) = self.open.as_mut().map(|open| open.connection.counts(queue)) {
            return Ok(counts.is_some());
        }
        self.open = None;
        Ok(self.connection()?.counts(queue)?.is_some())
    }

    pub(super) fn connection(&mut self) -> Result<&mut Connection> {
        Ok(&mut self.publisher()?.connection)
    }

    fn publisher(&mut self) -> Result<&mut Publisher> {
        let open = self
            .open
            .take()
            .map_or_else(|| Publisher::open(&self.address, Arc::clone(&self.alone_above)), Ok)?;
        Ok(self.open.insert(open))
    }

    /// After an error, nothing has left.
    pub(super) fn publish(
        &mut self,
        batch: &[Addressed<'_>],
        go_on: &mut dyn FnMut(Waiting) -> bool,
    ) -> Result<Vec<Delivery>> {
        let deliveries = self.publisher()?.publish(batch, go_on);
        self.open.take_if(|_| deliveries.iter().any(|one| matches!(one, Delivery::Unknown(_))));
        Ok(deliveries)
    }
}
