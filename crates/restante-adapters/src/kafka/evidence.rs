//! What Kafka shows of a replayed record's outcome: its group's commits, retry topics and dead-letter topics.

use std::collections::BTreeSet;
use std::time::Duration;

use restante_formats::dialect::name;
use restante_formats::topic;
use restante_ledger::{Positions, SentPosition};
use restante_rdkafka::{Cluster, Offsets, Partition, Topic};

use super::target::KafkaTarget;
use crate::Result;
use crate::target::Evidence;

impl Evidence for KafkaTarget {
    fn committed(&self, sent: &SentPosition, partitions: BTreeSet<Partition>) -> Result<Offsets> {
        Ok(self.cluster.committed(sent.group.as_deref().unwrap_or_default(), partitions)?)
    }

    fn settle_time(&self, sent: &SentPosition) -> Duration {
        // Connect commits without waiting for its dead letters.
        Duration::from_secs(if sent.dialect.as_deref() == Some(name::CONNECT) { 30 } else { 2 })
    }

    fn retry_ends(&self, sent: &SentPosition) -> Result<Option<Offsets>> {
        let retries =
            [Some(name::SPRING_RETRY), Some(name::SMALLRYE_RETRY)].contains(&sent.dialect.as_deref());
        retries.then(|| retry_ends(&self.cluster, sent)).transpose()
    }

    fn has_retried(&self, sent: &SentPosition, ends: &Offsets) -> Result<bool> {
        retried(&self.cluster, sent, ends)
    }

    fn dead_letter_ends(&self, sent: &SentPosition) -> Result<Offsets> {
        let mut topics = self.cluster.topics()?;
        topics.retain(|Topic { name, .. }| {
            sent.dlt.as_ref() == Some(name)
                || self.discovery.collect.is_dead_letter_topic_of(&sent.topic, name)
        });
        Ok(self.cluster.ends(topics.iter().flat_map(Topic::each_partition))?)
    }

    fn is_collected(&self, ends: &Offsets, positions: &Positions) -> bool {
        ends.iter()
            .all(|(partition, end)| positions.get(partition).map_or(0, |position| position.next) >= *end)
    }
}

/// The groups that may read this topic for the sent position's consumer, if it is one of its retry topics.
fn retry_groups(sent: &SentPosition, name: &str) -> Vec<String> {
    let group = sent.group.as_deref().unwrap_or_default();
    match topic::retry_suffix(name, &sent.topic) {
        _ if sent.dialect.as_deref() == Some(name::SMALLRYE_RETRY) && name.contains("_retry_") => {
            vec![format!("kafka-delayed-retry-topic-{group}")]
        }
        Some(suffix) => vec![format!("{group}{suffix}"), group.into()],
        None => Vec::new(),
    }
}

/// The ends of the retry topics on which the consumer has ever committed.
fn retry_ends(cluster: &Cluster, sent: &SentPosition) -> Result<Offsets> {
    let mut ends = Offsets::new();
    for topic in cluster.topics()? {
        for group in retry_groups(sent, &topic.name) {
            if !cluster.committed(&group, topic.each_partition())?.is_empty() {
                ends.extend(cluster.ends(topic.each_partition())?);
            }
        }
    }
    Ok(ends)
}

fn retried(cluster: &Cluster, sent: &SentPosition, ends: &Offsets) -> Result<bool> {
    let starts = cluster.starts(ends.keys().cloned())?;
    for (partition, end) in ends {
        let mut read_to = starts.get(partition).copied();
        for group in retry_groups(sent, &partition.0) {
            read_to = read_to.max(cluster.committed(&group, [partition.clone()])?.into_values().next());
        }
        if read_to < Some(*end) {
            return Ok(false);
        }
    }
    Ok(true)
}
