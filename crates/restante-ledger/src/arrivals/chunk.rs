//! Entries with their contents in blocks. Those are made before the lock is taken, as if every letter were new.

use std::borrow::Cow;

use crate::contents::{Compressor, Content, Packed, Part, fitting};
use crate::large::Written;
use crate::{Entry, Result};

/// A statement's list can hold so many ids.
const MOST_ENTRIES: usize = 10_000;

pub(super) struct Chunk<'e> {
    pub(super) entries: &'e [Entry],
    /// Each with the indexes of its entries.
    blocks: Vec<(Vec<usize>, Packed)>,
}

fn content<'a>(entry: &'a Entry, written: &'a Written<'_>) -> Content<'a> {
    let large = written.name(entry).map(|name| [(Part::Object, Some(name.as_bytes())), (Part::Value, None)]);
    entry.content().with(large.into_iter().flatten())
}

fn pack(
    compressor: &mut Compressor,
    entries: &[Entry],
    members: &[usize],
    written: &Written<'_>,
) -> Result<Packed> {
    let contents = Vec::from_iter(members.iter().map(|index| content(&entries[*index], written)));
    compressor.pack(&contents, &entries[members[0]].dictionary)
}

impl<'e> Chunk<'e> {
    pub(super) fn all(entries: &'e [Entry], written: &Written<'_>) -> Result<Vec<Self>> {
        let mut compressor = Compressor::default();
        let chunk = |entries: &'e [Entry]| {
            // Queries and replays take letters by their origin, so those of one lie together.
            let mut order = Vec::from_iter(0..entries.len());
            order
                .sort_by_cached_key(|index| (entries[*index].dimensions.source(), entries[*index].partition));
            let (mut rest, mut blocks) = (&order[..], Vec::new());
            while !rest.is_empty() {
                let members;
                (members, rest) =
                    rest.split_at(fitting(rest.iter().map(|index| content(&entries[*index], written))));
                blocks.push((members.into(), pack(&mut compressor, entries, members, written)?));
            }
            Ok(Self { entries, blocks })
        };
        entries.chunks(MOST_ENTRIES).map(chunk).collect()
    }

    /// The blocks of only the new entries.
    pub(super) fn blocks(
        &self,
        is_new: impl Fn(usize) -> bool,
        written: &Written<'_>,
    ) -> Result<Vec<(Vec<usize>, Cow<'_, Packed>)>> {
        let (mut compressor, mut blocks) = (None, Vec::new());
        for (members, packed) in &self.blocks {
            let new = Vec::from_iter(members.iter().copied().filter(|index| is_new(*index)));
            let packed = match new.len() {
                0 => continue,
                all if all == members.len() => Cow::Borrowed(packed),
                _ => Cow::Owned(pack(compressor.get_or_insert_default(), self.entries, &new, written)?),
            };
            blocks.push((new, packed));
        }
        Ok(blocks)
    }
}
