//! From letters to the records that a replay sends. The preview and the job both go through here.

use std::sync::Arc;

use restante_core::{Header, Incomplete, Letter, LetterId, Origin, Record, replay};
use restante_formats::dialect::name;
use restante_ledger::SentPosition;
use restante_rdkafka::Outgoing;

use super::Plan;
use super::confinement::Confinement;
use super::fix::Fixer;
use super::origin::Origins;
use super::passage::{Passages, Passenger};
use super::route::{Destination, Refused, Route, Router};
use crate::{Office, Result};

/// How many letters of one origin record are looked at for sharing a send.
pub(super) const MAX_SIBLINGS: usize = 100;

/// One record to send, for one letter or for those of several groups.
pub(super) struct Parcel {
    pub(super) destination: Arc<Destination>,
    pub(super) outgoing: Outgoing,
    /// The record before the fix, if that changed it.
    pub(super) unfixed: Option<Record>,
    /// The first is the lead.
    pub(super) members: Vec<(Letter, Route)>,
}

#[derive(Default)]
pub(super) struct Prepared {
    pub(super) parcels: Vec<Parcel>,
    pub(super) passengers: Vec<Passenger>,
    pub(super) refused: Vec<(LetterId, Refused)>,
}

pub(super) struct Preparer<'a> {
    pub(super) office: &'a Office,
    from_origin: bool,
    traced_only: bool,
    confinement: Option<Confinement>,
    pub(super) fixer: Fixer<'a>,
    pub(super) router: Router<'a>,
    pub(super) origins: Origins<'a>,
    pub(super) passages: Passages<'a>,
}

pub(super) fn id(letter: &Letter) -> LetterId {
    letter.id.unwrap_or_else(|| letter.identity())
}

pub(super) fn replay_id(job: &str, lead: LetterId) -> String {
    format!("{job}.{lead}")
}

/// A canary or a rule that does not see bounces would go on whatever happens.
pub(super) fn untraced(who: &str, consumer: &str) -> Refused {
    format!(
        "{who} must see bounces, and letters of {consumer} name no origin offset; if they keep their \
         record's headers, set copies_headers = true under [consumer.\"{consumer}\"]"
    )
}

impl<'a> Preparer<'a> {
    pub(super) fn new(office: &'a Office, plan: &Plan) -> Result<Self> {
        let confinement = Confinement::of(plan)?;
        let (router, origins) =
            (Router::new(office, plan.to.clone(), confinement.clone()), Origins::new(office));
        let (fixer, passages) = (Fixer::new(office, &plan.fix)?, Passages::new(office, plan));
        Ok(Self {
            office,
            from_origin: plan.from_origin,
            traced_only: plan.traced_only,
            confinement,
            fixer,
            router,
            origins,
            passages,
        })
    }

