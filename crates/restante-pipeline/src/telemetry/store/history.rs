//! Reading what is stored of one device.

use std::collections::BTreeMap;

use jiff::Timestamp;
use restante_sql::{FromRow, Result, Row, sql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, unreadable};
use crate::telemetry::connection::Fault;
use crate::telemetry::{Event, Reading};

#[derive(Debug, Serialize)]
pub struct History {
    pub device_id: String,
    /// By metric.
    pub latest: BTreeMap<String, Latest>,
    /// Newest first, by report time.
    pub events: Vec<Stored>,
}

#[derive(Debug, Serialize)]
pub struct Latest {
    #[serde(flatten)]
    pub reading: Reading,
    pub reported_at: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct Stored {
    #[serde(flatten)]
    pub event: Event,
    pub raw: String,
}

struct Named(String, Latest);

fn time(row: &mut Row) -> Result<Timestamp> {
    Timestamp::from_millisecond(row.take()?).map_err(unreadable)
}

fn json<T: DeserializeOwned>(row: &mut Row) -> Result<T> {
    serde_json::from_str(&row.take::<String>()?).map_err(unreadable)
}

impl FromRow for Named {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (metric, reading) = (row.take()?, Reading { value: json(row)?, unit: row.take()? });
        Ok(Self(metric, Latest { reading, reported_at: time(row)? }))
    }
}

impl FromRow for Stored {
    fn from_row(row: &mut Row) -> Result<Self> {
        let event = Event {
            id: row.take()?,
            sequence: row.take()?,
            device_id: row.take()?,
            model: row.take()?,
            firmware: row.take()?,
            registry_firmware: row.take()?,
            reported_at: time(row)?,
            stored_at: time(row)?,
            metrics: json(row)?,
        };
        Ok(Self { event, raw: row.take()? })
    }
}

impl Store {
    /// Shows `visit` the model, the firmware and the report of so many of the newest events, of one device or of all.
    pub(crate) fn each_report(
        &self,
        device_id: Option<&str>,
        most: u32,
        visit: impl Fn(&str, Option<&str>, &str),
    ) -> Result<(), Fault> {
        let newest = match device_id {
            Some(id) => sql!("device_id = ? ORDER BY reported_at DESC LIMIT ?", id, most),
            None => sql!("sequence > (SELECT last_sequence FROM telemetry_state) - ?", most),
        };
        let reports = sql!("SELECT model, firmware, raw FROM telemetry_events WHERE ?", newest);
        self.connection.read(|tx| {
            tx.each(&reports, |(model, firmware, raw): (String, Option<String>, String)| {
                visit(&model, firmware.as_deref(), &raw);
                Ok(())
            })
        })
    }

    pub(crate) fn history(&self, device_id: &str, limit: u32) -> Result<Option<History>, Fault> {
        self.connection.read(|tx| {
            let latest: Vec<Named> = tx.all(&sql!(
                "SELECT metric, value, unit, reported_at FROM telemetry_latest WHERE device_id = ?",
                device_id
            ))?;
            let events: Vec<Stored> = tx.all(&sql!(
                "SELECT id, sequence, device_id, model, firmware, registry_firmware, reported_at, stored_at, metrics, raw
                 FROM telemetry_events WHERE device_id = ? ORDER BY reported_at DESC, sequence DESC LIMIT ?",
                device_id,
                limit
            ))?;
            let is_known = !latest.is_empty() || !events.is_empty();
            let latest = latest.into_iter().map(|Named(metric, latest)| (metric, latest)).collect();
            Ok(is_known.then(|| History { device_id: device_id.into(), latest, events }))
        })
    }
}
