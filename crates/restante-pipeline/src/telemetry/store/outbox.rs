//! The outbox's rows, as a relay takes and settles them.

use std::time::Duration;

use restante_sql::{LeaseColumns, Sql, sql};

use super::Store;
use crate::telemetry::connection::Fault;

/// The most events of one claim.
const CLAIM: usize = 2000;
/// How long other relays leave the outbox to the one that has claimed it. This only spares Kafka repeats: order
/// holds without it, so it can be short, and a killed relay is soon replaced.
const LEASE: LeaseColumns = LeaseColumns {
    table: "telemetry_state",
    holder: "relay_holder",
    until: "relay_until",
    term: Duration::from_secs(5),
};

/// The sequence number, the device and the message.
pub(super) type Waiting = (i64, String, String);

impl Store {
    /// The first and the last sequence number that wait.
    pub(super) fn waiting(&self) -> Result<Option<(i64, i64)>, Fault> {
        let ends = sql!(
            "SELECT (SELECT MIN(sequence) FROM telemetry_outbox), (SELECT MAX(sequence) FROM telemetry_outbox)"
        );
        let (first, last): (Option<i64>, Option<i64>) = self.connection.read(|tx| tx.one(&ends))?;
        Ok(first.zip(last))
    }

    /// The oldest events, or none while another relay holds the lease.
    pub(super) fn claim(&self, holder: i64) -> Result<Vec<Waiting>, Fault> {
        self.connection.write(|tx| {
            if !LEASE.take(tx, &sql!("TRUE"), holder)? {
                return Ok(Vec::new());
            }
            tx.all(&sql!(
                "SELECT sequence, device_id, message FROM telemetry_outbox ORDER BY sequence LIMIT ?",
                CLAIM
            ))
        })
    }

    /// Removes the events that Kafka has acknowledged, and gives the lease back.
    pub(super) fn settle(&self, holder: i64, sent: &[i64]) -> Result<(), Fault> {
        self.connection.write(|tx| {
            tx.execute(&sql!(
                "DELETE FROM telemetry_outbox WHERE sequence IN ?",
                Sql::list(sent.iter().copied())
            ))?;
            LEASE.release(tx, &sql!("TRUE"), holder)
        })
    }
}
