//! A table in memory, and a collector of it whose clock the test moves.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use restante_core::lock;
use restante_formats::dialect::Dialects;
use restante_ledger::{Class, Ledger, Location, Occurrence, Open, Packer, Reason, Stored};
use tempfile::TempDir;

use crate::inbox::{Inbox, Polled};
use crate::table::connection::{Connection, Driver, Layout, Placed, Row, Scan};
use crate::table::order::{Mark, Order};
use crate::table::{Database, Settings, Table};
use crate::{Broker, Mode, Result};

pub(super) const LATE: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct State {
    /// Each with its order and its payload.
    pub(super) rows: Vec<(Mark, String)>,
    pub(super) queries: usize,
    pub(super) rows_sent: usize,
    /// Changes the rows before so many more queries have been answered.
    pub(super) change: Option<(usize, Vec<(Mark, String)>)>,
}

/// By a number, which is its key; or by a time, with no key.
#[derive(Clone)]
struct Memory(Arc<Mutex<State>>, Order);

impl Driver for Memory {
    fn address(&self) -> String {
        "memory".into()
    }

    fn connect(&self, _: &str) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }
}

impl Connection for Memory {
    fn layout(&mut self, order: &str) -> Result<Option<Layout>> {
        let columns = [order, "payload"].map(|name| (name.into(), String::new())).into();
        let key = Vec::from_iter((self.1 == Order::Number).then(|| order.into()));
        Layout::of_columns(columns, key, order, |_| Some(self.1)).map(Some)
    }

    fn scan(&mut self, _: &Layout, scan: &Scan<'_>, visit: &mut dyn FnMut(Row) -> bool) -> Result<()> {
        let mut state = lock(&self.0);
        match state.change.take() {
            Some((0, rows)) => state.rows = rows,
            later => state.change = later.map(|(queries, rows)| (queries - 1, rows)),
        }
        let mut rows =
            Vec::from_iter(state.rows.iter().filter(|(mark, _)| scan.range.contains(mark)).cloned());
        if let Some((descends, count)) = scan.take.sorted() {
            rows.sort_by_key(|(mark, _)| if descends { -mark } else { *mark });
            rows.truncate(count);
        }
        (state.queries, state.rows_sent) = (state.queries + 1, state.rows_sent + rows.len());
        drop(state);
        rows.into_iter().all(|(mark, payload)| {
            let cell = |name: &String| {
                Some(if name == "payload" { payload.clone() } else { mark.to_string() }).into()
            };
            visit(Row { mark, cells: scan.columns.iter().map(cell).collect() })
        });
        Ok(())
    }

    fn has_unordered(&mut self, _: &Layout) -> Result<bool> {
        Ok(false)
    }

    fn is_indexed(&mut self, _: &Layout) -> Result<Option<bool>> {
        Ok(None)
    }

    fn create(&mut self) -> Result<()> {
        unreachable!("an inbox changes nothing")
    }

    fn insert(&mut self, _: &[Placed]) -> Result<()> {
        unreachable!("an inbox changes nothing")
    }

    fn most_bytes(&self) -> usize {
        0
    }
}

pub(super) struct World {
    _folder: TempDir,
    pub(super) ledger: Ledger,
    pub(super) table: Table,
    memory: Memory,
    pub(super) total: Mutex<Stored>,
}

fn ledger(folder: &TempDir) -> Ledger {
    let ledger = Ledger::open(Location::Sqlite(folder.path().join("ledger.db")), Open::Create).unwrap();
    ledger.clock().set("2026-06-01T00:00:00Z".parse().unwrap());
    ledger
}

fn table(memory: &Memory, fields: &str) -> Table {
    let (database, fields) = (Database::of(memory.clone()), Some(toml::from_str(fields).unwrap()));
    let settings =
        Settings { database, table: "failed".into(), order: "n".into(), fields, late: LATE, cluster: None };
    Table::new("failed", settings, &[], Dialects::new(BTreeMap::new(), Vec::new()))
}

impl World {
    pub(super) fn by(order: Order) -> Self {
        let (folder, memory) = (TempDir::new().unwrap(), Memory(Arc::default(), order));
        let (ledger, table) = (ledger(&folder), table(&memory, "value = 'payload'"));
        Self { _folder: folder, ledger, table, memory, total: Mutex::default() }
    }

    pub(super) fn with_fields(&mut self, fields: &str) {
        self.table = table(&self.memory, fields);
    }

    /// A new ledger with the same positions: it is as if retention had forgotten every letter.
    pub(super) fn forget_letters(&mut self) {
        let (folder, id) = (TempDir::new().unwrap(), self.table.id().unwrap());
        let (ledger, positions) = (ledger(&folder), self.ledger.collected().positions(&id).unwrap());
        ledger.clock().set(self.ledger.clock().now());
        ledger.collected().reposition(&id, &BTreeMap::new(), &positions, &[]).unwrap();
        (self.ledger, self._folder) = (ledger, folder);
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.memory.0)
    }

    pub(super) fn add(&self, marks: impl IntoIterator<Item = Mark>, payload: &str) {
        self.state().rows.extend(marks.into_iter().map(|mark| (mark, format!("{payload} {mark}"))));
    }

    pub(super) fn follow(&self) -> Box<dyn Inbox + '_> {
        self.table.inbox(&self.ledger, Mode::Follow)
    }

    /// Stores what one poll gives. Returns whether the inbox rests.
    pub(super) fn poll(&self, inbox: &mut dyn Inbox, acks: bool) -> bool {
        let (arrivals, receipt) = match inbox.poll().unwrap() {
            Polled::Letters(arrivals, receipt) => (arrivals, receipt),
            Polled::Idle(wait) => return !wait.is_zero(),
            Polled::Finished => return true,
        };
        let (mut packer, class) =
            (Packer::default(), || Class { reason: Reason::Named("any".into()), labels: BTreeMap::new() });
        let pack = |read: crate::inbox::Arrival| {
            packer.pack(read(), Occurrence::Unique, class(), &[], String::new()).unwrap()
        };
        let entries = Vec::from_iter(arrivals.into_iter().map(pack));
        *lock(&self.total) += self.ledger.arrivals().store(&entries, &receipt.advances).unwrap();
        acks.then(|| inbox.ack(&receipt).unwrap());
        false
    }

    /// Returns how many letters were new.
    pub(super) fn drain(&self, inbox: &mut dyn Inbox) -> u64 {
        let before = lock(&self.total).new;
        assert!((0..10_000).any(|_| self.poll(inbox, true)), "the inbox does not rest");
        let total = *lock(&self.total);
        assert_eq!(total.repeats, 0);
        total.new - before
    }

    /// As `collect --until-end` does.
    pub(super) fn collect(&self) -> u64 {
        self.drain(&mut *self.table.inbox(&self.ledger, Mode::UntilEnd))
    }

    /// Lets every span settle that can.
    pub(super) fn settle(&self) {
        self.ledger.clock().advance(LATE * 2);
        assert_eq!(self.collect(), 0);
    }
}
