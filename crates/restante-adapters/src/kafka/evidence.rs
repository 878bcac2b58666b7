//! What Kafka shows of a replayed record's outcome: its group's commits, retry topics and dead-letter topics.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use restante_formats::dialect::name;
use restante_ledger::{Positions, SentPosition};
use restante_rdkafka::{ErrorKind, Members, Offsets, Partition, Topic};

use super::retries;
use super::target::KafkaTarget;
use crate::Result;
use crate::target::{Evidence, Group};

impl Evidence for KafkaTarget {
    fn group(&self, name: &str, partitions: BTreeSet<Partition>) -> Result<Option<Group>> {
        // The commits first: offsets can be reset only while there is no member.
        let read = self.cluster.committed(name, partitions).and_then(|commits| {
            // A group that has commits and is no consumer group, such as a Streams group, cannot be asked about.
            let unknown = if commits.is_empty() { Members::None } else { Members::NeverAny };
            Ok(Group { commits, members: self.cluster.members(name)?.unwrap_or(unknown) })
        });
        match read {
            Err(error) if error.kind != ErrorKind::Other => Ok(None),
            read => Ok(Some(read?)),
        }
    }

    fn settle_time(&self, sent: &SentPosition) -> Duration {
        // Connect commits without waiting for its dead letters.
        match (sent.dialect.as_deref(), &sent.group) {
            (Some(name::CONNECT), _) => Duration::from_secs(30),
            // With no commit to go by, it counts from the send.
            (_, None) => Duration::from_secs(5),
            _ => Duration::from_secs(2),
        }
    }

    fn retry_ends(&self, sent: &SentPosition, since: Timestamp) -> Result<Option<Offsets>> {
        retries::ends(&self.cluster, sent, since)
    }

    fn has_retried(&self, sent: &SentPosition, ends: &Offsets) -> Result<bool> {
        retries::are_read(&self.cluster, sent, ends)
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
