//! Storing letters again as another dialect reads them.

use restante_core::{Letter, State};
use restante_sql::Column::Int;
use restante_sql::{Sql, sql};

use super::reclassify::move_letters;
use crate::contents::{self, Edit, Part};
use crate::detail::Extent;
use crate::states::touch;
use crate::{Entry, Order, Query, Result, Triage, decoded, dictionary};

impl Triage<'_> {
    /// Puts what `reread` makes of a letter in its place, if anything. Its id, state, times and labels stay, and so does a
    /// large value. A letter that a replay holds is left. Returns how many changed.
    pub fn repack(&self, query: &Query, mut reread: impl FnMut(Letter) -> Option<Entry>) -> Result<u64> {
        let mut changed = 0;
        self.0.pages(query, Order::Stored, None, |seqs| -> Result<()> {
            let rows = self.0.database.read(|tx| self.0.rows(tx, seqs, Extent::Whole))?;
            let repacked = rows.into_iter().filter_map(|row| {
                let (is_large, value) = (row.object.is_some(), row.letter.record.value.clone());
                let mut entry = reread(row.letter).filter(|entry| !is_large || entry.value == value)?;
                entry.value.take_if(|_| is_large);
                Some((row.seq, entry))
            });
            let mut entries = std::collections::BTreeMap::from_iter(repacked);
            if entries.is_empty() {
                return Ok(());
            }
            self.0.database.write(|tx| {
                let free = sql!(
                    "SELECT seq FROM letters WHERE seq IN ? AND state <> ?",
                    Sql::list(entries.keys().copied()),
                    State::Replaying.as_str()
                );
                let free: Vec<i64> = tx.all(&free)?;
                entries.retain(|seq, _| free.contains(seq));
                dictionary::store(tx, entries.values().map(|entry| &*entry.dictionary))?;
                let edit = |entry| {
                    let content = Entry::content(entry);
                    let own = [Part::Dictionary, Part::Key, Part::TraceId, Part::Failure, Part::Value]
                        .map(|part| (part, content[part]));
                    Edit::Set(
                        own.into_iter().chain(entry.detail.parts()).chain(entry.decoded.parts()).collect(),
                    )
                };
                contents::rewrite(
                    tx,
                    &self.0.dictionaries,
                    &entries.iter().map(|(seq, entry)| (*seq, edit(entry))).collect(),
                )?;
                let rows = entries
                    .iter()
                    .map(|(seq, entry)| [(*seq).into(), entry.partition.into(), entry.offset.into()]);
                tx.update("letters", 1, [Int("seq"), Int("partition"), Int("position")], rows)?;
                decoded::replace_awaited(
                    tx,
                    entries.iter().map(|(seq, entry)| (*seq, entry.decoded.awaits)).collect(),
                )?;
                tx.execute(&sql!("UPDATE ledger SET repacked = version + 1"))?;
                move_letters(
                    tx,
                    &entries.iter().map(|(seq, entry)| (*seq, &*entry.dimensions)).collect(),
                    None,
                )?;
                changed += free.len() as u64;
                touch(tx, &free)
            })
        })?;
        Ok(changed)
    }
}
