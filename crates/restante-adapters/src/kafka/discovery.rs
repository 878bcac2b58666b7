//! Tells the live topics among those that a pattern matches. Collecting one would make a letter of every healthy
//! record. Nothing is lost by passing a topic over, since one that is taken later is read from its start.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use restante_core::{FoundAt, Timestamp, lock};
use restante_formats::dialect::Dialects;
use restante_formats::topic;
use restante_ledger::Ledger;
use restante_rdkafka::{Cluster, ErrorKind, Isolation, Offsets, Reader, Topic};

use super::Collect;
use crate::{Error, Result, Seen};

/// Of each partition. The last offsets may be markers of transactions.
const NEWEST: i64 = 5;
const LOOK_AGAIN: Duration = Duration::from_secs(30);

/// Each live topic, with a sentence that says why it is passed over.
type Live = BTreeMap<String, String>;

pub(crate) struct Discovery {
    pub(super) collect: Collect,
    pub(super) dialects: Dialects,
    /// By cluster id and topic. An empty topic has none.
    samples: Mutex<HashMap<(String, String), (Instant, Sample)>>,
    announced: Mutex<BTreeSet<String>>,
    pub(super) seen: Mutex<Seen>,
}

/// What a topic's newest records say.
#[derive(Clone, Default)]
struct Sample {
    has_dead_letters: bool,
    origins: BTreeSet<String>,
}

impl Discovery {
    pub(crate) fn new(collect: Collect, dialects: Dialects) -> Self {
        Self {
            collect,
            dialects,
            samples: Mutex::default(),
            announced: Mutex::default(),
            seen: Mutex::default(),
        }
    }

    /// Notes why a topic cannot be read.
    pub(super) fn unreadable(&self, topic: &str, reason: impl std::fmt::Display) -> Error {
        lock(&self.seen).errors.insert(topic.into(), (reason.to_string(), Timestamp::now()));
        Error::Failed(format!("{topic} cannot be read: {reason}"))
    }

    /// The dead-letter topics among all of a cluster's, and the live ones that are passed over.
    pub(crate) fn sort<'t>(&self, cluster: &Cluster, all: &'t [Topic]) -> Result<(Vec<&'t Topic>, Live)> {
        let live = self.live(cluster, all)?;
        let is_dead = |topic: &&Topic| self.collect.takes(&topic.name) && !live.contains_key(&topic.name);
        Ok((all.iter().filter(is_dead).collect(), live))
    }

    pub(crate) fn live(&self, cluster: &Cluster, all: &[Topic]) -> Result<Live> {
        let matched = Vec::from_iter(all.iter().filter(|topic| self.collect.takes(&topic.name)));
        let names = BTreeSet::from_iter(all.iter().map(|topic| topic.name.as_str()));
        let doubtful = matched.iter().map(|topic| topic.name.as_str());
        let doubtful = Vec::from_iter(
            doubtful
                .filter(|name| topic::without_suffix(name).is_none() && !self.collect.names_exactly(name)),
        );
        // With the usual names alone, nothing is read.
        let is_plain = doubtful.iter().all(|name| topic::has_usual_name(name));
        let samples = if is_plain { BTreeMap::new() } else { self.sample(cluster, &matched)? };
        Ok(judge(&doubtful, &names, &samples))
    }

    /// Why no replay may go to this topic. `is_live` is asked only about a name that leaves a doubt.
    pub(super) fn refusal(&self, target: &str, is_live: impl FnOnce() -> bool) -> Option<String> {
        let usual = Collect { exclude: self.collect.exclude.clone(), ..Collect::default() };
        let is_dead = (self.collect.takes(target) || usual.takes(target))
            && (topic::without_suffix(target).is_some() || !is_live());
        is_dead.then(|| format!("{target} is a dead-letter topic"))
    }

    pub(super) fn is_live(&self, cluster: &Cluster, topic: &str) -> Result<bool> {
        Ok(self.live(cluster, &cluster.topics()?)?.contains_key(topic))
    }

    /// The consumer group under which Restante reads.
    pub(super) fn group(&self, ledger: &Ledger) -> String {
        self.collect.group.clone().unwrap_or_else(|| format!("restante-{}", ledger.id()))
    }

    /// The topics that the newest letters of these came from.
    pub(super) fn origins(&self, cluster: &Cluster, topics: &[&Topic]) -> Result<BTreeSet<String>> {
        Ok(self.sample(cluster, topics)?.into_values().flat_map(|sample| sample.origins).collect())
    }

    /// Logs each once.
    pub(super) fn announce(&self, live: &Live) {
        let mut announced = lock(&self.announced);
        for (name, why) in live.iter().filter(|(name, _)| announced.insert((*name).clone())) {
            tracing::warn!("{name}: {why}");
        }
    }

    fn sample<'t>(&self, cluster: &Cluster, topics: &[&'t Topic]) -> Result<BTreeMap<&'t str, Sample>> {
        let (mut known, mut samples, mut reader) = (lock(&self.samples), BTreeMap::new(), None);
        for topic in topics {
            let key = (cluster.id().to_owned(), topic.name.clone());
            if known
                .get(&key)
                .is_none_or(|(at, sample)| !sample.has_dead_letters && at.elapsed() > LOOK_AGAIN)
            {
                match self.read_newest(cluster, topic, &mut reader) {
                    Ok(sample) => known.extend(sample.map(|sample| (key.clone(), (Instant::now(), sample)))),
                    Err(error) if error.kind == ErrorKind::Other => return Err(error.into()),
                    // If it is taken, the collector says why it cannot be read.
                    Err(_) => {}
                }
            }
            samples.extend(known.get(&key).map(|(_, sample)| (topic.name.as_str(), sample.clone())));
        }
        Ok(samples)
    }

    fn read_newest(
        &self,
        cluster: &Cluster,
        topic: &Topic,
        reader: &mut Option<Reader>,
    ) -> restante_rdkafka::Result<Option<Sample>> {
        let (starts, ends) = (cluster.starts(topic.each_partition())?, cluster.ends(topic.each_partition())?);
        let from = starts.into_iter().filter_map(|(partition, start)| {
            let end = *ends.get(&partition).filter(|end| **end > start)?;
            Some((partition, start.max(end - NEWEST)))
        });
        let from: Offsets = from.collect();
        if from.is_empty() {
            return Ok(None);
        }
        let reader = match reader {
            Some(reader) => reader,
            None => reader.insert(Reader::new(cluster.settings(), "restante-check", Isolation::Uncommitted)?),
        };
        let mut sample = Sample::default();
        reader.scan(&from, |message| {
            let end = ends.get(&(message.topic.clone(), message.partition)).copied().unwrap_or_default();
            let letter = self
                .dialects
                .read(message.record, FoundAt::new(message.topic, message.partition, message.offset));
            sample.has_dead_letters |= letter.dialect().is_some();
            sample.origins.extend(letter.kafka_origin().and_then(|origin| origin.topic.clone()));
            message.offset + 1 < end
        })?;
        Ok(Some(sample))
    }
}

