//! Copies of a SQLite ledger, made while it is in use.

use std::path::Path;

use restante_sql::{Database, Location, Open, copy_tables, sql};

use crate::{Error, Result, Shared, migrations, upgrade};

/// All but the leases, the collectors' shares and people's sessions, which are those of the processes on the original.
#[rustfmt::skip]
const TABLES: &[&str] = &[
    "ledger", "clusters", "positions", "causes", "merged_causes", "fingerprints", "dimension_sets", "letters", "blocks", "awaiting",
    "schemas", "dictionaries", "labels", "label_names", "label_totals", "counts", "audit", "history", "deleted", "loose_objects",
    "mirror", "outbox", "replays", "send_pages", "landings", "send_digests", "refusals", "sent_positions", "arrivals",
    "alert_checks", "alerts", "deliveries", "ended_sessions", "rewriters", "blocked_rules", "purges",
    "receipt_positions", "receipt_counts", "receipt_senders", "submissions",
];

#[derive(Clone, Copy)]
pub struct Backup<'a>(pub(crate) &'a Shared);

impl Backup<'_> {
    /// The file is missing or empty.
    pub fn to_file(&self, path: &Path, is_stopped: impl FnMut() -> bool + Send + 'static) -> Result<()> {
        Ok(self.0.database.copy_to(path, is_stopped)?)
    }

    /// Copies one snapshot into a PostgreSQL database that has no ledger, and compares each table with its copy. It is one
    /// transaction, so a failure leaves only empty tables. Returns the number of letters.
    pub fn to_postgres(&self, location: Location, go_on: &mut dyn FnMut(&str) -> bool) -> Result<u64> {
        let target = Database::connect(location, Open::Create)?;
        let refuse_used = |tx: &mut restante_sql::Tx| {
            if tx.has_table("ledger")? && tx.one(&sql!("SELECT COUNT(*) FROM ledger"))? {
                return Err(Error::Refused("that database has a ledger already; give an empty one".into()));
            }
            Ok(())
        };
        target.read(refuse_used)?;
        let target = target.migrated(migrations::VERSIONS, Open::Create, &migrations::all())?;
        upgrade::run(&target)?;
        let letters = self.0.database.read(|from| {
            target.write(|to| -> Result<_> {
                refuse_used(to)?;
                copy_tables(from, to, TABLES, go_on)?;
                to.one::<i64>(&sql!("SELECT setval('letter_numbers', letters + 1, false) FROM ledger"))?;
                Ok(to.one(&sql!("SELECT COUNT(*) FROM letters"))?)
            })
        })?;
        target.reclaim(TABLES)?;
        Ok(letters)
    }
}

#[test]
fn no_table_is_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::connect(Location::Sqlite(folder.path().join("ledger")), Open::Create).unwrap();
    let database = database.migrated(migrations::VERSIONS, Open::Create, &migrations::all()).unwrap();
    upgrade::run(&database).unwrap();
    let mut tables: Vec<String> = database
        .read(|tx| tx.all(&sql!("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1")))
        .unwrap();
    tables.retain(|table| !TABLES.contains(&table.as_str()));
    assert_eq!(
        tables,
        ["collectors", "leader_leases", migrations::VERSIONS, "session_key", "terminal_sessions"]
    );
}
