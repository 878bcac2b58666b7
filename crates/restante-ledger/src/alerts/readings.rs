//! What alert rules ask. Nothing here reads a clock, so a rule can be checked for any moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use restante_sql::{FromRow, Row, sql};

use super::CauseShare;
use crate::columns::Time;
use crate::{Count, Query, Result, Shared};

/// Runs are looked for among this many of the latest letters.
const RUN_LETTERS: u64 = 100_000;

/// A cause, with its number of matching letters.
#[derive(Clone, Debug)]
pub struct Seen {
    pub share: CauseShare,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub muted_until: Option<Timestamp>,
    pub resolved_at: Option<Timestamp>,
    /// It was split off another, and so is no news.
    pub is_part: bool,
}

impl Seen {
    pub fn is_muted(&self, now: Timestamp) -> bool {
        self.muted_until.is_some_and(|until| until > now)
    }
}

impl FromRow for Seen {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let (id, consumer, topic, r#type, message, letters) = FromRow::from_row(row)?;
        Ok(Self {
            share: CauseShare { id, consumer, topic, r#type, message, letters },
            first_seen: row.take::<Time>()?.0,
            last_seen: row.take::<Time>()?.0,
            muted_until: row.take::<Option<Time>>()?.map(|time| time.0),
            resolved_at: row.take::<Option<Time>>()?.map(|time| time.0),
            is_part: row.take()?,
        })
    }
}

pub type KnownCauses = BTreeMap<String, Seen>;

/// Letters of one consumer at consecutive offsets of one partition.
pub struct Run {
    pub consumer: String,
    pub topic: String,
    pub partition: i32,
    pub first: i64,
    pub length: u64,
}

/// Kafka deleted records of a dead-letter partition before they were collected.
pub struct Loss {
    pub partition: String,
    pub detail: String,
}

#[derive(Clone, Copy)]
pub struct Readings<'a>(pub(crate) &'a Shared);

impl Readings<'_> {
    /// Letters from before this time were found by the ledger, not seen to arrive.
    pub fn watching_since(&self) -> Result<Timestamp> {
        Ok(self.0.database.read(|tx| tx.one::<Time>(&sql!("SELECT rules_from FROM ledger")))?.0)
    }

    /// Every cause, by id, with no letters counted.
    pub fn known_causes(&self) -> Result<KnownCauses> {
        let all = sql!(
            "SELECT id, consumer, topic, type, message, 0, first_seen, last_seen, muted_until, resolved_at, is_part FROM causes"
        );
        let causes = self.0.database.read(|tx| -> Result<_> {
            let mut causes: Vec<Seen> = tx.all(&all)?;
            self.0.mask_messages(
                tx,
                causes.iter_mut().map(|Seen { share, .. }| (share.id.as_str(), &mut share.message)),
            )?;
            Ok(causes)
        })?;
        Ok(causes.into_iter().map(|cause| (cause.share.id.clone(), cause)).collect())
    }

    /// Those of the `known` causes that have matching letters, those with most first.
    pub fn by_cause(&self, known: &KnownCauses, query: &Query) -> Result<Vec<Seen>> {
        let counted = crate::Counts(self.0).by(query, "cause", None)?.into_iter().filter_map(
            |Count { value, count, .. }| {
                let mut cause = known.get(value.as_str()?)?.clone();
                cause.share.letters = count;
                Some(cause)
            },
        );
        Ok(counted.collect())
    }

    /// Runs of at least this length, the longest first. With `heard_at`, causes that are muted then are left out.
    pub fn runs(&self, query: &Query, length: u32, heard_at: Option<Timestamp>) -> Result<Vec<Run>> {
        let heard_at = heard_at.map_or(i64::MAX, Timestamp::as_millisecond);
        self.0.database.read(|tx| {
            let latest = sql!(
                "SELECT p.consumer, p.cluster, p.topic, l.partition AS part, l.position AS at
                 FROM letters l JOIN dimension_sets p ON p.id = l.dimensions JOIN causes k ON k.id = p.cause
                 WHERE ? AND p.topic IS NOT NULL AND l.partition IS NOT NULL AND l.position IS NOT NULL
                   AND COALESCE(k.muted_until, 0) <= ?
                 ORDER BY l.failed_at DESC LIMIT ?",
                self.0.condition(tx, query)?,
                heard_at,
                RUN_LETTERS
            );
            // Within a run, an offset and its rank differ by the same number.
            let rows = tx.all(&sql!(
                "SELECT consumer, topic, part, MIN(at), COUNT(DISTINCT at) FROM (
                   SELECT r.*, at - DENSE_RANK() OVER (PARTITION BY consumer, cluster, topic, part ORDER BY at) AS run
                   FROM (?) r) s
                 GROUP BY consumer, cluster, topic, part, run HAVING COUNT(DISTINCT at) >= ? ORDER BY 5 DESC, 3, 4",
                latest,
                length
            ))?;
            let run = |(consumer, topic, partition, first, length)| Run { consumer, topic, partition, first, length };
            Ok(rows.into_iter().map(run).collect())
        })
    }

    /// The replays that have halted since a time, each with the reason.
    pub fn halts(&self, since: Timestamp) -> Result<Vec<(String, Option<String>)>> {
        let halted = sql!(
            "SELECT id, note FROM replays WHERE status = 'halted' AND ended_at >= ? ORDER BY seq",
            since.as_millisecond()
        );
        Ok(self.0.database.read(|tx| tx.all(&halted))?)
    }

    /// The losses that collectors have noted since a time, oldest first.
    pub fn losses(&self, since: Timestamp) -> Result<Vec<Loss>> {
        let noted = sql!(
            "SELECT subject, COALESCE(detail, '') FROM audit WHERE action = 'lost' AND at >= ? ORDER BY seq",
            since.as_millisecond()
        );
        let rows = self.0.database.read(|tx| tx.all(&noted))?;
        Ok(rows.into_iter().map(|(partition, detail)| Loss { partition, detail }).collect())
    }
}
