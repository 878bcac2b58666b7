use std::collections::BTreeMap;
use std::sync::Arc;

use restante_core::{Bytes, FoundAt, LetterId, State};

use crate::Occurrence;
use crate::contents::{Content, Part};
use crate::decoded::DecodedParts;
use crate::dictionary::Dictionary;
use crate::dimensions::{Dimensions, Reason};
use crate::encoding::{Decoder, Encoded};
use crate::original::Original;

/// What the rules make of a letter. Unlike the letter, it can be worked out again.
#[derive(Clone, Debug)]
pub struct Class {
    pub reason: Reason,
    pub labels: BTreeMap<String, String>,
}

/// A letter that is ready to be stored. Making one is the costly half of storing, and needs no database.
pub struct Entry {
    pub(crate) id: LetterId,
    pub(crate) occurrence: Occurrence,
    pub(crate) dimensions: Arc<Dimensions>,
    pub(crate) lineage: Inherited,
    pub(crate) repeats: u32,
    pub(crate) failed_at: i64,
    /// The earliest time at which it can have been written; 0 if another ledger has dealt with it.
    pub(crate) written_at: i64,
    pub(crate) stored_at: Option<i64>,
    pub(crate) changed_at: i64,
    pub(crate) partition: Option<i32>,
    pub(crate) offset: Option<i64>,
    /// The partition and offset in the dimensions's dead-letter topic.
    pub(crate) found: Option<(i32, i64)>,
    pub(crate) replay_id: Option<String>,
    pub(crate) trace_id: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) labels_json: String,
    pub(crate) key: Option<Bytes>,
    pub(crate) value: Option<Bytes>,
    pub(crate) decoded: DecodedParts,
    pub(crate) original: Original,
    pub(crate) failure: String,
    pub(crate) dictionary: Arc<Dictionary>,
    pub(crate) detail: Encoded,
    /// How many bytes of frames it gets back when it is read.
    pub(crate) frames: usize,
}

/// What a letter inherits when it is a replay that failed again.
#[derive(Clone, Copy)]
pub(crate) struct Inherited {
    pub(crate) state: State,
    pub(crate) replays: u32,
    pub(crate) parent: Option<LetterId>,
}

impl Entry {
    pub fn id(&self) -> LetterId {
        self.id
    }

    /// Where its letter was collected.
    pub fn found_at(&self) -> crate::Result<Option<FoundAt>> {
        Ok(Decoder::default().whole(&self.content(), &self.dictionary.shared)?.found_at)
    }

    /// About how much memory it holds.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + 256 + self.content().size()
    }

    /// The bytes that it takes when it is read again.
    pub(crate) fn size(&self) -> usize {
        self.content().size() + self.frames
    }

    pub(crate) fn content(&self) -> Content<'_> {
        let own = [
            (Part::Dictionary, Some(&self.dictionary.id[..])),
            (Part::Key, self.key.as_deref()),
            (Part::TraceId, self.trace_id.as_ref().map(String::as_bytes)),
            (Part::Labels, Some(self.labels_json.as_bytes())),
            (Part::Failure, Some(self.failure.as_bytes())),
            (Part::Value, self.value.as_deref()),
        ];
        Content::default()
            .with(own)
            .with(self.detail.parts())
            .with(self.decoded.parts())
            .with(self.original.parts())
    }
}
