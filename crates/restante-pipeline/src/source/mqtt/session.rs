//! The source: one lane across all connections, and an acknowledgement for each message that the lane has finished.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use restante_core::source::{Entry, Feed, Lane, Source};
use restante_core::{BoxError, Failure, Incomplete, MqttOrigin, Origin, Record, Timestamp, Trouble};
use restante_formats::mqtt;
use rumqttc::{Packet, PubAck, Publish, QoS, SubAck, Subscribe, SubscribeFilter, SubscribeReasonCode};

use super::Client;
use super::connection::{Connection, KEEP_ALIVE};
use super::decoder::Incoming;
use super::unacknowledged::Unacknowledged;
use crate::source::lines::HEAD;
use crate::source::{drain, pause};

const TICK: Duration = Duration::from_millis(250);
const PING_PACE: Duration = Duration::from_secs(10);
/// MQTT does not tell where a queue ends, so a run that does not follow ends after this long without a message.
const QUIET: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// An entry's `detail` is its packet id, and these.
const REDELIVERED: u64 = 1 << 16;
const RETAINED: u64 = 1 << 17;

pub(crate) struct Session {
    reader: Reader,
    first: Connection,
}

struct Reader {
    client: Client,
    follows: bool,
    /// The position of the next message.
    next: u64,
    /// When the last one arrived. No two have the same time.
    received_at: Timestamp,
    /// Whether the session that the broker holds is known to have our filters.
    is_subscribed: bool,
    unacknowledged: Unacknowledged,
}

impl Session {
    /// Fails if the broker cannot be reached, or refuses the login.
    pub(crate) async fn open(client: Client, follows: bool) -> Result<Self> {
        let first = client.connect().await?;
        let reader = Reader {
            client,
            follows,
            next: 0,
            received_at: Timestamp::MIN,
            is_subscribed: false,
            unacknowledged: Unacknowledged::default(),
        };
        Ok(Self { reader, first })
    }
}

impl Source for Session {
    async fn run(self, feed: Feed) -> Result<(), BoxError> {
        let Self { mut reader, first: mut connection } = self;
        let broker = reader.client.broker.to_string();
        let name = format!("mqtt://{broker}");
        let alarm = feed.health().alarm(Trouble::Source, &name);
        let lane = feed.open(&name, -1, move |entry| {
            let mut origin = MqttOrigin::new(mqtt::topic(&entry.record)?);
            (origin.broker, origin.received_at) = (Some(broker.clone()), entry.record.timestamp);
            origin.packet_id = Some(entry.detail as u16).filter(|id| *id != 0);
            (origin.redelivered, origin.retained) =
                (entry.detail & REDELIVERED != 0, entry.detail & RETAINED != 0);
            Some(Origin::Mqtt(origin))
        });
        let (mut wait, mut has_worked) = (FIRST_PAUSE, false);
        loop {
            let began = Instant::now();
            let Err(mut error) = reader.converse(connection, &feed, &lane).await else { return Ok(()) };
            has_worked |= reader.is_subscribed;
            if !has_worked {
                drain(&feed, &lane, true).await;
                return Err(format!("cannot subscribe at {name}: {error:#}").into());
            }
            if began.elapsed() > LONGEST_PAUSE {
                wait = FIRST_PAUSE;
            } else if wait > FIRST_PAUSE {
                error = anyhow!("{error:#}; does another process use the client id {}?", reader.client.id);
            }
            connection = loop {
                alarm.raise(format_args!("{error:#}"));
                let again = async {
                    tokio::time::sleep(wait).await;
                    reader.client.connect().await
                };
                let connected = tokio::select! {
                    connected = again => connected,
                    () = feed.stopping() => {
                        drain(&feed, &lane, false).await;
                        return Ok(());
                    }
                };
                wait = (wait * 2).min(LONGEST_PAUSE);
                match connected {
                    Ok(connection) => break connection,
                    Err(refusal) => error = refusal,
                }
            };
            alarm.clear();
            if !connection.is_resumed {
                tracing::warn!("{name} has lost the session, and with it the messages that it held");
            }
        }
    }
}

