//! A collection or a view in MongoDB.

mod values;

use std::str::FromStr;
use std::time::Duration;

use futures_util::TryStreamExt;
use mongodb::bson::{Bson, DateTime, Document, RawDocumentBuf, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, CollectionOptions, ConnectionString, IndexOptions, WriteConcern};
use mongodb::{Client, Collection, IndexModel};

use crate::table::connection::{Connection, Driver, LETTER_ID, Layout, Placed, Row, Scan, cannot_order};
use crate::table::order::Order;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The driver itself would wait for ever.
const TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_DOCUMENT: usize = 16 << 20;
/// The server's default would hold 16 MiB twice over.
const BATCH: u32 = 1000;
const DUPLICATE_KEY: i32 = 11000;

pub(super) struct Address {
    url: ConnectionString,
    database: String,
    shown: String,
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice = "MongoDB's URL is like mongodb://USER:PASSWORD@HOST:27017/DATABASE?tls=true, \
                      with the password percent-encoded, and only options that MongoDB knows";
        let url = ConnectionString::parse(text).map_err(|_| advice)?;
        let database = url.default_database.clone().filter(|name| !name.contains('@')).ok_or(advice)?;
        let (scheme, rest) = text.split_once("://").ok_or(advice)?;
        let hosts =
            rest.rsplit('@').next().and_then(|rest| rest.split(['/', '?']).next()).unwrap_or_default();
        Ok(Self { shown: format!("{scheme}://{hosts}/{database}"), url, database })
    }
}

impl Driver for Address {
    fn address(&self) -> String {
        self.shown.clone()
    }

    fn has_documents(&self) -> bool {
        true
    }

    fn connect(&self, table: &str) -> Result<Box<dyn Connection>> {
        let client = wait(&self.shown, async {
            let mut options = ClientOptions::parse(self.url.clone()).await?;
            options.app_name.get_or_insert_with(|| "restante".into());
            options.connect_timeout.get_or_insert(CONNECT_TIMEOUT);
            options.server_selection_timeout.get_or_insert(CONNECT_TIMEOUT);
            Client::with_options(options)
        })?;
        let mut durable = WriteConcern::majority();
        (durable.journal, durable.w_timeout) = (Some(true), Some(Duration::from_secs(20)));
        let options = CollectionOptions::builder().write_concern(durable).build();
        let collection = client.database(&self.database).collection_with_options(table, options);
        Ok(Box::new(Mongo { collection, address: self.address() }))
    }
}

fn attempt<T>(request: impl IntoFuture<Output = mongodb::error::Result<T>>) -> mongodb::error::Result<T> {
    let answer = crate::wait(async {
        tokio::time::timeout(TIMEOUT, request).await.map_err(|_| "it does not answer".to_owned())
    });
    answer.map_err(std::io::Error::other)?
}

fn wait<T>(address: &str, request: impl IntoFuture<Output = mongodb::error::Result<T>>) -> Result<T> {
    attempt(request).map_err(|error| fault(address, &error))
}

fn fault(address: &str, error: &mongodb::error::Error) -> Error {
    // Lost hosts and cursors, timeouts, a collection that was dropped meanwhile, shutdowns and elections.
    const PASSING: [i32; 16] =
        [6, 7, 43, 50, 64, 89, 91, 175, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436];
    let (reason, may_pass) = match &*error.kind {
        ErrorKind::Command(error) => (error.message.clone(), PASSING.contains(&error.code)),
        ErrorKind::InsertMany(error) => {
            match error.write_errors.iter().flatten().find(|one| one.code != DUPLICATE_KEY) {
                Some(refusal) => (refusal.message.clone(), PASSING.contains(&refusal.code)),
                None => ("too few members have confirmed the write".into(), true),
            }
        }
        ErrorKind::ServerSelection { message, .. } => {
            // It goes on to describe each server, with what went wrong there.
            let cause = message.split("Error: Kind: ").nth(1).and_then(|rest| rest.split(", labels").next());
            (cause.unwrap_or(message).into(), !message.contains("certificate"))
        }
        kind @ (ErrorKind::Io(_)
        | ErrorKind::ConnectionPoolCleared { .. }
        | ErrorKind::DnsResolve { .. }
        | ErrorKind::Write(_)) => (kind.to_string(), true),
        other => (other.to_string(), false),
    };
    match may_pass {
        true => Error::Remote(format!("{address} cannot be reached: {reason}")),
        false => Error::Failed(format!("{address} refuses: {reason}")),
    }
}

struct Mongo {
    collection: Collection<RawDocumentBuf>,
    address: String,
}

fn within(layout: &Layout, range: &std::ops::Range<i128>) -> Document {
    doc! {"$gte": values::bound(layout.order, range.start), "$lt": values::bound(layout.order, range.end)}
}

/// Whole fields at the top, since paths may overlap, or lead into a string.
fn projection<'a>(paths: impl IntoIterator<Item = &'a String>) -> Document {
    let tops = paths.into_iter().filter_map(|path| path.split('.').next());
    [("_id", 0)]
        .into_iter()
        .chain(tops.map(|top| (top, 1)))
        .map(|(name, shown)| (name.into(), shown.into()))
        .collect()
}

