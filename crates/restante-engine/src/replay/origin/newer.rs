//! For each key of one topic's letters, the newest record on which their consumer did not fail.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use restante_core::{Letter, LetterId, Record, replay};
use restante_ledger::{FirstFailure, Ledger};

use super::originals::digest;
use crate::Result;

/// So many records wait for one question to the ledger.
const MOST_CANDIDATES: usize = 5_000;

/// When a record's content was first written. A replayed record is as old as the one that first failed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Age {
    pub(super) offset: Option<i64>,
    pub(super) time: Timestamp,
}

impl Age {
    pub(super) fn of(letter: &Letter) -> Self {
        let position = letter.kafka_origin().and_then(|origin| origin.position());
        let time = letter.record.timestamp.into_iter().chain(letter.failure.failed_at).min();
        Self { offset: position.map(|(.., offset)| offset), time: time.unwrap_or_default() }
    }

    pub(super) fn of_first(first: &FirstFailure) -> Self {
        Self { offset: first.offset, time: first.at }
    }
}

/// A record with a letter's key.
struct Candidate {
    key: u64,
    offset: i64,
    time: Timestamp,
    /// The letter that it is a replay of.
    lead: Option<LetterId>,
}

#[derive(Clone, Copy)]
pub(super) struct Newest {
    pub(super) age: i64,
    pub(super) time: Timestamp,
    /// Where it is.
    pub(super) offset: i64,
}

#[derive(Default)]
pub(super) struct Newer {
    consumers: Vec<String>,
    keys: HashSet<u64>,
    /// The keys and values of letters that have no offset, by which their own records are known.
    unplaced: HashSet<u64>,
    /// By partition.
    candidates: BTreeMap<i32, Vec<Candidate>>,
    waiting: usize,
    /// By partition, key and consumer.
    newest: HashMap<(i32, u64, usize), Newest>,
}

impl Newer {
    pub(super) fn add(&mut self, letter: &Letter, age: Age) {
        if !self.consumers.contains(&letter.consumer) {
            self.consumers.push(letter.consumer.clone());
        }
        self.watch(&letter.record);
        self.unplaced
            .extend(age.offset.is_none().then(|| digest((&letter.record.key, &letter.record.value))));
    }

    /// Looks for the record's key from now on.
    pub(super) fn watch(&mut self, record: &Record) {
        self.keys.extend(record.key.as_deref().map(digest));
    }

    /// Returns whether it is time to [`settle`](Self::settle).
    pub(super) fn see(&mut self, partition: i32, offset: i64, record: &Record) -> bool {
        let Some(key) = record.key.as_deref().map(digest).filter(|key| self.keys.contains(key)) else {
            return false;
        };
        let id = record.header(replay::ID_HEADER).and_then(|id| str::from_utf8(id).ok()?.split_once('.'));
        let lead = id.map(|(_, lead)| LetterId::from_text(lead));
        if lead.is_some()
            || self.unplaced.is_empty()
            || !self.unplaced.contains(&digest((&record.key, &record.value)))
        {
            let time = record.timestamp.unwrap_or(Timestamp::MAX);
            self.candidates.entry(partition).or_default().push(Candidate { key, offset, time, lead });
            self.waiting += 1;
        }
        self.waiting >= MOST_CANDIDATES
    }

    /// Asks the ledger which of the records that were seen have failed, and how old the replayed ones are. After an
    /// error they are asked about again.
    pub(super) fn settle(&mut self, ledger: &Ledger, (cluster, topic): (&str, &str)) -> Result<()> {
        for (&partition, candidates) in &self.candidates {
            let offsets = || candidates.iter().map(|candidate| candidate.offset);
            let offsets = offsets().min().unwrap_or_default()..=offsets().max().unwrap_or_default();
            let leads = Vec::from_iter(candidates.iter().filter_map(|candidate| candidate.lead));
            let firsts = ledger.lineage().first_failures(&leads)?;
            for (index, consumer) in self.consumers.iter().enumerate() {
                let unhandled =
                    ledger.lineage().unhandled(consumer, (cluster, topic, partition), &offsets)?;
                for &Candidate { key, offset, time, lead } in
                    candidates.iter().filter(|one| !unhandled.contains(&one.offset))
                {
                    let first = lead.and_then(|lead| firsts.get(&lead));
                    let is_here = |first: &&FirstFailure| {
                        (first.topic.as_deref(), first.partition) == (Some(topic), Some(partition))
                    };
                    let age = first
                        .filter(is_here)
                        .and_then(|first| first.offset)
                        .map_or(offset, |first| first.min(offset));
                    let seen = Newest { age, time: first.map_or(time, |first| first.at), offset };
                    let newest = self.newest.entry((partition, key, index)).or_insert(seen);
                    *newest = Newest {
                        time: newest.time.max(seen.time),
                        ..if age > newest.age { seen } else { *newest }
                    };
                }
            }
        }
        (self.candidates, self.waiting) = Default::default();
        Ok(())
    }

    pub(super) fn newest(&self, partition: i32, key: &[u8], consumer: &str) -> Option<Newest> {
        let consumer = self.consumers.iter().position(|known| known == consumer)?;
        self.newest.get(&(partition, digest(key), consumer)).copied()
    }
}
