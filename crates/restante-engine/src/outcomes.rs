//! Infers `recovered`: the group's commit has passed the record, a settle time has gone by, its retry topics are
//! past it too, and the collector has then caught up without finding a bounce.
//!
//! The steps are kept in memory only. A restart begins them again, which delays an outcome and never hastens one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use restante_formats::dialect::name;
use restante_formats::topic;
use restante_ledger::{SentPosition, Unsettled};
use restante_rdkafka::{Cluster, Offsets};

use crate::stop::Trouble;
use crate::{Office, Result, Stop};

/// Sends that their group has moved past, on their way to an outcome. They differ only in partition and job.
struct Round {
    /// Each with the group's commit.
    passed: Vec<(Unsettled, i64)>,
    step: Step,
}

enum Step {
    Settling(Instant),
    /// The retry topics must be read up to these ends, at most so many more times.
    Retrying(Offsets, u32),
    /// The collector must reach these ends.
    CatchingUp(Offsets),
}

impl Office {
    /// Watches one job, or all. Another's job may need waits that only `serve` has in its configuration.
    pub(crate) fn watch_outcomes(&self, job: Option<&str>, stop: &Stop) {
        let (mut rounds, mut trouble) = (BTreeMap::new(), Trouble::default());
        loop {
            match self.look(job, &mut rounds) {
                Ok(()) => trouble.end("outcomes are watched again"),
                Err(error) => drop(trouble.report(format_args!("outcomes cannot be watched: {error}"))),
            }
            if stop.wait(Duration::from_millis(250)) {
                return;
            }
        }
    }

    /// Takes each round one step. One consumer's trouble does not hold up another's outcomes.
    fn look(&self, job: Option<&str>, rounds: &mut BTreeMap<SentPosition, Round>) -> Result<()> {
        let mut alike: BTreeMap<SentPosition, Vec<Unsettled>> = BTreeMap::new();
        for unsettled in
            self.ledger.replays().unsettled()?.into_iter().filter(|it| job.is_none_or(|job| it.job == job))
        {
            alike
                .entry(SentPosition { partition: 0, ..unsettled.sent_position.clone() })
                .or_default()
                .push(unsettled);
        }
        rounds.retain(|sent_position, _| alike.contains_key(sent_position));
        let mut result = Ok(());
        for (sent_position, unsettled) in alike {
            let stepped = self.clusters.with_id(Some(&sent_position.cluster)).and_then(|cluster| {
                match (cluster, rounds.remove(&sent_position)) {
                    (None, _) => Ok(None),
                    (Some(cluster), None) => self.begin(&cluster, &sent_position, unsettled),
                    (Some(cluster), Some(round)) => self.advance(&cluster, &sent_position, round),
                }
            });
            match stepped {
                Ok(round) => rounds.extend(round.map(|round| (sent_position, round))),
                Err(error) => result = Err(error),
            }
        }
        result
    }

    fn begin(
        &self,
        cluster: &Cluster,
        sent_position: &SentPosition,
        unsettled: Vec<Unsettled>,
    ) -> Result<Option<Round>> {
        let partition =
            |unsettled: &Unsettled| (sent_position.topic.clone(), unsettled.sent_position.partition);
        let partitions: BTreeSet<_> = unsettled.iter().map(partition).collect();
        let commits = cluster.committed(sent_position.group.as_deref().unwrap_or_default(), partitions)?;
        let passed = unsettled.into_iter().filter_map(|unsettled| {
            commits
                .get(&partition(&unsettled))
                .filter(|commit| **commit > unsettled.from)
                .map(|commit| (unsettled, *commit))
        });
        let passed: Vec<_> = passed.collect();
        // Connect commits without waiting for its dead letters.
        let usual =
            Duration::from_secs(if sent_position.dialect.as_deref() == Some(name::CONNECT) { 30 } else { 2 });
        let step = Step::Settling(Instant::now() + self.settle(sent_position).unwrap_or(usual));
        Ok((!passed.is_empty()).then_some(Round { passed, step }))
    }

    fn settle(&self, sent_position: &SentPosition) -> Option<Duration> {
        Some(self.settings.consumers.get(&sent_position.consumer)?.settle?.0)
    }

