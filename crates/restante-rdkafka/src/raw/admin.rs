//! The admin requests that rdkafka does not wrap, or only on a client of their own.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::bindings::{self as sys, rd_kafka_ResourceType_t as Resource, rd_kafka_admin_op_t as Op};
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use super::event::{Event, Queue};
use super::{Owned, c_string, slice, text};
use crate::{Error, ErrorKind, Members, Offsets, Result};

const PATIENCE: Duration = Duration::from_secs(6);
/// librdkafka 2.16 aborts the process if a request times out just before its group's coordinator is found. So such
/// a request gets this long, and its client is dropped when our own patience ends.
const NEVER: Duration = Duration::from_hours(1);

/// Sends one request through `call`, which gets the options and the queue for the answer.
fn request<'c>(
    client: &'c Client<impl ClientContext>,
    op: Op,
    timeout: Duration,
    call: impl FnOnce(*mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Result<Event<'c>> {
    let silence = || Error::new(ErrorKind::Other, "Kafka gave no answer in time");
    let queue = Queue::private(client).ok_or_else(silence)?;
    // SAFETY: the client is alive, the options are ours, the buffer has the stated size, and the event's
    // text is copied.
    unsafe {
        let options = sys::rd_kafka_AdminOptions_new(client.native_ptr(), op);
        let options = Owned::new(options, sys::rd_kafka_AdminOptions_destroy).ok_or_else(silence)?;
        let mut reason = [0; 128];
        sys::rd_kafka_AdminOptions_set_request_timeout(
            options.ptr(),
            timeout.as_millis().try_into().unwrap_or(i32::MAX),
            reason.as_mut_ptr(),
            reason.len(),
        );
        call(options.ptr(), queue.ptr());
        let event = queue.poll(PATIENCE + Duration::from_secs(1)).ok_or_else(silence)?;
        match sys::rd_kafka_event_error(event.ptr()) {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(event),
            code => Err(Error::coded(code, text(sys::rd_kafka_event_error_string(event.ptr())))),
        }
    }
}

/// # Safety
/// `error` is null or alive.
unsafe fn check(error: *const sys::rd_kafka_error_t) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: by this function's contract.
    Err(unsafe { Error::coded(sys::rd_kafka_error_code(error), text(sys::rd_kafka_error_string(error))) })
}

/// The id of each of these topics that has one.
pub(crate) fn topic_ids(
    client: &Client<impl ClientContext>,
    topics: &[&str],
) -> Result<BTreeMap<String, String>> {
    let names = topics.iter().map(|topic| c_string(topic)).collect::<Result<Vec<_>>>()?;
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the names outlive the collection, which copies them. All that is read belongs to the event.
    unsafe {
        let collection = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let Some(collection) = Owned::new(collection, sys::rd_kafka_TopicCollection_destroy) else {
            return Ok(BTreeMap::new());
        };
        let event = request(client, Op::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, PATIENCE, |options, queue| {
            sys::rd_kafka_DescribeTopics(client.native_ptr(), collection.ptr(), options, queue);
        })?;
        let mut count = 0;
        let result = sys::rd_kafka_event_DescribeTopics_result(event.ptr());
        let described = sys::rd_kafka_DescribeTopics_result_topics(result, &raw mut count);
        let ids = slice(described, count).unwrap_or_default().iter().filter_map(|&topic| {
            let id = sys::rd_kafka_TopicDescription_topic_id(topic).as_ref()?;
            let (high, low) =
                (sys::rd_kafka_Uuid_most_significant_bits(id), sys::rd_kafka_Uuid_least_significant_bits(id));
            let name = text(sys::rd_kafka_TopicDescription_name(topic));
            ((high, low) != (0, 0)).then(|| (name, format!("{high:016x}{low:016x}")))
        });
        Ok(ids.collect())
    }
}

/// rdkafka's own way takes a new client, whose start and end cost a replay 0.2 s for each topic.
pub(crate) fn topic_config(
    client: &Client<impl ClientContext>,
    topic: &str,
) -> Result<BTreeMap<String, String>> {
    let (name, mut config) = (c_string(topic)?, BTreeMap::new());
    // SAFETY: the resource copies the name, and the request the resource. All that is read belongs to the event.
    unsafe {
        let asked = sys::rd_kafka_ConfigResource_new(Resource::RD_KAFKA_RESOURCE_TOPIC, name.as_ptr());
        let Some(asked) = Owned::new(asked, sys::rd_kafka_ConfigResource_destroy) else { return Ok(config) };
        let event = request(client, Op::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, PATIENCE, |options, queue| {
            sys::rd_kafka_DescribeConfigs(client.native_ptr(), &mut asked.ptr(), 1, options, queue);
        })?;
        let mut count = 0;
        let result = sys::rd_kafka_event_DescribeConfigs_result(event.ptr());
        let resources = sys::rd_kafka_DescribeConfigs_result_resources(result, &raw mut count);
        for &resource in slice(resources, count).unwrap_or_default() {
            let code = RDKafkaErrorCode::from(sys::rd_kafka_ConfigResource_error(resource));
            if code != RDKafkaErrorCode::NoError {
                return Err(Error::coded(code, format!("{topic}: {code}")));
            }
            let entries = sys::rd_kafka_ConfigResource_configs(resource, &raw mut count);
            config.extend(slice(entries, count).unwrap_or_default().iter().filter_map(|&entry| {
                let value = sys::rd_kafka_ConfigEntry_value(entry);
                (!value.is_null()).then(|| (text(sys::rd_kafka_ConfigEntry_name(entry)), text(value)))
            }));
        }
    }
    Ok(config)
}

