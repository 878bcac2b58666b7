//! Reading the records that consumers read, while Kafka still has them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::{Letter, Record};
use restante_rdkafka::{Cluster, Isolation, Offsets, Partition, Reader};

use super::likeness::is_origin_of;
use super::route::Refused;
use crate::{Office, Result};

/// Offsets this close are reached sooner by reading on than by seeking.
const GAP: i64 = 5_000;

type Wanted = BTreeMap<Partition, BTreeSet<i64>>;
type Fetched = HashMap<(Partition, i64), Record>;

pub(super) struct Origins<'a> {
    office: &'a Office,
    readers: HashMap<String, Reader>,
}

impl<'a> Origins<'a> {
    pub(super) fn new(office: &'a Office) -> Self {
        Self { office, readers: HashMap::new() }
    }

    /// Each letter's origin record, without dead-letter and retry headers.
    pub(super) fn fetch(&mut self, letters: &[&Letter]) -> Result<Vec<Result<Record, Refused>>> {
        let position = |letter: &Letter| {
            letter
                .kafka_origin()?
                .position()
                .map(|(topic, partition, offset)| ((topic.to_owned(), partition), offset))
        };
        let mut wanted: BTreeMap<Option<&str>, Wanted> = BTreeMap::new();
        for letter in letters {
            if let Some((partition, offset)) = position(letter) {
                wanted.entry(letter.cluster()).or_default().entry(partition).or_default().insert(offset);
            }
        }
        let mut fetched = HashMap::new();
        for (id, wanted) in wanted {
            if let Some(cluster) = self.office.clusters.with_id(id)? {
                let records = self.read(&cluster, wanted)?;
                // After the reading, so that a topic that was made again meanwhile shows too.
                let topics = BTreeSet::from_iter(records.keys().map(|((topic, _), _)| topic.as_str()));
                let topic_ids = cluster.topic_ids(&Vec::from_iter(topics))?;
                fetched.insert(id, (records, topic_ids));
            }
        }
        let origin = |letter: &&Letter| {
            let position = position(letter).ok_or("it does not say where its origin record is")?;
            let gone = "its origin record is gone from Kafka";
            let (records, topic_ids) = fetched.get(&letter.cluster()).ok_or(gone)?;
            let topic_id = topic_ids.get(&position.0.0).map(String::as_str);
            let mut record = records
                .get(&position)
                .filter(|record| is_origin_of(letter, record, topic_id))
                .ok_or(gone)?
                .clone();
            record.headers.retain(|header| !self.office.dialects.is_own(header));
            Ok(record)
        };
        Ok(letters.iter().map(origin).collect())
    }

    fn read(&mut self, cluster: &Cluster, mut held: Wanted) -> Result<Fetched> {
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
        if !self.readers.contains_key(cluster.id()) {
            let reader =
                Reader::new(cluster.settings(), &self.office.collector_group(), Isolation::Uncommitted)?;
            self.readers.insert(cluster.id().into(), reader);
        }
        let mut fetched = Fetched::new();
        loop {
            let from: Offsets = held
                .iter()
                .filter_map(|(partition, offsets)| Some((partition.clone(), *offsets.first()?)))
                .collect();
            if from.is_empty() {
                return Ok(fetched);
            }
            self.readers[cluster.id()].scan(&from, |message| {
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
}
