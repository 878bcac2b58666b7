//! From a letter to the entry that is stored for it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use restante_core::{Bytes, Letter, Origin, State};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::decoded::DecodedParts;
use crate::detail::Detail;
use crate::dictionary::{Dictionary, MAX_CACHED};
use crate::dimensions::Dimensions;
use crate::encoding::Encoder;
use crate::entry::Inherited;
use crate::original::Original;
use crate::{Class, Entry, Occurrence, Result};

/// Turns letters into entries.
#[derive(Default)]
pub struct Packer {
    encoder: Encoder,
    /// By shared text, consumer and dead-letter topic.
    dictionaries: HashMap<String, Arc<Dictionary>, Xxh3DefaultBuilder>,
    key: String,
    dimension_sets: HashMap<Dimensions, Arc<Dimensions>, Xxh3DefaultBuilder>,
}

impl Packer {
    /// `shared` tells which lines of the trace describe code, and `own` is the failure's other text. Searches see both.
    pub fn pack(
        &mut self,
        mut letter: Letter,
        occurrence: Occurrence,
        class: Class,
        shared: &[Range<usize>],
        own: String,
    ) -> Result<Entry> {
        if self.dictionaries.len() > MAX_CACHED || self.dimension_sets.len() > 16 * MAX_CACHED {
            *self = Self::default();
        }
        let dimensions = self.dimension_sets.entry(Dimensions::of(&letter, class.reason));
        let dimensions = Arc::clone(dimensions.or_insert_with_key(|new| Arc::new(new.clone())));

        // What has a column of its own is taken out of the letter.
        let id = letter.id.take().unwrap_or_else(|| letter.identity());
        let state = match std::mem::take(&mut letter.state) {
            // The job that claimed it is in another ledger.
            State::Replaying => State::Open,
            state => state,
        };
        let lineage =
            Inherited { state, replays: std::mem::take(&mut letter.replays), parent: letter.parent.take() };
        let repeats = std::mem::take(&mut letter.repeats);
        let (stored_at, trace_id) = (letter.stored_at.take(), letter.trace_id.take());
        // Copies, so that the entry does not keep the whole dead letter's buffer alive.
        let copy = |bytes: &mut Option<Bytes>| bytes.take().map(|bytes| Bytes::copy_from_slice(&bytes));
        let (key, value) = (copy(&mut letter.record.key), copy(&mut letter.record.value));
        let decoded = DecodedParts::of(letter.decoded.take());
        let original = Original::pack(letter.original.take().map(|record| *record))?;
        letter.cause = None;

        let (cut, dictionary) = self.cut(letter, shared, &dimensions);
        let (letter, frames) =
            (&cut.0, dictionary.shared.len() * (1 + usize::from(cut.1.trace_header.is_some())));

        let millis = |time: Timestamp| time.as_millisecond().max(0);
        let failed_at = millis(letter.failure.failed_at.unwrap_or_else(Timestamp::now));
        let found = letter.found_at.as_ref();
        let written_at = found.and_then(|found| found.timestamp).map_or(failed_at, millis).min(failed_at);
        let (partition, offset) = match &letter.origin {
            Some(Origin::Kafka(origin)) => (origin.partition, origin.offset),
            Some(Origin::File(origin)) => (None, origin.offset.map(u64::cast_signed)),
            _ => (None, None),
        };
        Ok(Entry {
            id,
            occurrence,
            dimensions,
            lineage,
            repeats,
            failed_at,
            written_at: if letter.history.is_empty() { written_at } else { 0 },
            changed_at: letter.history.iter().map(|event| millis(event.at)).fold(failed_at, i64::max),
            stored_at: stored_at.map(millis),
            partition,
            offset,
            found: found.map(|found| (found.partition, found.offset)),
            replay_id: letter.replay_id.clone(),
            trace_id,
            labels_json: crate::labels::json(&class.labels),
            labels: class.labels,
            frames,
            key,
            value,
            decoded,
            original,
            failure: own,
            dictionary,
            detail: self.encoder.encode(cut)?,
        })
    }

    fn cut(
        &mut self,
        letter: Letter,
        shared: &[Range<usize>],
        dimensions: &Dimensions,
    ) -> (Detail, Arc<Dictionary>) {
        self.key.clear();
        let detail = Detail::cut(letter, shared, &mut self.key);
        let length = self.key.len();
        // The length makes sure that equal keys have equal shared text.
        self.key.extend([
            &dimensions.consumer,
            dimensions.dlt.as_deref().unwrap_or_default(),
            "\n",
            &length.to_string(),
        ]);
        let dictionary = self.dictionaries.get(&self.key).cloned().unwrap_or_else(|| {
            let new = Arc::new(Dictionary::new(&detail, &self.key[..length]));
            self.dictionaries.insert(self.key.clone(), Arc::clone(&new));
            new
        });
        (detail, dictionary)
    }
}
