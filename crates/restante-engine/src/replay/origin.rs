//! The records that consumers read, while their brokers still have them.

use std::collections::{BTreeMap, HashMap};

use restante_adapters::target::{Partition, Wanted};
use restante_core::{Letter, Record};
use restante_formats::dialect::Dialects;

use super::likeness::is_origin_of;
use super::plan::Refused;
use super::targets::{TargetName, Targets};
use crate::Result;

fn position(letter: &Letter) -> Option<(Partition, i64)> {
    letter
        .kafka_origin()?
        .position()
        .map(|(topic, partition, offset)| ((topic.to_owned(), partition), offset))
}

/// Each letter's origin record, without dead-letter and retry headers.
pub(super) fn fetch(
    targets: &mut Targets<'_>,
    dialects: &Dialects,
    letters: &[Letter],
) -> Result<Vec<Result<Record, Refused>>> {
    let mut wanted: BTreeMap<Option<&str>, Wanted> = BTreeMap::new();
    for letter in letters {
        if let Some((partition, offset)) = position(letter) {
            wanted.entry(letter.cluster()).or_default().entry(partition).or_default().insert(offset);
        }
    }
    let mut fetched = HashMap::new();
    for (named, wanted) in wanted {
        if let Some(id) = targets.broker_id(named)? {
            fetched.insert(named, targets.get(&TargetName::Broker(id))?.originals(wanted)?);
        }
    }
    let origin = |letter: &Letter| {
        let position = position(letter).ok_or("it does not say where its origin record is")?;
        let gone = "its origin record is gone from Kafka";
        let originals = fetched.get(&letter.cluster()).ok_or(gone)?;
        let topic_id = originals.topic_ids.get(&position.0.0).map(String::as_str);
        let mut record = originals
            .records
            .get(&position)
            .filter(|record| is_origin_of(letter, record, topic_id))
            .ok_or(gone)?
            .clone();
        record.headers.retain(|header| !dialects.is_own(header));
        Ok(record)
    };
    Ok(letters.iter().map(origin).collect())
}