impl Reader {
    /// Reads until the run ends, or fails with the connection.
    async fn converse(&mut self, mut connection: Connection, feed: &Feed, lane: &Lane) -> Result<()> {
        self.unacknowledged.reconnected(connection.is_resumed);
        self.is_subscribed &= connection.is_resumed;
        // Not on every connection, since each subscription brings the retained messages again.
        if !self.is_subscribed {
            let filters =
                self.client.filters.iter().map(|one| SubscribeFilter::new(one.clone(), QoS::AtLeastOnce));
            connection.send([Packet::Subscribe(Subscribe { pkid: 1, filters: filters.collect() })]).await?;
        }
        let [mut heard, mut pinged, mut busy] = [Instant::now(); 3];
        while !feed.is_stopping() {
            // Messages may have come with the answer to the login, so the buffer is looked at before any read.
            let (position, has_answered) = (self.next, self.take(&mut connection, lane)?);
            self.acknowledge(&mut connection, lane).await?;
            if self.next > position
                || !self.is_subscribed
                || !self.unacknowledged.is_empty()
                || !lane.is_idle()
            {
                busy = Instant::now();
            }
            // The answer to a ping after the quiet time tells a broker that has nothing from one that hangs.
            let has_asked = pinged > busy + QUIET;
            if !self.follows && has_asked && has_answered {
                break;
            }
            if pinged.elapsed() >= PING_PACE || (!self.follows && !has_asked && busy.elapsed() > QUIET) {
                connection.send([Packet::PingReq]).await?;
                pinged = Instant::now();
            }
            let has_room = lane.fill() < 1.0;
            tokio::select! {
                biased;
                read = connection.read(), if has_room => heard = read.map(|()| Instant::now())?,
                () = pause(feed, lane, TICK) => match has_room {
                    true => ensure!(heard.elapsed() < KEEP_ALIVE, "the broker has been silent for {KEEP_ALIVE:?}"),
                    false => heard = Instant::now(),
                },
            }
        }
        drain(feed, lane, false).await;
        // What is not acknowledged comes again in the next run.
        if self.acknowledge(&mut connection, lane).await.is_ok() {
            connection.close().await;
        }
        Ok(())
    }

    /// Pushes the messages that have been read. Returns whether the answer to a ping was among the packets.
    fn take(&mut self, connection: &mut Connection, lane: &Lane) -> Result<bool> {
        let (mut entries, mut has_answered) = (Vec::new(), false);
        while let Some(incoming) = connection.next()? {
            match incoming {
                Incoming::Message(message, length) => {
                    ensure!(message.qos != QoS::ExactlyOnce, "the session has a subscription at QoS 2");
                    if message.qos == QoS::AtMostOnce || self.unacknowledged.note(&message, self.next) {
                        entries.push(self.entry(&message, length));
                        self.next += 1;
                    }
                }
                Incoming::Other(Packet::SubAck(answer)) => self.subscribed(&answer)?,
                Incoming::Other(packet) => has_answered |= packet == Packet::PingResp,
            }
        }
        lane.push(entries, self.next);
        Ok(has_answered)
    }

    fn entry(&mut self, message: &Publish, length: usize) -> Entry {
        let limit = self.client.max_payload;
        let kept = if length > limit { HEAD.min(length) } else { length };
        // A copy, so that a record that waits does not keep the whole buffer alive.
        let payload = Bytes::copy_from_slice(&message.payload[..kept]);
        let topic = Bytes::from(message.topic.clone());
        let mut record = Record::new(payload).with_key(topic.clone()).with_header(mqtt::TOPIC_HEADER, topic);
        self.received_at = Timestamp::now().max(self.received_at + Duration::from_nanos(1));
        record.timestamp = Some(self.received_at);
        let mut entry = Entry::new(self.next, record);
        entry.detail = u64::from(message.pkid)
            | (u64::from(message.dup) * REDELIVERED)
            | (u64::from(message.retain) * RETAINED);
        if length <= limit {
            return entry;
        }
        let reason = format!("it is {length} bytes long, and the limit is {limit} bytes");
        entry.unreadable(Failure::of_type("TooLong", reason), Incomplete::Cut)
    }

    fn subscribed(&mut self, answer: &SubAck) -> Result<()> {
        let Client { broker, filters, id, .. } = &self.client;
        for (index, filter) in filters.iter().enumerate() {
            let granted = answer.return_codes.get(index);
            let granted = granted.filter(|code| **code == SubscribeReasonCode::Success(QoS::AtLeastOnce));
            granted.with_context(|| format!("the broker does not grant {filter} at QoS 1"))?;
        }
        tracing::info!("subscribed to {} at {broker}, as {id}", filters.join(" and "));
        self.is_subscribed = true;
        Ok(())
    }

    async fn acknowledge(&mut self, connection: &mut Connection, lane: &Lane) -> Result<()> {
        let due = self.unacknowledged.take_before(lane.finished().unwrap_or_default());
        if due.is_empty() {
            Ok(())
        } else {
            connection.send(due.into_iter().map(|id| Packet::PubAck(PubAck::new(id)))).await
        }
    }
}