    /// Letters of one origin record must be next to each other, and then share a parcel if they can.
    pub(super) fn prepare(&mut self, letters: Vec<Letter>) -> Result<Prepared> {
        let records = match self.from_origin {
            true => self.origins.fetch(&Vec::from_iter(&letters))?,
            false => letters.iter().map(|letter| self.own_record(letter)).collect(),
        };
        let mut prepared = Prepared::default();
        for (letter, record) in letters.into_iter().zip(records) {
            let id = id(&letter);
            let added = match self.passages.name_for(&letter) {
                Some(pipeline) => {
                    let allowed =
                        self.confinement.iter().try_for_each(|own| own.check_pipeline(&letter, &pipeline));
                    self.fixed(&letter, allowed.and(record))?.map(|(record, unfixed)| {
                        self.office.recall_schema(&letter, &record);
                        prepared.passengers.push(Passenger { pipeline, letter, record, unfixed });
                    })
                }
                None => self.parcel(letter, record)?.map(|parcel| prepared.add(parcel)),
            };
            prepared.refused.extend(added.err().map(|reason| (id, reason)));
        }
        Ok(prepared)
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
        record.headers.retain(|header| !self.office.dialects.is_own(header));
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

    fn parcel(&mut self, letter: Letter, record: Result<Record, Refused>) -> Result<Result<Parcel, Refused>> {
        let route = match self.router.route(&letter)? {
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
        let destination = Arc::clone(&route.destination);
        let topic = &destination.topic;
        if let Some(max) = destination.max_bytes.filter(|max| record.size() > *max) {
            return Ok(Err(format!("it is larger than the {max} bytes that {} takes", topic.name)));
        }
        if destination.compacted && record.key.is_none() {
            return Ok(Err(format!("it has no key, and {} is compacted", topic.name)));
        }
        let original =
            letter.kafka_origin().and_then(|origin| origin.partition).filter(|partition| *partition >= 0);
        let same_key = unfixed.as_ref().is_none_or(|unfixed| unfixed.key == record.key);
        let partition = match original {
            Some(partition) if same_key && !route.redirected && partition < topic.partitions => {
                Some(partition)
            }
            _ if record.key.is_some() => None,
            // With no key to hash, records of one partition still stay together, and so in order.
            _ => Some(
                original
                    .or(letter.found_at.as_ref().map(|found| found.partition))
                    .unwrap_or(0)
                    .rem_euclid(topic.partitions),
            ),
        };
        let outgoing = Outgoing { topic: topic.name.clone(), partition, record };
        Ok(Ok(Parcel { destination, outgoing, unfixed, members: vec![(letter, route)] }))
    }
}

impl Prepared {
    pub(super) fn records(&self) -> usize {
        self.parcels.len() + self.passengers.len()
    }

    fn add(&mut self, parcel: Parcel) {
        fn position(parcel: &Parcel) -> Option<(&str, i32, i64)> {
            parcel.members[0].0.kafka_origin()?.position()
        }
        let siblings = self
            .parcels
            .iter_mut()
            .rev()
            .take_while(|other| position(other).is_some_and(|at| Some(at) == position(&parcel)));
        let same = siblings.take(MAX_SIBLINGS).find(|other| {
            let (ours, theirs) = (&parcel.outgoing.record, &other.outgoing.record);
            Arc::ptr_eq(&other.destination, &parcel.destination)
                && (&ours.key, &ours.value) == (&theirs.key, &theirs.value)
        });
        match same {
            Some(other) => other.members.extend(parcel.members),
            None => self.parcels.push(parcel),
        }
    }
}

impl Parcel {
    pub(super) fn lead(&self) -> LetterId {
        id(&self.members[0].0)
    }

    /// The groups that it is meant for, unless one of them is unknown.
    pub(super) fn groups(&self) -> Option<Vec<&str>> {
        let mut groups: Vec<_> =
            self.members.iter().map(|(_, route)| route.group.as_deref()).collect::<Option<_>>()?;
        groups.sort_unstable();
        groups.dedup();
        Some(groups)
    }

    /// Adds our headers. With an unknown group there is no address, since that group would skip the record.
    pub(super) fn stamp(&mut self, job: &str) {
        let addresses = self
            .groups()
            .unwrap_or_default()
            .into_iter()
            .map(|group| replay::address(&self.outgoing.topic, group));
        let headers: Vec<_> = [Header::new(replay::ID_HEADER, replay_id(job, self.lead()))]
            .into_iter()
            .chain(addresses)
            .collect();
        self.outgoing.record.headers.extend(headers);
    }
}

/// The group whose commits will tell the letter's outcome. A share group's cannot be read.
pub(super) fn watched_group<'r>(letter: &Letter, route: &'r Route) -> Option<&'r str> {
    route.group.as_deref().filter(|_| route.redirected || letter.dialect() != Some(name::SHARE_GROUP))
}

pub(super) fn sent_position(
    letter: &Letter,
    route: Option<&Route>,
    cluster: &str,
    topic: &str,
    partition: i32,
) -> SentPosition {
    SentPosition {
        cluster: cluster.into(),
        topic: topic.into(),
        partition,
        consumer: letter.consumer.clone(),
        // A bounce that cannot be traced would pass for a recovery.
        group: route
            .filter(|route| route.is_traced)
            .and_then(|route| watched_group(letter, route))
            .map(String::from),
        dlt: letter.found_at.as_ref().map(|found| found.topic.clone()),
        dialect: letter.dialect().map(String::from),
        attempts: letter.failure.attempts.unwrap_or(1).min(100),
    }
}
