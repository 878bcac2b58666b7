pub mod census;
mod days;
mod facets;
mod groups;
mod series;

use std::collections::HashMap;

use days::Days;
pub use facets::{Facet, Facets};
use jiff::Timestamp;
use restante_core::State;
use restante_sql::{Sql, Tx, Value, sql};
use serde::{Deserialize, Serialize};
pub use series::Series;
use utoipa::ToSchema;

use crate::columns::DAY;
use crate::query::Field;
use crate::{Query, Result, Shared, labels, sends, zone};

/// How many letters have one value; null stands for those that have none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub value: serde_json::Value,
    pub count: u64,
    /// In a count by a label: how many of them are replays that failed again, if any are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replays: Option<u64>,
}

impl Count {
    pub fn new(value: impl Into<serde_json::Value>, count: u64) -> Self {
        Self { value: value.into(), count, replays: None }
    }

    /// Without their replays.
    pub fn failures(&self) -> u64 {
        self.count.saturating_sub(self.replays.unwrap_or_default())
    }
}

#[derive(Clone, Copy)]
pub struct Counts<'a>(pub(crate) &'a Shared);

impl Counts<'_> {
    pub fn total(&self, query: &Query) -> Result<u64> {
        self.0.database.read(|tx| self.0.total(tx, query))
    }

    /// The matching letters by a field or label, the most frequent value first and null last.
    pub fn by(&self, query: &Query, field: &str, limit: Option<u64>) -> Result<Vec<Count>> {
        let field = Field::named(field);
        self.0.database.read(|tx| {
            let query = &*self.0.resolve(tx, query)?;
            let matching = self.0.condition(tx, query)?;
            let values = match &field {
                Field::Dimensions(column) => {
                    let (value, tally) = (column.shown(), self.0.tally(tx, query)?);
                    sql!(
                        "SELECT ? AS value, t.n FROM ? t JOIN dimension_sets p ON p.id = t.dimensions",
                        value,
                        tally
                    )
                }
                Field::State => sql!("SELECT t.state AS value, t.n FROM ? t", self.0.tally(tx, query)?),
                Field::Day => {
                    let days = Days::of(&zone::get());
                    sql!(
                        "SELECT ? AS value, t.n FROM ? t",
                        days.number("t.start"),
                        self.0.tally_by(tx, query, days.step())?
                    )
                }
                Field::Id => each(sql!("l.id"), sql!(""), matching),
                Field::Number(column) => each(sql!(column), sql!(""), matching),
                Field::Replay => return by_replay(self.0, tx, query, limit),
                Field::Label(name) => {
                    self.0.know_label(tx, name)?;
                    match labels::totals(tx, name)?.filter(|_| query.takes_all()) {
                        Some(totals) => totals,
                        None => each(
                            sql!("b.value"),
                            sql!("JOIN labels b ON b.seq = l.seq AND ?", labels::named(tx, name)?),
                            matching,
                        ),
                    }
                }
                Field::Key
                | Field::TraceId
                | Field::Path(_)
                | Field::Since
                | Field::Until
                | Field::BounceOf => {
                    return groups::count(self.0, tx, query, std::slice::from_ref(&field), false, limit);
                }
            };
            let rows: Vec<(Value<'static>, u64, u64)> = tx.all(&sql!(
                "SELECT v.value, CAST(SUM(v.n) AS BIGINT), CAST(SUM(SUM(v.n)) OVER () AS BIGINT) FROM (?) v
                 WHERE v.value IS NOT NULL GROUP BY v.value ORDER BY 2 DESC, 1 LIMIT ?",
                values,
                limit.unwrap_or(u64::MAX)
            ))?;
            let without = self.0.total(tx, query)?.saturating_sub(rows.first().map_or(0, |row| row.2));
            let mut counts: Vec<_> =
                rows.into_iter().map(|(value, count, _)| Count::new(json(&field, value), count)).collect();
            if without > 0 && limit.is_none_or(|limit| (counts.len() as u64) < limit) {
                counts.push(Count::new((), without));
            }
            Ok(counts)
        })
    }

    /// The same by one field or several, whose values are then an array. With `is_masked`, what the masks hide is counted as
    /// that. A letter with several values at a path counts for each.
    pub fn by_all(
        &self,
        query: &Query,
        names: &[&str],
        is_masked: bool,
        limit: Option<u64>,
    ) -> Result<Vec<Count>> {
        let fields = Vec::from_iter(names.iter().map(|name| Field::named(name)));
        let is_masked = is_masked && !self.0.masks.is_empty() && fields.iter().any(groups::is_of_record);
        match names {
            [only] if !is_masked => self.by(query, only, limit),
            _ => self.0.database.read(|tx| groups::count(self.0, tx, query, &fields, is_masked, limit)),
        }
    }

    /// The same, with the replays that failed again told apart and left out of the ranking. A query that chooses states or replays
    /// has one letter for a failure anyway.
    pub fn by_failures(
        &self,
        query: &Query,
        names: &[&str],
        is_masked: bool,
        limit: Option<u64>,
    ) -> Result<Vec<Count>> {
        if query.chooses_attempts() || self.total(&Query::default().in_state(State::Bounced))? == 0 {
            return self.by_all(query, names, is_masked, limit);
        }
        let replays = self.by_all(&query.clone().with_replays(1..i64::MAX), names, is_masked, None)?;
        let replays = HashMap::<_, _>::from_iter(replays.into_iter().map(|one| (one.value, one.count)));
        // Only those with replays can fall in the ranking.
        let mut counts = self.by_all(
            query,
            names,
            is_masked,
            limit.map(|limit| limit.saturating_add(replays.len() as u64)),
        )?;
        counts.iter_mut().for_each(|count| count.replays = replays.get(&count.value).copied());
        counts.sort_by_key(|count| (count.value.is_null(), std::cmp::Reverse(count.failures())));
        counts.truncate(limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX)));
        Ok(counts)
    }
}

