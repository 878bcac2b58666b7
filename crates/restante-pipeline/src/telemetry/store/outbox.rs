//! The outbox's rows, as a relay takes and settles them.

use restante_sql::{Sql, sql};

use super::Store;
use crate::telemetry::connection::Fault;

/// The most events of one claim.
const CLAIM: usize = 2000;
/// How long other relays leave the outbox to the one that has claimed it. This only spares Kafka repeats: order
/// holds without it, so it can be short, and a killed relay is soon replaced.
const LEASE_MS: i64 = 5000;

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
            let now = tx.now()?;
            let until = now + LEASE_MS;
            // A lease that ends later than a new one would was taken before the clock was set back.
            let lease = sql!(
                "UPDATE telemetry_state SET relay_holder = ?, relay_until = ?
                 WHERE relay_holder = ? OR relay_until NOT BETWEEN ? AND ?",
                holder,
                until,
                holder,
                now,
                until
            );
            if tx.execute(&lease)? == 0 {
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
            tx.execute(&sql!("UPDATE telemetry_state SET relay_until = 0 WHERE relay_holder = ?", holder))
                .map(drop)
        })
    }
}
