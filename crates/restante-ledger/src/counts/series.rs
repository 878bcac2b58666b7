//! Failures over time.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use restante_sql::sql;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::days;
use crate::columns::{DAY, HOUR, MINUTE};
use crate::{Counts, Error, Query, Result, zone};

const STEPS: [i64; 7] = [MINUTE, 5 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY];
const MAX_STEPS: i64 = 72;

/// How many letters failed in each step of a span of time. The last step holds the present.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Series {
    pub start: Timestamp,
    pub step_seconds: i64,
    pub counts: Vec<u64>,
    /// The same for each cause that has letters in the span.
    pub causes: BTreeMap<String, Vec<u64>>,
}

impl Counts<'_> {
    pub fn series(&self, query: &Query, span: Duration) -> Result<Series> {
        let refusal = || Error::Query("a span of time can be at most five years".into());
        let span = i64::try_from(span.as_millis()).map_err(|_| refusal())?;
        let step = STEPS.into_iter().find(|step| span <= step * MAX_STEPS).ok_or_else(refusal)?;
        let steps = ((span + step - 1) / step).max(1);
        // Steps begin at the hours and the midnights that the time zone has now.
        let (now, offset) = (Timestamp::now(), days::millis(zone::local(Timestamp::now()).offset()));
        let (first, slot) =
            ((now.as_millisecond() + offset) / step + 1 - steps, days::slot([step, offset].into_iter()));
        let start = Timestamp::from_millisecond(first * step - offset).map_err(|_| refusal())?;
        let rows: Vec<(String, usize, u64)> = self.0.database.read(|tx| -> Result<_> {
            let tally = self.0.tally_by(tx, &query.clone().failed_since(start), slot)?;
            Ok(tx.all(&sql!(
                "SELECT p.cause, (t.start + ?) / ? - ?, CAST(SUM(t.n) AS BIGINT) FROM ? t JOIN dimension_sets p ON p.id = t.dimensions
                 GROUP BY 1, 2",
                offset,
                step,
                first,
                tally
            ))?)
        })?;
        let empty = vec![0; steps as usize];
        let mut series =
            Series { start, step_seconds: step / 1000, counts: empty.clone(), causes: BTreeMap::new() };
        for (cause, index, letters) in rows {
            // A writer's clock may be ahead.
            let index = index.min(empty.len() - 1);
            series.counts[index] += letters;
            series.causes.entry(cause).or_insert_with(|| empty.clone())[index] += letters;
        }
        Ok(series)
    }
}
