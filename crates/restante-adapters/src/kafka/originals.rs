//! Reading the records that consumers read, while Kafka still has them.

use std::collections::{BTreeSet, HashMap};

use restante_rdkafka::{Cluster, Offsets, Reader};

use crate::Result;
use crate::target::{Originals, Wanted};

/// Offsets this close are reached sooner by reading on than by seeking.
const GAP: i64 = 5_000;

pub(super) fn read(cluster: &Cluster, reader: &Reader, mut held: Wanted) -> Result<Originals> {
    // A header can name anything, and asking Kafka about what does not exist only times out.
    let topics: HashMap<_, _> =
        cluster.topics()?.into_iter().map(|topic| (topic.name, topic.partitions)).collect();
    held.retain(|(topic, partition), _| {
        topics.get(topic).is_some_and(|count| (0..*count).contains(partition))
    });
    let (starts, ends) = (cluster.starts(held.keys().cloned())?, cluster.ends(held.keys().cloned())?);
    for (partition, offsets) in &mut held {
        let range = starts.get(partition).zip(ends.get(partition));
        offsets.retain(|offset| range.is_some_and(|(start, end)| (start..end).contains(&offset)));
    }
    let mut fetched = HashMap::new();
    loop {
        let from: Offsets = held
            .iter()
            .filter_map(|(partition, offsets)| Some((partition.clone(), *offsets.first()?)))
            .collect();
        if from.is_empty() {
            // After the reading, so that a topic that was made again meanwhile shows too.
            let topic_ids = cluster.topic_ids(&Vec::from_iter(BTreeSet::from_iter(
                held.keys().map(|(topic, _)| topic.as_str()),
            )))?;
            return Ok(Originals { records: fetched, topic_ids });
        }
        reader.scan(&from, |message| {
            let partition = (message.topic, message.partition);
            let Some(offsets) = held.get_mut(&partition) else { return false };
            // Compaction leaves gaps: what lies before this record is gone.
            *offsets = offsets.split_off(&message.offset);
            if offsets.remove(&message.offset) {
                fetched.insert((partition, message.offset), message.record);
            }
            offsets.first().is_some_and(|next| next - message.offset <= GAP)
        })?;
        // An offset that gave nothing, such as a transaction's marker, is not asked for again.
        for (partition, first) in from {
            held.entry(partition).or_default().remove(&first);
        }
    }
}
