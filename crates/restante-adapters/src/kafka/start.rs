//! Which topics a session reads, and from where.

use std::collections::{BTreeMap, BTreeSet};

use restante_core::lock;
use restante_ledger::{Action, ITSELF, Ledger, Position, Positions};
use restante_rdkafka::{Cluster, Partition, Topic};

use super::discovery::Discovery;
use crate::{Error, Mode, Result};

/// The dead-letter topics, each with its id.
pub(super) type Layout = Vec<(Topic, Option<String>)>;

pub(super) fn discover(
    ledger: &Ledger,
    cluster: &Cluster,
    discovery: &Discovery,
    mode: &Mode,
) -> Result<Layout> {
    let (mut topics, collect) = (cluster.topics()?, &discovery.collect);
    lock(&discovery.seen).topics = Some(topics.iter().map(|topic| topic.name.clone()).collect());
    if let Mode::StandIn { dead_letter_topics, sources } = mode {
        let attended = ledger.leases().attended(cluster.id())?;
        let is_wanted = |name: &str| {
            dead_letter_topics.contains(name)
                || sources.iter().any(|source| collect.is_dead_letter_topic_of(source, name))
        };
        topics.retain(|topic| is_wanted(&topic.name) && !attended.contains(&topic.name));
    } else {
        let live = discovery.live(cluster, &topics)?;
        discovery.announce(&live);
        topics.retain(|topic| collect.takes(&topic.name) && !live.contains_key(&topic.name));
    }
    let mut ids = cluster.topic_ids(&Vec::from_iter(topics.iter().map(|topic| topic.name.as_str())))?;
    Ok(topics
        .into_iter()
        .map(|topic| (ids.remove(&topic.name), topic))
        .map(|(id, topic)| (topic, id))
        .collect())
}

/// The partitions that are this collector's: of each topic, every so manyth, by its rank among those that follow it.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Share(BTreeMap<String, (u64, u64)>);

impl Share {
    /// Asking also tells the others that this collector is alive.
    pub(super) fn of(ledger: &Ledger, cluster: &Cluster, mode: &Mode, layout: &Layout) -> Result<Self> {
        if matches!(mode, Mode::UntilEnd | Mode::StandIn { .. }) {
            return Ok(Self::default());
        }
        let topics = Vec::from_iter(layout.iter().map(|(topic, _)| topic.name.as_str()));
        Ok(Self(ledger.leases().attend(cluster.id(), &topics)?))
    }

    pub(super) fn has(&self, (topic, partition): &Partition) -> bool {
        // So that topics of one partition do not all go to the first.
        let turn = topic.bytes().map(u64::from).sum::<u64>() + u64::from(partition.unsigned_abs());
        self.0.get(topic).is_none_or(|(rank, collectors)| turn.checked_rem(*collectors) == Some(*rank))
    }
}

/// The position of each partition, and the error of each topic for which there is none yet.
pub(super) fn positions(
    ledger: &Ledger,
    cluster: &Cluster,
    discovery: &Discovery,
    layout: &Layout,
    out_of_range: &BTreeSet<String>,
) -> Result<(Positions, Vec<Error>)> {
    // Before the positions: offsets are committed after them, so they can be ahead only of a restored ledger.
    let partitions = layout.iter().flat_map(|(topic, _)| topic.each_partition());
    let committed = cluster.committed(&discovery.group(ledger), partitions).unwrap_or_default();
    let stored = ledger.collected().positions(cluster.id())?;

    let (mut positions, mut moved, mut notes, mut errors) =
        (Positions::new(), Positions::new(), Vec::new(), Vec::new());
    for (topic, id) in layout {
        // A topic that Kafka did not describe just now is not a new one.
        let same =
            |position: &&Position| id.is_none() || position.topic_id.is_none() || position.topic_id == *id;
        let known =
            |partition| stored.get(&partition).filter(same).map(|position| (partition, position.clone()));
        let kept: Positions = topic.each_partition().filter_map(known).collect();
        if kept.len() < topic.each_partition().count() || out_of_range.contains(&topic.name) {
            match reposition(cluster, topic, id, &kept, &mut notes) {
                Ok(new) => moved.extend(new),
                Err(error) => {
                    errors.push(discovery.unreadable(&topic.name, error));
                    continue;
                }
            }
        }
        positions.extend(kept);
    }

    let ahead = |(partition, position): (_, &Position)| {
        committed.get(partition).is_some_and(|offset| *offset > position.next)
    };
    if discovery.collect.group.is_none() && positions.iter().any(ahead) {
        let detail = "this ledger is behind its own offsets in Kafka, as after a restore; rules will skip older letters";
        tracing::warn!("{detail}");
        ledger.collected().note_restored(&Action::new(ITSELF, "restored", cluster.id()).because(detail))?;
    }
    if !moved.is_empty() {
        ledger.collected().reposition(cluster.id(), &stored, &moved, &notes)?;
        notes.iter().for_each(|note| {
            tracing::error!("{}: {}", note.subject, note.detail.as_deref().unwrap_or_default())
        });
    }
    positions.extend(moved);
    Ok((positions, errors))
}

/// Starts over where there is no position, or one outside what Kafka holds.
fn reposition(
    cluster: &Cluster,
    topic: &Topic,
    id: &Option<String>,
    kept: &Positions,
    notes: &mut Vec<Action>,
) -> Result<Positions> {
    let (starts, ends) = (cluster.starts(topic.each_partition())?, cluster.ends(topic.each_partition())?);
    let mut moved = Positions::new();
    for (partition, start) in starts {
        let subject = format!("{}[{}]", partition.0, partition.1);
        match kept.get(&partition).map(|position| position.next) {
            None => {}
            Some(next) if next < start => {
                let detail =
                    format!("Kafka deleted offsets {next} to {} before they were collected", start - 1);
                notes.push(Action::new(ITSELF, "lost", &subject).because(detail));
            }
            Some(next) if ends.get(&partition).is_some_and(|end| next > *end) => {
                let detail = format!(
                    "the partition now ends before offset {next}, so it is read again from its start"
                );
                notes.push(Action::new(ITSELF, "rewind", &subject).because(detail));
            }
            Some(_) => continue,
        }
        moved.insert(partition, Position { topic_id: id.clone(), next: start });
    }
    Ok(moved)
}