fn judge(doubtful: &[&str], all: &BTreeSet<&str>, samples: &BTreeMap<&str, Sample>) -> Live {
    let by_name = all.iter().filter_map(|dlt| Some((topic::without_suffix(dlt)?, *dlt)));
    let by_headers =
        samples.iter().flat_map(|(dlt, sample)| sample.origins.iter().map(|origin| (origin.as_str(), *dlt)));
    let origins: BTreeMap<_, _> = by_headers.chain(by_name).filter(|(origin, dlt)| origin != dlt).collect();
    let has_dead_letters = |name: &str| samples.get(name).is_some_and(|sample| sample.has_dead_letters);
    let plainly = |name: &str| {
        let retried = origins.keys().find(|main| topic::retry_suffix(name, main).is_some());
        let dlt = origins.get(name).filter(|_| !has_dead_letters(name));
        retried
            .map(|main| format!("it is a retry topic of {main}"))
            .or(dlt.map(|dlt| format!("it is live, and its dead letters go to {dlt}")))
    };
    // A pattern that takes one live topic says little about the others that it takes.
    let is_broad = doubtful.iter().any(|name| !topic::has_usual_name(name) && plainly(name).is_some());
    let reasons = doubtful.iter().filter_map(|name| {
        let is_unremarkable = is_broad && !has_dead_letters(name) && !topic::hints_at_failure(name);
        let why = plainly(name)
            .or(is_unremarkable.then(|| "neither its name nor its newest records show dead letters".into()))?;
        Some(((*name).to_owned(), format!("skipped, since {why}; the pattern ^{name}$ collects it anyway")))
    });
    reasons.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn live(doubtful: &[&str], others: &[&str], dead_letters: &[(&str, &str)]) -> Vec<String> {
        let sample = |origin: &str| Sample { has_dead_letters: true, origins: [origin.to_owned()].into() };
        let samples = dead_letters.iter().map(|(dlt, origin)| (*dlt, sample(origin))).collect();
        judge(doubtful, &doubtful.iter().chain(others).copied().collect(), &samples).into_keys().collect()
    }

    #[test]
    fn an_origin_is_known_by_name_or_by_headers_and_so_are_its_retry_topics() {
        assert_eq!(live(&["user.events"], &["user.events.DLT"], &[]), ["user.events"]);
        let letters = [("user.oops", "user.events"), ("user.events-retry-0", "user.events")];
        assert_eq!(
            live(&["user.events", "user.events-retry-0", "user.oops"], &[], &letters),
            ["user.events", "user.events-retry-0"]
        );
    }

    #[test]
    fn an_unremarkable_topic_is_passed_over_only_under_a_pattern_that_takes_a_live_one() {
        assert_eq!(live(&["user.misc", "user.rejected"], &["orders", "orders.DLT"], &[]), [""; 0]);
        assert_eq!(
            live(&["user.events", "user.misc", "user.rejected"], &["user.events.DLT"], &[]),
            ["user.events", "user.misc"]
        );
    }

    #[test]
    fn a_dead_letter_topic_may_have_one_of_its_own() {
        assert_eq!(live(&["user.oops"], &["user.oops.DLT"], &[("user.oops", "orders")]), [""; 0]);
    }
}
