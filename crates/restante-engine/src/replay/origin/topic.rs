//! Reading one topic: every record from a partition's oldest letter on if newer ones are looked for, and otherwise only
//! the wanted offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use jiff::Timestamp;
use restante_adapters::target::{Held, Log, Message, Offsets};
use restante_core::{Letter, Record};
use restante_formats::dialect::Dialects;
use restante_ledger::Ledger;

use super::newer::{Age, Newer};
use super::originals::Originals;
use super::{Progress, Staleness, stripped};
use crate::Result;

/// Offsets this close are reached sooner by reading on than by seeking.
const GAP: i64 = 5_000;
/// Records between two looks at the time.
const STRIDE: u64 = 4096;

/// What one [`Pass::read`](super::Pass::read) shares among its topics.
pub(super) struct Reading<'a, 'p> {
    pub(super) ledger: &'a Ledger,
    pub(super) dialects: &'a Dialects,
    pub(super) deadline: Option<Instant>,
    pub(super) progress: Progress<'p>,
    pub(super) done: u64,
    pub(super) all: u64,
    pub(super) goes_on: bool,
}

impl Reading<'_, '_> {
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

#[derive(Default)]
pub(super) struct Topic {
    pub(super) id: Option<String>,
    /// Why it cannot be read.
    pub(super) unread: Option<String>,
    pub(super) originals: Originals,
    newer: Newer,
    /// The ages of the letters that are checked, by partition. The record there has a letter's true key.
    ages: BTreeSet<(i32, i64)>,
    /// Of those letters, the earliest time for each partition and topic id that they name, and the last offset.
    earliest: BTreeMap<(Option<i32>, Option<String>), (Timestamp, i64)>,
    /// The partitions in which some of those letters, or their originals, have a key. In others nothing is newer.
    keyed: BTreeSet<i32>,
    /// Known from the first read on.
    partitions: Option<BTreeMap<i32, Partition>>,
}

struct Partition {
    /// The next offset to read.
    next: i64,
    end: i64,
    /// Where it ended at the first read.
    first_end: i64,
    /// Whether every record is read.
    is_checked: bool,
    /// Whether that is for letters that go by time.
    by_time: bool,
    /// The next offset that the check lacks.
    checked_to: i64,
}

impl Topic {
    /// With an age, newer records are looked for.
    pub(super) fn add(&mut self, letter: &Letter, own: &Record, age: Option<Age>) {
        let origin = letter.kafka_origin();
        let position =
            origin.and_then(|origin| origin.position()).map(|(_, partition, offset)| (partition, offset));
        if let Some((partition, offset)) = position {
            self.originals.want(partition, offset, letter.incomplete.is_none().then_some(own));
        }
        // A letter may have lost its key, which only its original then tells.
        let Some(age) = age.filter(|_| own.key.is_some() || position.is_some()) else { return };
        self.keyed.extend(
            position
                .filter(|_| own.key.is_some() || letter.original.is_some())
                .map(|(partition, _)| partition),
        );
        self.newer.add(letter, age);
        letter.original.iter().for_each(|original| self.newer.watch(original));
        self.ages.extend(position.zip(age.offset).map(|((partition, _), age)| (partition, age)));
        let named =
            (position.map(|(partition, _)| partition), origin.and_then(|origin| origin.topic_id.clone()));
        let (time, last) = self.earliest.entry(named).or_insert((age.time, 0));
        (*time, *last) = (age.time.min(*time), age.offset.unwrap_or_default().max(*last));
    }

    /// Whether an offset says nothing of a letter's age: it has none, or the topic has been made again.
    fn goes_by_time(
        &self,
        held: &BTreeMap<i32, Partition>,
        partition: Option<i32>,
        offset: i64,
        topic_id: Option<&String>,
    ) -> bool {
        let is_there =
            partition.and_then(|partition| held.get(&partition)).is_some_and(|held| offset < held.first_end);
        !is_there || topic_id.zip(self.id.as_ref()).is_some_and(|(then, now)| then != now)
    }

