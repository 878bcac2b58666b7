//! A configured table, and the opening of it.

use std::sync::Arc;

use restante_core::{BrokerKind, FoundAt};
use restante_formats::dialect::Dialects;
use restante_formats::dialect::row::Source;

use super::connection::{Connection, Layout, Row, Scan, Take};
use super::kept::Kept;
use super::reader::{Mapping, Reader, needs_fields};
use super::settings::Settings;
use crate::{Broker, Error, Result};

pub(super) const UNORDERED: &str =
    "has rows that are not collected, since their `order` is null or of another type";

pub(super) struct Site {
    pub(super) name: String,
    /// It follows from the name and not the address, so that the database can move.
    pub(super) id: String,
    pub(super) settings: Settings,
    /// The broker that its records came from.
    pub(super) origin: Option<Arc<dyn Broker>>,
    pub(super) dialects: Dialects,
}

impl Site {
    pub(super) fn kept(&self) -> Kept<'_> {
        Kept { id: &self.id, table: &self.settings.table }
    }

    /// The table and its database, in words.
    pub(super) fn shown(&self) -> String {
        format!("{} at {:?}", self.settings.table, self.settings.database)
    }

    pub(super) fn connect(&self) -> Result<Box<dyn Connection>> {
        self.settings.database.driver().connect(&self.settings.table)
    }

    /// Nothing while it waits for its first row, as a collection and a place do.
    pub(super) fn layout(&self, connection: &mut dyn Connection) -> Result<Option<Layout>> {
        let comes_later = self.settings.fields.is_none() || self.settings.database.driver().has_documents();
        match connection.layout(&self.settings.order)? {
            None if !comes_later => Err(Error::Failed(format!("there is no table {}", self.shown()))),
            layout => Ok(layout),
        }
    }

    /// Kafka's id is part of an origin's position, and so of finding a bounce. While Kafka is away, `before` stands in.
    pub(super) fn source(&self, before: Option<&Source>) -> Source {
        let Some(broker) = &self.origin else { return Source::default() };
        let (kind, before) = (broker.kind(), before.and_then(|source| source.id.clone()));
        Source { kind, id: (kind == BrokerKind::Kafka).then(|| broker.id().ok().or(before)).flatten() }
    }

    /// With the first row.
    pub(super) fn reader(
        &self,
        connection: &mut dyn Connection,
        layout: Layout,
        (current, earlier): (&Mapping, &[Mapping]),
        generation: i32,
    ) -> Result<(Reader, Option<Row>)> {
        let mut at = FoundAt::new(&self.settings.table, generation, 0);
        at.cluster = Some(self.id.clone());
        let (reader, mut first) = (Reader::new(layout, current, earlier, at, &self.dialects)?, None);
        let scan = Scan { columns: &reader.columns, range: reader.layout.order.all(), take: Take::First(1) };
        connection.scan(&reader.layout, &scan, &mut |row| first.replace(row).is_none())?;
        if first.as_ref().is_some_and(|row| reader.is_foreign(row)) {
            return Err(needs_fields());
        }
        Ok((reader, first))
    }
}
