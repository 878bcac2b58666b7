//! A registry in a table or view of MySQL or MariaDB. It is asked for each batch, so a change counts at once.

use restante_adapters::table::{Database, Lookup};

use super::{Devices, Registry, add_row};
use crate::telemetry::connection::Blame;

pub(super) struct Table(Lookup);

impl Table {
    pub(super) fn new(database: &Database, table: &str) -> Result<Self, String> {
        Lookup::new(database, table).map(Self)
    }
}

impl Registry for Table {
    fn find(&self, ids: &[&str]) -> Result<Devices, (Blame, String)> {
        let rows =
            self.0.find(["device_id", "model", "firmware", "status"], ids).map_err(|error| {
                match error.may_pass() {
                    true => (Blame::Outage, format!("the registry is unavailable: {error}")),
                    false => (Blame::Setup, format!("the registry failed: {error}")),
                }
            })?;
        let mut devices = Devices::new();
        for [id, model, firmware, status] in rows {
            add_row(&mut devices, id.unwrap_or_default(), [model, firmware, status]);
        }
        Ok(devices)
    }
}
