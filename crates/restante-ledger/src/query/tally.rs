//! Numbers of matching letters, from the counts wherever the query allows.

use std::ops::Range;

use restante_sql::{Sql, Tx, sql};

use super::compile::within;
use super::{Query, Term, Test};
use crate::columns::{EVER, GRAINS};
use crate::{Result, Shared};

impl Query {
    /// Whether the counts alone can say how many letters match.
    pub fn is_countable(&self) -> bool {
        self.for_counts().is_some()
    }

    /// Its range of time and its other terms, if those are about state and dimensions only.
    fn for_counts(&self) -> Option<(Range<i64>, Vec<&Term>)> {
        let (mut time, mut counted) = (0..EVER, Vec::new());
        for term in &self.terms {
            match &term.test {
                test if test.is_counted() => counted.push(term),
                Test::Times(ranges) if !term.negated && ranges.len() == 1 => {
                    time = time.start.max(ranges[0].start)..time.end.min(ranges[0].end);
                }
                _ => return None,
            }
        }
        Some((time, counted))
    }
}

impl Shared {
    /// A table of `dimensions`, `state` and a number `n` of matching letters.
    pub(crate) fn tally(&self, tx: &mut Tx, query: &Query) -> Result<Sql> {
        self.tally_by(tx, query, EVER)
    }

    /// The same with `start`: a time in the same `step`, a whole number of minutes, as the row's letters.
    pub(crate) fn tally_by(&self, tx: &mut Tx, query: &Query, step: i64) -> Result<Sql> {
        let from_letters = |condition: Sql| {
            // With a bare column, SQLite goes by the index of dimension sets and reads each page of contents many times.
            sql!(
                "SELECT l.dimensions + 0 AS dimensions, l.state, l.failed_at / ? * ? AS start, COUNT(*) AS n
                 FROM letters l WHERE ? GROUP BY 1, 2, 3",
                step,
                step,
                condition
            )
        };
        let Some((time, counted)) = query.for_counts().filter(|(time, _)| !time.is_empty()) else {
            return Ok(sql!("(?)", from_letters(self.condition(tx, query)?)));
        };
        let rest = self.all_of(tx, counted.into_iter())?;
        let grains: Vec<_> = GRAINS.into_iter().filter(|grain| step % grain == 0).collect();
        let parts = cover(time, &grains).into_iter().map(|(grain, time)| match grain {
            Some(grain) => sql!(
                "SELECT l.dimensions, l.state, l.start, l.n FROM counts l WHERE l.grain = ? AND ? AND l.n > 0 AND ?",
                grain,
                within("l.start", &time),
                &rest
            ),
            None => from_letters(sql!("? AND ?", within("l.failed_at", &time), &rest)),
        });
        Ok(sql!("(?)", Sql::join(parts, " UNION ALL ")))
    }

    pub(crate) fn total(&self, tx: &mut Tx, query: &Query) -> Result<u64> {
        let tally = self.tally(tx, query)?;
        Ok(tx.one(&sql!("SELECT CAST(COALESCE(SUM(t.n), 0) AS BIGINT) FROM ? t", tally))?)
    }
}

/// Cuts a range into whole slots of the coarsest grains that fit, and the ends that no grain fits.
fn cover(time: Range<i64>, grains: &[i64]) -> Vec<(Option<i64>, Range<i64>)> {
    let Some((&grain, finer)) = grains.split_first() else {
        return Vec::from_iter((!time.is_empty()).then_some((None, time)));
    };
    let whole = (time.start + grain - 1) / grain * grain..time.end / grain * grain;
    if whole.is_empty() {
        return cover(time, finer);
    }
    [cover(time.start..whole.start, finer), cover(whole.end..time.end, finer), vec![(Some(grain), whole)]]
        .concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::columns::DAY;

    #[test]
    fn a_cover_has_no_gap_and_no_overlap() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let start = random.i64(0..9 * DAY);
            let scale = random.u32(0..34);
            let time = start..start + random.i64(1..=1 << scale);
            let mut parts = cover(time.clone(), &GRAINS);
            parts.sort_by_key(|(_, part)| part.start);
            let end = parts.iter().fold(time.start, |at, (grain, part)| {
                assert_eq!(part.start, at);
                assert!(
                    grain.map_or(part.end - at < 120_000, |grain| at % grain == 0 && part.end % grain == 0)
                );
                part.end
            });
            assert_eq!(end, time.end);
        }
    }
}
