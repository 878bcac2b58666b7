//! A table or a view in PostgreSQL.

use restante_formats::dialect::row::Cell;
use restante_sql::{Database, FromRow, Location, Open, Server, Sql, Value, sql};

use crate::table::connection::{Connection, Driver, Layout, Placed, Row, Scan};
use crate::table::order::{Mark, Order};
use crate::{Error, Result};

pub(super) struct Address(pub(super) Server);

impl Address {
    fn location(&self) -> Location {
        Location::Postgres(self.0.clone().into())
    }
}

impl Driver for Address {
    fn address(&self) -> String {
        self.location().to_string()
    }

    fn connect(&self, table: &str) -> Result<Box<dyn Connection>> {
        let (schema, name) =
            table.split_once('.').map_or((None, table), |(schema, name)| (Some(schema), name));
        let table = Sql::join(schema.into_iter().chain([name]).map(Sql::identifier), ".");
        let relation = sql!("to_regclass(concat_ws('.', quote_ident(?), quote_ident(?)))", schema, name);
        let database = Database::connect(self.location(), Open::Existing).map_err(fault)?;
        let encoding =
            database.read(|tx| tx.one::<String>(&sql!("SELECT current_setting('server_encoding')")));
        let has_raw_text = encoding.map_err(fault)? == "SQL_ASCII";
        Ok(Box::new(Postgres { database, table, relation, has_raw_text }))
    }
}

/// In our own words, since those of the error speak of the ledger.
fn fault(error: restante_sql::Error) -> Error {
    match error {
        restante_sql::Error::Unavailable(reason) => {
            Error::Remote(format!("PostgreSQL is unavailable: {reason}"))
        }
        restante_sql::Error::Failed(reason) => Error::Failed(format!("PostgreSQL refuses: {reason}")),
        other => Error::Remote(other.to_string()),
    }
}

struct Postgres {
    database: Database,
    table: Sql,
    /// Its oid, or null.
    relation: Sql,
    /// The server knows no character set, and would refuse to send what is not UTF-8 as text.
    has_raw_text: bool,
}

fn order_of(r#type: &str) -> Option<Order> {
    match r#type {
        "int2" | "int4" | "int8" | "numeric" | "float4" | "float8" => Some(Order::Number),
        "timestamp" | "timestamptz" | "date" => Some(Order::Time),
        _ => None,
    }
}

/// With the table's alias, or `ORDER BY` would take a result of that name, which has no index.
fn column(name: &str) -> Sql {
    sql!("t.?", Sql::identifier(name))
}

fn mark(layout: &Layout) -> Sql {
    let order = column(&layout.order_column);
    match layout.type_of(&layout.order_column) {
        "int2" | "int4" | "int8" => sql!("CAST(? AS BIGINT)", order),
        _ if layout.order == Order::Number => sql!("CAST(floor(?) AS BIGINT)", order),
        _ => sql!("CAST(extract(epoch FROM ?) * 1000000 AS BIGINT)", order),
    }
}

fn within(layout: &Layout, range: &std::ops::Range<Mark>) -> Sql {
    let bound = |mark: Mark| match (layout.order.time(mark), layout.type_of(&layout.order_column)) {
        (Some(time), "timestamptz") => sql!("CAST(? AS TIMESTAMPTZ)", time.to_string()),
        (Some(time), _) => sql!("CAST(? AS TIMESTAMP)", time.to_string()),
        (None, _) => sql!("?", i64::try_from(mark).unwrap_or(i64::MAX)),
    };
    let order = column(&layout.order_column);
    sql!("? >= ? AND ? < ?", &order, bound(range.start), &order, bound(range.end))
}

struct Scanned(Row);

impl FromRow for Scanned {
    fn from_row(row: &mut restante_sql::Row) -> restante_sql::Result<Self> {
        let mark = row.take::<i64>()?.into();
        let cells = row.values().map(|value| match value {
            Value::Null => Cell::Null,
            Value::Int(number) => Some(number.to_string()).into(),
            Value::Text(text) => Some(text.into_owned()).into(),
            Value::Bytes(bytes) => Some(bytes.into_owned()).into(),
        });
        Ok(Self(Row { mark, cells: cells.collect() }))
    }
}

impl Postgres {
    /// The same in any `DateStyle` and time zone.
    fn cell(&self, layout: &Layout, name: &str) -> Sql {
        let text = match layout.type_of(name) {
            "bytea" => return sql!("CAST(? AS BYTEA)", column(name)),
            "timestamptz" => sql!("(to_json(? AT TIME ZONE 'UTC') #>> '{}') || 'Z'", column(name)),
            other if other.starts_with('_') || ["timestamp", "date", "hstore"].contains(&other) => {
                sql!("to_json(?) #>> '{}'", column(name))
            }
            _ => sql!("CAST(? AS TEXT)", column(name)),
        };
        if self.has_raw_text { sql!("convert_to(?, 'SQL_ASCII')", text) } else { text }
    }

    fn all<T: FromRow>(&self, query: &Sql) -> Result<Vec<T>> {
        self.database.read(|tx| tx.all(query)).map_err(fault)
    }

    fn exists(&self) -> Result<bool> {
        Ok(!self.all::<i64>(&sql!("SELECT 1 WHERE ? IS NOT NULL", &self.relation))?.is_empty())
    }
}

