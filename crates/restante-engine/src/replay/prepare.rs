//! From letters to the records that a replay sends. The preview and the job both go through here.

use restante_adapters::target::Outgoing;
use restante_core::{Letter, LetterId, Record};

use super::fix::Fixer;
use super::id;
use super::origin::{Need, Progress, Staleness};
use super::outgoing::OutgoingRecord;
use super::plan::{Plan, Refused};
use super::replayer::Replayer;
use super::risk::Risk;
use super::route::Router;
use super::source::{Source, Sourced};
use super::targets::{TargetName, Targets};
use crate::Result;

/// How many letters of one origin record are looked at for sharing a send.
pub(super) const MAX_SIBLINGS: usize = 100;

#[derive(Default)]
pub(super) struct Prepared {
    pub(super) records: Vec<OutgoingRecord>,
    pub(super) refused: Vec<(LetterId, Refused)>,
    /// Left out for a risk that the plan skips.
    pub(super) skipped: Vec<LetterId>,
}

/// Is told what preparing finds, which only a preview cares for.
pub(super) trait Observer {
    fn source(&mut self, _letter: &Letter, _sourced: &Sourced, _source: &Source<'_>) {}

    /// `is_unchecked` if it could only not be ruled out. Returns whether the letter goes on although the plan has not
    /// accepted the risk.
    fn risk(&mut self, _letter: &Letter, _risk: Risk, _detail: &str, _is_unchecked: bool) -> bool {
        false
    }
}

impl Observer for () {}

pub(super) struct Preparer<'a> {
    pub(super) replayer: Replayer<'a>,
    plan: Plan,
    pub(super) source: Source<'a>,
    pub(super) fixer: Fixer<'a>,
    pub(super) router: Router<'a>,
    pub(super) targets: Targets<'a>,
}

impl<'a> Preparer<'a> {
    pub(super) fn new(replayer: Replayer<'a>, plan: &Plan) -> Result<Self> {
        let (router, fixer) =
            (Router::new(replayer, plan)?, Fixer::new(replayer.intake, &plan.fix, plan.masked)?);
        let (source, targets) = (Source::new(replayer, plan)?, Targets::new(replayer));
        Ok(Self { replayer, plan: plan.clone(), source, fixer, router, targets })
    }

    pub(super) fn need(&self, letter: &Letter) -> Need {
        self.source.need(letter, self.router.pipeline(letter).is_some())
    }

    /// Whether the pass can change how the letter is sent, or the letter can share a record with its neighbours.
    pub(super) fn depends_on_origin(&self, letter: &Letter) -> bool {
        letter.kafka_origin().is_some_and(|origin| origin.position().is_some()) || self.need(letter).newer
    }

    /// Adds letters to the pass over the origin.
    pub(super) fn index(&mut self, letters: &[Letter]) -> Result<()> {
        let needs = Vec::from_iter(letters.iter().map(|letter| (letter, self.need(letter))));
        self.source.pass.add(self.replayer.ledger, self.replayer.dialects, &needs)
    }

    /// Reads the origin on to its end. Returns false if `progress` has ended that.
    pub(super) fn read_origin(&mut self, progress: Progress<'_>) -> Result<bool> {
        let Replayer { ledger, dialects, settings, .. } = self.replayer;
        self.source.pass.read((ledger, dialects), &mut self.targets, settings.origin_timeout.0, progress)
    }

    /// Letters of one origin record must be next to each other, and then share a record if they can.
    pub(super) fn prepare(&mut self, letters: Vec<Letter>, observer: &mut dyn Observer) -> Result<Prepared> {
        let mut prepared = Prepared { records: Vec::with_capacity(letters.len()), ..Prepared::default() };
        for letter in letters {
            let (id, need) = (id(&letter), self.need(&letter));
            let (sourced, mut rewritten, mut key) = (self.source.record(&letter, need)?, None, None);
            if let Ok(sourced) = &sourced {
                observer.source(&letter, sourced, &self.source);
                (rewritten, key) =
                    (self.source.rewritten(&letter, sourced), self.source.key(&letter, sourced)?);
            }
            let record = sourced.map(|sourced| sourced.record);
            let outgoing = match self.router.pipeline(&letter) {
                Some(Ok(pipeline)) => self.for_pipeline(pipeline, letter, record)?,
                Some(Err(reason)) => Err(reason),
                None => self.for_broker(letter, record)?,
            };
            match outgoing {
                Ok(record) => self.admit(
                    OutgoingRecord { origin_key: key, ..record },
                    rewritten,
                    &mut prepared,
                    observer,
                ),
                Err(reason) => prepared.refused.push((id, reason)),
            }
        }
        Ok(prepared)
    }

    /// Adds one letter's record, unless a risk of its own keeps it back.
    fn admit(
        &self,
        record: OutgoingRecord,
        rewritten: Option<String>,
        prepared: &mut Prepared,
        observer: &mut dyn Observer,
    ) {
        let letter = record.lead();
        let stale = self.staleness(&record).map(|staleness| match staleness {
            Staleness::Newer(place) => {
                (Risk::Stale, format!("a newer record of its key is at {place}"), false)
            }
            Staleness::Unchecked(why) => {
                (Risk::Stale, format!("it was not checked for a newer record, since {why}"), true)
            }
        });
        let risks = stale.into_iter().chain(rewritten.map(|detail| (Risk::Rewritten, detail, false)));
        let (mut is_skipped, mut refusal) = (false, None);
        for (risk, detail, is_unchecked) in risks.filter(|(risk, ..)| !self.replayer.accepts(letter, *risk)) {
            let goes_on =
                observer.risk(letter, risk, &detail, is_unchecked) || self.plan.accept.contains(&risk);
            is_skipped |= self.plan.skip.contains(&risk);
            refusal = refusal.or((!goes_on).then(|| format!("{risk}: {detail}")));
        }
        match refusal {
            _ if is_skipped => prepared.skipped.push(id(letter)),
            Some(reason) => prepared.refused.push((id(letter), reason)),
            None => prepared.add(record),
        }
    }

