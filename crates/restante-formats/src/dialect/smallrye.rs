//! SmallRye Reactive Messaging, as in Quarkus. It puts each new set of headers first.

use restante_core::Link;

use super::headers::from_millis;
use super::{Found, Reading, name};

const DEAD: &str = "dead-letter-";
const RETRY: &str = "delayed-retry-";

pub(super) fn read(found: &Found<'_>) -> Option<Reading> {
    let headers = found.headers;
    let first = |prefix: &str| {
        found.record.headers.iter().position(|header| header.name.starts_with(prefix.as_bytes()))
    };
    let (at, prefix) = [DEAD, RETRY].into_iter().filter_map(|prefix| Some((first(prefix)?, prefix))).min()?;
    let dialect = if prefix == DEAD { name::SMALLRYE } else { name::SMALLRYE_RETRY };
    // The order cannot tell whether a writer that appends came before or after. A stale set is the rarer
    // case at the very front, where only SmallRye writes.
    let mut reading = Reading::new(dialect, if at == 0 { usize::MAX } else { 0 });

    let newest = headers.through_first((prefix, "offset"));
    // Retries name each hop, and the last set is the one that names the main topic.
    let origin = if prefix == DEAD { newest } else { headers };
    reading.origin.topic = origin.text((prefix, "topic"));
    reading.origin.partition = origin.decimal((prefix, "partition"));
    reading.origin.offset = origin.decimal((prefix, "offset"));
    reading.timestamp = headers.decimal((prefix, "original-timestamp")).and_then(from_millis);

    let link = |class, message| {
        let (class, message) = (newest.text((prefix, class)), newest.text((prefix, message)));
        (class.is_some() || message.is_some()).then(|| Link::new(class, message.unwrap_or_default()))
    };
    let failure = &mut reading.letter.failure;
    failure.set_chain(
        [link("exception-class-name", "reason"), link("cause-class-name", "cause")]
            .into_iter()
            .flatten()
            .collect(),
    );
    failure.stage = Some(
        if headers.rank("deserialization-failure-").is_some() { "deserialize" } else { "handle" }.into(),
    );
    failure.attempts = headers.decimal::<u32>((prefix, "count")).map(|retries| retries.saturating_add(1));
    failure.failed_at = found.record.timestamp;
    Some(reading)
}
