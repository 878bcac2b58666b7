//! A ledger on SQLite that lasts as long as its value.

use restante_core::Letter;
use restante_engine::Engine;
use restante_ledger::{Error, Ledger, Open, Order, Query};
use tempfile::TempDir;

pub(crate) struct Scratch {
    pub(crate) engine: Engine,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let location = folder.path().join("restante.db").to_str().unwrap().parse().unwrap();
        let ledger = Ledger::open(location, Open::Create).unwrap();
        Self { engine: Engine::new(ledger, Default::default(), Default::default()), _folder: folder }
    }

    pub(crate) fn letters(&self, query: &Query) -> Vec<Letter> {
        let mut letters = Vec::new();
        let keep = |page| {
            letters.extend(page);
            Ok::<_, Error>(())
        };
        self.engine.ledger.letters().scan(query, Order::Stored, None, keep).unwrap();
        letters
    }
}
