//! What a replay would do: every letter is prepared as the job would prepare it, and nothing is sent.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use restante_core::{Decoded, Letter, LetterId, Record, State};
use restante_ledger::{Lease, NewJob, Query};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::confinement;
use super::outgoing::{self, OutgoingRecord};
use super::plan::{Plan, Risk};
use super::prepare::{self, MAX_SIBLINGS, Prepared, Preparer};
use super::replayer::Replayer;
use super::route::Route;
use super::targets::TargetName;
use crate::decode::Decoder;
use crate::{Error, Result};

const EXAMPLES: usize = 5;
const MAX_REASONS: usize = 50;
/// Letters that are compared with their origin records.
const SAMPLE_OF_CAUSE: usize = 10;
const SAMPLE: usize = 200;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    /// Holds only the letters that were there, and as they were, when the preview began.
    #[serde(skip)]
    query: Query,
    #[schema(value_type = Object)]
    pub plan: Plan,
    pub letters: u64,
    pub records: u64,
    pub targets: Vec<Target>,
    pub pipelines: Vec<Through>,
    /// Records that the fix changes, and the first few of them.
    pub changed: u64,
    pub changes: Vec<Change>,
    /// Letters that will stay as they are.
    pub refused: u64,
    pub refusals: Vec<Refusal>,
    /// Each with what it means here.
    pub risks: BTreeMap<Risk, String>,
    /// Consumers whose outcomes cannot be known.
    pub unwatched: BTreeSet<String>,
    /// Consumers whose bounces cannot be told from new failures.
    pub untraced: BTreeSet<String>,
    /// Why the letters could not be compared with their origin records, if they could not.
    pub uncompared: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Target {
    pub cluster: String,
    pub topic: String,
    pub letters: u64,
    pub records: u64,
    pub consumers: BTreeSet<String>,
    /// Groups that will receive records on which they did not fail; null if Kafka will not say.
    pub other_groups: Option<BTreeSet<String>>,
    pub compacted: bool,
}

/// A pipeline that letters would go through.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Through {
    pub name: String,
    pub records: u64,
    /// Records that its stages would refuse again, and why the first of them.
    pub failing: u64,
    pub failure: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub letter: LetterId,
    pub before: Record,
    pub after: Record,
    /// Each as its schemas read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decoded_before: Option<Box<Decoded>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decoded_after: Option<Box<Decoded>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub reason: String,
    pub count: u64,
    /// The first few.
    pub letters: Vec<LetterId>,
}

impl Preview {
    pub fn unaccepted(&self, accepted: &[Risk]) -> Vec<Risk> {
        self.risks.keys().copied().filter(|risk| !accepted.contains(risk)).collect()
    }

    fn note(&mut self, preparer: &mut Preparer<'_>, letters: Vec<Letter>) -> Result<()> {
        let Prepared { records, refused } = preparer.prepare(letters)?;
        for record in records {
            match &record.target {
                TargetName::Pipeline(name) => {
                    self.note_pipeline(name, preparer.targets.get(&record.target)?.refusal(&record.outgoing))
                }
                TargetName::Broker(_) => self.note_topic(&record),
            }
            self.note_record(preparer.replayer.intake.decoder, record);
        }
        for (letter, mut reason) in refused {
            self.refused += 1;
            if self.refusals.len() >= MAX_REASONS
                && self.refusals.iter().all(|refusal| refusal.reason != reason)
            {
                reason = "other reasons".into();
            }
            let new = || Refusal { reason: reason.clone(), count: 0, letters: Vec::new() };
            let refusal = find_or_add(&mut self.refusals, |refusal| refusal.reason == reason, new);
            refusal.count += 1;
            refusal.letters.extend((refusal.letters.len() < EXAMPLES).then_some(letter));
        }
        Ok(())
    }

    fn note_pipeline(&mut self, name: &str, failure: Option<String>) {
        let new = || Through { name: name.into(), ..Through::default() };
        let through = find_or_add(&mut self.pipelines, |through| through.name == name, new);
        through.records += 1;
        through.failing += u64::from(failure.is_some());
        through.failure = through.failure.take().or(failure);
    }

