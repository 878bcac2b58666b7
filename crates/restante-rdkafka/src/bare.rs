use std::time::Duration;

use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::member::DEFAULTS;
use crate::{Result, Settings};

/// The least that a correct rdkafka consumer does, as the limit for benchmarks: it shows `visit` each value and stores
/// the offset, until `visit` returns false. It fetches as a [`Member`](crate::Member) does.
pub fn bare_loop(
    settings: &Settings,
    group: &str,
    topic: &str,
    mut visit: impl FnMut(&[u8]) -> bool,
) -> Result<()> {
    let forced = [("group.id", group), ("enable.auto.offset.store", "false")];
    let consumer: BaseConsumer = settings.client(DEFAULTS, &forced).create()?;
    consumer.subscribe(&[topic])?;
    loop {
        let Some(message) = consumer.poll(Duration::from_millis(100)).transpose()? else { continue };
        let more = visit(message.payload().unwrap_or_default());
        consumer.store_offset_from_message(&message)?;
        if !more {
            return Ok(());
        }
    }
}
