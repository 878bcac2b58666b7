//! Which of a job's letters go next. They go by origin position, and a bounce in the turn of its first failure.

use std::collections::HashSet;

use restante_core::{Letter, LetterId};
use restante_sql::{Sql, Tx, sql};

use super::{Batches, Lease};
use crate::Result;
use crate::columns::{Id, PAGE_BYTES};

/// More groups than this on one record are sent in two batches.
const SIBLINGS: usize = 100;

/// Letters that wait to be sent. Those of one origin record are next to each other.
#[derive(Default)]
pub struct Pending {
    pub letters: Vec<Letter>,
    /// The last one's turn.
    pub last: Option<LetterId>,
}

impl Batches<'_> {
    /// The job's next letters after this turn.
    pub fn pending(&self, lease: &Lease, after: Option<LetterId>, limit: usize) -> Result<Pending> {
        let after = |turn: Sql| after.map_or_else(|| sql!("TRUE"), |after| sql!("? > ?", turn, Id(after)));
        self.0.database.read(|tx| self.pending_where(tx, lease, after, limit))
    }

    /// Pending letters of about `places` origin records, from each of the job's causes in turn, counting those that
    /// are sent. Of each key, only the oldest.
    pub fn draw(&self, lease: &Lease, places: usize) -> Result<Vec<Letter>> {
        self.0.database.read(|tx| {
            let drawn: Vec<Id> = tx.all(&sql!(
                "SELECT turn FROM (
                   SELECT turn, status, cause, ROW_NUMBER() OVER (PARTITION BY cause ORDER BY status DESC, turn) AS of_cause FROM (
                     SELECT COALESCE(s.turn, s.letter) AS turn, s.status, p.cause, c.key IS NULL AS has_no_key, ROW_NUMBER()
                       OVER (PARTITION BY s.status, p.topic, l.partition, c.key ORDER BY COALESCE(s.turn, s.letter)) AS of_key
                     FROM sends s JOIN letters l ON l.seq = s.seq JOIN dimension_sets p ON p.id = l.dimensions
                     JOIN contents c ON c.seq = s.seq WHERE s.replay = ? AND s.status IN ('pending', 'sent')) k
                   WHERE status = 'sent' OR has_no_key OR of_key = 1) d
                 WHERE status = 'pending' ORDER BY of_cause, cause LIMIT ?",
                lease.seq,
                places
            ))?;
            let (mut letters, mut seen, mut bytes) = (Vec::new(), HashSet::new(), 0);
            for place in drawn.iter().map(|id| id.0.place()).filter(|place| seen.insert(*place)) {
                let (first, last) = place.ids().into_inner();
                let there = |turn| sql!("? BETWEEN ? AND ?", turn, Id(first), Id(last));
                let siblings = self.pending_where(tx, lease, there, 1)?.letters;
                bytes += siblings.iter().map(|letter| letter.record.size()).sum::<usize>();
                letters.extend(siblings);
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
            Ok(letters)
        })
    }

    fn pending_where(
        &self,
        tx: &mut Tx,
        lease: &Lease,
        condition: impl Fn(Sql) -> Sql,
        limit: usize,
    ) -> Result<Pending> {
        let mut rows: Vec<(Id, i64, usize)> = Vec::new();
        // Each kind has an index of its own.
        for (turn, kind) in [("s.letter", "s.turn IS NULL"), ("s.turn", "s.turn IS NOT NULL")] {
            rows.extend(tx.all(&sql!(
                "SELECT ?, s.seq, (SELECT l.size FROM letters l WHERE l.seq = s.seq) FROM sends s
                 WHERE s.replay = ? AND s.status = 'pending' AND ? AND ? ORDER BY 1 LIMIT ?",
                sql!(turn),
                lease.seq,
                sql!(kind),
                condition(sql!(turn)),
                limit + SIBLINGS
            ))?);
        }
        rows.sort_by_key(|row| row.0.0);
        rows.truncate(limit + SIBLINGS);
        let (mut seqs, mut bytes, mut last) = (Vec::new(), 0, None);
        for siblings in rows.chunk_by(|a, b| a.0.0.place() == b.0.0.place()) {
            if seqs.len() >= limit || bytes >= 2 * PAGE_BYTES {
                break;
            }
            seqs.extend(siblings.iter().map(|row| row.1));
            bytes += siblings.iter().map(|row| row.2).sum::<usize>();
            last = siblings.last().map(|row| row.0.0);
        }
        Ok(Pending { letters: self.0.to_send(tx, &seqs)?, last })
    }
}
