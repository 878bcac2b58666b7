//! Records before and after, in groups by the fields that differ, so that the odd ones show.

use restante_core::{Decoded, Letter, LetterId, Record};
use restante_formats::difference;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::id;
use crate::decode::Decoder;

/// The last takes all further kinds, and names only `…`.
const MOST_GROUPS: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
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
pub struct ChangeGroup {
    /// Paths into the value, `value` for all of it, `key`, `header NAME` or `schema`. With none, only the form differs.
    pub fields: Vec<String>,
    pub letters: u64,
    /// The first, unless masks hide it.
    pub example: Option<Change>,
}

impl Change {
    pub(super) fn new(decoder: Decoder<'_>, letter: &Letter, before: Record, after: Record) -> Self {
        let (decoded_before, decoded_after) =
            (decoder.decode_for(letter, &before), decoder.decode_for(letter, &after));
        Self { letter: id(letter), before, after, decoded_before, decoded_after }
    }

    pub(super) fn fields(&self) -> Vec<String> {
        let sides = [(&self.before, &self.decoded_before), (&self.after, &self.decoded_after)];
        let [before, after] = sides.map(|(record, decoded)| {
            decoded.as_ref().map_or_else(|| record.clone(), |decoded| decoded.over(record))
        });
        let [was, is] = sides.map(|(_, decoded)| Some(&decoded.as_ref()?.value.as_ref()?.schema));
        difference::fields(&before, &after).into_iter().chain((was != is).then(|| "schema".into())).collect()
    }

    /// Counts it for so many letters in the group of these fields.
    pub(super) fn add_to(self, groups: &mut Vec<ChangeGroup>, fields: Vec<String>, letters: u64) {
        let is_other = groups.len() + 1 >= MOST_GROUPS && groups.iter().all(|group| group.fields != fields);
        let fields = if is_other { vec!["…".into()] } else { fields };
        match groups.iter_mut().find(|group| group.fields == fields) {
            Some(group) => group.letters += letters,
            None => groups.push(ChangeGroup { fields, letters, example: Some(self) }),
        }
    }
}