/// A letter counts for each job that has claimed it.
fn by_replay(shared: &Shared, tx: &mut Tx, query: &Query, limit: Option<u64>) -> Result<Vec<Count>> {
    let matching = shared.condition(tx, query)?;
    let (mut seqs, mut letters) = (
        tx.all::<i64>(&sql!("SELECT l.seq FROM letters l WHERE ? AND l.send_page IS NOT NULL", matching))?,
        HashMap::new(),
    );
    seqs.sort_unstable();
    sends::each(tx, &sql!("TRUE"), &mut |page| {
        *letters.entry(page.replay).or_insert(0) +=
            page.sends.iter().filter(|send| seqs.binary_search(&send.seq).is_ok()).count() as u64;
    })?;
    let mut jobs: Vec<(String, i64)> = tx.all(&sql!("SELECT id, seq FROM replays ORDER BY id"))?;
    jobs.sort_by_key(|(_, job)| std::cmp::Reverse(letters.get(job)));
    let counts =
        jobs.into_iter().map(|(id, job)| Count::new(id, letters.get(&job).copied().unwrap_or_default()));
    let without = Count::new((), shared.total(tx, query)?.saturating_sub(seqs.len() as u64));
    let limit = limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX));
    Ok(counts.chain([without]).filter(|count| count.count > 0).take(limit).collect())
}

fn each(value: Sql, join: Sql, matching: Sql) -> Sql {
    sql!("SELECT ? AS value, 1 AS n FROM letters l ? WHERE ?", value, join, matching)
}

fn json(field: &Field, value: Value<'_>) -> serde_json::Value {
    match (field, value) {
        (_, Value::Null) => serde_json::Value::Null,
        (Field::Day, Value::Int(day)) => {
            Timestamp::from_millisecond(day * DAY).ok().map(|start| start.strftime("%F").to_string()).into()
        }
        (_, Value::Int(number)) => number.into(),
        (_, Value::Text(text)) => text.into(),
        (Field::Id, Value::Bytes(id)) => {
            id[..].try_into().ok().map(|id| restante_core::LetterId::from_bytes(id).to_string()).into()
        }
        // As a letter shows bytes.
        (_, Value::Bytes(key)) => {
            serde_json::json!(restante_core::Record::new(key.into_owned()))["value"].take()
        }
    }
}