impl Connection for Mongo {
    /// The newest document tells the type. Times sort after ObjectIds, those after text, and that after numbers.
    fn layout(&mut self, order: &str) -> Result<Option<Layout>> {
        if order.split('.').any(|step| step.starts_with('$')) {
            return Err(cannot_order(order, "operator"));
        }
        let last = |filter| wait(&self.address, self.collection.find_one(filter).sort(doc! {order: -1}));
        let Some(mut document) = last(doc! {})? else { return Ok(None) };
        if values::at(&document, order).and_then(values::order_of).is_none() {
            document = last(doc! {order: {"$type": ["number", "objectId", "date"]}})?.unwrap_or(document);
        }
        let value = values::at(&document, order).ok_or_else(|| {
            Error::Failed(format!("no document has the field `{order}`, which `order` names"))
        })?;
        let (kind, _) = values::order_of(value)
            .ok_or_else(|| cannot_order(order, &format!("{:?}", value.element_type())))?;
        Ok(Some(Layout {
            order: kind,
            order_column: order.into(),
            columns: Vec::new(),
            primary_key: vec!["_id".into()],
        }))
    }

    fn scan(&mut self, layout: &Layout, scan: &Scan<'_>, visit: &mut dyn FnMut(Row) -> bool) -> Result<()> {
        let order = &layout.order_column;
        let mut find = self.collection.find(doc! {order: within(layout, &scan.range)});
        find = find.projection(projection(scan.columns.iter().chain([order])));
        find = match scan.take.sorted() {
            Some((descends, count)) => {
                let find = find.sort(doc! {order: if descends { -1 } else { 1 }});
                find.limit(count.try_into().unwrap_or(i64::MAX))
                    .batch_size(count.try_into().unwrap_or(u32::MAX))
            }
            None => find.batch_size(BATCH),
        };
        let mut cursor = wait(&self.address, find)?;
        while wait(&self.address, cursor.advance())? {
            let document = cursor.current();
            // An array matches by any of its items.
            let (_, mark) = values::at(document, order)
                .and_then(values::order_of)
                .ok_or_else(|| cannot_order(order, "Array"))?;
            if !visit(Row {
                mark,
                cells: scan.columns.iter().map(|path| values::cell(document, path)).collect(),
            }) {
                break;
            }
        }
        Ok(())
    }

    fn has_unordered(&mut self, layout: &Layout) -> Result<bool> {
        let (order, all) = (&layout.order_column, layout.order.all());
        let is_within = |(kind, mark): (Order, _)| kind == layout.order && all.contains(&mark);
        let mut has = false;
        for direction in [1, -1] {
            let end = self
                .collection
                .find_one(doc! {})
                .sort(doc! {order: direction})
                .projection(projection([order]));
            let end = wait(&self.address, end)?;
            has |= end.is_some_and(|end| {
                !values::at(&end, order).and_then(values::order_of).is_some_and(is_within)
            });
        }
        Ok(has)
    }

    fn is_indexed(&mut self, layout: &Layout) -> Result<Option<bool>> {
        // A view has no indexes to list.
        let indexes = attempt(async { self.collection.list_indexes().await?.try_collect::<Vec<_>>().await });
        let leads = |index: &IndexModel| {
            let first = index.keys.iter().next();
            first.is_some_and(|(name, kind)| *name == layout.order_column && kind.as_str().is_none())
        };
        Ok(indexes.ok().map(|indexes| indexes.iter().any(leads)))
    }

    fn create(&mut self) -> Result<()> {
        let unique = IndexOptions::builder().unique(true).build();
        let index = IndexModel::builder().keys(doc! {LETTER_ID: 1}).options(unique).build();
        wait(&self.address, self.collection.create_index(index)).map(drop)
    }

    fn insert(&mut self, rows: &[Placed]) -> Result<()> {
        let documents = rows.iter().map(|row| {
            let time = DateTime::from_millis(row.failed_at.as_millisecond());
            let others: [Bson; 3] = [row.partition.into(), row.offset.into(), time.into()];
            let values = row.texts.iter().map(|text| text.as_deref().into()).chain(others);
            Document::from_iter(Placed::TEXTS.into_iter().chain(Placed::OTHERS).map(String::from).zip(values))
        });
        let collection = self.collection.clone_with_type::<Document>();
        // The server waits for the majority also where it finds a duplicate.
        let only_repeats = |error: &mongodb::error::Error| {
            matches!(&*error.kind, ErrorKind::InsertMany(error) if error.write_concern_error.is_none()
                && error.write_errors.iter().flatten().all(|one| one.code == DUPLICATE_KEY))
        };
        match attempt(collection.insert_many(documents).ordered(false)) {
            Err(error) if !only_repeats(&error) => Err(fault(&self.address, &error)),
            _ => Ok(()),
        }
    }

    fn most_bytes(&self) -> usize {
        LARGEST_DOCUMENT
    }
}