/// What `group` has committed on these partitions. After an error, drop the client.
pub(crate) fn group_offsets(
    client: &Client<impl ClientContext>,
    group: &str,
    partitions: Option<&TopicPartitionList>,
) -> Result<Offsets> {
    let group = c_string(group)?;
    let mut offsets = Offsets::new();
    // SAFETY: the request copies the name and the list, and takes none for all. All that is read belongs to the event.
    unsafe {
        let asked = sys::rd_kafka_ListConsumerGroupOffsets_new(
            group.as_ptr(),
            partitions.map_or(std::ptr::null(), |list| list.ptr().cast_const()),
        );
        let Some(asked) = Owned::new(asked, sys::rd_kafka_ListConsumerGroupOffsets_destroy) else {
            return Ok(offsets);
        };
        let event =
            request(client, Op::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS, NEVER, |options, queue| {
                sys::rd_kafka_ListConsumerGroupOffsets(
                    client.native_ptr(),
                    &mut asked.ptr(),
                    1,
                    options,
                    queue,
                );
            })?;
        let mut count = 0;
        let result = sys::rd_kafka_event_ListConsumerGroupOffsets_result(event.ptr());
        let groups = sys::rd_kafka_ListConsumerGroupOffsets_result_groups(result, &raw mut count);
        for &group in slice(groups, count).unwrap_or_default() {
            check(sys::rd_kafka_group_result_error(group))?;
            let Some(list) = sys::rd_kafka_group_result_partitions(group).as_ref() else { continue };
            let committed = slice(list.elems, list.cnt.try_into().unwrap_or_default()).unwrap_or_default();
            // A partition that could not be answered for must not pass for one with no commit.
            let codes = committed.iter().map(|element| RDKafkaErrorCode::from(element.err));
            if let Some(code) = codes.into_iter().find(|code| {
                ![RDKafkaErrorCode::NoError, RDKafkaErrorCode::UnknownTopicOrPartition].contains(code)
            }) {
                return Err(Error::coded(code, code.to_string()));
            }
            let committed = committed.iter().filter(|element| element.offset >= 0);
            offsets
                .extend(committed.map(|element| ((text(element.topic), element.partition), element.offset)));
        }
    }
    Ok(offsets)
}

/// Fails unless every broker lists its own.
pub(crate) fn consumer_groups(client: &Client<impl ClientContext>) -> Result<Vec<String>> {
    // SAFETY: the client is alive, and all that is read belongs to the event.
    unsafe {
        let event = request(client, Op::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPS, PATIENCE, |options, queue| {
            sys::rd_kafka_ListConsumerGroups(client.native_ptr(), options, queue);
        })?;
        let mut count = 0;
        let result = sys::rd_kafka_event_ListConsumerGroups_result(event.ptr());
        let errors = sys::rd_kafka_ListConsumerGroups_result_errors(result, &raw mut count);
        slice(errors, count).unwrap_or_default().iter().try_for_each(|&error| check(error))?;
        let groups = sys::rd_kafka_ListConsumerGroups_result_valid(result, &raw mut count);
        let name = |&group| text(sys::rd_kafka_ConsumerGroupListing_group_id(group));
        Ok(slice(groups, count).unwrap_or_default().iter().map(name).collect())
    }
}

/// Nothing if the coordinator knows no consumer group of this name. After an error, drop the client.
pub(crate) fn group_members(client: &Client<impl ClientContext>, group: &str) -> Result<Option<Members>> {
    use sys::rd_kafka_consumer_group_state_t::RD_KAFKA_CONSUMER_GROUP_STATE_DEAD as DEAD;
    let group = c_string(group)?;
    // SAFETY: the request copies the name. All that is read belongs to the event.
    unsafe {
        let event =
            request(client, Op::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS, NEVER, |options, queue| {
                sys::rd_kafka_DescribeConsumerGroups(
                    client.native_ptr(),
                    &mut group.as_ptr(),
                    1,
                    options,
                    queue,
                );
            })?;
        let mut count = 0;
        let result = sys::rd_kafka_event_DescribeConsumerGroups_result(event.ptr());
        let groups = sys::rd_kafka_DescribeConsumerGroups_result_groups(result, &raw mut count);
        let Some(&group) = slice(groups, count).unwrap_or_default().first() else { return Ok(None) };
        let error = sys::rd_kafka_ConsumerGroupDescription_error(group);
        // The second is what librdkafka says of a group of another protocol.
        let unknown = [RDKafkaErrorCode::GroupIdNotFound, RDKafkaErrorCode::InvalidArgument];
        if !error.is_null() && unknown.contains(&sys::rd_kafka_error_code(error).into()) {
            return Ok(None);
        }
        check(error)?;
        Ok(match sys::rd_kafka_ConsumerGroupDescription_member_count(group) {
            1.. => Some(Members::Some),
            _ if sys::rd_kafka_ConsumerGroupDescription_state(group) == DEAD => None,
            _ if sys::rd_kafka_ConsumerGroupDescription_is_simple_consumer_group(group) != 0 => {
                Some(Members::NeverAny)
            }
            _ => Some(Members::None),
        })
    }
}
