//! A consumer's retry topics, whatever its framework. A record that waits in one has not recovered.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use restante_formats::dialect::name;
use restante_formats::topic;
use restante_ledger::SentPosition;
use restante_rdkafka::{Cluster, Offsets, Topic};

use crate::Result;

/// How far a consumer's clock may be behind ours.
const SKEW: SignedDuration = SignedDuration::from_mins(10);

/// A retry topic has a word for that in its name. It is the consumer's if it is named after the topic or the group, or
/// if a group that is named after the consumer's reads it.
pub(super) fn ends(cluster: &Cluster, sent: &SentPosition, since: Timestamp) -> Result<Option<Offsets>> {
    let mut topics = cluster.topics()?;
    topics.retain(|Topic { name, .. }| {
        *name != sent.topic && topic::hints_at_retries(&name.replace(&sent.topic, ""))
    });
    let is_named = |name: &str| {
        [Some(&sent.topic), sent.group.as_ref()].into_iter().flatten().any(|own| name.contains(own))
    };
    let (named, others): (Vec<_>, Vec<_>) = topics.into_iter().partition(|topic| is_named(&topic.name));
    let mut partitions = BTreeSet::from_iter(named.iter().flat_map(Topic::each_partition));
    if !others.is_empty() {
        for group in groups(cluster, sent)?.0 {
            let read = cluster.committed(&group, others.iter().flat_map(Topic::each_partition))?;
            let read = others.iter().filter(|topic| read.keys().any(|(name, _)| *name == topic.name));
            partitions.extend(read.flat_map(Topic::each_partition));
        }
    }
    if partitions.is_empty() {
        let has_some =
            [Some(name::SPRING_RETRY), Some(name::SMALLRYE_RETRY)].contains(&sent.dialect.as_deref());
        return Ok(has_some.then(Offsets::new));
    }
    let used = cluster.since(partitions, (since - SKEW).as_millisecond())?;
    Ok(Some(cluster.ends(used.into_keys())?).filter(|ends| !ends.is_empty()))
}

/// Whether the consumer's own groups have read up to these ends or, where they do not read, every other group that does.
pub(super) fn are_read(cluster: &Cluster, sent: &SentPosition, ends: &Offsets) -> Result<bool> {
    let (mut read_to, (own, others)) = (Offsets::new(), groups(cluster, sent)?);
    for group in own {
        for (partition, commit) in cluster.committed(&group, ends.keys().cloned())? {
            read_to
                .entry(partition)
                .and_modify(|furthest| *furthest = commit.max(*furthest))
                .or_insert(commit);
        }
    }
    let unread =
        Vec::from_iter(ends.keys().filter(|(name, _)| read_to.keys().all(|(read, _)| read != name)).cloned());
    for group in others.iter().filter(|_| !unread.is_empty()) {
        for (partition, commit) in cluster.committed(group, unread.iter().cloned())? {
            read_to.entry(partition).and_modify(|least| *least = commit.min(*least)).or_insert(commit);
        }
    }
    let starts = cluster.starts(ends.keys().cloned())?;
    Ok(ends.iter().all(|(partition, end)| read_to.get(partition).max(starts.get(partition)) >= Some(end)))
}

/// The consumer's group and those named after it for retries, and all the others.
fn groups(cluster: &Cluster, sent: &SentPosition) -> Result<(Vec<String>, Vec<String>)> {
    let is_own = |name: &String| {
        sent.group
            .as_ref()
            .is_some_and(|own| name == own || name.contains(own) && topic::hints_at_retries(name))
    };
    Ok(cluster.groups()?.into_iter().partition(is_own))
}