    fn advance(
        &self,
        cluster: &Cluster,
        sent_position: &SentPosition,
        Round { passed, step }: Round,
    ) -> Result<Option<Round>> {
        let retries = [Some(name::SPRING_RETRY), Some(name::SMALLRYE_RETRY)]
            .contains(&sent_position.dialect.as_deref());
        let step = match step {
            Step::Settling(until) if Instant::now() < until => Step::Settling(until),
            Step::Settling(_) if retries => match retry_ends(cluster, sent_position)? {
                // With retry topics that cannot be found, only a configured wait can stand in for them.
                ends if ends.is_empty()
                    && sent_position.attempts > 1
                    && self.settle(sent_position).is_none() =>
                {
                    return Ok(None);
                }
                ends => Step::Retrying(ends, sent_position.attempts.max(MIN_HOPS)),
            },
            Step::Settling(_) => Step::CatchingUp(self.dead_letter_ends(cluster, sent_position)?),
            Step::Retrying(ends, hops) if !retried(cluster, sent_position, &ends)? => {
                Step::Retrying(ends, hops)
            }
            // A consumer writes to the next retry topic before it commits, so each pass covers one more hop.
            Step::Retrying(before, hops) => match retry_ends(cluster, sent_position)? {
                ends if ends != before && hops > 1 => Step::Retrying(ends, hops - 1),
                _ => Step::CatchingUp(self.dead_letter_ends(cluster, sent_position)?),
            },
            Step::CatchingUp(ends) => {
                let positions = self.ledger.collected().positions(cluster.id())?;
                if ends.iter().any(|(partition, end)| {
                    positions.get(partition).map_or(0, |position| position.next) < *end
                }) {
                    Step::CatchingUp(ends)
                } else {
                    passed.iter().try_for_each(|(unsettled, commit)| {
                        self.ledger.replays().recover(unsettled, *commit).map(drop)
                    })?;
                    return Ok(None);
                }
            }
        };
        Ok(Some(Round { passed, step }))
    }

    fn dead_letter_ends(&self, cluster: &Cluster, sent_position: &SentPosition) -> Result<Offsets> {
        let mut topics = cluster.topics()?;
        topics.retain(|topic| {
            sent_position.dlt.as_ref() == Some(&topic.name)
                || self.is_dead_letter_topic_of(&sent_position.topic, &topic.name)
        });
        Ok(cluster.ends(topics.iter().flat_map(|topic| topic.each_partition()))?)
    }
}

/// A letter that was not retried does not tell how often the next failure will be.
const MIN_HOPS: u32 = 10;

/// The groups that may read this topic for the sent position's consumer, if it is one of its retry topics.
fn retry_groups(sent_position: &SentPosition, name: &str) -> Vec<String> {
    let group = sent_position.group.as_deref().unwrap_or_default();
    match topic::retry_suffix(name, &sent_position.topic) {
        _ if sent_position.dialect.as_deref() == Some(name::SMALLRYE_RETRY) && name.contains("_retry_") => {
            vec![format!("kafka-delayed-retry-topic-{group}")]
        }
        Some(suffix) => vec![format!("{group}{suffix}"), group.into()],
        None => Vec::new(),
    }
}

/// The ends of the retry topics on which the consumer has ever committed.
fn retry_ends(cluster: &Cluster, sent_position: &SentPosition) -> Result<Offsets> {
    let mut ends = Offsets::new();
    for topic in cluster.topics()? {
        for group in retry_groups(sent_position, &topic.name) {
            if !cluster.committed(&group, topic.each_partition())?.is_empty() {
                ends.extend(cluster.ends(topic.each_partition())?);
            }
        }
    }
    Ok(ends)
}

fn retried(cluster: &Cluster, sent_position: &SentPosition, ends: &Offsets) -> Result<bool> {
    let starts = cluster.starts(ends.keys().cloned())?;
    for (partition, end) in ends {
        let mut read_to = starts.get(partition).copied();
        for group in retry_groups(sent_position, &partition.0) {
            read_to = read_to.max(cluster.committed(&group, [partition.clone()])?.into_values().next());
        }
        if read_to < Some(*end) {
            return Ok(false);
        }
    }
    Ok(true)
}