    /// Where to begin in each partition.
    fn plan(&mut self, name: &str, log: &mut dyn Log) -> Result<BTreeMap<i32, Partition>> {
        let Held { id, offsets } = log.topic(name)?.unwrap_or_default();
        self.id = id;
        let held = |range: &std::ops::Range<i64>| Partition {
            next: range.start,
            end: range.end,
            first_end: range.end,
            is_checked: false,
            by_time: false,
            checked_to: range.end,
        };
        let mut partitions = BTreeMap::from_iter((0..).zip(offsets.iter().map(held)));
        let timed = self.earliest.iter().filter(|((partition, id), (_, last))| {
            self.goes_by_time(&partitions, *partition, *last, id.as_ref())
        });
        let time = timed.map(|(_, (time, _))| *time).min();
        let all = Vec::from_iter(partitions.keys().map(|number| (name.to_owned(), *number)));
        let since = time.map(|time| log.since(all, time)).transpose()?;
        for (number, partition) in &mut partitions {
            let by_offset = self.ages.range((*number, 0)..=(*number, i64::MAX)).next().map(|(_, age)| *age);
            let by_time = since
                .as_ref()
                .map(|since| since.get(&(name.into(), *number)).copied().unwrap_or(partition.end));
            if let Some(first) = by_offset.into_iter().chain(by_time).min() {
                partition.by_time = by_time.is_some();
                (partition.is_checked, partition.checked_to) =
                    (true, first.clamp(partition.next, partition.end));
            }
        }
        Ok(partitions)
    }

    pub(super) fn read(
        &mut self,
        place: (&str, &str),
        log: &mut dyn Log,
        reading: &mut Reading<'_, '_>,
    ) -> Result<()> {
        let (is_first, name) = (self.partitions.is_none(), place.1);
        let mut partitions = self.partitions.take().map_or_else(|| self.plan(name, log), Ok)?;
        let read = self.read_on(place, &mut partitions, !is_first, log, reading);
        // A topic that has been deleted holds nothing newer.
        if read.is_err() && matches!(log.topic(name), Ok(None)) {
            return Ok(());
        }
        self.partitions = Some(partitions);
        read?;
        // After the reading, so that a topic that was made again meanwhile shows too.
        if is_first && self.originals.has_others() {
            self.id = log.topic(name)?.and_then(|held| held.id);
        }
        Ok(())
    }

    fn read_on(
        &mut self,
        place @ (_, name): (&str, &str),
        partitions: &mut BTreeMap<i32, Partition>,
        has_grown: bool,
        log: &mut dyn Log,
        reading: &mut Reading<'_, '_>,
    ) -> Result<()> {
        if has_grown {
            let checked = partitions.iter().filter(|(number, partition)| self.checks(**number, partition));
            for ((_, number), end) in log.ends(checked.map(|(number, _)| (name.into(), *number)).collect())? {
                partitions.entry(number).and_modify(|partition| partition.end = end);
            }
        }
        let starts = |topic: &Self, partitions: &BTreeMap<i32, Partition>, is_late: bool| -> Offsets {
            let each = partitions.iter().filter_map(|(number, partition)| {
                Some(((name.into(), *number), topic.next(*number, partition, is_late)?))
            });
            each.collect()
        };
        let length = |((_, number), from): (&(String, i32), &i64)| partitions[number].end.abs_diff(*from);
        reading.all += starts(self, partitions, false).iter().map(length).sum::<u64>();
        while reading.goes_on {
            let (mut is_late, mut failure) = (reading.is_late(), None);
            let from = starts(self, partitions, is_late);
            if from.is_empty() {
                break;
            }
            let mut unfinished = BTreeSet::from_iter(from.keys().map(|(_, number)| *number));
            let mut visit = |message: Message| {
                let Some(partition) = partitions.get_mut(&message.partition) else { return false };
                reading.done += 1;
                if reading.done.is_multiple_of(STRIDE) {
                    reading.goes_on &= (reading.progress)(reading.done, reading.all.max(reading.done));
                    is_late = reading.is_late();
                }
                let is_read = reading.goes_on && failure.is_none() && {
                    failure = self.see(place, partition, &message, is_late, reading).err();
                    failure.is_none()
                };
                let goes_on = is_read
                    && self
                        .next(message.partition, partition, is_late)
                        .is_some_and(|next| next - message.offset <= GAP);
                if !goes_on {
                    unfinished.remove(&message.partition);
                }
                goes_on
            };
            log.scan(&from, &mut visit)?;
            failure.map_or(Ok(()), Err)?;
            // The scan came to their ends. The last offsets held no records, as those of a transaction's markers.
            for (_, partition) in partitions.iter_mut().filter(|(number, _)| unfinished.contains(number)) {
                partition.next = partition.next.max(partition.end);
                partition.checked_to = if is_late { partition.checked_to } else { partition.next };
            }
        }
        self.newer.settle(reading.ledger, place)
    }