    fn note_topic(&mut self, record: &OutgoingRecord) {
        let routes = || record.members.iter().filter_map(|(letter, route)| Some((letter, route.as_ref()?)));
        let Some((_, Route { destination, .. })) = routes().next() else { return };
        let (cluster, topic) = (destination.cluster.as_str(), &destination.topic);
        let new = || Target {
            cluster: cluster.into(),
            topic: topic.clone(),
            compacted: destination.about.compacted,
            ..Target::default()
        };
        let target =
            find_or_add(&mut self.targets, |target| target.cluster == cluster && target.topic == *topic, new);
        target.records += 1;
        target.letters += record.members.len() as u64;
        if let Some(readers) = &destination.about.readers {
            let others = target.other_groups.get_or_insert_default();
            match record.groups() {
                Some(groups) => {
                    others.extend(readers.iter().filter(|reader| !groups.contains(&reader.as_str())).cloned())
                }
                // The only reader is taken to be the consumer that failed.
                None if readers.len() == 1 => {}
                None => others.extend(readers.iter().cloned()),
            }
        }
        for (letter, route) in routes() {
            target.consumers.insert(letter.consumer.clone());
            self.unwatched
                .extend(outgoing::watched_group(letter, route).is_none().then(|| letter.consumer.clone()));
            self.untraced.extend((!route.is_traced).then(|| letter.consumer.clone()));
        }
    }

    fn note_record(&mut self, decoder: Decoder<'_>, record: OutgoingRecord) {
        if record.members.iter().any(|(letter, _)| letter.state == State::Parked) {
            let detail = "some of the letters have come back so often that they were parked";
            self.risks.insert(Risk::Parked, detail.into());
        }
        let (letter, unfixed, after) = (&record.members[0].0, record.unfixed, record.outgoing.record);
        self.records += 1;
        if let Some(before) = unfixed {
            self.changed += 1;
            self.changes.extend((self.changes.len() < EXAMPLES).then(|| Change {
                letter: outgoing::id(letter),
                decoded_before: decoder.decode_for(letter, &before),
                decoded_after: decoder.decode_for(letter, &after),
                before,
                after,
            }));
        }
    }

    fn note_targets(&mut self) {
        let mut note = |risk, of_target: fn(&Target) -> Option<String>| {
            let details: Vec<_> = self.targets.iter().filter_map(of_target).collect();
            self.risks.extend((!details.is_empty()).then(|| (risk, details.join("; "))));
        };
        note(Risk::OtherGroups, |Target { topic, other_groups, .. }| match other_groups {
            Some(groups) if groups.is_empty() => None,
            Some(groups) => Some(format!(
                "{} will receive the records on {topic} too",
                Vec::from_iter(groups.clone()).join(", ")
            )),
            None => Some(format!("Kafka will not say which groups read {topic}")),
        });
        note(Risk::Compacted, |Target { topic, compacted, .. }| {
            compacted.then(|| {
                format!("{topic} is compacted, so a replayed value replaces any newer one of its key")
            })
        });
    }

    fn compare(&mut self, preparer: &mut Preparer<'_>, sample: &[Letter]) {
        let origins = match preparer.origin_records(sample) {
            Ok(origins) => origins,
            Err(error) => return self.uncompared = Some(error.to_string()),
        };
        let pairs: Vec<_> = sample
            .iter()
            .zip(origins)
            .filter_map(|(letter, origin)| Some((letter, preparer.own_record(letter).ok()?, origin.ok()?)))
            .collect();
        if pairs.is_empty() && !sample.is_empty() {
            self.uncompared = Some("their origin records are gone from Kafka".into());
        }
        let mut differing = pairs.iter().filter_map(|(letter, own, origin)| {
            let parts = [
                ("value", own.value != origin.value),
                ("key", own.key != origin.key),
                ("headers", own.headers != origin.headers),
            ];
            Some((outgoing::id(letter), parts.into_iter().find(|(_, differs)| *differs)?.0))
        });
        if let Some((example, part)) = differing.next() {
            let (count, of) = (1 + differing.count(), pairs.len());
            let detail = format!(
                "{count} of {of} sampled letters differ from the record that the consumer read ({example}, in its {part}); \
                 --from-origin sends the originals"
            );
            self.risks.insert(Risk::Rewritten, detail);
        }
    }
}

