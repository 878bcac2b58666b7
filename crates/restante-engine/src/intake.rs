//! The one way in: every letter is completed, classified and packed here.

use restante_core::{Failure, Incomplete, Letter, Link, Record};
use restante_formats::mask::Masks;
use restante_formats::trace::{Frames, Text, Trace};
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
        self.decoder.decode(&mut letter);
        self.masks.redact(&mut letter);
        let (class, text) = (self.classify(&letter), Text::of(&letter.failure));
        Ok(packer.pack(letter, occurrence, class, &text.shared, text.own)?)
    }

    /// Classifies a stored letter again.
    pub(crate) fn reread(&self, letter: &mut Letter) -> Class {
        self.decoder.decode(letter);
        self.classify(letter)
    }

    fn classify(&self, letter: &Letter) -> Class {
        let reason = match cause::name(self.causes, letter) {
            Some(name) => Reason::Named(name.into()),
            None => {
                let trace = letter.failure.trace.as_deref().map(Trace::parse);
                let frame = trace.and_then(|trace| trace.application_frame(self.frames));
                Reason::Failure { message: cause::message(letter, self.masks), frame }
            }
        };
        Class { reason, labels: label::labels(self.labels, letter) }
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

    /// Decodes and labels the letters that waited for a schema, if the registry now answers.
    pub(crate) fn decode_waiting(&self, stop: &Stop) -> Result<()> {
        for awaited in self.decoder.awaited()?.iter().take_while(|_| !stop.is_set()) {
            if self.decoder.is_answered(awaited) {
                self.ledger
                    .triage()
                    .relabel(&Query::default().awaiting(awaited.id), |letter| self.reread(letter))?;
            }
        }
        Ok(())
    }

    /// Applies today's schemas, and label and cause rules, to stored letters. Returns how many changed.
    pub fn reclassify(&self, query: &Query, actor: &str) -> Result<u64> {
        Ok(self.ledger.triage().reclassify(query, actor, |letter| self.reread(letter))?)
    }
}

/// A letter that brings a trace and no chain may name only a wrapper, which then stays as the outermost link.
fn find_root(letter: &mut Letter) {
    let failure = &mut letter.failure;
    let Some(trace) = failure.trace.as_deref().filter(|_| failure.chain.is_empty()) else { return };
    let mut chain = Trace::parse(trace).chain();
    if !chain.is_empty() && chain.iter().all(|link| link.message != failure.message) {
        chain.insert(0, Link::new(failure.r#type.clone(), &failure.message));
    }
    failure.set_chain(chain);
}
