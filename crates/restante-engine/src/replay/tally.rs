//! Counting what a preview finds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use restante_adapters::target::{Members, Partition};
use restante_core::{Letter, LetterId, State};

use super::changes::Change;
use super::id;
use super::origin::Pass;
use super::outgoing::{OutgoingRecord, watched_group};
use super::plan::{Plan, Refused};
use super::prepare::{Observer, Prepared, Preparer};
use super::preview::{Findings, GroupState, Refusal, RiskDetail, Target, Through};
use super::replayer::Replayer;
use super::risk::Risk;
use super::route::Destination;
use super::source::{Provenance, Source, Sourced};
use super::targets::{TargetName, Targets};
use crate::{Result, words};

const EXAMPLES: usize = 5;
const MAX_REASONS: usize = 50;

pub(super) struct Tally<'a> {
    replayer: Replayer<'a>,
    skip: BTreeSet<Risk>,
    found: Findings,
    skipped: Vec<LetterId>,
    causes: HashSet<Option<String>>,
    /// By cluster, group and topic: the topic's number of partitions, and the group's consumers.
    watched: BTreeMap<(String, String, String), (i32, BTreeSet<String>)>,
}

impl Observer for Tally<'_> {
    fn source(&mut self, letter: &Letter, Sourced { record, from }: &Sourced, source: &Source<'_>) {
        let found = &mut self.found;
        match from {
            Provenance::Origin if letter.incomplete.is_none() => {
                let change =
                    Change::new(self.replayer.intake.decoder, letter, record.clone(), source.own(letter));
                let fields = change.fields();
                if !fields.is_empty() {
                    change.add_to(&mut found.differences, fields, 1);
                }
            }
            Provenance::Fallback(reason) => {
                found.without_original += 1;
                let reason =
                    || reason.clone().unwrap_or_else(|| "their origin records are gone from Kafka".into());
                found.uncompared.get_or_insert_with(reason);
            }
            _ => {}
        }
    }

    fn risk(&mut self, letter: &Letter, risk: Risk, reason: &str, is_unchecked: bool) -> bool {
        let new = || RiskDetail {
            risk,
            letters: 0,
            unchecked: 0,
            example: id(letter),
            reason: reason.into(),
            advice: risk.advice(),
        };
        let detail = find_or_add(&mut self.found.risk_details, |detail| detail.risk == risk, new);
        detail.letters += 1;
        detail.unchecked += u64::from(is_unchecked);
        true
    }
}

impl<'a> Tally<'a> {
    pub(super) fn new(replayer: Replayer<'a>, plan: &Plan) -> Self {
        let (found, skipped, causes, watched) = Default::default();
        Self { replayer, skip: plan.skip.clone(), found, skipped, causes, watched }
    }

    pub(super) fn add(&mut self, preparer: &mut Preparer<'_>, mut letters: Vec<Letter>) -> Result<()> {
        self.found.letters += letters.len() as u64;
        let parked = "it has come back so often that it was parked";
        letters.retain(|letter| {
            letter.state != State::Parked || !self.leaves_out(&[letter], Risk::Parked, parked)
        });
        let Prepared { records, refused, skipped } = preparer.prepare(letters, self)?;
        self.skipped.extend(skipped);
        refused.into_iter().for_each(|(letter, reason)| self.add_refusal(letter, reason));
        for record in records {
            match (&record.target, &record.members[0].1) {
                (_, Some(route)) if self.is_left_out(&record, &route.destination) => continue,
                (_, Some(route)) => self.add_topic(&record, &route.destination, preparer),
                (TargetName::Pipeline(name) | TargetName::Broker(name), None) => {
                    self.add_pipeline(name, preparer.targets.get(&record.target)?.refusal(&record.outgoing));
                }
            }
            self.add_record(record);
        }
        Ok(())
    }

    /// Counts a risk that these letters share. Returns whether they are skipped for it.
    fn leaves_out(&mut self, letters: &[&Letter], risk: Risk, reason: &str) -> bool {
        if letters.iter().all(|letter| self.replayer.accepts(letter, risk)) {
            return false;
        }
        letters.iter().for_each(|letter| _ = self.risk(letter, risk, reason, false));
        let is_skipped = self.skip.contains(&risk);
        self.skipped.extend(letters.iter().filter(|_| is_skipped).map(|letter| id(letter)));
        is_skipped
    }

    fn is_left_out(
        &mut self,
        record: &OutgoingRecord,
        destination @ Destination { topic, about, .. }: &Destination,
    ) -> bool {
        let others = match other_groups(record, destination) {
            Some(groups) if groups.is_empty() => None,
            Some(groups) => Some(format!("{} will receive it on {topic} too", groups.join(", "))),
            None => {
                Some(format!("Kafka will not say which groups read {topic}, or gives only a part of them"))
            }
        };
        let compacted = about
            .compacted
            .then(|| format!("{topic} is compacted, so it becomes the value that stays for its key"));
        let letters = Vec::from_iter(record.members.iter().map(|(letter, _)| letter));
        let mut risks = [(Risk::OtherGroups, others), (Risk::Compacted, compacted)].into_iter();
        risks.any(|(risk, reason)| reason.is_some_and(|reason| self.leaves_out(&letters, risk, &reason)))
    }

    fn add_refusal(&mut self, letter: LetterId, mut reason: Refused) {
        let Findings { refused, refusals, .. } = &mut self.found;
        *refused += 1;
        if refusals.len() >= MAX_REASONS && refusals.iter().all(|refusal| refusal.reason != reason) {
            reason = "other reasons".into();
        }
        let new = || Refusal { reason: reason.clone(), count: 0, letters: Vec::new() };
        let refusal = find_or_add(refusals, |refusal| refusal.reason == reason, new);
        refusal.count += 1;
        refusal.letters.extend((refusal.letters.len() < EXAMPLES).then_some(letter));
    }

