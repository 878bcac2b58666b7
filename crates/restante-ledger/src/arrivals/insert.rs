//! The rows of new letters.

use restante_core::LetterId;
use restante_sql::{Engine, Sql, Tx, sql};

use super::chunk::Chunk;
use crate::columns::{Id, LETTER_COLUMNS};
use crate::counts::census::count_arrivals;
use crate::large::Written;
use crate::states::Tally;
use crate::{Result, Shared, contents, decoded, dictionary, dimensions, labels, outbox, replay};

/// `new` has the index and the id of each new entry. What may need the writers' lock comes first, and the rows that other
/// writers change too come last.
pub(super) fn insert(
    shared: &Shared,
    tx: &mut Tx,
    chunk: &Chunk<'_>,
    new: &[(usize, LetterId)],
    written: &mut Written<'_>,
) -> Result<()> {
    let entries = Vec::from_iter(new.iter().map(|(index, _)| &chunk.entries[*index]));
    let (dimension_sets, seen) =
        dimensions::store(tx, entries.iter().map(|entry| (&*entry.dimensions, entry.failed_at)), None)?;
    let lineages = replay::link_arrivals(tx, &entries, shared.replay_limit)?;
    dictionary::store(tx, entries.iter().map(|entry| &*entry.dictionary))?;
    labels::name(tx, entries.iter().map(|entry| &entry.labels))?;

    tx.beside_others(|tx| -> Result<()> {
        let (now, seqs) = (tx.now()?, number(tx, entries.len())?);
        let (version, rules_from): (i64, i64) =
            tx.one(&sql!("SELECT version + 1, rules_from FROM ledger"))?;
        let numbered = || seqs.iter().copied().zip(entries.iter().copied());

        let (mut seq_of, mut block_of) = (vec![0; chunk.entries.len()], vec![0; chunk.entries.len()]);
        new.iter().zip(&seqs).for_each(|((index, _), seq)| seq_of[*index] = *seq);
        let blocks =
            chunk.blocks(|index| seq_of[index] > 0, written)?.into_iter().map(|(members, packed)| {
                members.iter().for_each(|index| block_of[*index] = seq_of[members[0]]);
                (Vec::from_iter(members.iter().map(|index| seq_of[*index])), packed)
            });
        let mut blocks = Vec::from_iter(blocks);
        blocks.sort_unstable_by_key(|(seqs, _)| seqs[0]);
        contents::insert(tx, blocks.iter().map(|(seqs, packed)| (seqs[0], &seqs[..], &**packed)))?;

        let mut tally = Tally::default();
        let rows = numbered().zip(new).zip(dimension_sets).zip(lineages).map(
            |((((seq, entry), (index, id)), dimensions), lineage)| {
                tally.add(entry.failed_at, dimensions, lineage.state, 1);
                [
                    seq.into(),
                    block_of[*index].into(),
                    entry.size().min(i32::MAX as usize).into(),
                    id.as_bytes()[..].into(),
                    dimensions.into(),
                    lineage.state.as_str().into(),
                    version.into(),
                    entry.failed_at.into(),
                    entry.stored_at.unwrap_or(now).into(),
                    entry.changed_at.into(),
                    entry.partition.into(),
                    entry.offset.into(),
                    lineage.replays.into(),
                    entry.repeats.into(),
                    (entry.written_at >= rules_from).into(),
                    lineage.parent.map(Id).into(),
                ]
            },
        );
        tx.insert("letters", LETTER_COLUMNS, "", rows)?;
        decoded::note_awaited(tx, numbered().map(|(seq, entry)| (seq, entry.decoded.awaits)))?;
        labels::index(tx, numbered().map(|(seq, entry)| (seq, &entry.labels)))?;

        // This row's lock puts the writers in line, from here to their commits.
        let before: i64 = tx.one(&sql!("UPDATE ledger SET version = version + 1 RETURNING letters"))?;
        labels::total_new(tx, &seqs, before)?;
        tally.apply(tx)?;
        seen.apply(tx)?;
        outbox::note(tx, &Sql::among("seq", &seqs))?;
        count_arrivals(tx, numbered())
    })?;
    written.claim(tx, &entries)
}

/// Seqs in rising order. `ledger.letters` is the highest that is committed.
fn number(tx: &mut Tx, letters: usize) -> Result<Vec<i64>> {
    if tx.engine() == Engine::Sqlite {
        let last: i64 = tx.one(&sql!("SELECT letters FROM ledger"))?;
        return Ok((last + 1..).take(letters).collect());
    }
    let runs: Vec<(i64, i64)> = tx.all(&sql!(
        "SELECT MIN(n), MAX(n) FROM (SELECT nextval('letter_numbers') AS n, i FROM generate_series(1, ?) i) given GROUP BY n - i ORDER BY 1",
        letters
    ))?;
    Ok(runs.into_iter().flat_map(|(first, last)| first..=last).collect())
}
