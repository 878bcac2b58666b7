//! Letters' contents, which are stored in compressed blocks.

mod block;
mod content;
mod rewrite;

use std::collections::{BTreeSet, HashMap};

use block::{Block, Decompressor};
pub(crate) use block::{Compressor, Packed, fitting};
pub(crate) use content::{Content, Part, Section};
use restante_sql::Column::{Bytes, Int};
use restante_sql::{Sql, Tx, Value, check_deadline, sql};
pub(crate) use rewrite::{Edit, rewrite};
use strum::VariantArray;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::dictionary::{Dictionaries, DictionaryId};
use crate::{Result, varint};

/// How many blocks a statement reads if they are held together, and if they are seen one at a time.
const HELD: usize = 32;
const STREAMED: usize = 4096;

/// Each block with its id and its letters.
pub(crate) fn insert<'a>(
    tx: &mut Tx,
    blocks: impl Iterator<Item = (i64, &'a [i64], &'a Packed)>,
) -> Result<()> {
    let rows = blocks.map(|(id, seqs, Packed { dictionaries, sections })| {
        let [names, failures, details, diagnostics, payloads] =
            sections.each_ref().map(|bytes| Value::from(&bytes[..]));
        [
            id.into(),
            varint::pack(seqs).into(),
            dictionaries[..].into(),
            names,
            failures,
            details,
            diagnostics,
            payloads,
        ]
    });
    #[rustfmt::skip]
    let columns = [
        Int("id"), Bytes("seqs"), Bytes("dictionaries"), Bytes("names"), Bytes("failures"), Bytes("details"), Bytes("diagnostics"),
        Bytes("payloads"),
    ];
    Ok(tx.insert("blocks", columns, "", rows)?)
}

fn select(sections: &[Section], blocks: &Sql) -> Sql {
    let column = |section: &Section| {
        sql!(if sections.contains(section) { section.into() } else { "CAST(NULL AS TEXT)" })
    };
    sql!(
        "SELECT id, seqs, dictionaries, ? FROM blocks WHERE ?",
        Sql::join(Section::VARIANTS.iter().map(column), ", "),
        blocks
    )
}

/// Shows `visit` the letters that pass a condition on `letters l`, in no order. The sections must have no prefix.
pub(crate) fn scan(
    tx: &mut Tx,
    letters: &Sql,
    sections: &[Section],
    visit: &mut dyn FnMut(i64, &Content<'_>),
) -> Result<()> {
    // A bit for each letter.
    let (mut wanted, mut blocks, mut last) =
        (HashMap::<i64, u64, Xxh3DefaultBuilder>::default(), BTreeSet::new(), 0);
    let takes_all = letters.is_true();
    if !takes_all {
        tx.each(
            &sql!("SELECT l.seq, l.block FROM letters l WHERE ?", letters),
            |(seq, block): (i64, i64)| -> Result<()> {
                *wanted.entry(seq / 64).or_default() |= 1 << (seq % 64);
                blocks.extend((std::mem::replace(&mut last, block) != block).then_some(block));
                Ok(())
            },
        )?;
    }
    let is_wanted =
        |seq: i64| takes_all || wanted.get(&(seq / 64)).is_some_and(|bits| bits >> (seq % 64) & 1 == 1);
    let (blocks, mut decompressor) = (Vec::from_iter(blocks), Decompressor::default());
    for blocks in
        blocks.chunks(STREAMED).map(|ids| Sql::among("id", ids)).chain(takes_all.then(|| sql!("TRUE")))
    {
        tx.each(&select(sections, &blocks), |block: Block| -> Result<()> {
            check_deadline()?;
            let contents = decompressor.unpack(&block, None)?;
            block
                .seqs
                .iter()
                .zip(&contents)
                .filter(|(seq, _)| is_wanted(**seq))
                .for_each(|(seq, content)| visit(*seq, content));
            Ok(())
        })?;
    }
    Ok(())
}

type VisitBlock<'v> = dyn FnMut(&mut Tx, i64, &[i64], &[Content<'_>]) -> Result<()> + 'v;

/// Shows `visit` each of these blocks: its id, its letters and their contents.
pub(crate) fn read(
    tx: &mut Tx,
    dictionaries: &Dictionaries,
    blocks: BTreeSet<i64>,
    sections: &[Section],
    visit: &mut VisitBlock<'_>,
) -> Result<()> {
    let mut decompressor = Decompressor::default();
    for ids in Vec::from_iter(blocks).chunks(HELD) {
        for block in tx.all::<Block>(&select(sections, &Sql::among("id", ids)))? {
            let dictionary = dictionaries.get(tx, block.first_dictionary())?;
            visit(tx, block.id, &block.seqs, &decompressor.unpack(&block, Some(&dictionary))?)?;
        }
    }
    Ok(())
}

/// Takes out of `ids` the dictionaries that blocks after this one have.
pub(crate) fn keep_unused(tx: &mut Tx, ids: &mut BTreeSet<Vec<u8>>, after: i64) -> Result<()> {
    tx.each(&sql!("SELECT dictionaries FROM blocks WHERE id > ?", after), |used: Vec<u8>| {
        used.chunks(size_of::<DictionaryId>()).for_each(|id| _ = ids.remove(id));
        Ok(())
    })
}