    pub(super) fn staleness(&self, record: &OutgoingRecord) -> Option<Staleness> {
        record.members.iter().find_map(|(letter, route)| {
            self.source.staleness(letter, record.origin_key.as_deref(), route.as_ref()?.redirected)
        })
    }

    /// The record to send, and the one before the fix if that changed it.
    fn fixed(
        &mut self,
        letter: &Letter,
        record: Result<Record, Refused>,
    ) -> Result<Result<(Record, Option<Record>), Refused>> {
        let mut record = match record {
            Ok(record) => record,
            Err(reason) => return Ok(Err(reason)),
        };
        // Kafka gives the send its own time. An old one could be refused, or deleted at once.
        record.timestamp = None;
        Ok(match self.fixer.apply(letter, &record)? {
            Ok(Some(fixed)) => Ok((fixed, Some(record))),
            Ok(None) => Ok((record, None)),
            Err(reason) => Err(format!("the fix fails: {reason}")),
        })
    }

    fn for_pipeline(
        &mut self,
        name: String,
        letter: Letter,
        record: Result<Record, Refused>,
    ) -> Result<Result<OutgoingRecord, Refused>> {
        let (target, mut fixed) = (TargetName::Pipeline(name), self.fixed(&letter, record.clone())?);
        // A fix that makes no sense for a line's text is meant for its fields.
        if let (Err(_), Ok(record)) = (&fixed, record)
            && self.fixer.may_see_fields(&letter, &record)
            && let Some(parsed) = self.targets.get(&target)?.parsed(&record)
        {
            fixed = self.fixed(&letter, Ok(parsed))?;
        }
        Ok(fixed.map(|(mut record, unfixed)| {
            record.timestamp = letter.record.timestamp.or(letter.failure.failed_at);
            self.replayer.intake.decoder.recall_schema(&letter, &record);
            let topic = letter.source().unwrap_or_default().into();
            let outgoing = Outgoing { topic, partition: None, record, origin: letter.origin.clone() };
            OutgoingRecord { target, outgoing, unfixed, members: vec![(letter, None)], origin_key: None }
        }))
    }

    fn for_broker(
        &mut self,
        letter: Letter,
        record: Result<Record, Refused>,
    ) -> Result<Result<OutgoingRecord, Refused>> {
        let route = match self.router.route(&mut self.targets, &letter)? {
            Ok(route) => route,
            Err(reason) => return Ok(Err(reason)),
        };
        let (record, unfixed) = match self.fixed(&letter, record)? {
            Ok(both) => both,
            Err(reason) => return Ok(Err(reason)),
        };
        let destination = route.destination.clone();
        let (topic, about) = (&destination.topic, &destination.about);
        if let Some(max) = about.max_bytes.filter(|max| record.size() > *max) {
            return Ok(Err(format!("it is larger than the {max} bytes that {topic} takes")));
        }
        if about.compacted && record.key.is_none() {
            return Ok(Err(format!("it has no key, and {topic} is compacted")));
        }
        let original =
            letter.kafka_origin().and_then(|origin| origin.partition).filter(|partition| *partition >= 0);
        let same_key = unfixed.as_ref().is_none_or(|unfixed| unfixed.key == record.key);
        let partition = match original {
            Some(partition) if same_key && !route.redirected && partition < about.partitions => {
                Some(partition)
            }
            _ if record.key.is_some() => None,
            // With no key to hash, records of one partition still stay together, and so in order.
            _ => Some(
                original
                    .or(letter.found_at.as_ref().map(|found| found.partition))
                    .unwrap_or(0)
                    .rem_euclid(about.partitions),
            ),
        };
        let outgoing = Outgoing { topic: topic.clone(), partition, record, origin: None };
        let target = TargetName::Broker(destination.cluster.clone());
        Ok(Ok(OutgoingRecord {
            target,
            outgoing,
            unfixed,
            members: vec![(letter, Some(route))],
            origin_key: None,
        }))
    }
}

impl Prepared {
    fn add(&mut self, new: OutgoingRecord) {
        fn position(record: &OutgoingRecord) -> Option<(&str, i32, i64)> {
            record
                .lead()
                .kafka_origin()
                .filter(|_| matches!(record.target, TargetName::Broker(_)))?
                .position()
        }
        let siblings = self
            .records
            .iter_mut()
            .rev()
            .take_while(|other| position(other).is_some_and(|at| Some(at) == position(&new)));
        let same = siblings.take(MAX_SIBLINGS).find(|other| {
            let (ours, theirs) = (&new.outgoing, &other.outgoing);
            (&new.target, &ours.topic) == (&other.target, &theirs.topic)
                && (&ours.record.key, &ours.record.value) == (&theirs.record.key, &theirs.record.value)
        });
        match same {
            Some(other) => other.members.extend(new.members),
            None => self.records.push(new),
        }
    }
}
