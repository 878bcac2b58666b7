//! A registry in an SQL table or view. It is asked for each batch, so a change counts at once.

use restante_sql::{Database, Engine, Open, Sql, Tx, sql};

use super::{Devices, Registry, add_row};
use crate::telemetry::connection::{Address, Blame, Connection};

const IDS_AT_ONCE: usize = 1000;

type Cell = Option<String>;

pub(super) struct Table {
    connection: Connection,
    table: Sql,
}

impl Table {
    pub(super) fn new(address: &Address, table: &str) -> Result<Self, String> {
        let advice = "the registry's table is NAME or SCHEMA.NAME, in letters, digits and underscores";
        let open = |location| Database::connect(location, Open::Existing);
        Ok(Self {
            connection: Connection::new("registry", address.clone(), open),
            table: Sql::table(table).ok_or(advice)?,
        })
    }

    fn select(&self, tx: &mut Tx, ids: &[&str]) -> restante_sql::Result<Devices> {
        // SQLite converts by itself, and would not use its index after a cast.
        let id =
            if tx.engine() == Engine::Sqlite { sql!("device_id") } else { sql!("CAST(device_id AS TEXT)") };
        let rows: Vec<(String, Cell, Cell, Cell)> = tx.all(&sql!(
            "SELECT CAST(device_id AS TEXT), CAST(model AS TEXT), CAST(firmware AS TEXT), CAST(status AS TEXT)
             FROM ? WHERE ? IN ?",
            &self.table,
            id,
            Sql::list(ids.iter().copied())
        ))?;
        let mut devices = Devices::new();
        for (id, model, firmware, status) in rows {
            add_row(&mut devices, id, [model, firmware, status]);
        }
        Ok(devices)
    }
}

impl Registry for Table {
    fn find(&self, ids: &[&str]) -> Result<Devices, (Blame, String)> {
        let found = self.connection.read(|tx| {
            // Also with no id, which tests the table and its columns.
            let (first, rest) = ids.split_at(ids.len().min(IDS_AT_ONCE));
            let mut devices = self.select(tx, first)?;
            for more in rest.chunks(IDS_AT_ONCE) {
                devices.extend(self.select(tx, more)?);
            }
            Ok(devices)
        });
        found.map_err(|fault| (fault.blame, fault.to_string()))
    }
}