    fn add_pipeline(&mut self, name: &str, failure: Option<String>) {
        let new = || Through { name: name.into(), ..Through::default() };
        let through = find_or_add(&mut self.found.pipelines, |through| through.name == name, new);
        through.records += 1;
        through.failing += u64::from(failure.is_some());
        through.failure = through.failure.take().or(failure);
    }

    fn add_topic(&mut self, record: &OutgoingRecord, destination: &Destination, preparer: &Preparer<'_>) {
        let (Destination { cluster, topic, about, .. }, found) = (destination, &mut self.found);
        let new = || Target {
            cluster: cluster.clone(),
            topic: topic.clone(),
            compacted: about.compacted,
            ..Target::default()
        };
        let target = find_or_add(
            &mut found.targets,
            |target| target.cluster == *cluster && target.topic == *topic,
            new,
        );
        target.records += 1;
        target.letters += record.members.len() as u64;
        if let Some(others) = other_groups(record, destination) {
            target.other_groups.get_or_insert_default().extend(others.into_iter().map(String::from));
        }
        for (letter, route) in
            record.members.iter().filter_map(|(letter, route)| Some((letter, route.as_ref()?)))
        {
            let consumer = || letter.consumer.clone();
            target.consumers.insert(consumer());
            match watched_group(letter, route) {
                Some(group) => {
                    let watched = self.watched.entry((cluster.clone(), group.into(), topic.clone()));
                    watched.or_insert((about.partitions, BTreeSet::new())).1.insert(consumer());
                }
                None => _ = found.unwatched.insert(consumer()),
            }
            found.untraced.extend((!route.is_traced).then(consumer));
            if record.origin_key.is_some() && preparer.need(letter).newer {
                let has_position = letter.kafka_origin().is_some_and(|origin| origin.position().is_some());
                let count = if Pass::knows_topic_of(letter) {
                    &mut found.unplaced
                } else {
                    &mut found.without_origin
                };
                *count += u64::from(!has_position);
            }
        }
    }

    fn add_record(&mut self, OutgoingRecord { mut members, unfixed, outgoing, .. }: OutgoingRecord) {
        let found = &mut self.found;
        found.records += 1;
        self.causes.extend(members.iter_mut().map(|(letter, _)| letter.cause.take()));
        if let Some(before) = unfixed {
            let change = Change::new(self.replayer.intake.decoder, &members[0].0, before, outgoing.record);
            found.changed += 1;
            found.changes.extend((found.changes.len() < EXAMPLES).then(|| change.clone()));
            let fields = change.fields();
            change.add_to(&mut found.change_groups, fields, members.len() as u64);
        }
    }

    /// With the skipped letters, and the number of causes that are sent.
    pub(super) fn finish(self, targets: &mut Targets<'_>) -> Result<(Findings, Vec<LetterId>, usize)> {
        let mut found = self.found;
        for ((cluster, name, topic), (partitions, consumers)) in self.watched {
            let target = targets.get(&TargetName::Broker(cluster))?;
            let partitions: BTreeSet<Partition> =
                (0..partitions).map(|partition| (topic.clone(), partition)).collect();
            let evidence = target.evidence().filter(|evidence| evidence.proves_recovery());
            let backlog = evidence.map(|evidence| evidence.backlog(&name, &topic)).transpose()?;
            let Some(group) =
                evidence.map(|evidence| evidence.group(&name, partitions)).transpose()?.flatten()
            else {
                found.unwatched.extend(consumers);
                continue;
            };
            let ends =
                target.log().map(|log| log.ends(group.commits.keys().cloned().collect())).transpose()?;
            let behind = ends
                .into_iter()
                .flatten()
                .map(|(partition, end)| (end - group.commits[&partition]).max(0).unsigned_abs());
            found.groups.push(GroupState {
                name,
                topic,
                is_down: group.members == Members::None,
                lag: behind.chain(backlog).sum(),
            });
        }
        found.skipped = self.skipped.len() as u64;
        found.risk_details.sort_by_key(|detail| detail.risk);
        found.risks = found.risk_details.iter().map(|detail| (detail.risk, in_words(detail))).collect();
        for groups in [&mut found.change_groups, &mut found.differences] {
            groups.sort_by_key(|group| Reverse(group.letters));
        }
        Ok((found, self.skipped, self.causes.len()))
    }
}

fn in_words(RiskDetail { risk, letters, unchecked, example, reason, .. }: &RiskDetail) -> String {
    let what = match (risk, unchecked) {
        (Risk::Stale, 0) => " would put an old state over a newer one".into(),
        (Risk::Stale, _) => {
            format!(" may put an old state over a newer one ({} not checked)", words::number(*unchecked))
        }
        _ => String::new(),
    };
    format!("{}{what}, such as {example}: {reason}", words::count(*letters, "letter"))
}

/// The groups that would receive the record although they did not fail on it; nothing if the broker will not say.
fn other_groups<'d>(record: &OutgoingRecord, destination: &'d Destination) -> Option<Vec<&'d str>> {
    let readers = destination.about.readers.as_ref()?.iter().map(String::as_str);
    Some(match record.groups() {
        Some(own) => readers
            .filter(|reader| !own.contains(reader) && !destination.filtering.contains(*reader))
            .collect(),
        // The only reader is taken to be the consumer that failed.
        None if readers.len() == 1 => Vec::new(),
        None => readers.collect(),
    })
}

fn find_or_add<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let index = items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[index]
}
