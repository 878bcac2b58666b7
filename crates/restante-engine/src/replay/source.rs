//! Which bytes go out for a letter, and whether they may undo or lack something.

use std::collections::BTreeMap;

use restante_core::{Incomplete, Letter, Origin, Record};
use restante_formats::difference;
use restante_ledger::Rewriting;

use super::confinement::is_posted;
use super::origin::{Need, Original, Pass, Staleness, stripped};
use super::plan::{Plan, Refused};
use super::replayer::Replayer;
use super::risk::Risk;
use crate::Result;

pub(super) struct Source<'a> {
    replayer: Replayer<'a>,
    plan: Plan,
    pub(super) pass: Pass,
    /// By the ledger, and by what has been compared since.
    rewriters: BTreeMap<String, Rewriting>,
}

/// A letter's record before any fix.
pub(super) struct Sourced {
    pub(super) record: Record,
    pub(super) from: Provenance,
}

pub(super) enum Provenance {
    /// The letter holds exactly its original; or it was not asked for.
    Letter,
    /// The original, which the letter does not hold exactly.
    Origin,
    /// The letter, since its original is gone or, with the reason, cannot be read.
    Fallback(Option<String>),
}

/// How a letter that holds a whole record differs from an original that it does not hold exactly.
fn rewriting(own: &Record, original: &Record) -> Rewriting {
    // A header that the writer adds or renews, as for tracing, loses nothing.
    let is_lost = |name: &str| own.header(name).is_none();
    let fields = difference::fields(own, original);
    let matters = fields.iter().any(|field| field.strip_prefix("header ").is_none_or(is_lost));
    if matters { Rewriting::Content } else { Rewriting::Form }
}

impl<'a> Source<'a> {
    pub(super) fn new(replayer: Replayer<'a>, plan: &Plan) -> Result<Self> {
        let rewriters = replayer.ledger.originals().rewriters()?;
        Ok(Self { replayer, plan: plan.clone(), pass: Pass::default(), rewriters })
    }

    /// A pipeline's own letters are exact, and its sink is no consumer's state. Outside Kafka, a key names no state.
    pub(super) fn need(&self, letter: &Letter, is_for_pipeline: bool) -> Need {
        let Plan { from_origin, as_stored, ref accept, .. } = self.plan;
        let has_position = letter.kafka_origin().is_some_and(|origin| origin.position().is_some());
        // Who has posted a letter may have made its origin up, to read there.
        let is_usual = !as_stored && !is_posted(letter) && (!is_for_pipeline || letter.incomplete.is_some());
        let is_accepted = accept.contains(&Risk::Stale) || self.replayer.accepts(letter, Risk::Stale);
        Need {
            original: has_position && (from_origin || is_usual),
            newer: !is_for_pipeline && !is_accepted && letter.queue.is_none(),
        }
    }

    pub(super) fn own(&self, letter: &Letter) -> Record {
        stripped(self.replayer.dialects, letter.record.clone())
    }

    /// From the pass, or else as the ledger has kept it. Notes a consumer that rewrites.
    pub(super) fn original(&mut self, letter: &Letter) -> Result<Original> {
        let dialects = self.replayer.dialects;
        let original = match (self.pass.original(dialects, letter)?, &letter.original) {
            (Original::Gone | Original::Unread(_), Some(kept)) => {
                Original::Other(stripped(dialects, (**kept).clone()))
            }
            (original, _) => original,
        };
        let (Original::Other(record), None) = (&original, letter.incomplete) else { return Ok(original) };
        let own = self.own(letter);
        if (&own.key, &own.value, &own.headers) == (&record.key, &record.value, &record.headers) {
            return Ok(Original::Same);
        }
        let known = self.rewriters.get(&letter.consumer).copied();
        let seen =
            if known == Some(Rewriting::Content) { Rewriting::Content } else { rewriting(&own, record) };
        if known < Some(seen) && !is_posted(letter) {
            self.replayer.ledger.originals().note_rewriter(&letter.consumer, seen)?;
            self.rewriters.insert(letter.consumer.clone(), seen);
        }
        Ok(original)
    }

    pub(super) fn record(&mut self, letter: &Letter, need: Need) -> Result<Result<Sourced, Refused>> {
        let from = match need.original.then(|| self.original(letter)).transpose()? {
            None if self.plan.from_origin => {
                return Ok(Err("it does not say where its origin record is".into()));
            }
            None | Some(Original::Same) => Provenance::Letter,
            Some(Original::Other(record)) => return Ok(Ok(Sourced { record, from: Provenance::Origin })),
            Some(Original::Gone) => Provenance::Fallback(None),
            Some(Original::Unread(reason)) => Provenance::Fallback(Some(reason)),
        };
        let lack = match &from {
            Provenance::Fallback(Some(reason)) => format!("its origin record cannot be read: {reason}"),
            Provenance::Fallback(None) => "its origin record is gone from Kafka".into(),
            _ => "its origin record is not read".into(),
        };
        Ok(Err(match letter.incomplete {
            None if self.plan.from_origin && !matches!(from, Provenance::Letter) => lack,
            None => return Ok(Ok(Sourced { record: self.own(letter), from })),
            Some(Incomplete::Pointer) if matches!(letter.origin, Some(Origin::File(_))) => {
                "it only points at a file, which the pipeline reads once that is fixed".into()
            }
            Some(Incomplete::Cut) => "it holds only the beginning of a record that was too long".into(),
            Some(Incomplete::Pointer) => format!("it has no payload, and {lack}"),
            Some(_) => format!("it does not hold the whole record, and {lack}"),
        }))
    }

    pub(super) fn rewritten(&self, letter: &Letter, Sourced { record, from }: &Sourced) -> Option<String> {
        let consumer = &letter.consumer;
        match from {
            Provenance::Fallback(_) if self.rewriters.get(consumer) == Some(&Rewriting::Content) => Some(
                format!("its original is unavailable, and other letters of {consumer} differ from theirs"),
            ),
            Provenance::Origin if self.plan.fix.edited.is_some() => {
                let mut own = record.clone();
                own.value.clone_from(&letter.record.value);
                let fields = Some(difference::fields(&own, record)).filter(|fields| !fields.is_empty())?;
                Some(format!(
                    "the edit began from the letter, which differs from its original in {}",
                    fields.join(", ")
                ))
            }
            _ => None,
        }
    }

    /// `key` is the one that the consumer read.
    pub(super) fn staleness(
        &self,
        letter: &Letter,
        key: Option<&[u8]>,
        is_redirected: bool,
    ) -> Option<Staleness> {
        let is_checked = self.need(letter, false).newer && !(is_redirected && is_posted(letter));
        self.pass.staleness(letter, key).filter(|_| is_checked)
    }

    /// The key that the consumer read, even if the letter goes as it is stored.
    pub(super) fn key(&mut self, letter: &Letter, sourced: &Sourced) -> Result<Option<restante_core::Bytes>> {
        let original =
            self.plan.as_stored.then(|| self.pass.original(self.replayer.dialects, letter)).transpose()?;
        Ok(match original {
            Some(Original::Other(record)) => record.key,
            _ => sourced.record.key.clone(),
        })
    }
}
