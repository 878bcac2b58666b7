//! What became of letters in a span of time.

use std::ops::Range;

use jiff::Timestamp;
use restante_sql::{Sql, sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Query, Result, Shared};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Recoveries {
    pub letters: u64,
    /// From a letter's failure to its recovery: the time that half of them took at most.
    pub median_seconds: Option<u64>,
    /// The same for nine in ten.
    pub p90_seconds: Option<u64>,
}

/// Letters that one actor discarded for one reason, and that still are discarded.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Discarded {
    pub actor: Option<String>,
    pub reason: Option<String>,
    pub letters: u64,
}

#[derive(Clone, Copy)]
pub struct Reports<'a>(pub(crate) &'a Shared);

fn became(state: &str, matching: Sql, span: &Range<Timestamp>) -> Sql {
    let [from, to] = [span.start, span.end].map(Timestamp::as_millisecond);
    sql!("? AND l.state = ? AND l.changed_at BETWEEN ? AND ?", matching, state, from, to)
}

impl Reports<'_> {
    pub fn recoveries(&self, query: &Query, span: &Range<Timestamp>) -> Result<Recoveries> {
        let times: Vec<(i64, u64)> = self.0.database.read(|tx| -> Result<_> {
            let these = became("recovered", self.0.condition(tx, query)?, span);
            Ok(tx.all(&sql!("SELECT (l.changed_at - l.failed_at) / 1000, COUNT(*) FROM letters l WHERE ? GROUP BY 1 ORDER BY 1", these))?)
        })?;
        let letters = times.iter().map(|(_, count)| count).sum();
        let within = |percent: u64| {
            let mut faster = 0;
            let reached = times.iter().find(|(_, count)| {
                faster += count;
                faster * 100 >= letters * percent
            });
            reached.map(|(seconds, _)| seconds.max(&0).cast_unsigned())
        };
        Ok(Recoveries { letters, median_seconds: within(50), p90_seconds: within(90) })
    }

    /// The largest first.
    pub fn discarded(&self, query: &Query, span: &Range<Timestamp>) -> Result<Vec<Discarded>> {
        self.0.database.read(|tx| {
            let these = became("discarded", self.0.condition(tx, query)?, span);
            let rows = tx.all(&sql!(
                "SELECT a.actor, a.detail, COUNT(*) FROM letters l
                 LEFT JOIN audit a ON a.seq = (SELECT MAX(h.audit) FROM history h WHERE h.seq = l.seq)
                 WHERE ? GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
                these
            ))?;
            Ok(rows
                .into_iter()
                .map(|(actor, reason, letters)| Discarded { actor, reason, letters })
                .collect())
        })
    }
}
