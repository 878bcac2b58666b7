//! Some letters' contents as one row. A section has each part for all its letters in turn, as a length and the bytes.

use restante_sql::{FromRow, Row};
use strum::{EnumCount, VariantArray};
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::{Content, Part, Section};
use crate::dictionary::{Dictionary, DictionaryId};
use crate::{Error, Result, varint};

/// One letter is read at the cost of its whole block.
const MOST_LETTERS: usize = 64;
const MOST_BYTES: usize = 256 << 10;
/// A letter's share of a section of this size may hold the frames in another form, as an envelope does.
const LARGE: usize = 4096;
const LEVEL: i32 = 1;

/// How many of these contents go into the next block.
pub(crate) fn fitting<'a>(contents: impl Iterator<Item = Content<'a>>) -> usize {
    let sums = contents.take(MOST_LETTERS).scan(0, |bytes, content| {
        *bytes += content.size();
        Some(*bytes)
    });
    sums.take_while(|bytes| *bytes <= MOST_BYTES).count().max(1)
}

#[derive(Clone)]
pub(crate) struct Packed {
    /// The ids of those that its letters have, the first letter's first.
    pub(super) dictionaries: Vec<u8>,
    pub(super) sections: [Vec<u8>; Section::COUNT],
}

/// A row, with the sections that were asked for.
pub(super) struct Block {
    pub(super) id: i64,
    pub(super) seqs: Vec<i64>,
    pub(super) packed: Packed,
}

impl FromRow for Block {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let (id, seqs, dictionaries): (_, Vec<u8>, _) = FromRow::from_row(row)?;
        let mut packed = Packed { dictionaries, sections: Default::default() };
        for section in &mut packed.sections {
            *section = row.take::<Option<_>>()?.unwrap_or_default();
        }
        Ok(Self { id, seqs: varint::unpack(&seqs), packed })
    }
}

impl Block {
    pub(super) fn first_dictionary(&self) -> &[u8] {
        self.packed.dictionaries.get(..size_of::<DictionaryId>()).unwrap_or_default()
    }
}

/// The frames come first, so that a writer can leave them out and a reader need not know.
fn write_prefix(prefix: &mut Vec<u8>, frames: &str, dictionary: &Dictionary, failures: &[u8]) {
    prefix.clear();
    [frames.as_bytes(), &dictionary.skeleton, failures]
        .into_iter()
        .for_each(|part| prefix.extend_from_slice(part));
}

fn fault(code: zstd_safe::ErrorCode) -> Error {
    Error::packing(zstd_safe::get_error_name(code))
}

#[derive(Default)]
pub(crate) struct Compressor {
    context: CCtx<'static>,
    plain: [Vec<u8>; Section::COUNT],
    prefix: Vec<u8>,
    compressed: Vec<u8>,
}

impl Compressor {
    /// `dictionary` is that of the first.
    pub(crate) fn pack(&mut self, contents: &[Content<'_>], dictionary: &Dictionary) -> Result<Packed> {
        let Self { context, plain, prefix, compressed } = self;
        let mut ids = vec![&dictionary.id[..]];
        for id in contents.iter().filter_map(|content| content[Part::Dictionary]) {
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        let mut packed = Packed { dictionaries: ids.concat(), sections: Default::default() };
        for section in Section::VARIANTS {
            let bytes = &mut plain[*section as usize];
            bytes.clear();
            for part in section.parts().flat_map(|part| contents.iter().map(move |content| content.0[part])) {
                varint::put(bytes, part.map_or(0, |part| part.len() as u64 + 1));
                bytes.extend_from_slice(part.unwrap_or_default());
            }
            let bytes = &plain[*section as usize];
            prefix.clear();
            if section.has_prefix() {
                let frames = if bytes.len() >= LARGE * contents.len() { &dictionary.shared } else { "" };
                write_prefix(prefix, frames, dictionary, &plain[Section::Failures as usize]);
            }
            compressed.clear();
            compressed.reserve(zstd_safe::compress_bound(bytes.len()));
            context.compress_using_dict(compressed, bytes, prefix, LEVEL).map_err(fault)?;
            packed.sections[*section as usize].clone_from(compressed);
        }
        Ok(packed)
    }
}

#[derive(Default)]
pub(super) struct Decompressor {
    context: DCtx<'static>,
    plain: [Vec<u8>; Section::COUNT],
    prefix: Vec<u8>,
}

impl Decompressor {
    /// `dictionary` is the block's first. Only sections with a prefix need it, and they need the failures too.
    pub(super) fn unpack(
        &mut self,
        block: &Block,
        dictionary: Option<&Dictionary>,
    ) -> Result<Vec<Content<'_>>> {
        let Self { context, plain, prefix } = self;
        let sections =
            || Section::VARIANTS.iter().zip(&block.packed.sections).filter(|(_, bytes)| !bytes.is_empty());
        for (section, compressed) in sections() {
            prefix.clear();
            if let Some(dictionary) = dictionary.filter(|_| section.has_prefix()) {
                write_prefix(prefix, &dictionary.shared, dictionary, &plain[Section::Failures as usize]);
            }
            let size = zstd_safe::get_frame_content_size(compressed)
                .ok()
                .flatten()
                .and_then(|size| size.try_into().ok());
            let bytes = &mut plain[*section as usize];
            bytes.clear();
            bytes.try_reserve(size.unwrap_or_default()).map_err(Error::packing)?;
            context.decompress_using_dict(bytes, compressed, prefix).map_err(fault)?;
        }
        let mut contents = vec![Content::default(); block.seqs.len()];
        for (section, _) in sections() {
            let mut bytes = &plain[*section as usize][..];
            for part in section.parts() {
                for content in &mut contents {
                    content.0[part] =
                        take(&mut bytes).ok_or_else(|| Error::packing("its block is cut short"))?;
                }
            }
        }
        Ok(contents)
    }
}

fn take<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint::take(bytes)?).ok()?.checked_sub(1) {
        Some(length) => bytes.split_off(..length).map(Some),
        None => Some(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_empty_and_large_parts_come_back_whichever_sections_are_read() {
        let (mut random, mut compressor, mut decompressor) =
            (fastrand::Rng::with_seed(3), Compressor::default(), Decompressor::default());
        let dictionary = Dictionary {
            id: [7; 12],
            skeleton: b"skeleton".into(),
            shared: "\tat a.B.c(B.java:1)\n".repeat(300),
        };
        let parts =
            [None, Some(&b""[..]), Some(b"\0\xff"), Some(b"skeleton"), Some(dictionary.shared.as_bytes())];
        for _ in 0..100 {
            let mut contents = vec![Content::default(); random.usize(1..5)];
            contents
                .iter_mut()
                .flat_map(|content| &mut content.0)
                .for_each(|part| *part = random.choice(parts).unwrap());
            let packed = compressor.pack(&contents, &dictionary).unwrap();
            let mut block = Block { id: 1, seqs: vec![0; contents.len()], packed };
            assert_eq!(decompressor.unpack(&block, Some(&dictionary)).unwrap(), contents);
            block.packed.sections[..Section::Payloads as usize].fill(Vec::new());
            let read = decompressor.unpack(&block, None).unwrap();
            assert!(
                read.iter()
                    .zip(&contents)
                    .all(|(read, own)| (read.value(), read.key()) == (own.value(), None))
            );
        }
    }
}
