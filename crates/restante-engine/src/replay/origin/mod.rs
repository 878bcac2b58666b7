//! One pass over the topics that letters came from. It finds the records that their consumers read, and newer records of
//! their keys. Its memory follows the letters, however long the topics are.

mod cache;
mod likeness;
mod newer;
mod originals;
mod topic;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

pub(crate) use cache::Passes;
use newer::Age;
use restante_adapters::target::{Log, Outgoing};
use restante_core::{Letter, LetterId, Record};
use restante_formats::dialect::Dialects;
use restante_formats::topic::without_suffix;
use restante_ledger::Ledger;
use topic::{Reading, Topic};

use super::id;
use crate::Result;

/// For a topic that no letter of the next batch is from.
const BETWEEN_READS: Duration = Duration::from_secs(1);

/// Is told how many records have been read, and of about how many. Reading ends when it returns false.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64) -> bool;

pub(super) trait Logs {
    /// The id and the log of the broker that a letter names. Nothing if that is not configured, or keeps no log.
    fn of(&mut self, cluster: Option<&str>) -> Result<Option<(String, &mut dyn Log)>>;
}

/// What is wanted for one letter.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub(super) struct Need {
    pub(super) original: bool,
    pub(super) newer: bool,
}

pub(super) enum Original {
    /// The letter holds exactly that record.
    Same,
    Other(Record),
    Gone,
    /// Its topic could not be read, for this reason.
    Unread(String),
}

/// By the cluster that the letter names, and the topic.
type TopicName = (Option<String>, String);

#[derive(Default)]
pub(crate) struct Pass {
    topics: BTreeMap<TopicName, Topic>,
    /// If the next read need only take these topics.
    urgent: Option<BTreeSet<TopicName>>,
    /// When all were last read.
    read_at: Option<Instant>,
    /// Of the letters that are bounces.
    ages: HashMap<LetterId, Age>,
}

fn topic_of(letter: &Letter) -> Option<TopicName> {
    let named = letter.kafka_origin().and_then(|origin| origin.topic.as_deref());
    let topic = named
        .or_else(|| without_suffix(&letter.found_at.as_ref().filter(|_| letter.queue.is_none())?.topic))?;
    Some((letter.cluster().map(String::from), topic.into()))
}

/// Without dead-letter and retry headers. An imported letter can still have some, and the strip list can have grown.
pub(super) fn stripped(dialects: &Dialects, mut record: Record) -> Record {
    record.headers.retain(|header| !dialects.is_own(header));
    record
}

impl Pass {
    /// All letters are added before the first [`read`](Self::read).
    pub(super) fn add(
        &mut self,
        ledger: &Ledger,
        dialects: &Dialects,
        letters: &[(&Letter, Need)],
    ) -> Result<()> {
        let bounces = letters.iter().filter(|(letter, need)| need.newer && letter.parent.is_some());
        let firsts =
            ledger.lineage().first_failures(&Vec::from_iter(bounces.map(|(letter, _)| id(letter))))?;
        self.ages.extend(firsts.iter().map(|(letter, first)| (*letter, Age::of_first(first))));
        for (letter, need) in letters.iter().filter(|(_, need)| need.original || need.newer) {
            if let Some(name) = topic_of(letter) {
                let age = need.newer.then(|| self.age(letter));
                let own = stripped(dialects, letter.record.clone());
                self.topics.entry(name).or_default().add(letter, &own, age);
            }
        }
        Ok(())
    }

    fn age(&self, letter: &Letter) -> Age {
        self.ages.get(&id(letter)).copied().unwrap_or_else(|| Age::of(letter))
    }

    /// The next read is for these letters, so other topics may wait a little.
    pub(super) fn hurry<'l>(&mut self, letters: impl Iterator<Item = &'l Letter>) {
        let mut urgent = BTreeSet::new();
        letters.filter_map(topic_of).for_each(|name| _ = urgent.insert(name));
        self.urgent = Some(urgent);
    }

    /// Reads on from where it has ended. After `limit` it looks for no more newer records, and only for originals.
    /// Returns false if `progress` has ended it.
    pub(super) fn read(
        &mut self,
        (ledger, dialects): (&Ledger, &Dialects),
        logs: &mut dyn Logs,
        limit: Duration,
        progress: Progress<'_>,
    ) -> Result<bool> {
        let only = self.urgent.take().filter(|_| self.read_at.is_some_and(|at| at.elapsed() < BETWEEN_READS));
        if only.is_none() {
            self.read_at = Some(Instant::now());
        }
        let deadline = Instant::now().checked_add(limit);
        let mut reading = Reading { ledger, dialects, deadline, progress, done: 0, all: 0, goes_on: true };
        for (key @ (named, name), topic) in &mut self.topics {
            if only.as_ref().is_some_and(|only| !only.contains(key)) {
                continue;
            }
            let Some((cluster, log)) = logs.of(named.as_deref())? else {
                topic.unread = Some("its cluster is not configured".into());
                continue;
            };
            match topic.read((&cluster, name), log, &mut reading) {
                Err(error) if !error.may_pass() => topic.unread = Some(error.to_string()),
                read => read?,
            }
        }
        Ok(reading.goes_on)
    }

    /// Whether some original is gone, and some other is not what its letter holds.
    pub(super) fn is_mixed(&self) -> bool {
        let originals = || self.topics.values().map(|topic| &topic.originals);
        originals().any(originals::Originals::has_gone) && originals().any(originals::Originals::has_others)
    }

    pub(super) fn original(&mut self, dialects: &Dialects, letter: &Letter) -> Result<Original> {
        let position = letter.kafka_origin().and_then(|origin| origin.position());
        let Some((topic, (_, partition, offset))) =
            topic_of(letter).and_then(|name| self.topics.get_mut(&name)).zip(position)
        else {
            return Ok(Original::Gone);
        };
        Ok(match topic.originals.get(partition, offset)? {
            Original::Other(record) if !likeness::is_origin_of(letter, &record, topic.id.as_deref()) => {
                Original::Gone
            }
            Original::Other(record) => Original::Other(stripped(dialects, record)),
            Original::Gone => topic.unread.clone().map_or(Original::Gone, Original::Unread),
            same => same,
        })
    }

    /// Why a replay of the letter could undo a newer record. `key` is its original's.
    pub(super) fn staleness(&self, letter: &Letter, key: Option<&[u8]>) -> Option<Staleness> {
        let name = topic_of(letter)?;
        self.topics.get(&name)?.staleness(&name.1, letter, key?, self.age(letter))
    }

    /// Saves reading back a job's own record, which is newer than none that the job has yet to send.
    pub(super) fn pass_over(&mut self, letter: &Letter, sent: &Outgoing, partition: i32, offset: i64) {
        let name = topic_of(letter).filter(|(_, topic)| *topic == sent.topic);
        name.and_then(|name| self.topics.get_mut(&name))
            .into_iter()
            .for_each(|topic| topic.pass_over(partition, offset));
    }

    pub(super) fn knows_topic_of(letter: &Letter) -> bool {
        topic_of(letter).is_some()
    }
}

pub(super) enum Staleness {
    /// The newer record's place.
    Newer(String),
    /// Why that could not be ruled out.
    Unchecked(String),
}
