//! The two headers that Restante adds to a replayed record, and the receipt that a consumer answers with.

use serde::{Deserialize, Serialize};

use crate::{Header, Record};

/// Names one send of one replay. A letter that carries it has failed again.
pub const ID_HEADER: &str = "restante-replay-id";

/// `<target topic>:<group>`, once for each group whose letter is being replayed.
pub const FOR_HEADER: &str = "restante-replay-for";

/// Where receipts go, unless another topic is named.
pub const RECEIPTS_TOPIC: &str = "restante.receipts";

/// What a group says of a replayed record. Its JSON is a record's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The record's [`ID_HEADER`].
    pub replay_id: String,
    /// The topic that it was read from.
    pub topic: String,
    /// The group that read it.
    pub group: String,
    /// What the group did with it.
    pub outcome: Outcome,
}

/// What a group did with a replayed record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Its work is done.
    Handled,
    /// It passed over the record on purpose.
    Skipped,
}

impl Receipt {
    /// Nothing unless the record is a replay to `topic`. One that names only other topics has an upstream service's headers.
    pub fn of(record: &Record, topic: &str, group: &str, outcome: Outcome) -> Option<Self> {
        let replay_id = String::from_utf8_lossy(record.header(ID_HEADER)?).into_owned();
        let is_here = record.header(FOR_HEADER).is_none() || addressed(record, topic).next().is_some();
        is_here.then(|| Self { replay_id, topic: topic.into(), group: group.into(), outcome })
    }

    /// As it is written to the receipts' topic.
    pub fn to_record(&self) -> Record {
        Record::new(serde_json::to_vec(self).unwrap_or_default()).with_key(self.replay_id.clone())
    }
}

/// The header that addresses a record on `topic` to `group`.
pub fn address(topic: &str, group: &str) -> Header {
    Header::new(FOR_HEADER, format!("{topic}:{group}"))
}

/// Whether a record read from `topic` is a replay that is meant only for groups other than `group`.
///
/// Addresses that name another topic were copied along by an upstream service, and do not count.
pub fn is_for_others(record: &Record, topic: &str, group: &str) -> bool {
    let mut groups = addressed(record, topic).peekable();
    groups.peek().is_some() && groups.all(|addressed| addressed != group.as_bytes())
}

fn addressed<'a>(record: &'a Record, topic: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let addresses = record.headers.iter().filter(|header| header.name == FOR_HEADER);
    addresses.filter_map(|header| header.value.as_deref()?.strip_prefix(topic.as_bytes())?.strip_prefix(b":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_for_the_records_own_topic_count() {
        let mut record = Record::new("v");
        assert!(!is_for_others(&record, "orders", "billing"));
        record.headers = vec![address("orders", "email"), address("orders", "a:b")];
        assert!(is_for_others(&record, "orders", "billing"));
        assert!(!is_for_others(&record, "orders", "a:b"));
        assert!(!is_for_others(&record, "order", "billing"));
    }
}
