//! Changing or erasing stored contents. Their block is written anew, so nothing of the old bytes stays in it.

use std::collections::{BTreeMap, HashMap};

use restante_sql::Column::Int;
use restante_sql::{Sql, Tx, sql};
use strum::VariantArray;

use super::{Compressor, Part, Section, fitting, insert, read};
use crate::Result;
use crate::dictionary::Dictionaries;

pub(crate) enum Edit<'a> {
    Set(Vec<(Part, Option<&'a [u8]>)>),
    Erase,
}

/// By seq. A letter that is gone is passed over, and the others' sizes follow.
pub(crate) fn rewrite(
    tx: &mut Tx,
    dictionaries: &Dictionaries,
    edits: &BTreeMap<i64, Edit<'_>>,
) -> Result<()> {
    let these = Sql::among("seq", &Vec::from_iter(edits.keys().copied()));
    let stored: Vec<(i64, i64, usize)> =
        tx.all(&sql!("SELECT seq, block, size FROM letters WHERE ?", these))?;
    let sizes = HashMap::<_, _>::from_iter(stored.iter().map(|(seq, _, size)| (*seq, *size)));
    let (mut compressor, mut resized, mut moved) = (Compressor::default(), Vec::new(), Vec::new());
    read(
        tx,
        dictionaries,
        stored.iter().map(|row| row.1).collect(),
        Section::VARIANTS,
        &mut |tx, id, seqs, contents| {
            let edited =
                seqs.iter().zip(contents).filter_map(|(seq, old)| match edits.get(seq) {
                    Some(Edit::Erase) => None,
                    Some(Edit::Set(parts)) => {
                        let new = old.with(parts.iter().copied());
                        resized.extend(sizes.get(seq).map(|size| {
                            [(*seq).into(), (size + new.size()).saturating_sub(old.size()).into()]
                        }));
                        Some((*seq, new))
                    }
                    None => Some((*seq, *old)),
                });
            let (seqs, contents): (Vec<_>, Vec<_>) = edited.unzip();
            tx.execute(&sql!("DELETE FROM blocks WHERE id = ?", id))?;
            // One that has grown too large becomes several.
            let mut start = 0;
            while start < seqs.len() {
                let end = start + fitting(contents[start..].iter().copied());
                let dictionary =
                    dictionaries.get(tx, contents[start][Part::Dictionary].unwrap_or_default())?;
                let own = if start == 0 { id } else { seqs[start] };
                insert(
                    tx,
                    [(own, &seqs[start..end], &compressor.pack(&contents[start..end], &dictionary)?)]
                        .into_iter(),
                )?;
                moved.extend(
                    seqs[start..end].iter().filter(|_| own != id).map(|seq| [(*seq).into(), own.into()]),
                );
                start = end;
            }
            Ok(())
        },
    )?;
    tx.update("letters", 1, [Int("seq"), Int("size")], resized)?;
    Ok(tx.update("letters", 1, [Int("seq"), Int("block")], moved)?)
}
