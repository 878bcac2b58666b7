//! The alerts of all instances. Each looks at its rules outside any lock, and then changes the alert state under the
//! writers' lock. So a change, with the deliveries that tell of it, is stored once.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use restante_sql::Column::{Int, Text};
use restante_sql::{Tx, sql};

use super::{Delivery, Tracked, deliveries};
use crate::columns::Time;
use crate::{Error, Result, Shared};

/// How long ended alerts and deliveries are kept.
const KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The time in which a delivery counts as recent.
pub const FLOOD_WINDOW: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, Default)]
pub struct AlertState {
    /// When an instance last looked at the rules about letters.
    pub checked_at: Option<Timestamp>,
    /// By id.
    pub alerts: BTreeMap<String, Tracked>,
}

/// How busy a channel is, in deliveries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub pending: u64,
    pub recent: u64,
}

fn unreadable(error: serde_json::Error) -> Error {
    restante_sql::Error::Failed(format!("an alert cannot be read or written: {error}")).into()
}

fn read(tx: &mut Tx) -> Result<AlertState> {
    let checked_at: Option<Time> = tx.one(&sql!("SELECT checked_at FROM alert_checks"))?;
    let mut alerts = BTreeMap::new();
    for (id, alert, telling) in
        tx.all::<(String, String, String)>(&sql!("SELECT id, alert, telling FROM alerts"))?
    {
        let alert = serde_json::from_str(&alert).map_err(unreadable)?;
        let telling = serde_json::from_str(&telling).map_err(unreadable)?;
        alerts.insert(id, Tracked { alert, telling });
    }
    Ok(AlertState { checked_at: checked_at.map(|time| time.0), alerts })
}

fn loads(tx: &mut Tx, now: Timestamp) -> Result<BTreeMap<String, Load>> {
    let rows = tx.all(&sql!(
        "SELECT channel, COUNT(CASE WHEN status = 'pending' THEN 1 END), COUNT(CASE WHEN created_at > ? THEN 1 END)
         FROM deliveries GROUP BY channel",
        (now - FLOOD_WINDOW).as_millisecond()
    ))?;
    Ok(rows.into_iter().map(|(channel, pending, recent)| (channel, Load { pending, recent })).collect())
}

#[derive(Clone, Copy)]
pub struct Alerts<'a>(pub(crate) &'a Shared);

impl Alerts<'_> {
    pub fn state(&self) -> Result<AlertState> {
        self.0.database.read(read)
    }

    /// Stores what `change` does to the alert state, and the deliveries that it returns. It is given each channel's load.
    pub fn change_state(
        &self,
        now: Timestamp,
        change: impl FnOnce(&mut AlertState, BTreeMap<String, Load>) -> Vec<Delivery>,
    ) -> Result<AlertState> {
        self.0.database.write(|tx| {
            let before = read(tx)?;
            let mut alert_state = before.clone();
            let deliveries = change(&mut alert_state, loads(tx, now)?);
            let changed = alert_state.alerts.iter().filter(|(id, tracked)| before.alerts.get(*id) != Some(tracked));
            let rows = changed.map(|(id, Tracked { alert, telling })| {
                let (json, telling) = (serde_json::to_string(alert)?, serde_json::to_string(telling)?);
                Ok([id.into(), alert.seen_at.as_millisecond().into(), json.into(), telling.into()])
            });
            tx.insert(
                "alerts",
                [Text("id"), Int("seen_at"), Text("alert"), Text("telling")],
                "ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at, alert = excluded.alert, telling = excluded.telling",
                rows.collect::<Result<Vec<_>, _>>().map_err(unreadable)?,
            )?;
            deliveries::insert(tx, &deliveries)?;
            let checked_at = alert_state.checked_at.map(Timestamp::as_millisecond);
            tx.execute(&sql!("UPDATE alert_checks SET checked_at = ?", checked_at))?;
            let old = (now - KEPT).as_millisecond();
            tx.execute(&sql!("DELETE FROM alerts WHERE seen_at < ?", old))?;
            tx.execute(&sql!("DELETE FROM deliveries WHERE created_at < ?", old))?;
            Ok(alert_state)
        })
    }
}
