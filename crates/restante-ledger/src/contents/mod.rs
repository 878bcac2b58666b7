//! Letters' contents, which are stored in compressed blocks.

mod block;
mod rewrite;
mod scan;

use std::collections::BTreeSet;

use block::{Block, Decompressor};
pub(crate) use block::{Compressor, Packed, fitting};
use restante_sql::Column::{Bytes, Int};
use restante_sql::{Sql, Tx, Value, sql};
pub(crate) use rewrite::{Edit, rewrite};
pub(crate) use scan::scan;
use strum::VariantArray;

pub(crate) use crate::content::{Content, Part, Section};
use crate::dictionary::{Dictionaries, DictionaryId};
use crate::{Result, varint};

/// How many blocks are read and held together.
const HELD: usize = 32;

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