impl Connection for Postgres {
    fn layout(&mut self, order: &str) -> Result<Option<Layout>> {
        // A login may have been granted only some columns.
        let all: Vec<(String, String, i64)> = self.all(&sql!(
            "SELECT CAST(a.attname AS TEXT), CAST(COALESCE(b.typname, t.typname) AS TEXT),
                    (SELECT COUNT(*) FROM pg_index i WHERE i.indrelid = a.attrelid AND i.indisprimary
                       AND a.attnum = ANY(i.indkey) AND has_column_privilege(a.attrelid, a.attnum, 'SELECT'))
             FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type b ON b.oid = t.typbasetype
             WHERE a.attrelid = ? AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
            &self.relation
        ))?;
        let key = all.iter().filter(|(.., in_key)| *in_key > 0).map(|(name, ..)| name.clone()).collect();
        let columns = Vec::from_iter(all.into_iter().map(|(name, r#type, _)| (name, r#type)));
        (!columns.is_empty()).then(|| Layout::of_columns(columns, key, order, order_of)).transpose()
    }

    fn scan(&mut self, layout: &Layout, scan: &Scan<'_>, visit: &mut dyn FnMut(Row) -> bool) -> Result<()> {
        let cells = scan.columns.iter().map(|name| self.cell(layout, name));
        let sorted = scan.take.sorted().map(|(descends, count)| {
            let direction = if descends { sql!("DESC") } else { sql!("ASC") };
            sql!("ORDER BY ? ? LIMIT ?", column(&layout.order_column), direction, count)
        });
        let query = sql!(
            "SELECT ? FROM ? t WHERE ? ?",
            Sql::join([mark(layout)].into_iter().chain(cells), ", "),
            &self.table,
            within(layout, &scan.range),
            sorted.unwrap_or_default()
        );
        // Only an error leaves the transaction without waiting for the other rows.
        let stopped = |Scanned(row)| if visit(row) { Ok(()) } else { Err(None::<restante_sql::Error>) };
        self.database
            .read(|tx| tx.each(&query, stopped))
            .or_else(|error| error.map(fault).map_or(Ok(()), Err))
    }

    fn has_unordered(&mut self, layout: &Layout) -> Result<bool> {
        let (order, all) = (column(&layout.order_column), layout.order.all());
        // In this form, each part can use the index.
        let first = |condition: Sql| sql!("(SELECT ? FROM ? t ? LIMIT 1)", &order, &self.table, condition);
        let ends = [sql!("ORDER BY ?", &order), sql!("ORDER BY ? DESC", &order)].map(first);
        let query = sql!(
            "SELECT 1 FROM (?) t WHERE (?) IS NOT TRUE",
            Sql::join(ends, " UNION ALL "),
            within(layout, &all)
        );
        Ok(!self.all::<i64>(&query)?.is_empty())
    }

    /// The planner knows it of a view too: told to avoid sorting, it sorts only without an index.
    fn is_indexed(&mut self, layout: &Layout) -> Result<Option<bool>> {
        let order = column(&layout.order_column);
        let plan = self.database.read(|tx| {
            tx.all::<String>(&sql!("SELECT set_config('enable_sort', 'off', true)"))?;
            tx.all::<String>(&sql!(
                "EXPLAIN SELECT ? FROM ? t ORDER BY ? LIMIT 1",
                &order,
                &self.table,
                &order
            ))
        });
        Ok(Some(!plan.map_err(fault)?.iter().any(|line| line.contains("Sort  ("))))
    }

    fn create(&mut self) -> Result<()> {
        // Even a statement that does nothing needs the right to create.
        if self.exists()? {
            return Ok(());
        }
        let create = sql!(
            "CREATE TABLE IF NOT EXISTS ? (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, letter_id TEXT NOT NULL UNIQUE,
               failed_at TIMESTAMPTZ NOT NULL, consumer TEXT NOT NULL, origin TEXT, origin_partition BIGINT, origin_offset BIGINT,
               stage TEXT, error_type TEXT, error_message TEXT NOT NULL, letter TEXT NOT NULL)",
            &self.table
        );
        self.database.write(|tx| tx.execute(&create)).map(drop).map_err(fault)
    }

    fn insert(&mut self, rows: &[Placed]) -> Result<()> {
        let values = rows.iter().map(|row| {
            let texts = Sql::join(row.texts.iter().map(Option::as_ref), ", ");
            sql!(
                "(?, ?, ?, CAST(? AS TIMESTAMPTZ))",
                texts,
                row.partition,
                row.offset,
                row.failed_at.to_string()
            )
        });
        let columns = Sql::join(Placed::TEXTS.into_iter().chain(Placed::OTHERS).map(Sql::identifier), ", ");
        let insert = sql!(
            "INSERT INTO ? (?) VALUES ? ON CONFLICT (letter_id) DO NOTHING",
            &self.table,
            columns,
            Sql::join(values, ", ")
        );
        self.database.write_rows(|tx| tx.execute(&insert)).map(drop).map_err(fault)
    }

    /// A message has at most 1 GB.
    fn most_bytes(&self) -> usize {
        1_000_000_000
    }
}
