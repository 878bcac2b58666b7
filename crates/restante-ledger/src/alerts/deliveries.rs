use jiff::{SignedDuration, Timestamp};
use restante_sql::Column::{Int, Text};
use restante_sql::{FromRow, FromValue, Row, Sql, Tx, Value, sql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::columns::Time;
use crate::{Result, Shared};

/// How long a sender has for one attempt, before another may try.
const CLAIM: SignedDuration = SignedDuration::from_mins(2);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DeliveryStatus {
    /// It has yet to be tried, or to be tried again.
    Pending,
    Sent,
    /// It was given up.
    Failed,
}

impl FromValue for DeliveryStatus {
    fn from_value(value: Value<'static>) -> Option<Self> {
        String::from_value(value)?.parse().ok()
    }
}

/// One notification on its way to one channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    pub id: String,
    pub channel: String,
    pub title: String,
    pub status: DeliveryStatus,
    pub attempts: u32,
    pub created_at: Timestamp,
    pub tried_at: Option<Timestamp>,
    /// When it is tried next.
    pub next_at: Option<Timestamp>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    /// JSON, as the engine wrote it. Lists leave it out.
    #[serde(skip)]
    pub notification: String,
}

impl Delivery {
    /// Begins an attempt.
    pub fn claim(&mut self, now: Timestamp) {
        self.attempts += 1;
        (self.tried_at, self.next_at) = (Some(now), Some(now + CLAIM));
    }

    /// Whether an attempt has begun and not ended.
    pub fn is_claimed(&self) -> bool {
        self.tried_at.is_some_and(|at| self.next_at == Some(at + CLAIM))
    }
}

impl FromRow for Delivery {
    fn from_row(row: &mut Row) -> restante_sql::Result<Self> {
        Ok(Self {
            id: row.take()?,
            channel: row.take()?,
            title: row.take()?,
            status: row.take()?,
            attempts: row.take()?,
            created_at: row.take::<Time>()?.0,
            tried_at: row.take::<Option<Time>>()?.map(|time| time.0),
            next_at: row.take::<Option<Time>>()?.map(|time| time.0),
            error: row.take()?,
            notification: row.take()?,
        })
    }
}

fn select(notification: Sql, rest: Sql) -> Sql {
    sql!(
        "SELECT id, channel, title, status, attempts, created_at, tried_at, next_at, error, ? FROM deliveries ?",
        notification,
        rest
    )
}

fn millis(time: Option<Timestamp>) -> Option<i64> {
    time.map(Timestamp::as_millisecond)
}

pub(super) fn insert(tx: &mut Tx, deliveries: &[Delivery]) -> Result<()> {
    #[rustfmt::skip]
    let columns = [
        Text("id"), Text("channel"), Text("title"), Text("status"), Int("attempts"), Int("created_at"),
        Int("tried_at"), Int("next_at"), Text("error"), Text("notification"),
    ];
    let rows = deliveries.iter().map(|delivery| {
        [
            (&delivery.id).into(),
            (&delivery.channel).into(),
            (&delivery.title).into(),
            delivery.status.to_string().into(),
            delivery.attempts.into(),
            delivery.created_at.as_millisecond().into(),
            millis(delivery.tried_at).into(),
            millis(delivery.next_at).into(),
            delivery.error.as_ref().into(),
            (&delivery.notification).into(),
        ]
    });
    Ok(tx.insert("deliveries", columns, "ON CONFLICT DO NOTHING", rows)?)
}

/// The channel's oldest pending delivery, if its time has come and the channel has had its pause.
fn due(tx: &mut Tx, channel: &str, pause: SignedDuration, now: Timestamp) -> Result<Option<Delivery>> {
    let oldest = sql!("WHERE channel = ? AND status = 'pending' ORDER BY created_at, id LIMIT 1", channel);
    let oldest: Option<Delivery> = tx.optional(&select(sql!("notification"), oldest))?;
    let Some(delivery) = oldest.filter(|delivery| delivery.next_at <= Some(now)) else { return Ok(None) };
    let tried: Option<Time> =
        tx.one(&sql!("SELECT MAX(tried_at) FROM deliveries WHERE channel = ?", channel))?;
    Ok(tried.is_none_or(|tried| now.duration_since(tried.0) >= pause).then_some(delivery))
}

#[derive(Clone, Copy)]
pub struct Deliveries<'a>(pub(crate) &'a Shared);

impl Deliveries<'_> {
    /// Queues those whose ids are new.
    pub fn add(&self, deliveries: &[Delivery]) -> Result<()> {
        self.0.database.write(|tx| insert(tx, deliveries))
    }

    pub fn has(&self, id: &str) -> Result<bool> {
        Ok(self.0.database.read(|tx| tx.one(&sql!("SELECT COUNT(*) FROM deliveries WHERE id = ?", id)))?)
    }

    /// The newest deliveries, or those that follow the one with this id in their list.
    pub fn list(&self, after: Option<&str>, limit: u64) -> Result<Vec<Delivery>> {
        let older = |id| sql!("(created_at, id) < (SELECT created_at, id FROM deliveries WHERE id = ?)", id);
        let which = after.map_or_else(|| sql!("TRUE"), older);
        let newest = sql!("WHERE ? ORDER BY created_at DESC, id DESC LIMIT ?", which, limit);
        Ok(self.0.database.read(|tx| tx.all(&select(sql!("''"), newest)))?)
    }

    /// Whether the channel's next delivery waits for nothing but the channel's pause.
    pub fn has_due(&self, channel: &str, now: Timestamp) -> Result<bool> {
        Ok(self.0.database.read(|tx| due(tx, channel, SignedDuration::ZERO, now))?.is_some())
    }

    /// Takes the channel's next delivery for one attempt, at least `pause` after any instance's last. If the
    /// sender dies, the claim runs out and the notification is sent again, under the same id.
    pub fn claim(&self, channel: &str, pause: SignedDuration, now: Timestamp) -> Result<Option<Delivery>> {
        // Most of the time there is none, which must not take the writers' lock.
        if self.0.database.read(|tx| due(tx, channel, pause, now))?.is_none() {
            return Ok(None);
        }
        self.0.database.write(|tx| {
            let Some(mut delivery) = due(tx, channel, pause, now)? else { return Ok(None) };
            delivery.claim(now);
            update(tx, &delivery)?;
            Ok(Some(delivery))
        })
    }

    /// Stores how an attempt ended.
    pub fn settle(&self, delivery: &Delivery) -> Result<()> {
        self.0.database.write(|tx| update(tx, delivery))
    }
}

fn update(tx: &mut Tx, delivery: &Delivery) -> Result<()> {
    tx.execute(&sql!(
        "UPDATE deliveries SET status = ?, attempts = ?, tried_at = ?, next_at = ?, error = ?
         WHERE id = ? AND status = 'pending'",
        delivery.status.to_string(),
        delivery.attempts,
        millis(delivery.tried_at),
        millis(delivery.next_at),
        delivery.error.as_ref(),
        &delivery.id
    ))?;
    Ok(())
}
