//! Going through many letters' contents. Decompressing is most of that, so a long scan gives half of it to a second thread.

use std::collections::{BTreeSet, HashMap};
use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::mpsc::{TrySendError, sync_channel};
use std::thread;

use restante_core::lock;
use restante_sql::{Sql, Tx, check_deadline, sql};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::block::{Block, Decompressor};
use super::{Content, Section, select};
use crate::Result;

/// How many blocks one statement names.
const NAMED: usize = 4096;
/// Blocks go to the other thread in groups of so many bytes.
const SHARE: usize = 128 << 10;

type Visit<'v> = dyn FnMut(i64, &Content<'_>) + Send + 'v;

/// Shows `visit` the letters that pass a condition on `letters l`, in no order. The sections must have no prefix.
pub(crate) fn scan(tx: &mut Tx, letters: &Sql, sections: &[Section], visit: &mut Visit<'_>) -> Result<()> {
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
    let (visit, blocks) = (Mutex::new(visit), Vec::from_iter(blocks));
    let show = |decompressor: &mut Decompressor, blocks: Vec<Block>| {
        blocks.iter().try_for_each(|block| {
            let (contents, mut visit) = (decompressor.unpack(block, None)?, lock(&visit));
            block
                .seqs
                .iter()
                .zip(&contents)
                .filter(|(seq, _)| is_wanted(**seq))
                .for_each(|(seq, content)| visit(*seq, content));
            Ok(())
        })
    };
    thread::scope(|scope| {
        let ((sender, receiver), mut decompressor) = (sync_channel(1), Decompressor::default());
        let (mut receiver, mut helper, mut share, mut bytes) = (Some(receiver), None, Vec::new(), 0);
        for blocks in
            blocks.chunks(NAMED).map(|ids| Sql::among("id", ids)).chain(takes_all.then(|| sql!("TRUE")))
        {
            check_deadline()?;
            tx.each(&select(sections, &blocks), |block: Block| -> Result<()> {
                bytes += block.packed.sections.iter().map(Vec::len).sum::<usize>() + 1024;
                share.push(block);
                if bytes < SHARE {
                    return Ok(());
                }
                check_deadline()?;
                if let Some(receiver) = receiver.take() {
                    let mut own = Decompressor::default();
                    helper = Some(
                        scope.spawn(move || receiver.into_iter().try_for_each(|share| show(&mut own, share))),
                    );
                }
                bytes = 0;
                match sender.try_send(std::mem::take(&mut share)) {
                    Err(TrySendError::Full(share) | TrySendError::Disconnected(share)) => {
                        show(&mut decompressor, share)
                    }
                    Ok(()) => Ok(()),
                }
            })?;
        }
        drop(sender);
        show(&mut decompressor, share)?;
        helper.map_or(Ok(()), |helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}
