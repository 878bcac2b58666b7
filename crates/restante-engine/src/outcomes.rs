//! Infers `recovered`: the group's commit has passed the record, a settle time has gone by, its retry topics are
//! past it too, and the collector has then caught up without finding a bounce.
//!
//! The steps are kept in memory only. A restart begins them again, which delays an outcome and never hastens one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use restante_formats::dialect::name;
use restante_formats::topic;
use restante_ledger::{Landing, Unsettled};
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
    fn look(&self, job: Option<&str>, rounds: &mut BTreeMap<Landing, Round>) -> Result<()> {
        let mut alike: BTreeMap<Landing, Vec<Unsettled>> = BTreeMap::new();
        for unsettled in self.ledger.unsettled()?.into_iter().filter(|it| job.is_none_or(|job| it.job == job))
        {
            alike.entry(Landing { partition: 0, ..unsettled.landing.clone() }).or_default().push(unsettled);
        }
        rounds.retain(|landing, _| alike.contains_key(landing));
        let mut result = Ok(());
        for (landing, unsettled) in alike {
            let stepped = self.clusters.with_id(Some(&landing.cluster)).and_then(|cluster| {
                match (cluster, rounds.remove(&landing)) {
                    (None, _) => Ok(None),
                    (Some(cluster), None) => self.begin(&cluster, &landing, unsettled),
                    (Some(cluster), Some(round)) => self.advance(&cluster, &landing, round),
                }
            });
            match stepped {
                Ok(round) => rounds.extend(round.map(|round| (landing, round))),
                Err(error) => result = Err(error),
            }
        }
        result
    }

    fn begin(
        &self,
        cluster: &Cluster,
        landing: &Landing,
        unsettled: Vec<Unsettled>,
    ) -> Result<Option<Round>> {
        let partition = |unsettled: &Unsettled| (landing.topic.clone(), unsettled.landing.partition);
        let partitions: BTreeSet<_> = unsettled.iter().map(partition).collect();
        let commits = cluster.committed(landing.group.as_deref().unwrap_or_default(), partitions)?;
        let passed = unsettled.into_iter().filter_map(|unsettled| {
            commits
                .get(&partition(&unsettled))
                .filter(|commit| **commit > unsettled.from)
                .map(|commit| (unsettled, *commit))
        });
        let passed: Vec<_> = passed.collect();
        // Connect commits without waiting for its dead letters.
        let usual =
            Duration::from_secs(if landing.dialect.as_deref() == Some(name::CONNECT) { 30 } else { 2 });
        let step = Step::Settling(Instant::now() + self.settle(landing).unwrap_or(usual));
        Ok((!passed.is_empty()).then_some(Round { passed, step }))
    }

    fn settle(&self, landing: &Landing) -> Option<Duration> {
        Some(self.settings.consumers.get(&landing.consumer)?.settle?.0)
    }

    fn advance(
        &self,
        cluster: &Cluster,
        landing: &Landing,
        Round { passed, step }: Round,
    ) -> Result<Option<Round>> {
        let retries =
            [Some(name::SPRING_RETRY), Some(name::SMALLRYE_RETRY)].contains(&landing.dialect.as_deref());
        let step = match step {
            Step::Settling(until) if Instant::now() < until => Step::Settling(until),
            Step::Settling(_) if retries => match retry_ends(cluster, landing)? {
                // With retry topics that cannot be found, only a configured wait can stand in for them.
                ends if ends.is_empty() && landing.attempts > 1 && self.settle(landing).is_none() => {
                    return Ok(None);
                }
                ends => Step::Retrying(ends, landing.attempts.max(MIN_HOPS)),
            },
            Step::Settling(_) => Step::CatchingUp(self.dead_letter_ends(cluster, landing)?),
            Step::Retrying(ends, hops) if !retried(cluster, landing, &ends)? => Step::Retrying(ends, hops),
            // A consumer writes to the next retry topic before it commits, so each pass covers one more hop.
            Step::Retrying(before, hops) => match retry_ends(cluster, landing)? {
                ends if ends != before && hops > 1 => Step::Retrying(ends, hops - 1),
                _ => Step::CatchingUp(self.dead_letter_ends(cluster, landing)?),
            },
            Step::CatchingUp(ends) => {
                let positions = self.ledger.positions(cluster.id())?;
                if ends.iter().any(|(partition, end)| {
                    positions.get(partition).map_or(0, |position| position.next) < *end
                }) {
                    Step::CatchingUp(ends)
                } else {
                    passed.iter().try_for_each(|(unsettled, commit)| {
                        self.ledger.recover(unsettled, *commit).map(drop)
                    })?;
                    return Ok(None);
                }
            }
        };
        Ok(Some(Round { passed, step }))
    }

    fn dead_letter_ends(&self, cluster: &Cluster, landing: &Landing) -> Result<Offsets> {
        let mut topics = cluster.topics()?;
        topics.retain(|topic| {
            landing.dlt.as_ref() == Some(&topic.name)
                || self.is_dead_letter_topic_of(&landing.topic, &topic.name)
        });
        Ok(cluster.ends(topics.iter().flat_map(|topic| topic.each_partition()))?)
    }
}

/// A letter that was not retried does not tell how often the next failure will be.
const MIN_HOPS: u32 = 10;

/// The groups that may read this topic for the landing's consumer, if it is one of its retry topics.
fn retry_groups(landing: &Landing, name: &str) -> Vec<String> {
    let group = landing.group.as_deref().unwrap_or_default();
    match topic::retry_suffix(name, &landing.topic) {
        _ if landing.dialect.as_deref() == Some(name::SMALLRYE_RETRY) && name.contains("_retry_") => {
            vec![format!("kafka-delayed-retry-topic-{group}")]
        }
        Some(suffix) => vec![format!("{group}{suffix}"), group.into()],
        None => Vec::new(),
    }
}

/// The ends of the retry topics on which the consumer has ever committed.
fn retry_ends(cluster: &Cluster, landing: &Landing) -> Result<Offsets> {
    let mut ends = Offsets::new();
    for topic in cluster.topics()? {
        for group in retry_groups(landing, &topic.name) {
            if !cluster.committed(&group, topic.each_partition())?.is_empty() {
                ends.extend(cluster.ends(topic.each_partition())?);
            }
        }
    }
    Ok(ends)
}

fn retried(cluster: &Cluster, landing: &Landing, ends: &Offsets) -> Result<bool> {
    let starts = cluster.starts(ends.keys().cloned())?;
    for (partition, end) in ends {
        let mut read_to = starts.get(partition).copied();
        for group in retry_groups(landing, &partition.0) {
            read_to = read_to.max(cluster.committed(&group, [partition.clone()])?.into_values().next());
        }
        if read_to < Some(*end) {
            return Ok(false);
        }
    }
    Ok(true)
}
