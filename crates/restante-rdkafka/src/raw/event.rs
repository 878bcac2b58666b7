//! A client's events. rdkafka's own poll drops the text of errors and the topic of a partition's end.

use std::marker::PhantomData;
use std::ptr;
use std::time::Duration;

use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientContext, bindings as sys};

use super::message::RawMessage;
use super::{Owned, text};
use crate::Partition;

/// A queue of events, which borrows the client that fills it.
pub(crate) struct Queue<'c>(Owned<sys::rd_kafka_queue_t>, PhantomData<&'c ()>);

type QueueOf = unsafe extern "C" fn(*mut sys::rd_kafka_t) -> *mut sys::rd_kafka_queue_t;

impl<'c> Queue<'c> {
    /// A producer's reports, or the errors of a consumer that has no group.
    pub(crate) fn main(client: &'c Client<impl ClientContext>) -> Option<Self> {
        Self::of(client, sys::rd_kafka_queue_get_main)
    }

    /// The records and errors of a consumer that has a group.
    pub(crate) fn consumer(client: &'c Client<impl ClientContext>) -> Option<Self> {
        Self::of(client, sys::rd_kafka_queue_get_consumer)
    }

    /// A new queue, for the answer to one request.
    pub(super) fn private(client: &'c Client<impl ClientContext>) -> Option<Self> {
        Self::of(client, sys::rd_kafka_queue_new)
    }

    fn of(client: &'c Client<impl ClientContext>, get: QueueOf) -> Option<Self> {
        // SAFETY: the client is alive, and each of the three getters returns a reference of our own.
        unsafe { Owned::new(get(client.native_ptr()), sys::rd_kafka_queue_destroy) }
            .map(|ptr| Self(ptr, PhantomData))
    }

    pub(super) fn ptr(&self) -> *mut sys::rd_kafka_queue_t {
        self.0.ptr()
    }

    pub(crate) fn poll(&self, timeout: Duration) -> Option<Event<'c>> {
        let millis = timeout.as_millis().try_into().unwrap_or(i32::MAX);
        // SAFETY: the queue is alive, and the event that it returns is ours to destroy.
        unsafe { Owned::new(sys::rd_kafka_queue_poll(self.ptr(), millis), sys::rd_kafka_event_destroy) }
            .map(|ptr| Event(ptr, PhantomData))
    }
}

pub(crate) struct Event<'c>(Owned<sys::rd_kafka_event_t>, PhantomData<&'c ()>);

/// What an error event says.
pub(crate) struct Fault {
    pub(crate) code: RDKafkaErrorCode,
    pub(crate) text: String,
    pub(crate) at: Option<(Partition, i64)>,
}

impl Event<'_> {
    pub(super) fn ptr(&self) -> *mut sys::rd_kafka_event_t {
        self.0.ptr()
    }

    /// The fetched record, or the records of a delivery report; none for any other event.
    pub(crate) fn messages(&mut self) -> impl Iterator<Item = RawMessage<'_>> {
        std::iter::from_fn(|| {
            // SAFETY: the event is alive, and owns its messages until it is destroyed.
            unsafe { sys::rd_kafka_event_message_next(self.ptr()).as_ref() }.map(RawMessage)
        })
    }

    /// The error that this event reports. A log line is passed on to `tracing` here.
    pub(crate) fn fault(&self) -> Option<Fault> {
        // SAFETY: the event is alive. Its strings are copied, and the partition that it returns is ours.
        unsafe {
            match sys::rd_kafka_event_type(self.ptr()) {
                sys::RD_KAFKA_EVENT_ERROR => {
                    let at = sys::rd_kafka_event_topic_partition(self.ptr());
                    let at = Owned::new(at, sys::rd_kafka_topic_partition_destroy);
                    Some(Fault {
                        code: sys::rd_kafka_event_error(self.ptr()).into(),
                        text: text(sys::rd_kafka_event_error_string(self.ptr())),
                        at: at
                            .map(|at| ((text((*at.ptr()).topic), (*at.ptr()).partition), (*at.ptr()).offset)),
                    })
                }
                sys::RD_KAFKA_EVENT_LOG => {
                    let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
                    sys::rd_kafka_event_log(self.ptr(), &raw mut facility, &raw mut line, &raw mut level);
                    // One file of properties serves producers and consumers, and each would complain of the other's.
                    if text(facility) != "CONFWARN" {
                        tracing::info!("librdkafka: {}", text(line));
                    }
                    None
                }
                _ => None,
            }
        }
    }
}
