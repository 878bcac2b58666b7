//! Storing reports: the events, the latest values and the outbox change in one transaction.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use restante_sql::Column::{Int, Text};
use restante_sql::{Result, Sql, Tx, Value, sql};
use serde::Serialize;

use super::{Store, unreadable};
use crate::telemetry::command::Command;
use crate::telemetry::connection::Fault;
use crate::telemetry::event::{self, Metrics};
use crate::telemetry::{Event, Reading};

const IDS_AT_ONCE: usize = 1000;

/// An event, as the topic gets it.
#[derive(Serialize)]
#[serde(tag = "type")]
struct TelemetryRecorded<'a> {
    #[serde(flatten)]
    event: &'a Event,
}

impl Store {
    /// Passes over the reports that it has already, so a commit whose answer was lost can be tried again.
    pub(crate) fn record(&self, reports: &[(Command, Metrics)]) -> Result<(), Fault> {
        if reports.is_empty() {
            return Ok(());
        }
        let ids = Vec::from_iter(reports.iter().map(|(command, _)| event::id(command)));
        // Writers take turns, so no other can store one of these ids or take a sequence number meanwhile.
        self.connection.write(|tx| {
            let mut known = HashSet::<String>::new();
            for some in ids.chunks(IDS_AT_ONCE) {
                known
                    .extend(tx.all(&sql!("SELECT id FROM telemetry_events WHERE id IN ?", Sql::list(some)))?);
            }
            let last: i64 = tx.one(&sql!("SELECT last_sequence FROM telemetry_state"))?;
            let stored_at = Timestamp::from_millisecond(tx.now()?).map_err(unreadable)?;
            let new = ids.iter().zip(reports).filter(|(id, _)| known.insert(String::clone(id)));
            let (events, raws): (Vec<_>, Vec<_>) = (last + 1..)
                .zip(new)
                .map(|(sequence, (id, (command, metrics)))| {
                    let event = Event {
                        id: id.clone(),
                        sequence,
                        device_id: command.device_id.clone(),
                        model: command.model.clone(),
                        firmware: command.firmware.clone(),
                        registry_firmware: command.registry_firmware.clone(),
                        reported_at: command.reported.at,
                        stored_at,
                        metrics: metrics.clone(),
                    };
                    (event, command.reported.raw.as_str())
                })
                .unzip();
            let Some(newest) = events.last() else { return Ok(()) };
            tx.execute(&sql!("UPDATE telemetry_state SET last_sequence = ?", newest.sequence))?;
            insert_events(tx, &events, &raws)?;
            update_latest(tx, &events)?;
            if self.has_outbox { fill_outbox(tx, &events) } else { Ok(()) }
        })
    }
}

fn json(value: &impl Serialize) -> Value<'static> {
    serde_json::to_string(value).expect("every key is a string").into()
}

fn insert_events(tx: &mut Tx, events: &[Event], raws: &[&str]) -> Result<()> {
    #[rustfmt::skip]
    let columns = [
        Text("id"), Int("sequence"), Text("device_id"), Text("model"), Text("firmware"), Int("reported_at"),
        Int("stored_at"), Text("metrics"), Text("raw"), Text("registry_firmware"),
    ];
    let rows = events.iter().zip(raws).map(|(event, &raw)| {
        [
            (&event.id).into(),
            event.sequence.into(),
            (&event.device_id).into(),
            (&event.model).into(),
            event.firmware.as_ref().into(),
            event.reported_at.as_millisecond().into(),
            event.stored_at.as_millisecond().into(),
            json(&event.metrics),
            raw.into(),
            event.registry_firmware.as_ref().into(),
        ]
    });
    tx.insert("telemetry_events", columns, "", rows)
}

/// Metric by metric, so that a late report still adds those that the newer ones lack. Of two with one time, the
/// later to arrive wins.
fn update_latest(tx: &mut Tx, events: &[Event]) -> Result<()> {
    let mut latest: BTreeMap<(&str, &str), (Timestamp, &Reading)> = BTreeMap::new();
    for event in events {
        for (metric, reading) in &event.metrics {
            let newest = latest.entry((&event.device_id, metric)).or_insert((event.reported_at, reading));
            if event.reported_at >= newest.0 {
                *newest = (event.reported_at, reading);
            }
        }
    }
    let rows = latest.into_iter().map(|((device_id, metric), (at, Reading { value, unit }))| {
        [device_id.into(), metric.into(), json(value), unit.as_ref().into(), at.as_millisecond().into()]
    });
    tx.insert(
        "telemetry_latest",
        [Text("device_id"), Text("metric"), Text("value"), Text("unit"), Int("reported_at")],
        "ON CONFLICT (device_id, metric) DO UPDATE
         SET value = excluded.value, unit = excluded.unit, reported_at = excluded.reported_at
         WHERE excluded.reported_at >= telemetry_latest.reported_at",
        rows,
    )
}

fn fill_outbox(tx: &mut Tx, events: &[Event]) -> Result<()> {
    let rows = events
        .iter()
        .map(|event| [event.sequence.into(), (&event.device_id).into(), json(&TelemetryRecorded { event })]);
    tx.insert("telemetry_outbox", [Int("sequence"), Text("device_id"), Text("message")], "", rows)
}