fn find_or_add<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let index = items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[index]
}

impl Replayer<'_> {
    /// Claims the previewed letters that are still as they were. Returns nothing if none is.
    pub fn start(&self, preview: &Preview, actor: &str, reason: Option<&str>) -> Result<Option<Lease>> {
        let risks = preview.risks.keys().map(|risk| format!("accepted {risk}"));
        let summary: Vec<_> =
            reason.map(String::from).into_iter().chain(preview.plan.in_words()).chain(risks).collect();
        let plan = serde_json::to_value(&preview.plan).map_err(|error| Error::Failed(error.to_string()))?;
        let summary = Some(summary.join("; ")).filter(|summary| !summary.is_empty());
        Ok(self.ledger.replays().claim(&NewJob {
            query: &preview.query,
            previewed: preview.letters,
            actor,
            reason,
            plan,
            summary,
        })?)
    }

    pub fn preview(&self, query: Query, plan: Plan) -> Result<Preview> {
        let query = query.in_states(&[State::Open, State::Parked]).unchanged_since(self.ledger.version()?);
        let mut preparer = Preparer::new(*self, &plan)?;
        let (targets, changes, refusals, risks, unwatched, untraced, uncompared) = Default::default();
        let mut preview = Preview {
            query: query.clone(),
            plan,
            letters: 0,
            records: 0,
            targets,
            pipelines: Vec::new(),
            changed: 0,
            changes,
            refused: 0,
            refusals,
            risks,
            unwatched,
            untraced,
            uncompared,
        };
        let (mut sample, mut sampled, mut held) = (Vec::new(), HashMap::new(), Vec::new());
        self.ledger.letters().scan_to_send(&query, |letters| -> Result<()> {
            preview.letters += letters.len() as u64;
            for letter in letters.iter().filter(|letter| is_comparable(letter)) {
                let of_cause = sampled.entry(letter.cause.clone()).or_insert(0);
                if !preview.plan.from_origin && *of_cause < SAMPLE_OF_CAUSE && sample.len() < SAMPLE {
                    *of_cause += 1;
                    sample.push(letter.clone());
                }
            }
            // The last origin record's letters may go on in the next page.
            held.extend(letters);
            let place = |letter: &Letter| outgoing::id(letter).place();
            let last = held
                .iter()
                .rposition(|letter| Some(place(letter)) != held.last().map(place))
                .map_or(0, |index| index + 1);
            let rest = held.split_off(last.max(held.len().saturating_sub(MAX_SIBLINGS)));
            preview.note(&mut preparer, std::mem::replace(&mut held, rest))
        })?;
        preview.note(&mut preparer, held)?;
        preview.plan.fix.schema_ids = preparer.fixer.schema_ids();
        preview.note_targets();
        if preview.records > 0 {
            preview.compare(&mut preparer, &sample);
        }
        if let Some(consumer) = preview.unwatched.first().filter(|_| preview.plan.canary.is_some()) {
            return Err(Error::Failed(format!(
                "a canary needs a group whose offsets can be read, and none is known for {consumer}; \
                 unless it is a share group, set group under [consumer.\"{consumer}\"]"
            )));
        }
        if let Some(consumer) = preview.untraced.first().filter(|_| preview.plan.canary.is_some()) {
            return Err(Error::Failed(prepare::untraced("a canary", consumer)));
        }
        Ok(preview)
    }
}

fn is_comparable(letter: &Letter) -> bool {
    letter.incomplete.is_none()
        && !confinement::is_posted(letter)
        && letter.kafka_origin().is_some_and(|origin| origin.position().is_some())
}
