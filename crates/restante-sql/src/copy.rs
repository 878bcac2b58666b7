//! Copying tables from SQLite to PostgreSQL.

use xxhash_rust::xxh3::Xxh3Default;

use crate::{Column, Error, Result, Sql, Tx, Value, sql};

const AT_ONCE: usize = 4 << 20;

/// The number of rows, and the sum of their hashes, which no order changes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Checksum(u64, u128);

impl Checksum {
    fn add(&mut self, row: &[Value<'_>]) {
        let mut hash = Xxh3Default::new();
        for cell in row {
            let number = if let Value::Int(number) = cell { Some(number.to_le_bytes()) } else { None };
            let bytes = cell.as_bytes().or(number.as_ref().map(|number| &number[..]));
            hash.update(&bytes.map_or(usize::MAX, <[u8]>::len).to_le_bytes());
            hash.update(bytes.unwrap_or_default());
        }
        *self = Self(self.0 + 1, self.1.wrapping_add(hash.digest128()));
    }
}

/// Puts the rows of each table in the place of those in `to`, reads them back and compares them. `go_on` is told of each
/// table that is being copied, and can end the work.
pub fn copy_tables(
    from: &mut Tx,
    to: &mut Tx,
    tables: &[&'static str],
    go_on: &mut dyn FnMut(&str) -> bool,
) -> Result<()> {
    for table in tables {
        let kinds: Vec<(String, String)> = to.all(&sql!(
            "SELECT CAST(column_name AS TEXT), CAST(data_type AS TEXT) FROM information_schema.columns
             WHERE table_schema = current_schema() AND table_name = ? AND is_generated = 'NEVER'",
            *table
        ))?;
        let columns = Vec::from_iter(kinds.iter().map(|(name, kind)| match kind.as_str() {
            "bigint" => Column::Int(name),
            "integer" => Column::Small(name),
            "bytea" => Column::Bytes(name),
            _ => Column::Text(name),
        }));
        let width: usize = from.one(&sql!("SELECT COUNT(*) FROM pragma_table_info(?)", *table))?;
        if width != columns.len() {
            return Err(Error::Failed(format!("the table {table} has other columns in the two databases")));
        }
        let names = Sql::join(kinds.iter().filter_map(|(name, _)| Sql::table(name)), ", ");
        let select = sql!("SELECT ? FROM ?", names, sql!(table));
        to.execute(&sql!("DELETE FROM ?", sql!(table)))?;

        let (mut read, mut cells, mut bytes, mut written) = (Checksum::default(), Vec::new(), 0, Ok(()));
        from.rows(&select, &mut |row| {
            read.add(&row);
            bytes += row.iter().map(|cell| cell.size() + size_of::<Value<'_>>()).sum::<usize>();
            cells.extend(row);
            if bytes >= AT_ONCE {
                written = if go_on(table) {
                    to.insert_cells(table, &columns, "", &cells)
                } else {
                    Err(Error::Failed("it was stopped".into()))
                };
                (cells, bytes) = (Vec::new(), 0);
            }
            written.is_ok()
        })?;
        written.and_then(|()| to.insert_cells(table, &columns, "", &cells))?;

        let mut copied = Checksum::default();
        to.rows(&select, &mut |row| {
            copied.add(&row);
            true
        })?;
        if copied != read {
            return Err(Error::Failed(format!("the copy of {table} differs from the original")));
        }
    }
    Ok(())
}
