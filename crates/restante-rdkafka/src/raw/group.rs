//! What a group's member needs from its events. rdkafka would answer a rebalance itself, inside its poll.

use std::ffi::CStr;

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode;

use super::event::Event;
use super::message::RawMessage;
use super::{slice, text};
use crate::Partition;

pub(crate) enum GroupEvent {
    Assign(Vec<Partition>),
    Revoke(Vec<Partition>),
    CommitFailed(RDKafkaErrorCode),
}

impl Event<'_> {
    pub(crate) fn group_event(&self) -> Option<GroupEvent> {
        // SAFETY: the event is alive and owns its list, which is copied.
        unsafe {
            let code = RDKafkaErrorCode::from(sys::rd_kafka_event_error(self.ptr()));
            let elements = || {
                let list = sys::rd_kafka_event_topic_partition_list(self.ptr()).as_ref();
                list.and_then(|list| slice(list.elems, list.cnt.try_into().ok()?)).unwrap_or_default()
            };
            let partitions = || elements().iter().map(|each| (text(each.topic), each.partition)).collect();
            match (sys::rd_kafka_event_type(self.ptr()), code) {
                (sys::RD_KAFKA_EVENT_REBALANCE, RDKafkaErrorCode::AssignPartitions) => {
                    Some(GroupEvent::Assign(partitions()))
                }
                (sys::RD_KAFKA_EVENT_REBALANCE, _) => Some(GroupEvent::Revoke(partitions())),
                (sys::RD_KAFKA_EVENT_OFFSET_COMMIT, _) => std::iter::once(code)
                    .chain(elements().iter().map(|each| each.err.into()))
                    .find(|code| !matches!(code, RDKafkaErrorCode::NoError | RDKafkaErrorCode::NoOffset))
                    .map(GroupEvent::CommitFailed),
                _ => None,
            }
        }
    }
}

impl RawMessage<'_> {
    /// Compares without a copy of the topic's name.
    pub(crate) fn is_from(&self, (topic, partition): &Partition) -> bool {
        self.0.partition == *partition
            && !self.0.rkt.is_null()
            // SAFETY: a message holds a reference to its topic, whose name is a C string.
            && unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(self.0.rkt)) }.to_bytes() == topic.as_bytes()
    }

    pub(crate) fn has_log_append_time(&self) -> bool {
        let mut kind = sys::rd_kafka_timestamp_type_t::RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        // SAFETY: the message is alive.
        unsafe { sys::rd_kafka_message_timestamp(self.0, &raw mut kind) };
        kind == sys::rd_kafka_timestamp_type_t::RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME
    }
}
