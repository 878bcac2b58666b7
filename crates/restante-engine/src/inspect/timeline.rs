//! Each record of one key, and what became of it for each consumer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use restante_adapters::target::{Message, Offsets};
use restante_core::{Letter, LetterId, Record, replay};
use restante_formats::schema::framed_id;
use restante_ledger::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::origins::{Opened, Origins, position};
use crate::{Result, words};

/// So many of a topic's newest records are searched.
const SEARCHED: i64 = 1_000_000;
/// Of the newest records of the key, and of its letters.
const LISTED: usize = 200;
const LONGEST_VALUE: usize = 2000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Timeline {
    pub topic: String,
    /// The oldest first.
    pub items: Vec<KeyRecord>,
    /// Why some records may be left out.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyRecord {
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    pub time: Option<Timestamp>,
    /// The replay that sent it.
    pub replay: Option<String>,
    /// Its beginning, decoded and masked. A viewer gets only those of letters.
    pub value: Option<String>,
    pub tombstone: bool,
    pub consumers: Vec<Handling>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Handling {
    pub consumer: String,
    /// Its letter's state. With no letter, `passed` if the group has committed past it, and otherwise `unread`.
    pub state: String,
    pub letter: Option<LetterId>,
    pub error: Option<String>,
}

struct Found {
    messages: VecDeque<Message>,
    commits: BTreeMap<String, Offsets>,
    notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Timelines<'a>(pub(crate) Origins<'a>);

impl Timelines<'_> {
    /// `selected` takes the key's letters, and `example` is any letter of the topic. With `is_masked`, a key that masks
    /// hide is not found.
    pub fn of(
        &self,
        key: &str,
        example: &Letter,
        (selected, scope): (&Query, &Query),
        is_masked: bool,
    ) -> Result<Timeline> {
        let (mut letters, more) = self.0.ledger.letters().page(selected, None, LISTED)?;
        letters.reverse();
        let found = self.0.read(example, scope, |origin| self.search(origin, key, example, &letters, scope));
        let Found { messages, commits, mut notes } = found.unwrap_or_else(|reason| Found {
            messages: VecDeque::new(),
            commits: BTreeMap::new(),
            notes: vec![format!("Only letters are listed, since {reason}.")],
        });
        notes.extend(more.map(|_| {
            format!("Only the newest {} were looked at.", words::count(letters.len() as u64, "letter"))
        }));
        let (topic, mut placed, mut items) =
            (example.source().unwrap_or_default(), BTreeMap::new(), Vec::new());
        for Message { partition, offset, record, .. } in messages {
            let view = self.0.intake.view(example, record);
            if !is_masked || has_key(&view, key) {
                placed.insert((partition, offset), KeyRecord::of(&view, Some((partition, offset))));
            }
        }
        let mut failed = BTreeSet::new();
        for mut letter in letters {
            self.0.intake.masks.letter(&mut letter);
            let error =
                words::cut(&words::error(letter.failure.r#type.as_deref(), &letter.failure.message), 300);
            let handling = Handling {
                consumer: letter.consumer.clone(),
                state: letter.state.to_string(),
                letter: letter.id,
                error: Some(error),
            };
            let new = KeyRecord::of(&letter, position(&letter));
            match position(&letter) {
                Some(place) => placed.entry(place).or_insert(new).consumers.push(handling),
                None => items.push(KeyRecord { consumers: vec![handling], ..new }),
            }
            failed.insert((group(&letter).to_owned(), position(&letter)));
        }
        for (place @ (partition, offset), mut item) in placed {
            // A letter with no offset could be of any record.
            let is_clear = |group: &String| {
                [Some(place), None].into_iter().all(|place| !failed.contains(&(group.clone(), place)))
            };
            for (group, commits) in commits.iter().filter(|(group, _)| is_clear(group)) {
                let has_passed =
                    commits.get(&(topic.into(), partition)).is_some_and(|commit| *commit > offset);
                let state = if has_passed { "passed" } else { "unread" }.into();
                item.consumers.push(Handling { consumer: group.clone(), state, letter: None, error: None });
            }
            items.push(item);
        }
        // Within a partition the offsets are the order, whatever the producers' clocks say.
        if items.iter().any(|item| item.partition.is_none() || item.partition != items[0].partition) {
            items.sort_by_key(|item| item.time);
        }
        Ok(Timeline { topic: topic.into(), items, notes })
    }

    fn search(
        &self,
        mut origin: Opened<'_>,
        key: &str,
        example: &Letter,
        letters: &[Letter],
        scope: &Query,
    ) -> Result<Option<Found>> {
        let topic = origin.topic;
        let Some(log) = origin.target.log() else { return Ok(None) };
        let Some(held) = log.topic(topic)? else { return Ok(None) };
        let share = SEARCHED / held.offsets.len().max(1) as i64;
        let ranges = (0..).zip(&held.offsets).filter(|(_, held)| !held.is_empty());
        let from = Offsets::from_iter(
            ranges.map(|(partition, held)| ((topic.into(), partition), held.start.max(held.end - share))),
        );
        let (mut messages, mut total) = (VecDeque::new(), 0);
        let is_wanted = |bytes: &restante_core::Bytes| {
            bytes == key.as_bytes()
                || framed_id(bytes).is_some() && {
                    let mut bare = Letter::new(
                        "",
                        Record::default().with_key(bytes.clone()),
                        restante_core::Failure::new(""),
                    );
                    bare.decoded = self.0.intake.decoder.decode_for(example, &bare.record);
                    has_key(&bare, key)
                }
        };
        if !from.is_empty() {
            log.scan(&from, &mut |message| {
                let goes_on = usize::try_from(message.partition)
                    .ok()
                    .and_then(|at| held.offsets.get(at))
                    .is_some_and(|held| message.offset + 1 < held.end);
                if message.record.key.as_ref().is_some_and(is_wanted) {
                    total += 1;
                    messages.push_back(message);
                    messages.drain(..messages.len().saturating_sub(LISTED));
                }
                goes_on
            })?;
        }
        let is_cut = held.offsets.iter().any(|held| held.end - held.start > share);
        let notes = [
            is_cut.then(|| {
                format!(
                    "Only the newest {} of each partition were searched.",
                    words::count(share.unsigned_abs(), "record")
                )
            }),
            (total > messages.len())
                .then(|| format!("Only the newest {LISTED} records of the key are listed.")),
        ];
        let mut groups =
            BTreeSet::from_iter(letters.iter().filter_map(|letter| letter.kafka_origin()?.group.clone()));
        if scope.is_empty() {
            groups.extend(
                origin.target.describe(topic)?.ok().and_then(|about| about.readers).into_iter().flatten(),
            );
        }
        let (partitions, mut commits) = (BTreeSet::from_iter(from.into_keys()), BTreeMap::new());
        for name in groups {
            let group = origin
                .target
                .evidence()
                .map(|evidence| evidence.group(&name, partitions.clone()))
                .transpose()?
                .flatten();
            commits.extend(group.map(|group| (name, group.commits)));
        }
        Ok(Some(Found { messages, commits, notes: notes.into_iter().flatten().collect() }))
    }
}

fn group(letter: &Letter) -> &str {
    letter.kafka_origin().and_then(|origin| origin.group.as_deref()).unwrap_or(&letter.consumer)
}

fn has_key(view: &Letter, key: &str) -> bool {
    let decoded = view.decoded.as_ref().and_then(|decoded| decoded.key.as_ref()?.text());
    decoded.is_some_and(|text| text == key) || view.record.key.as_deref() == Some(key.as_bytes())
}

impl KeyRecord {
    fn of(view: &Letter, place: Option<(i32, i64)>) -> Self {
        let (record, (partition, offset)) = (view.readable(), place.unzip());
        let sent = record.header(replay::ID_HEADER).and_then(words::as_text).or(view.replay_id.as_deref());
        let shown = |value: &[u8]| {
            words::as_text(value).map_or_else(
                || format!("({})", words::count(value.len() as u64, "byte")),
                |text| words::cut(text, LONGEST_VALUE),
            )
        };
        Self {
            partition,
            offset,
            time: record.timestamp.or(view.failure.failed_at),
            replay: sent.and_then(|id| id.split_once('.')).map(|(job, _)| job.into()),
            value: record.value.as_deref().map(shown),
            tombstone: record.value.is_none() && view.incomplete.is_none(),
            consumers: Vec::new(),
        }
    }
}
