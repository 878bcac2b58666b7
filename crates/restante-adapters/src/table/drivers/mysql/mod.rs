//! A table or a view in MySQL or MariaDB.

mod address;
mod lookup;
mod values;

pub(super) use address::Address;
use address::{code, fault};
pub(super) use lookup::Lookup;
use mysql::prelude::Queryable;
use mysql::{Conn, Value};
use values::identifier;

use crate::table::connection::{Connection, Driver, Layout, Placed, Row, Scan};
use crate::{Error, Result};

const NO_SUCH_TABLE: u16 = 1146;

impl Driver for Address {
    fn address(&self) -> String {
        self.shown.clone()
    }

    fn connect(&self, table: &str) -> Result<Box<dyn Connection>> {
        let (conn, address) = (self.open()?, self.address());
        let mut mysql = MySql { conn, address, table: values::table(table), most_bytes: 0 };
        mysql.most_bytes = mysql.setting("max_allowed_packet")?;
        Ok(Box::new(mysql))
    }
}

struct MySql {
    conn: Conn,
    address: String,
    /// Quoted.
    table: String,
    most_bytes: usize,
}

impl MySql {
    /// These columns of the answer, by their names.
    fn show<const N: usize>(&mut self, query: &str, names: [&str; N]) -> mysql::Result<Vec<[String; N]>> {
        let cell =
            |row: &mysql::Row, name| row.get::<Value, _>(name).and_then(values::text).unwrap_or_default();
        self.conn.query_map(query, |row: mysql::Row| names.map(|name| cell(&row, name)))
    }

    fn setting(&mut self, name: &'static str) -> Result<usize> {
        let rows = self.show(&format!("SELECT @@{name} AS setting"), ["setting"]);
        let rows = rows.map_err(|error| fault(&self.address, &error))?;
        let number = rows.first().and_then(|[text]| text.parse().ok());
        number.ok_or_else(|| Error::Failed(format!("{} does not report its {name}", self.address)))
    }

    /// Nothing if the table is missing.
    fn columns(&mut self) -> Result<Option<Vec<[String; 3]>>> {
        match self.show(&format!("SHOW COLUMNS FROM {}", self.table), ["Field", "Type", "Key"]) {
            Err(error) if code(&error) == Some(NO_SUCH_TABLE) => Ok(None),
            shown => shown.map(Some).map_err(|error| fault(&self.address, &error)),
        }
    }
}

impl Connection for MySql {
    fn layout(&mut self, order: &str) -> Result<Option<Layout>> {
        let Some(all) = self.columns()? else { return Ok(None) };
        let key = all.iter().filter(|[.., key]| key == "PRI").map(|[name, ..]| name.clone()).collect();
        let columns = all.into_iter().map(|[name, r#type, _]| (name, r#type)).collect();
        Layout::of_columns(columns, key, order, values::order_of).map(Some)
    }

    fn scan(&mut self, layout: &Layout, scan: &Scan<'_>, visit: &mut dyn FnMut(Row) -> bool) -> Result<()> {
        let columns =
            values::list([&layout.order_column].into_iter().chain(scan.columns).map(String::as_str));
        let order = format!("t.{}", identifier(&layout.order_column));
        let mut query = format!("SELECT {columns} FROM {} t WHERE {order} >= ? AND {order} < ?", self.table);
        if let Some((descends, count)) = scan.take.sorted() {
            query += &format!(" ORDER BY {order} {} LIMIT {count}", if descends { "DESC" } else { "ASC" });
        }
        let bounds =
            Vec::from([scan.range.start, scan.range.end].map(|mark| values::bound(layout.order, mark)));
        let fault = |error| fault(&self.address, &error);
        for row in self.conn.exec_iter(query, bounds).map_err(fault)? {
            let mut cells = row.map_err(fault)?.unwrap().into_iter();
            let Some(mark) = cells.next().and_then(values::mark) else { continue };
            if !visit(Row { mark, cells: cells.map(|value| values::bytes(value).into()).collect() }) {
                break;
            }
        }
        Ok(())
    }

    fn has_unordered(&mut self, layout: &Layout) -> Result<bool> {
        let (order, all) = (identifier(&layout.order_column), layout.order.all());
        let mut has = false;
        for direction in ["ASC", "DESC"] {
            let query = format!("SELECT {order} FROM {} ORDER BY {order} {direction} LIMIT 1", self.table);
            let end = self
                .conn
                .exec_first::<Value, _, _>(query, ())
                .map_err(|error| fault(&self.address, &error))?;
            has |= end.is_some_and(|end| !values::mark(end).is_some_and(|mark| all.contains(&mark)));
        }
        Ok(has)
    }

    fn is_indexed(&mut self, layout: &Layout) -> Result<Option<bool>> {
        let indexes = self.show(&format!("SHOW INDEX FROM {}", self.table), ["Seq_in_index", "Column_name"]);
        if indexes.iter().flatten().any(|[place, column]| place == "1" && *column == layout.order_column) {
            return Ok(Some(true));
        }
        // A view has no index of its own, and its plan is shown only to a login that may see its tables.
        let order = identifier(&layout.order_column);
        let explain =
            format!("EXPLAIN FORMAT=TRADITIONAL SELECT {order} FROM {} ORDER BY {order} LIMIT 1", self.table);
        let plan = self.show(&explain, ["Extra", "key"]).ok();
        Ok(plan.map(|plan| plan.iter().all(|[extra, key]| !extra.contains("filesort") && !key.is_empty())))
    }

    fn check_durable(&mut self) -> Result<()> {
        match self.setting("innodb_flush_log_at_trx_commit")? {
            unsafe_value @ (0 | 2) => Err(Error::Failed(format!(
                "{} answers before a row is on its disk: innodb_flush_log_at_trx_commit is {unsafe_value}, and must be 1",
                self.address
            ))),
            _ => Ok(()),
        }
    }

    fn create(&mut self) -> Result<()> {
        // Even a statement that does nothing needs the right to create.
        if self.columns()?.is_some() {
            return Ok(());
        }
        let create = format!(
            "CREATE TABLE IF NOT EXISTS {} (id BIGINT AUTO_INCREMENT PRIMARY KEY, letter_id VARCHAR(32) NOT NULL UNIQUE,
               failed_at DATETIME(6) NOT NULL, consumer TEXT NOT NULL, origin TEXT, origin_partition BIGINT, origin_offset BIGINT,
               stage TEXT, error_type TEXT, error_message TEXT NOT NULL, letter LONGTEXT NOT NULL)
             ENGINE = InnoDB CHARACTER SET utf8mb4",
            self.table
        );
        self.conn.query_drop(create).map_err(|error| fault(&self.address, &error))
    }

    fn insert(&mut self, rows: &[Placed]) -> Result<()> {
        let columns = [&Placed::TEXTS[..], &Placed::OTHERS].concat();
        let insert = format!(
            "INSERT INTO {} ({}) VALUES {} ON DUPLICATE KEY UPDATE letter_id = letter_id",
            self.table,
            values::list(columns.iter().copied()),
            vec![values::parameters(columns.len()); rows.len()].join(", ")
        );
        let cells = rows.iter().flat_map(|row| {
            let others = [row.partition.into(), row.offset.into(), values::time(row.failed_at)];
            row.texts.iter().map(|text| Value::from(text.as_deref())).chain(others)
        });
        self.conn.exec_drop(insert, Vec::from_iter(cells)).map_err(|error| fault(&self.address, &error))
    }

    fn most_bytes(&self) -> usize {
        self.most_bytes
    }
}
