//! The records that consumers read, kept beside the letters that differ from them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use restante_core::{Letter, LetterId, Record};
use restante_sql::{Sql, sql};

use crate::columns::{Id, PAGE_BYTES, short};
use crate::contents::{self, Edit, Part, Section};
use crate::original::Original;
use crate::{Result, Shared};

const PAGE: i64 = 5_000;
/// Of each page, for a consumer that has not been seen to rewrite.
const SAMPLE: usize = 20;

/// How a consumer's letters have been seen to differ from their origins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rewriting {
    /// In white space or order, or by headers that were added. It serializes them again, so another may lose a field.
    Form,
    Content,
}

/// The next open letters to compare with their origins.
pub struct Uncompared {
    pub letters: Vec<Letter>,
    last: i64,
    /// How many were known.
    rewriters: i64,
}

#[derive(Clone, Copy)]
pub struct Originals<'a>(pub(crate) &'a Shared);

impl Originals<'_> {
    pub fn rewriters(&self) -> Result<BTreeMap<String, Rewriting>> {
        let rows: Vec<(String, bool)> =
            self.0.database.read(|tx| tx.all(&sql!("SELECT consumer, changes FROM rewriters")))?;
        let how = |changes| if changes { Rewriting::Content } else { Rewriting::Form };
        Ok(rows.into_iter().map(|(consumer, changes)| (consumer, how(changes))).collect())
    }

    /// The first time, the consumer's earlier letters become uncompared again.
    pub fn note_rewriter(&self, consumer: &str, how: Rewriting) -> Result<()> {
        let consumer = short(consumer);
        self.0.database.write(|tx| {
            if tx.execute(&sql!("INSERT INTO rewriters VALUES (?, 0) ON CONFLICT DO NOTHING", consumer))? > 0
            {
                let before = sql!("(SELECT MIN(first) - 1 FROM arrivals WHERE consumer = ?)", consumer);
                tx.execute(&sql!(
                    "UPDATE ledger SET originals_to = ? WHERE originals_to > ?",
                    &before,
                    &before
                ))?;
            }
            if how == Rewriting::Content {
                tx.execute(&sql!("UPDATE rewriters SET changes = 1 WHERE consumer = ?", consumer))?;
            }
            Ok(())
        })
    }

    /// Those with no value, all of a consumer that rewrites, and a few of each other. Nothing if no letter is new.
    pub fn uncompared(&self) -> Result<Option<Uncompared>> {
        let marks = sql!("SELECT originals_to, letters, (SELECT COUNT(*) FROM rewriters) FROM ledger");
        let (after, newest, rewriters): (i64, i64, i64) = self.0.database.read(|tx| tx.one(&marks))?;
        // Asking holds up other writers, so an answer is used for as long as it leads further.
        if (self.0.settled_to.load(Relaxed)..newest).contains(&after) {
            self.0.settled_to.store(
                self.0.database.read_settled(|tx| tx.one(&sql!("SELECT letters FROM ledger")))?,
                Relaxed,
            );
        }
        self.0.database.read(|tx| {
            let mut last = self.0.settled_to.load(Relaxed).min(newest).min(after + PAGE);
            let open = sql!("l.seq > ? AND l.seq <= ? AND l.state IN ('open', 'parked', 'replaying') AND l.partition IS NOT NULL", after, last);
            let rows: Vec<(i64, usize, String, bool)> = tx.all(&sql!(
                "SELECT l.seq, l.size, p.consumer, (SELECT COUNT(*) FROM rewriters w WHERE w.consumer = p.consumer)
                 FROM letters l JOIN dimension_sets p ON p.id = l.dimensions WHERE ? ORDER BY l.seq",
                &open
            ))?;
            let mut has_value = HashMap::new();
            contents::scan(tx, &open, &[Section::Payloads], &mut |seq, content| {
                has_value.extend(content[Part::Original].is_none().then_some((seq, content[Part::Value].is_some())));
            })?;
            let rows = rows.into_iter().filter_map(|(seq, size, consumer, rewrites)| Some((seq, size, consumer, rewrites | !*has_value.get(&seq)?)));
            let (mut seqs, mut bytes, mut sampled) = (Vec::new(), 0, HashMap::new());
            for (seq, size, consumer, is_wanted) in rows {
                let of_consumer = sampled.entry(consumer).and_modify(|count| *count += 1).or_insert(1);
                if is_wanted || *of_consumer <= SAMPLE {
                    seqs.push(seq);
                    bytes += size;
                }
                if bytes >= PAGE_BYTES {
                    last = seq;
                    break;
                }
            }
            let letters = self.0.to_send(tx, &seqs)?;
            Ok((last > after).then_some(Uncompared { letters, last, rewriters }))
        })
    }

    /// A letter that has been deleted meanwhile gets nothing.
    pub fn keep(&self, originals: Vec<(LetterId, Record)>) -> Result<()> {
        let packed =
            originals.into_iter().map(|(letter, record)| Ok((letter, Original::pack(Some(record))?)));
        let originals: HashMap<_, _> = packed.collect::<Result<_>>()?;
        if originals.is_empty() {
            return Ok(());
        }
        self.0.database.write(|tx| {
            let seqs: Vec<(i64, Id)> = tx.all(&sql!(
                "SELECT seq, id FROM letters WHERE id IN ?",
                Sql::list(originals.keys().copied().map(Id))
            ))?;
            let edits = seqs
                .into_iter()
                .filter_map(|(seq, Id(id))| Some((seq, Edit::Set(originals.get(&id)?.parts().into()))));
            contents::rewrite(tx, &self.0.dictionaries, &edits.collect())
        })
    }

    /// Moves on, unless there is a new rewriter, of whose letters only a few were taken.
    pub fn pass(&self, Uncompared { last, rewriters, .. }: &Uncompared) -> Result<()> {
        let pass = sql!(
            "UPDATE ledger SET originals_to = ? WHERE (SELECT COUNT(*) FROM rewriters) = ?",
            *last,
            *rewriters
        );
        Ok(self.0.database.write_shared(|tx| tx.beside_others(|tx| tx.execute(&pass)).map(drop))?)
    }
}
