//! Records in and out with header names as bytes, since rdkafka panics on a name that is not UTF-8.

use std::ffi::CStr;
use std::ptr;

use rdkafka::ClientContext;
use rdkafka::bindings::{self as sys, rd_kafka_vtype_t as Arg};
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
use restante_core::{Bytes, Header, Record, Timestamp};

use super::{c_string, slice, text};
use crate::{Error, ErrorKind, Result};

/// A message that librdkafka owns.
pub(crate) struct RawMessage<'a>(pub(super) &'a sys::rd_kafka_message_t);

impl RawMessage<'_> {
    pub(crate) fn topic(&self) -> String {
        if self.0.rkt.is_null() {
            return String::new();
        }
        // SAFETY: a message holds a reference to its topic.
        unsafe { text(sys::rd_kafka_topic_name(self.0.rkt)) }
    }

    pub(crate) fn partition(&self) -> i32 {
        self.0.partition
    }

    pub(crate) fn offset(&self) -> i64 {
        self.0.offset
    }

    /// The number that was given to [`produce`].
    pub(crate) fn tag(&self) -> usize {
        self.0._private.addr()
    }

    pub(crate) fn code(&self) -> RDKafkaErrorCode {
        self.0.err.into()
    }

    pub(crate) fn error(&self) -> Option<Error> {
        let code = self.code();
        (code != RDKafkaErrorCode::NoError).then(|| Error::coded(code, code.to_string()))
    }

    /// Whether a send that failed can have been written all the same.
    ///
    /// librdkafka's status is not enough: it takes NOT_LEADER_OR_FOLLOWER for a refusal, but a broker also says so
    /// when it loses the partition after the append. So every error that may pass leaves doubt.
    pub(crate) fn may_be_written(&self) -> bool {
        // SAFETY: the message is alive.
        let status = unsafe { sys::rd_kafka_message_status(self.0) };
        status != sys::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED
            || self.error().is_some_and(|error| error.kind == ErrorKind::Other)
    }

    /// A copy of the record. Its parts share one allocation.
    pub(crate) fn record(&self) -> Record {
        // SAFETY: the message is alive, and its key and payload have the lengths that it states.
        let (key, value, millis) = unsafe {
            (
                slice(self.0.key.cast::<u8>(), self.0.key_len),
                slice(self.0.payload.cast::<u8>(), self.0.len),
                sys::rd_kafka_message_timestamp(self.0, ptr::null_mut()),
            )
        };
        let headers = self.headers();
        let parts =
            || [key, value].into_iter().chain(headers.iter().flat_map(|&(name, value)| [Some(name), value]));
        let mut buffer = Vec::with_capacity(parts().flatten().map(<[u8]>::len).sum());
        parts().flatten().for_each(|part| buffer.extend_from_slice(part));
        let mut rest = Bytes::from(buffer);
        let mut take = |part: &[u8]| rest.split_to(part.len());

        let mut record = Record::default();
        record.key = key.map(&mut take);
        record.value = value.map(&mut take);
        record.headers =
            headers.iter().map(|(name, value)| Header::nullable(take(name), value.map(&mut take))).collect();
        record.timestamp = Timestamp::from_millisecond(millis).ok().filter(|_| millis >= 0);
        record
    }

    fn headers(&self) -> Vec<(&[u8], Option<&[u8]>)> {
        const OK: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
        let mut list = ptr::null_mut();
        // SAFETY: the message is alive and owns its headers. A name is a C string; a value is null or has the
        // stated size.
        unsafe {
            if sys::rd_kafka_message_headers(self.0, &raw mut list) != OK {
                return Vec::new();
            }
            (0..sys::rd_kafka_header_cnt(list))
                .filter_map(|index| {
                    let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
                    let found = sys::rd_kafka_header_get_all(
                        list,
                        index,
                        &raw mut name,
                        &raw mut value,
                        &raw mut size,
                    );
                    (found == OK).then(|| (CStr::from_ptr(name).to_bytes(), slice(value.cast::<u8>(), size)))
                })
                .collect()
        }
    }
}

/// Queues a copy of `record`; `tag` comes back with its delivery report.
pub(crate) fn produce(
    client: &Client<impl ClientContext>,
    topic: &str,
    partition: Option<i32>,
    record: &Record,
    tag: usize,
) -> Result<(), RDKafkaErrorCode> {
    let topic = c_string(topic).map_err(|_| RDKafkaErrorCode::UnknownTopic)?;
    let span = |bytes: Option<&[u8]>| bytes.map_or((ptr::null(), 0), |bytes| (bytes.as_ptr(), bytes.len()));
    let ((key, key_len), (value, value_len)) = (span(record.key.as_deref()), span(record.value.as_deref()));
    // SAFETY: every pointer is valid for its length during the calls, and librdkafka copies what it keeps. Each
    // variadic argument has the type that its tag calls for. The headers pass to librdkafka only on success.
    unsafe {
        let headers = sys::rd_kafka_headers_new(record.headers.len());
        for header in &record.headers {
            let (name, (value, size)) = (&header.name, span(header.value.as_deref()));
            let name_size = name.len().cast_signed();
            sys::rd_kafka_header_add(
                headers,
                name.as_ptr().cast(),
                name_size,
                value.cast(),
                size.cast_signed(),
            );
        }
        #[rustfmt::skip]
        let code = sys::rd_kafka_producev(
            client.native_ptr(),
            Arg::RD_KAFKA_VTYPE_TOPIC, topic.as_ptr(),
            Arg::RD_KAFKA_VTYPE_PARTITION, partition.unwrap_or(-1),
            Arg::RD_KAFKA_VTYPE_MSGFLAGS, sys::RD_KAFKA_MSG_F_COPY,
            Arg::RD_KAFKA_VTYPE_KEY, key, key_len,
            Arg::RD_KAFKA_VTYPE_VALUE, value, value_len,
            Arg::RD_KAFKA_VTYPE_OPAQUE, ptr::without_provenance::<u8>(tag),
            Arg::RD_KAFKA_VTYPE_TIMESTAMP, record.timestamp.map_or(0_i64, Timestamp::as_millisecond),
            Arg::RD_KAFKA_VTYPE_HEADERS, headers,
            Arg::RD_KAFKA_VTYPE_END,
        );
        if code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
            return Ok(());
        }
        sys::rd_kafka_headers_destroy(headers);
        Err(code.into())
    }
}
