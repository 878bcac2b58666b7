//! The original partition, offset and timestamp under Spring's names. Spring writes big-endian numbers; home-made
//! handlers borrow the names and write decimal text. A wrong origin is worse than none.

use super::Reading;
use super::headers::{Headers, binary, decimal, from_millis};

/// No partition gets this far, so more is text or another byte order.
const MOST_OFFSET: i64 = 1 << 47;
const MOST_PARTITION: i64 = 1 << 20;
/// In 1973. Less, as text, is seconds, which cannot be compared with a record's time.
const LEAST_DECIMAL_MILLIS: i64 = 100_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Binary,
    Decimal,
}

/// `prefix` is what comes before `original-topic`.
pub(super) fn read(headers: Headers<'_>, prefix: &str, reading: &mut Reading) {
    let topic = (prefix, "original-topic");
    let field = |name: &str, size: usize, most: i64| {
        // Each failure appends a set. One that lacks a field must not get an earlier set's.
        let is_in_each = headers.count((prefix, name)) == headers.count(topic);
        let set = if is_in_each { headers } else { headers.from(headers.index(topic).unwrap_or_default()) };
        let bytes = set.bytes((prefix, name))?;
        let as_binary = || Some((Form::Binary, binary::<i64>(bytes).filter(|_| bytes.len() == size)?));
        decimal::<i64>(bytes)
            .map(|number| (Form::Decimal, number))
            .or_else(as_binary)
            .filter(|(_, number)| *number < most)
    };
    let partition = field("original-partition", size_of::<i32>(), MOST_PARTITION);
    let offset = field("original-offset", size_of::<i64>(), MOST_OFFSET);
    let timestamp = field("original-timestamp", size_of::<i64>(), MOST_OFFSET);
    let mut forms = [partition, offset, timestamp].into_iter().flatten().map(|(form, _)| form);
    if forms.next().is_some_and(|first| forms.any(|form| form != first)) {
        return;
    }
    reading.origin.partition = partition.and_then(|(_, number)| number.try_into().ok());
    reading.origin.offset = offset.map(|(_, number)| number);
    let timestamp =
        timestamp.filter(|(form, millis)| *form == Form::Binary || *millis >= LEAST_DECIMAL_MILLIS);
    reading.timestamp = timestamp.and_then(|(_, millis)| from_millis(millis));
}
