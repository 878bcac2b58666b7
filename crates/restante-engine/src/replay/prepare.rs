//! From letters to the records that a replay sends. The preview and the job both go through here.

use restante_adapters::target::Outgoing;
use restante_core::{Incomplete, Letter, LetterId, Origin, Record};

use super::fix::Fixer;
use super::origin;
use super::outgoing::{OutgoingRecord, id};
use super::plan::{Plan, Refused};
use super::replayer::Replayer;
use super::route::Router;
use super::targets::{TargetName, Targets};
use crate::Result;

/// How many letters of one origin record are looked at for sharing a send.
pub(super) const MAX_SIBLINGS: usize = 100;

#[derive(Default)]
pub(super) struct Prepared {
    pub(super) records: Vec<OutgoingRecord>,
    pub(super) refused: Vec<(LetterId, Refused)>,
}

pub(super) struct Preparer<'a> {
    pub(super) replayer: Replayer<'a>,
    from_origin: bool,
    traced_only: bool,
    pub(super) fixer: Fixer<'a>,
    pub(super) router: Router<'a>,
    pub(super) targets: Targets<'a>,
}

/// A canary or a rule that does not see bounces would go on whatever happens.
pub(super) fn untraced(who: &str, consumer: &str) -> Refused {
    format!(
        "{who} must see bounces, and letters of {consumer} name no origin offset; if they keep their \
         record's headers, set copies_headers = true under [consumer.\"{consumer}\"]"
    )
}

impl<'a> Preparer<'a> {
    pub(super) fn new(replayer: Replayer<'a>, plan: &Plan) -> Result<Self> {
        let (router, fixer) = (Router::new(replayer, plan)?, Fixer::new(replayer.intake.decoder, &plan.fix)?);
        let Plan { from_origin, traced_only, .. } = *plan;
        Ok(Self { replayer, from_origin, traced_only, fixer, router, targets: Targets::new(replayer) })
    }

    /// Letters of one origin record must be next to each other, and then share a record if they can.
    pub(super) fn prepare(&mut self, letters: Vec<Letter>) -> Result<Prepared> {
        let records = match self.from_origin {
            true => self.origin_records(&letters)?,
            false => letters.iter().map(|letter| self.own_record(letter)).collect(),
        };
        let mut prepared = Prepared::default();
        for (letter, record) in letters.into_iter().zip(records) {
            let id = id(&letter);
            let outgoing = match self.router.pipeline(&letter) {
                Some(Ok(pipeline)) => self.for_pipeline(pipeline, letter, record)?,
                Some(Err(reason)) => Err(reason),
                None => self.for_broker(letter, record)?,
            };
            match outgoing {
                Ok(record) => prepared.add(record),
                Err(reason) => prepared.refused.push((id, reason)),
            }
        }
        Ok(prepared)
    }

    pub(super) fn origin_records(&mut self, letters: &[Letter]) -> Result<Vec<Result<Record, Refused>>> {
        origin::fetch(&mut self.targets, self.replayer.dialects, letters)
    }

    pub(super) fn own_record(&self, letter: &Letter) -> Result<Record, Refused> {
        match letter.incomplete {
            Some(Incomplete::Pointer) if matches!(letter.origin, Some(Origin::File(_))) => {
                return Err("it only points at a file, which the pipeline reads once that is mended".into());
            }
            Some(Incomplete::Cut) => {
                return Err("it holds only the beginning of a record that was too long".into());
            }
            Some(Incomplete::Pointer) => {
                return Err("it only points at its origin record; use --from-origin".into());
            }
            Some(_) => return Err("it does not hold the whole record; use --from-origin".into()),
            None => {}
        }
        let mut record = letter.record.clone();
        // An imported letter can still have such headers, and the strip list can have grown.
        record.headers.retain(|header| !self.replayer.dialects.is_own(header));
        Ok(record)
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
        Ok(self.fixed(&letter, record)?.map(|(record, unfixed)| {
            self.replayer.intake.decoder.recall_schema(&letter, &record);
            let topic = letter.source().unwrap_or_default().into();
            let outgoing = Outgoing { topic, partition: None, record, origin: letter.origin.clone() };
            OutgoingRecord {
                target: TargetName::Pipeline(name),
                outgoing,
                unfixed,
                members: vec![(letter, None)],
            }
        }))
    }

    fn for_broker(
        &mut self,
        letter: Letter,
        record: Result<Record, Refused>,
    ) -> Result<Result<OutgoingRecord, Refused>> {
        let route = match self.router.route(&mut self.targets, &letter)? {
            Ok(route) if self.traced_only && !route.is_traced => {
                return Ok(Err(untraced("a rule", &letter.consumer)));
            }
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
        Ok(Ok(OutgoingRecord { target, outgoing, unfixed, members: vec![(letter, Some(route))] }))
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
