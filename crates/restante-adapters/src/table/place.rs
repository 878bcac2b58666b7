//! A table or a collection that Restante makes, as a place for letters.

use std::sync::{Arc, Mutex};

use restante_core::{Letter, LetterSink, Refusal, lock};
use restante_formats::dialect::row::Cell;

use super::connection::{Connection, LETTER, LETTER_ID, Placed, Scan, Take};
use super::settings::Settings;
use crate::{Error, Result};

/// For one statement, unless a letter alone has more bytes.
const MOST_ROWS: usize = 256;
const MOST_BYTES: usize = 8 << 20;

pub struct Place {
    name: String,
    writer: Arc<Writer>,
}

struct Writer {
    settings: Settings,
    open: Mutex<Option<Box<dyn Connection>>>,
}

impl Place {
    /// It connects when that is needed.
    pub(crate) fn new(name: &str, settings: &Settings) -> Result<Self, String> {
        if settings.fields.is_some() {
            return Err(format!(
                "[inbox.{name}] has `fields`, so its table is another program's and is only read; letters need one of their own"
            ));
        }
        let writer = Arc::new(Writer { settings: settings.clone(), open: Mutex::default() });
        Ok(Self { name: format!("inbox:{name}"), writer })
    }

    /// Whether it could take letters. Nothing is made. It blocks.
    pub fn check(&self) -> Result<()> {
        self.writer.connect().map(drop).map_err(|error| Error::Failed(format!("{}: {error}", self.name)))
    }
}

impl Writer {
    /// Refuses a table that someone else has made.
    fn connect(&self) -> Result<Box<dyn Connection>> {
        let Settings { database, table, order, .. } = &self.settings;
        let mut connection = database.driver().connect(table)?;
        connection.check_durable()?;
        let Some(layout) = connection.layout(order)? else { return Ok(connection) };
        let columns = [LETTER_ID, LETTER].map(String::from);
        let mut is_ours = columns.iter().all(|name| layout.column(name).is_some());
        if database.driver().has_documents() {
            let scan = Scan { columns: &columns, range: layout.order.all(), take: Take::First(1) };
            connection.scan(&layout, &scan, &mut |row| {
                is_ours = row.cells.iter().all(|cell| matches!(cell, Cell::Bytes(_)));
                true
            })?;
        }
        let foreign =
            || Error::Failed(format!("Restante has not made {table}, and writes to no other's table"));
        is_ours.then_some(connection).ok_or_else(foreign)
    }

    /// Those that the server does not take, by index. An error stands for all.
    fn write(&self, rows: &[Placed]) -> Result<Vec<(usize, String)>> {
        let mut open = lock(&self.open);
        // A connection that has lain idle may have ended long ago, or its table been dropped.
        if let Some(mut connection) = open.take()
            && let Ok(refused) = insert(&mut *connection, rows, false)
        {
            *open = Some(connection);
            return Ok(refused);
        }
        let mut connection = self.connect()?;
        connection.create()?;
        let refused = insert(&mut *connection, rows, true)?;
        *open = Some(connection);
        Ok(refused)
    }
}

/// With `isolates`, a letter that the server refuses does not take the others with it.
fn insert(connection: &mut dyn Connection, rows: &[Placed], isolates: bool) -> Result<Vec<(usize, String)>> {
    let (most, mut refused, mut start) = (connection.most_bytes(), Vec::new(), 0);
    while let Some(first) = rows.get(start) {
        let mut bytes = 0;
        let fits = |row: &&Placed| {
            bytes += row.size();
            bytes <= most.min(MOST_BYTES)
        };
        let some = &rows[start..][..rows[start..].iter().take(MOST_ROWS).take_while(fits).count().max(1)];
        if first.size() > most {
            refused
                .push((start, format!("a letter has {} bytes, and the server takes {most}", first.size())));
        } else if let Err(error) = connection.insert(some) {
            if error.may_pass() || !isolates {
                return Err(error);
            }
            for (index, one) in (start..).zip(some.chunks(1)) {
                refused.extend(connection.insert(one).err().map(|error| (index, error.to_string())));
            }
        }
        start += some.len();
    }
    Ok(refused)
}

/// PostgreSQL's client blocks as it closes, which would panic on a thread that is running async tasks.
impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(connection) = lock(&self.open).take() {
            std::thread::scope(|scope| drop(scope.spawn(move || drop(connection))));
        }
    }
}

impl LetterSink for Place {
    fn name(&self) -> &str {
        &self.name
    }

    async fn store(&self, letters: &[Letter]) -> Result<(), Refusal> {
        let (writer, rows) =
            (Arc::clone(&self.writer), letters.iter().map(Placed::new).collect::<Result<Vec<_>, _>>()?);
        let refused = tokio::task::spawn_blocking(move || writer.write(&rows)).await??;
        let Some((_, reason)) = refused.first() else { return Ok(()) };
        Err(Refusal::from(reason.clone()).only(refused.iter().map(|(index, _)| *index)))
    }
}
