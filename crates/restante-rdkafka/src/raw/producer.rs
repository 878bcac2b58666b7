//! A producer that hears of a broker's quota. rdkafka has no callback for that.

use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::client::Client;
use rdkafka::types::RDKafkaType;
use rdkafka::{ClientConfig, ClientContext, bindings as sys};

use crate::Result;

pub(crate) struct Producer(Client<Throttle>);

/// Until when a broker has said that it reads no more from this client.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<Option<Instant>>);

impl ClientContext for Throttle {}

impl Producer {
    pub(crate) fn new(config: &ClientConfig) -> Result<Self> {
        let native = config.create_native_config()?;
        // SAFETY: the configuration is alive, and the callback's opaque pointer is the context given below.
        unsafe {
            sys::rd_kafka_conf_set_events(native.ptr(), sys::RD_KAFKA_EVENT_DR | sys::RD_KAFKA_EVENT_ERROR);
            sys::rd_kafka_conf_set_throttle_cb(native.ptr(), Some(note_throttle));
        }
        Ok(Self(Client::new(config, native, RDKafkaType::RD_KAFKA_PRODUCER, Throttle::default())?))
    }

    pub(crate) fn client(&self) -> &Client<Throttle> {
        &self.0
    }

    /// As far as the polls of its main queue have heard.
    pub(crate) fn throttled_until(&self) -> Option<Instant> {
        *self.0.context().0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Offers nothing more of what it was given.
    pub(crate) fn purge(&self) {
        // SAFETY: the client is alive.
        unsafe {
            sys::rd_kafka_purge(
                self.0.native_ptr(),
                sys::RD_KAFKA_PURGE_F_QUEUE | sys::RD_KAFKA_PURGE_F_INFLIGHT,
            )
        };
    }
}

/// # Safety
/// `opaque` points at a [`Throttle`].
unsafe extern "C" fn note_throttle(
    _: *mut sys::rd_kafka_t,
    _: *const c_char,
    _: i32,
    millis: c_int,
    opaque: *mut c_void,
) {
    // SAFETY: by this function's contract. The client owns its context, and calls this only while it is polled.
    let throttle = unsafe { &*opaque.cast::<Throttle>() };
    if millis > 0 {
        let mut until = throttle.0.lock().unwrap_or_else(PoisonError::into_inner);
        *until = (*until).max(Some(Instant::now() + Duration::from_millis(millis.unsigned_abs().into())));
    }
}
