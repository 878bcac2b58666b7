//! A table of PostgreSQL or MySQL, or a collection of MongoDB: as a [`Broker`] that only gives letters, and as a [`Place`].

mod bookmark;
mod check;
mod connection;
mod drivers;
mod follower;
mod inbox;
mod kept;
mod order;
mod page;
mod place;
mod reader;
mod settings;
mod site;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use connection::{Scan, Take};
pub use drivers::{Database, Lookup};
pub use place::Place;
use restante_core::{BrokerKind, Letter, Timestamp};
use restante_formats::dialect::Dialects;
use restante_ledger::{Ledger, Positions};
pub use settings::Settings;
use site::Site;

use crate::inbox::Inbox;
use crate::target::Target;
use crate::{Broker, Error, Finding, Mode, Result};

/// Counting reads the index, so it stops here.
const MOST_COUNTED: usize = 100_000;

pub struct Table(Site);

impl Table {
    /// Its records came from the broker that it names, else from the only Kafka, else from the only broker.
    pub fn new(name: &str, settings: Settings, brokers: &[Arc<dyn Broker>], dialects: Dialects) -> Self {
        let only = |is_meant: &dyn Fn(&dyn Broker) -> bool| match Vec::from_iter(
            brokers.iter().filter(|broker| is_meant(&***broker)),
        )[..]
        {
            [only] => Some(Arc::clone(only)),
            _ => None,
        };
        let origin = only(&|broker| settings.cluster.as_deref() == Some(broker.name()))
            .or_else(|| only(&|broker| broker.kind() == BrokerKind::Kafka))
            .or_else(|| only(&|_| true));
        let id = format!("{}://{name}", BrokerKind::Table.scheme());
        Self(Site { name: name.into(), id, settings, origin, dialects })
    }
}

impl Broker for Table {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn kind(&self) -> BrokerKind {
        BrokerKind::Table
    }

    fn id(&self) -> Result<String> {
        Ok(self.0.id.clone())
    }

    fn is_connected(&self) -> bool {
        true
    }

    fn inbox<'a>(&'a self, ledger: &'a Ledger, mode: Mode) -> Box<dyn Inbox + 'a> {
        Box::new(inbox::TableInbox::new(&self.0, ledger, mode))
    }

    fn target(&self, _: &Ledger) -> Result<Box<dyn Target>> {
        Err(Error::Usage(format!("the inbox {} takes no replay", self.0.name)))
    }

    fn waiting(&self, positions: &Positions) -> Result<BTreeMap<String, u64>> {
        let (mut connection, mut count) = (self.0.connect()?, 0);
        if let Some(layout) = self.0.layout(&mut *connection)? {
            let (all, bookmark) = (layout.order.all(), self.0.kept().bookmark(positions));
            let start = bookmark
                .map(|bookmark| bookmark.unread().map_or(bookmark.window().end, |unread| unread.start));
            let range = start.filter(|start| all.contains(start)).unwrap_or(all.start)..all.end;
            connection.scan(
                &layout,
                &Scan { columns: &[], range, take: Take::First(MOST_COUNTED) },
                &mut |_| {
                    count += 1;
                    true
                },
            )?;
        }
        Ok([(self.0.settings.table.clone(), count)].into())
    }

    fn check(&self) -> Vec<Finding> {
        check::findings(&self.0)
    }

    fn first_letter(&self) -> Option<Letter> {
        check::first_letter(&self.0)
    }

    fn is_collected(&self, ledger: &Ledger, table: &str, time: Timestamp) -> Result<bool> {
        let has_reached = || Ok(self.0.kept().has_reached(&ledger.collected().positions(&self.0.id)?, time));
        if table == self.0.settings.table { has_reached() } else { Ok(true) }
    }
}