    fn checks(&self, number: i32, partition: &Partition) -> bool {
        partition.is_checked && (partition.by_time || self.keyed.contains(&number))
    }

    /// The next offset that is of use.
    fn next(&self, number: i32, partition: &Partition, is_late: bool) -> Option<i64> {
        let checked = (self.checks(number, partition) && !is_late).then_some(partition.checked_to);
        if checked.is_some_and(|checked| checked <= partition.next) {
            return checked.filter(|next| *next < partition.end);
        }
        let wanted =
            self.originals.next(number, partition.next).filter(|wanted| *wanted < partition.first_end);
        wanted.into_iter().chain(checked).min().filter(|next| *next < partition.end)
    }

    fn see(
        &mut self,
        place: (&str, &str),
        partition: &mut Partition,
        message: &Message,
        is_late: bool,
        reading: &Reading<'_, '_>,
    ) -> Result<()> {
        let &Message { partition: number, offset, ref record, .. } = message;
        if offset < partition.first_end && self.originals.next(number, offset) == Some(offset) {
            self.originals.found(number, offset, record, &stripped(reading.dialects, record.clone()))?;
            self.keyed.extend(record.key.as_ref().map(|_| number));
        }
        partition.next = partition.next.max(offset + 1);
        if self.checks(number, partition) && !is_late && offset >= partition.checked_to {
            partition.checked_to = offset + 1;
            if self.ages.contains(&(number, offset)) {
                self.newer.watch(record);
            }
            if self.newer.see(number, offset, record) {
                self.newer.settle(reading.ledger, place)?;
            }
        }
        Ok(())
    }

    pub(super) fn pass_over(&mut self, number: i32, offset: i64) {
        let partition = self.partitions.as_mut().and_then(|partitions| partitions.get_mut(&number));
        partition
            .into_iter()
            .filter(|partition| partition.checked_to == offset)
            .for_each(|partition| partition.checked_to += 1);
    }

    pub(super) fn staleness(&self, name: &str, letter: &Letter, key: &[u8], age: Age) -> Option<Staleness> {
        if let Some(reason) = &self.unread {
            return Some(Staleness::Unchecked(format!("{name} cannot be read: {reason}")));
        }
        let (partitions, origin) = (self.partitions.as_ref()?, letter.kafka_origin());
        let own = origin.and_then(|origin| origin.position()).map(|(_, partition, _)| partition);
        let (offset, topic_id) =
            (age.offset.unwrap_or(i64::MAX), origin.and_then(|origin| origin.topic_id.as_ref()));
        let by_time = self.goes_by_time(partitions, own, offset, topic_id);
        let mut relevant = partitions.iter().filter(|(number, _)| by_time || Some(**number) == own);
        let newer = relevant.clone().find_map(|(number, _)| {
            let newest = self.newer.newest(*number, key, &letter.consumer)?;
            let is_newer = if by_time { newest.time > age.time } else { newest.age > offset };
            is_newer.then(|| Staleness::Newer(format!("{name}[{number}]@{}", newest.offset)))
        });
        newer.or_else(|| {
            let is_short =
                relevant.any(|(_, partition)| !partition.is_checked || partition.checked_to < partition.end);
            is_short.then(|| {
                Staleness::Unchecked(format!("the end of {name} was not reached within origin_timeout"))
            })
        })
    }
}
