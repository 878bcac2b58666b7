//! The one way in: every letter is completed, classified and packed here.

use std::collections::HashMap;

use restante_core::{Failure, FoundAt, Incomplete, Letter, Link, Record};
use restante_formats::dialect::{self, Dialects};
use restante_formats::mask::Masks;
use restante_formats::trace::{self, Frames, Text, Trace};
use restante_formats::{cause, label};
use restante_ledger::{Class, Entry, Ledger, Occurrence, Packer, Query, Reason};

use crate::decode::Decoder;
use crate::{Result, Stop};

#[derive(Clone, Copy)]
pub struct Intake<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) decoder: Decoder<'a>,
    pub(crate) masks: &'a Masks,
    pub(crate) labels: &'a [label::Rule],
    pub(crate) causes: &'a [cause::Rule],
    pub(crate) frames: &'a Frames,
    pub(crate) dialects: &'a Dialects,
}

/// Whether a batch of this many letters and bytes should be stored now.
pub(crate) fn is_full(letters: usize, weight: usize) -> bool {
    letters >= 10_000 || weight >= 16 << 20
}

impl Intake<'_> {
    pub fn admit(&self, packer: &mut Packer, mut letter: Letter) -> Result<Entry> {
        if letter.consumer.is_empty() {
            let group = letter.kafka_origin().and_then(|origin| origin.group.as_ref());
            let found_in = letter.found_at.as_ref().map(|found| &found.topic);
            letter.consumer = group
                .or(letter.processor.name.as_ref())
                .or(found_in)
                .map_or("unknown", String::as_str)
                .into();
        }
        // Only a redacted letter's decoded form cannot be worked out here.
        let decoded = letter.decoded.take().filter(|_| letter.incomplete == Some(Incomplete::Redacted));
        // Before the time is filled in, which differs from one arrival to the next.
        let exported = letter.id.filter(|_| letter.stored_at.is_some() && !letter.has_position());
        (letter.id, letter.decoded) = (exported.or_else(|| Some(letter.identity())), decoded);
        let occurrence = Occurrence::of(&letter);
        // A writer's clock may be wrong, but no letter failed after it arrived.
        let now = self.ledger.clock().now();
        letter.failure.failed_at = Some(letter.failure.failed_at.map_or(now, |stated| stated.min(now)));
        letter.trace_id = letter.trace_id.or_else(|| label::trace_id(&letter.record));
        find_root(&mut letter);
        trace::shorten(&mut letter.failure.chain);
        self.decoder.decode(&mut letter);
        if dialect::open_decoded(&mut letter) {
            self.decoder.decode(&mut letter);
        }
        self.masks.redact(&mut letter);
        let (class, text) = (self.classify(&letter), Text::of(&letter.failure));
        Ok(packer.pack(letter, occurrence, class, &text.shared, text.own)?)
    }

    /// Classifies a stored letter again.
    pub(crate) fn reread(&self, letter: &mut Letter) -> Class {
        self.decoder.decode(letter);
        let reason = cause::name(self.causes, letter)
            .map_or_else(|| self.stored_reason(letter), |name| Reason::Named(name.into()));
        Class { reason, labels: label::labels(self.labels, letter) }
    }

    fn classify(&self, letter: &Letter) -> Class {
        let reason = cause::name(self.causes, letter)
            .map_or_else(|| self.reason(letter), |name| Reason::Named(name.into()));
        Class { reason, labels: label::labels(self.labels, letter) }
    }

    fn reason(&self, letter: &Letter) -> Reason {
        let frame =
            trace::of(&letter.failure).and_then(|trace| Trace::parse(trace).application_frame(self.frames));
        Reason::Failure { r#type: letter.failure.r#type.clone(), pattern: cause::Pattern::of(letter), frame }
    }

    /// For a stored letter, whose root an earlier version may have misread.
    fn stored_reason(&self, letter: &Letter) -> Reason {
        let chain = trace::chain_of(&letter.failure);
        let is_same =
            |root: &Link| (&root.r#type, &root.message) == (&letter.failure.r#type, &letter.failure.message);
        // Only a chain that was read from the trace is read again. A program that states its own knows better.
        let is_stated =
            letter.found_at.is_none()
                && !letter.failure.chain.is_empty()
                && letter.failure.chain.iter().any(|link| {
                    trace::of(&letter.failure).is_none_or(|trace| !trace.contains(&link.message))
                });
        if chain.last().is_none_or(is_same) || is_stated || letter.dialect() == Some(dialect::name::RESTANTE)
        {
            return self.reason(letter);
        }
        let mut reread = letter.clone();
        reread.failure.set_chain(chain);
        self.reason(&reread)
    }

    /// Gives the letters of an earlier format their fingerprints. It costs one question once that is done.
    pub fn upgrade(&self) -> restante_ledger::Result<()> {
        let reason = |letter: &Letter, known: Option<&str>| {
            let mut reason = self.stored_reason(letter);
            // This process may lack the `[frames]` table that chose it.
            if let Reason::Failure { r#type, frame, .. } = &mut reason
                && *r#type == letter.failure.r#type
                && known.is_some_and(|known| known.contains('.'))
                && trace::of(&letter.failure).is_some_and(|trace| trace.contains("\tat "))
            {
                *frame = known.map(String::from);
            }
            reason
        };
        let mut told = 0;
        self.ledger.regroup().upgrade(reason, |done| {
            if done >= told + 100_000 {
                told = done;
                tracing::warn!(
                    "upgrading the ledger: {} have their new causes",
                    crate::words::count(done, "letter")
                );
            }
        })
    }

    /// The letter as today's dialects read it, if that differs.
    fn reopen(&self, packer: &mut Packer, stored: Letter) -> Option<Entry> {
        let is_whole = stored.incomplete != Some(Incomplete::Redacted);
        let found = stored.found_at.as_ref().filter(|found| is_whole && !found.is_row())?;
        let mut at = FoundAt::new(&found.topic, found.partition, found.offset);
        at.cluster.clone_from(&found.cluster);
        let mut letter = self.dialects.read(found.as_found(&stored.record), at);
        self.decoder.decode(&mut letter);
        dialect::open_decoded(&mut letter);
        // The broker's bindings may have told its queue.
        if letter.queue.as_ref().is_some_and(|queue| queue.name.is_none() || queue.inferred)
            && stored.topic().is_some()
        {
            (letter.queue, letter.consumer) = (stored.queue.clone(), stored.consumer.clone());
        }
        let name = letter.dialect()?;
        let facts = |letter: &Letter| {
            (
                letter.consumer.clone(),
                letter.record.clone(),
                letter.source().map(String::from),
                letter.failure.chain.clone(),
                letter.kafka_origin().map(|origin| (origin.partition, origin.offset)),
            )
        };
        if stored.dialect() == Some(name)
            && (!self.dialects.is_configured(name) || facts(&letter) == facts(&stored))
        {
            return None;
        }
        (letter.history, letter.labels, letter.original, letter.failure.failed_at) =
            (stored.history, stored.labels, stored.original, stored.failure.failed_at);
        self.admit(packer, letter).ok()
    }

    /// Another record of the letter's topic as it would be shown in the letter's place: decoded and masked.
    pub fn view(&self, letter: &Letter, record: Record) -> Letter {
        let mut view = Letter::new(&letter.consumer, record, Failure::new(""));
        (view.origin, view.found_at) = (letter.origin.clone(), letter.found_at.clone());
        view.decoded = self.decoder.decode_for(letter, &view.record);
        if self.masks.cover(&view) {
            view.labels = label::labels(self.labels, &view);
            self.masks.letter(&mut view);
        }
        view
    }

    /// Stores the letters that a pipeline has made, all or none.
    pub fn take_in(&self, letters: Vec<Letter>) -> Result<()> {
        let mut packer = Packer::default();
        let entries: Result<Vec<_>> =
            letters.into_iter().map(|letter| self.admit(&mut packer, letter)).collect();
        Ok(self.ledger.arrivals().store(&entries?, &[]).map(drop)?)
    }

    /// Tells the letters that came directly, before these repeats of them were collected, their dead-letter topic.
    pub(crate) fn note_found(&self, collected: &[Entry]) -> restante_ledger::Result<()> {
        let (entries, mut packer) = (
            HashMap::<_, _>::from_iter(collected.iter().map(|entry| (entry.id(), entry))),
            Packer::default(),
        );
        let direct = Query::parse("not:dlt:*")?.with_ids(entries.keys().copied().collect());
        let with_place = |mut letter: Letter| {
            letter.found_at = Some(entries.get(&letter.id?)?.found_at().ok()??);
            self.admit(&mut packer, letter).ok()
        };
        self.ledger.triage().repack(&direct, with_place).map(drop)
    }

    /// Decodes and labels the letters that waited for a schema, if the registry now answers.
    pub(crate) fn decode_waiting(&self, stop: &Stop) -> Result<()> {
        for awaited in self.decoder.awaited()?.iter().take_while(|_| !stop.is_set()) {
            if self.decoder.is_answered(awaited) {
                let (waiting, mut packer) = (Query::default().awaiting(awaited.id), Packer::default());
                self.ledger.triage().repack(&waiting, |letter| self.reopen(&mut packer, letter))?;
                self.ledger.triage().relabel(&waiting, |letter| self.reread(letter))?;
            }
        }
        Ok(())
    }

    /// Applies today's dialects, schemas, and label and cause rules, to stored letters. Returns how many changed.
    pub fn reclassify(&self, query: &Query, actor: &str) -> Result<u64> {
        let mut packer = Packer::default();
        Ok(self.ledger.triage().reclassify(
            query,
            actor,
            |letter| self.reopen(&mut packer, letter),
            |letter| self.reread(letter),
        )?)
    }
}

/// A letter that brings a trace and no chain may name only a wrapper, which then stays as the outermost link.
fn find_root(letter: &mut Letter) {
    let failure = &mut letter.failure;
    if !failure.chain.is_empty() {
        return;
    }
    let mut chain = trace::chain_of(failure);
    if !chain.is_empty() && chain.iter().all(|link| link.message != failure.message) {
        chain.insert(0, Link::new(failure.r#type.clone(), &failure.message));
    }
    failure.set_chain(chain);
}
