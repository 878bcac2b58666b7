//! Rows by their first column.

use std::sync::{Arc, Mutex};

use mysql::prelude::Queryable;
use mysql::{Conn, Row};
use restante_core::lock;

use super::address::{Address, code, fault};
use super::values;
use crate::Result;

const AT_ONCE: usize = 512;
/// A value has a character that the column's character set lacks.
const UNCOMPARABLE: [u16; 5] = [1267, 1270, 1271, 3854, 3988];

pub(in crate::table) struct Lookup {
    address: Arc<Address>,
    table: String,
    open: Mutex<Option<Conn>>,
}

type Rows = Vec<Vec<Option<String>>>;

impl Lookup {
    pub(in crate::table) fn new(address: Arc<Address>, table: &str) -> Self {
        Self { address, table: values::table(table), open: Mutex::default() }
    }

    pub(in crate::table) fn find(&self, columns: &[&str], values: &[&str]) -> Result<Rows> {
        let mut open = lock(&self.open);
        // A connection that has lain idle may have ended long ago.
        if let Some(Ok(rows)) = open.as_mut().map(|conn| self.select(conn, columns, values)) {
            return Ok(rows);
        }
        *open = None;
        let conn = open.insert(self.address.open()?);
        self.select(conn, columns, values).map_err(|error| fault(&self.address.shown, &error))
    }

    fn select(&self, conn: &mut Conn, columns: &[&str], wanted: &[&str]) -> mysql::Result<Rows> {
        let (select, key) = (values::list(columns.iter().copied()), values::list(columns.first().copied()));
        let select = format!("SELECT {select} FROM {}", self.table);
        let mut rows: Vec<Row> =
            if wanted.is_empty() { conn.query(format!("{select} LIMIT 0"))? } else { Vec::new() };
        for some in wanted.chunks(AT_ONCE) {
            // With few lengths, the server keeps few statements.
            let some = Vec::from_iter(some.iter().copied().cycle().take(some.len().next_power_of_two()));
            let mut by = |key: &str| {
                conn.exec(format!("{select} WHERE {key} IN {}", values::parameters(some.len())), some.clone())
            };
            rows.extend(match by(&key) {
                Err(error) if code(&error).is_some_and(|code| UNCOMPARABLE.contains(&code)) => {
                    by(&format!("CONVERT({key} USING utf8mb4)"))?
                }
                found => found?,
            });
        }
        Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(values::text).collect()).collect())
    }
}
