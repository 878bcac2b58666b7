//! In format 1 each letter had a row of `contents`, whose detail was compressed by itself.

use std::sync::Arc;

use restante_core::Letter;
use restante_sql::{FromRow, Row, Tx, Value, sql};
use serde::Deserialize;
use zstd::zstd_safe::{self, DCtx};

use crate::columns::{LETTER_COLUMNS, PAGE_BYTES};
use crate::contents::{self, Compressor, Content, Part, fitting};
use crate::detail::{Detail, Diagnostics};
use crate::dictionary::{Dictionaries, Dictionary};
use crate::encoding::{Encoded, Encoder};
use crate::{Error, Result, decoded};

const AT_ONCE: usize = 5000;
/// Those that follow `detail` in [`step`]'s statement.
#[rustfmt::skip]
const PARTS: [Part; 10] = [
    Part::Dictionary, Part::Failure, Part::TraceId, Part::Labels, Part::Key, Part::Value, Part::Object, Part::Decoded,
    Part::DecodedKey, Part::DecodedValue,
];

struct Old {
    seq: i64,
    /// Its consumer and topic or file, and its partition.
    origin: (String, Option<String>, Option<i64>),
    awaits: Option<i64>,
    detail: Vec<u8>,
    parts: Vec<Option<Vec<u8>>>,
    /// [`LETTER_COLUMNS`], less the first two.
    columns: Row,
}

impl FromRow for Old {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let (seq, origin, awaits, detail) = (row.take()?, FromRow::from_row(row)?, row.take()?, row.take()?);
        let part = |_| {
            Ok(match row.take()? {
                Value::Text(text) => Some(text.into_owned().into_bytes()),
                Value::Bytes(bytes) => Some(bytes.into_owned()),
                Value::Null | Value::Int(_) => None,
            })
        };
        Ok(Self {
            seq,
            origin,
            awaits,
            detail,
            parts: PARTS.iter().map(part).collect::<restante_sql::Result<_>>()?,
            columns: row.rest(),
        })
    }
}

impl Old {
    fn content(&self) -> Content<'_> {
        Content::default().with(PARTS.into_iter().zip(self.parts.iter().map(Option::as_deref)))
    }

    fn detail(&self, context: &mut DCtx<'_>, dictionary: &Dictionary) -> Result<Detail> {
        let content = self.content();
        let trace_id = content[Part::TraceId].filter(|id| id.iter().all(u8::is_ascii_hexdigit));
        let prefix = [
            dictionary.shared.as_bytes(),
            &dictionary.skeleton,
            content[Part::Failure].unwrap_or_default(),
            trace_id.unwrap_or_default(),
        ]
        .concat();
        let size = zstd_safe::get_frame_content_size(&self.detail)
            .ok()
            .flatten()
            .and_then(|size| size.try_into().ok());
        let mut plain = Vec::new();
        plain.try_reserve(size.unwrap_or_default()).map_err(Error::packing)?;
        context
            .decompress_using_dict(&mut plain, &self.detail, &prefix)
            .map_err(|code| Error::packing(zstd_safe::get_error_name(code)))?;
        let mut parts = rmp_serde::Deserializer::from_read_ref(&plain);
        let letter = <Letter as Deserialize>::deserialize(&mut parts).map_err(Error::packing)?;
        Ok(Detail(letter, Diagnostics::deserialize(&mut parts).map_err(Error::packing)?))
    }
}

/// Returns how many it has moved.
pub(super) fn step(tx: &mut Tx, dictionaries: &Dictionaries) -> Result<usize> {
    let done: i64 = tx.one(&sql!("SELECT COALESCE(MAX(seq), 0) FROM letters"))?;
    let (sized, mut bytes) = (
        tx.all::<(i64, usize)>(&sql!(
            "SELECT seq, size FROM letters_1 WHERE seq > ? ORDER BY seq LIMIT ?",
            done,
            AT_ONCE
        ))?,
        0,
    );
    let fits = |(_, size): &(i64, usize)| {
        bytes += size;
        bytes - size < 2 * PAGE_BYTES
    };
    let Some((last, _)) = sized.into_iter().take_while(fits).last() else { return Ok(0) };
    let mut letters: Vec<Old> = tx.all(&sql!(
        "SELECT l.seq, p.consumer, COALESCE(p.topic, p.file), l.partition, c.awaits, c.detail, c.dictionary, c.failure, c.trace_id,
                c.labels, c.key, c.value, c.object, c.decoded, c.decoded_key, c.decoded_value, l.size, l.id, l.dimensions, l.state,
                l.version, l.failed_at, l.stored_at, l.changed_at, l.partition, l.position, l.replays, l.repeats, l.fresh, l.parent
         FROM letters_1 l LEFT JOIN contents c ON c.seq = l.seq AND c.seq > ? AND c.seq <= ?
         LEFT JOIN dimension_sets p ON p.id = l.dimensions WHERE l.seq > ? AND l.seq <= ?",
        done, last, done, last
    ))?;
    letters.sort_by(|a, b| (&a.origin, a.seq).cmp(&(&b.origin, b.seq)));

    let (mut context, mut encoder) = (DCtx::default(), Encoder::default());
    let encode = |letter: &Old| {
        let dictionary = dictionaries.get(tx, letter.content()[Part::Dictionary].unwrap_or_default())?;
        Ok((encoder.encode(letter.detail(&mut context, &dictionary)?)?, dictionary))
    };
    let details: Vec<(Encoded, Arc<Dictionary>)> = letters.iter().map(encode).collect::<Result<_>>()?;
    let contents = Vec::from_iter(
        letters.iter().zip(&details).map(|(letter, (detail, _))| letter.content().with(detail.parts())),
    );
    let seqs = Vec::from_iter(letters.iter().map(|letter| letter.seq));
    let (mut compressor, mut blocks, mut block_of) = (Compressor::default(), Vec::new(), Vec::new());
    while block_of.len() < seqs.len() {
        let start = block_of.len();
        let end = start + fitting(contents[start..].iter().copied());
        blocks.push((&seqs[start..end], compressor.pack(&contents[start..end], &details[start].1)?));
        block_of.resize(end, seqs[start]);
    }
    blocks.sort_unstable_by_key(|(seqs, _)| seqs[0]);
    contents::insert(tx, blocks.iter().map(|(seqs, packed)| (seqs[0], *seqs, packed)))?;
    decoded::note_awaited(tx, letters.iter().map(|letter| (letter.seq, letter.awaits)))?;

    let mut letters = Vec::from_iter(letters.into_iter().zip(block_of));
    letters.sort_unstable_by_key(|(letter, _)| letter.seq);
    let mut rows = Vec::new();
    for (mut letter, block) in letters {
        let mut row = LETTER_COLUMNS.map(|_| Value::Null);
        (row[0], row[1]) = (letter.seq.into(), block.into());
        row[2..].iter_mut().try_for_each(|cell| letter.columns.take().map(|value| *cell = value))?;
        rows.push(row);
    }
    tx.insert("letters", LETTER_COLUMNS, "", rows)?;
    for table in ["contents", "letters_1"] {
        tx.execute(&sql!("DELETE FROM ? WHERE seq > ? AND seq <= ?", sql!(table), done, last))?;
    }
    Ok(seqs.len())
}
