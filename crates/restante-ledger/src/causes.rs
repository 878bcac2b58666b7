use jiff::{SignedDuration, Timestamp};
use restante_sql::{FromRow, Row, Sql, sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::columns::Time;
use crate::{Action, Error, Query, Result, Shared, audit};

const NEW_FOR: SignedDuration = SignedDuration::from_hours(24);

/// Letters that failed for the same reason. `open` and `total` count those that match the query.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    pub id: String,
    pub consumer: String,
    pub topic: Option<String>,
    pub stage: Option<String>,
    pub r#type: Option<String>,
    /// The message without what varies. It is left out for the letters past the limit of causes.
    pub message: Option<String>,
    pub frame: Option<String>,
    pub status: CauseStatus,
    pub muted_until: Option<Timestamp>,
    pub open: u64,
    pub total: u64,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    /// Its first failure; or, if it was resolved and is back, the first since then.
    pub failing_since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CauseStatus {
    /// First seen in the last 24 hours.
    New,
    Ongoing,
    Muted,
    Resolved,
    /// A letter failed after the cause was resolved.
    Regressed,
}

impl FromRow for Cause {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        let now = Timestamp::now();
        let (Time(first_seen), Time(last_seen), muted_until, resolved_at): (
            _,
            _,
            Option<Time>,
            Option<Time>,
        ) = FromRow::from_row(row)?;
        let muted_until = muted_until.map(|until| until.0).filter(|until| *until > now);
        let status = match resolved_at {
            _ if muted_until.is_some() => CauseStatus::Muted,
            Some(Time(resolved_at)) if last_seen > resolved_at => CauseStatus::Regressed,
            Some(_) => CauseStatus::Resolved,
            None if now.duration_since(first_seen) < NEW_FOR => CauseStatus::New,
            None => CauseStatus::Ongoing,
        };
        Ok(Self {
            id: row.take()?,
            consumer: row.take()?,
            topic: row.take()?,
            stage: row.take()?,
            r#type: row.take()?,
            message: row.take()?,
            frame: row.take()?,
            open: row.take()?,
            total: row.take()?,
            failing_since: row.take::<Option<Time>>()?.map_or(first_seen, |time| time.0),
            status,
            muted_until,
            first_seen,
            last_seen,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Causes<'a>(pub(crate) &'a Shared);

impl Causes<'_> {
    /// The causes of the matching letters, those with most open letters first.
    pub fn list(&self, query: &Query) -> Result<Vec<Cause>> {
        self.0.database.read(|tx| {
            let tally = self.0.tally(tx, query)?;
            let mut causes: Vec<Cause> = tx.all(&sql!(
                "SELECT k.first_seen, k.last_seen, k.muted_until, k.resolved_at, k.id, k.consumer, k.topic, k.stage,
                        k.type, k.message, k.frame, m.open, m.total,
                        CASE WHEN k.last_seen > k.resolved_at THEN (
                          SELECT MIN((SELECT MIN(l.failed_at) FROM letters l WHERE l.dimensions = p.id AND l.failed_at > k.resolved_at))
                          FROM dimension_sets p WHERE p.cause = k.id) END
                 FROM (SELECT p.cause, CAST(SUM(CASE WHEN t.state = 'open' THEN t.n ELSE 0 END) AS BIGINT) AS open,
                              CAST(SUM(t.n) AS BIGINT) AS total
                       FROM ? t JOIN dimension_sets p ON p.id = t.dimensions GROUP BY p.cause) m
                 JOIN causes k ON k.id = m.cause ORDER BY m.open DESC, m.total DESC, k.id",
                tally
            ))?;
            self.0.mask_messages(tx, causes.iter_mut().map(|cause| (cause.id.as_str(), &mut cause.message)))?;
            Ok(causes)
        })
    }

    /// The causes that others were merged into, by those others' ids.
    pub fn merged(&self) -> Result<std::collections::HashMap<String, String>> {
        Ok(self
            .0
            .database
            .read(|tx| tx.all(&sql!("SELECT id, cause FROM merged_causes")))?
            .into_iter()
            .collect())
    }

    /// The id of the one cause whose id begins so, or into which such a one was merged.
    pub fn full_id(&self, start: &str) -> Result<String> {
        let given = start.trim_start_matches("cause:");
        let begins = crate::query::begins_with(sql!("id"), given);
        let found = sql!(
            "SELECT id FROM causes WHERE ? UNION SELECT cause FROM merged_causes WHERE ? LIMIT 2",
            &begins,
            &begins
        );
        match self.0.database.read(|tx| tx.all::<String>(&found))?.as_slice() {
            [id] if !given.is_empty() => Ok(id.clone()),
            [] => Err(Error::NotFound(format!("there is no cause `{given}`; `restante causes` lists them"))),
            _ => Err(Error::NotFound(format!("`{given}` is too short to name one cause"))),
        }
    }

    /// Mutes the cause whose id begins so. Returns its id.
    pub fn mute(&self, cause: &str, until: Timestamp, actor: &str) -> Result<String> {
        let action = Action::new(actor, "mute", cause).because(format!("until {until:.0}"));
        self.change_cause(action, sql!("muted_until = ?", until.as_millisecond()))
    }

    /// Resolves the cause whose id begins so, which also ends its mute. Returns its id.
    pub fn resolve(&self, cause: &str, actor: &str) -> Result<String> {
        let now = Timestamp::now().as_millisecond();
        // A writer whose clock is ahead must not make the cause look regressed at once.
        let change = sql!(
            "muted_until = NULL, resolved_at = CASE WHEN last_seen > ? THEN last_seen ELSE ? END",
            now,
            now
        );
        self.change_cause(Action::new(actor, "resolve", cause), change)
    }

    fn change_cause(&self, mut action: Action, change: Sql) -> Result<String> {
        action.subject = self.full_id(&action.subject)?;
        self.0.database.write(|tx| {
            tx.execute(&sql!("UPDATE causes SET ? WHERE id = ?", change, &action.subject))?;
            audit::record(tx, &action, None)?;
            Ok(action.subject)
        })
    }
}
